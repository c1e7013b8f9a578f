import json
import shutil

import numpy as np
import pytest

from lesionlab import api
from lesionlab.core.finetuning.material import gather
from lesionlab.core.models.library import find_model
from lesionlab.core.review.adjudication import BlindedError
from lesionlab.core.review.review import Review
from lesionlab.core.study.backups import list_backups
from lesionlab.core.study.upkeep import restore
from tests.helpers import bytes_under, load, make_images, records, save, synced
from tests.readers import block, read

NAMES = [f"{n}.png" for n in range(6)]
ANA = dict(zip(NAMES, [block(), block(), block(), block(), 0 * block(), 0 * block()], strict=True))
BEN = ANA | {"1.png": block(width=40), "2.png": block(width=58), "3.png": 0 * block()}


@pytest.fixture
def folder(run, tmp_path):
    folder = make_images(tmp_path / "all/study", range(6))
    assert "6 of 6 images need 2" in run("protocol", folder, "--readers", 2, "--no-drafts")[1]
    return folder


def opened(folder, reader, **options):
    review = Review(folder, reader, **options)
    review.sync()
    return review


def agreement(run, folder):
    status, said, errors = run("agreement", folder, "--json")
    assert status == 0, errors
    return json.loads(said)


def test_imported_readings_give_their_agreement_and_can_each_be_exported(run, folder, tmp_path):
    assert "two finished readings" in run("agreement", folder)[2]
    for reader, masks in ("Ana", ANA), ("Ben", BEN), ("Cy", ANA):
        for name, mask in masks.items():
            save(tmp_path / reader / name, mask * 255)
    for reader in "Ana", "Ben":
        assert run("import", folder, tmp_path / reader, "--reader", reader)[0] == 0
    found = agreement(run, folder)
    assert found["dice"] == pytest.approx((1 + 0.8 + 116 / 118) / 3)
    assert found["presence_kappa"] == pytest.approx((5 / 6 - 0.5) / 0.5)
    assert found["measures"]["dice"]["cases"] == 3 and found["pairs"][0]["readers"] == [
        "Ana",
        "Ben",
    ]
    assert "Cohen's kappa" in run("agreement", folder)[1]
    status, _, errors = run("export", folder, "--format", "masks", "-o", tmp_path / "out")
    assert status == 2 and "6 have readings, and await" in errors and not gather(folder).items
    assert (
        run("export", folder, "--format", "masks", "-o", tmp_path / "out", "--reader", "ben")[0]
        == 0
    )
    assert all(np.array_equal(load(tmp_path / "out/masks" / e), BEN[e] * 255) for e in NAMES)
    run("import", folder, tmp_path / "Cy", "--reader", "Cy")
    found = agreement(run, folder)
    assert [round(each["presence_kappa"], 2) for each in found["pairs"]] == [0.67, 1, 0.67]
    assert found["measures"]["presence_kappa"]["statistic"] == "Fleiss' kappa"


def test_the_final_answer_is_what_is_exported_and_trained_on(run, folder, tmp_path):
    read(folder, "Ana", ANA)
    read(folder, "Ben", BEN)
    read(folder, "Lead", {"1.png": block(width=50)}, adjudicate=True)
    adjudication = opened(folder, "Lead", unblinded=True).adjudication
    assert adjudication.read_worst_first(lambda *_: None)[:3] == ["3.png", "1.png", "2.png"]
    close = adjudication.read_close(lambda *_: None)
    read(folder, "Ben", {"0.png": block(width=30)})
    lines = adjudication.settle_together(close, lambda *_: None)
    assert lines[0].startswith("Settled 3") and "0.png: It has changed" in lines[1]
    run("export", folder, "--format", "masks", "-o", tmp_path / "out")
    out = {each.name: load(each).sum() // 255 // 60 for each in tmp_path.glob("out/masks/*")}
    assert out == {"1.png": 50, "2.png": 59, "4.png": 0, "5.png": 0}
    assert {each.example.name for each in gather(folder).items} == out.keys()
    with api.open_study(folder, "Ben") as study:
        assert np.array_equal(study.mask("1.png"), BEN["1.png"])
    adjudication.take_back_together(lambda *_: None)
    assert [each.name for each in synced(folder).records() if each.is_reviewed] == ["1.png"]


@pytest.mark.parametrize("where", [".", "..", "sub", "copy"])
def test_a_blinded_reader_gets_nothing_of_another_through_any_folder(run, folder, tmp_path, where):
    make_images(folder / "sub", [7])
    if where == "copy":
        shutil.copytree(folder, tmp_path / "copy")
    read(folder, "Ana", {"0.png": block(), "sub/7.png": block()})
    read(folder, "Lead", {"sub/7.png": block()}, adjudicate=True)
    opened(folder, "Ana").set_note("sub/7.png", "Ana's secret", "")
    if where == "copy":
        assert run("import", tmp_path / "copy", folder)[0] == 0
    ben = opened(tmp_path / "copy" if where == "copy" else folder / where, "Ben")
    assert ben.is_blinded and not ben.latest_decisions(9)
    for record in ben.records():
        assert (record.state, record.reviewer, record.note) == ("unseen", None, "")
        assert not (record.readings or ben.history(record.name) or ben.choices(record.name))
        assert not ben.open_image(record.name).document.mask.any()
    with pytest.raises(BlindedError):
        ben.adjudication.read_readings(ben.names()[0])
    with api.open_study(ben.folder, "Ben") as study:
        name = next(each for each in study.names() if each.endswith("7.png"))
        assert not study.draft(name).mask.any() and study.mask(name) is None
        study.accept(name, block(width=20))
        study.export("csv", tmp_path / "own")
        with pytest.raises(api.Error):
            study.export("masks", tmp_path / "theirs", reader="Ana")
    assert b"Ana" not in bytes_under(tmp_path / "own") and b"Lead" not in bytes_under(
        tmp_path / "own"
    )
    assert agreement(run, ben.folder)["dice"] == 0.5


def test_a_subfolders_protocol_holds_only_there(run, folder):
    make_images(folder.parent, [8])
    read(folder.parent, "Ana", {"8.png": block(), "study/0.png": block()})
    with api.open_study(folder.parent, "Ben") as study:
        assert (study.state("8.png"), study.state("study/0.png")) == ("corrected", "unseen")


def test_a_second_reader_for_a_share_of_what_is_reviewed_already(run, tmp_path):
    folder = make_images(tmp_path / "study", range(6))
    read(folder, "Ana", ANA)
    assert "2 of 6 images need 2" in run("protocol", folder, "--readers", 2, "--share", 0.34)[1]
    wanted = [each.name for each in opened(folder, "Ben").records() if each.is_to_do]
    assert len(wanted) == 2 and all(each.is_reviewed for each in opened(folder, " ana").records())
    assert [each.name for each in synced(folder).records() if not each.is_reviewed] == wanted
    run("protocol", folder, "--share", 0.5)
    more = [each.name for each in opened(folder, "Ben").records() if each.is_to_do]
    assert len(more) == 3 and set(wanted) < set(more)
    read(folder, "Ben", {wanted[0]: block(width=20)})
    read(folder, "Ana", {wanted[0]: block(width=20)})
    assert agreement(run, folder)["dice"] == 1
    run("protocol", folder, "--readers", 1)
    assert [each.name for each in synced(folder).records() if not each.is_reviewed] == wanted[:1]


def test_a_model_that_was_tuned_on_an_image_does_not_draft_it_for_a_reader(run, folder, tiny_model):
    run("protocol", folder, "--drafts")
    synced(folder).set_splits({"0.png": "training"})
    ben, tuned = opened(folder, "Ben"), find_model(str(tiny_model))
    assert [ben.may_draft(each, tuned) for each in ben.records()[:2]] == [False, True]
    assert ben.may_draft(ben.records()[0], find_model(None))


def test_the_report_claims_no_blinding_that_it_cannot_know(run, folder, tmp_path):
    def paragraph(output):
        run("export", folder, "--format", "report", "-o", tmp_path / output)
        return (tmp_path / output).read_text("utf-8").split("blockquote")[1]

    for reader, masks in ("Ana", ANA), ("Ben", BEN):
        read(folder, reader, masks)
        review = opened(folder, reader)
        review.set_note("5.png", "blurred", "")
        review.toggle_aside_unread(review.record("5.png"), "excluded")
    read(folder, "Ana", {"0.png": block()}, adjudicate=True)
    synced(folder).set_aside("5.png", "excluded")
    said = paragraph("first.html")
    assert "were blinded to each" in said and "from among the readers settled one image" in said
    assert "We excluded one image: blurred. The review of four more images" in said
    read(folder, "Ana", {"1.png": block(width=40)})
    assert "in 11 of these 12 readings" in paragraph("second.html")


def test_a_restore_brings_back_each_readers_own(folder):
    read(folder, "Ana", ANA)
    backup = list_backups(folder)[0]
    read(folder, "Ana", {"0.png": block(width=9)})
    read(folder, "Ben", BEN)
    restore(folder, backup, "Lead")
    assert {each.state for each in opened(folder, "Ben").records()} == {"unseen"}
    assert np.array_equal(opened(folder, "Ana").open_image("0.png").document.mask, block())
    assert records(synced(folder))["0.png"].readings == 1


@pytest.mark.parametrize(
    "options",
    [("--readers", 0), ("--share", 20), ("--share", "nan"), ("--readers", 1, "--share", 0.5)],
)
def test_a_senseless_protocol_is_refused(run, folder, options):
    assert run("protocol", folder, *options)[0] == 2
    assert synced(folder).settings.protocol.readers == 2
