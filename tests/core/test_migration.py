import json
import shutil

import numpy as np
import pytest
from PIL import PngImagePlugin

from lesionlab.core.errors import LesionLabError
from lesionlab.core.fields import by_name
from lesionlab.core.masks.geometry import Box
from lesionlab.core.prediction import Prediction
from lesionlab.core.study import places
from lesionlab.core.study.backups import list_backups
from lesionlab.core.study.log import Log
from lesionlab.core.study.study import Study
from lesionlab.core.study.upkeep import neutral_names
from lesionlab.core.study.views import ViewFinder
from tests.format1 import add_revision, editing, make_study
from tests.forms import FIXTURES
from tests.helpers import (
    SIZE,
    awkward_mask,
    bytes_under,
    contents,
    make_images,
    picture,
    records,
    review,
    save,
    saved_mask,
    saved_versions,
    synced,
)


@pytest.fixture
def old(tmp_path):
    """The place of a format-1 study with one of three images reviewed."""
    place = make_study(make_images(tmp_path / "all/study", [1, 2, 3]), ["1.png", "2.png", "3.png"])
    add_revision(place, "1.png", awkward_mask(1), 1)
    return place


def same(masks, seeds):
    return [mask.tobytes() for mask in masks] == [awkward_mask(seed).tobytes() for seed in seeds]


def test_the_sample_of_format_3_keeps_its_lesions_fields_and_readers(tmp_path):
    study = synced(shutil.copytree(FIXTURES / "study-v3", tmp_path / "study"))
    settings, record = study.settings, study.record("1.jpg")
    assert (settings.protocol.readers, settings.experience_of("a")) == (2, "8 years")
    assert (settings.labels.names, settings.labels.colours[1]) == ({1: "lesion"}, (1, 2, 3))
    assert (record.state, record.reviewer, record.readings) == ("corrected", "C", 2)
    assert by_name(settings.fields, record.fields) == {"Light": "NBI"}
    lesions = study.version_with_lesions(record.mask_id)[1]
    described = [(e.number, e.is_distinct, by_name(settings.fields, e.fields)) for e in lesions]
    assert described == [(1, True, {"Paris": "0-Is"}), (2, True, {"Size": 4})]
    assert study.readings_of("B").record("1.jpg").state == "no lesion"


def test_format_2_is_raised_by_the_first_write_and_not_by_looking(tmp_path):
    folder = shutil.copytree(FIXTURES / "study-v2", tmp_path / "study")
    study, file = Study(folder), folder / ".lesionlab/study.sqlite"
    assert places.version_of(file) == 2
    study.sync()
    study.set_note("2.jpg", "new")
    assert places.version_of(file) == 3 and study.record("1.jpg").is_reviewed


@pytest.mark.parametrize("version", [1, 2])
def test_the_sample_of_each_format_opens_whole(tmp_path, version):
    folder = shutil.copytree(FIXTURES / f"study-v{version}", tmp_path / "study")
    for _ in range(2):
        study = Study(folder)
        assert study.sync() == []
        found = records(study)
        assert {name: record.state for name, record in found.items()} == {
            "1.jpg": "corrected",
            "2.jpg": "draft",
            "clip.mp4/000003.png": "unseen",
        }
        record = found["1.jpg"]
        assert (record.note, record.patient, record.split) == ("a note", "p1", "held out")
        assert (record.mm_per_pixel, record.seconds_spent) == ((0.5, 0.5), 4.0)
        assert study.settings.labels.names == {1: "lesion", 2: "adenoma"}
        assert study.settings.rectangles(*SIZE) == [(1, 2, 3, 4)]
        assert neutral_names(study)["2.jpg"] == "image_000002.png"
        assert np.bincount(saved_mask(study, "1.jpg").ravel())[1:].tolist() == [200, 100]
        assert study.stored(study.read_source("2.jpg")).shown_mask().sum() == 128 * 192
        assert study.read_source("clip.mp4/000003.png").picture.width == 32


def test_every_revision_is_kept_and_a_backup_comes_first(old, run):
    add_revision(old, "1.png", awkward_mask(2), 2, reviewer="Bo")
    add_revision(old, "1.png", awkward_mask(2), 3, state="flagged")
    with editing(old) as db:
        before = list(db.iterdump())
    study = synced(old.parent)
    history = [(each.state, each.reviewer, each.created[-9:]) for each in study.history("1.png")]
    assert history == [
        ("corrected", "Ann", ":01+00:00"),
        ("corrected", "Bo", ":02+00:00"),
        ("flagged", "Ann", ":03+00:00"),
    ]
    assert same(saved_versions(synced(old.parent), "1.png"), [1, 2])
    study.set_aside("1.png", None, "flagged")
    assert study.record("1.png").is_reviewed
    (backup,) = list_backups(old.parent)
    with editing(old) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (3,)
    kept = shutil.copy(backup.path, old.parent.parent / "study.sqlite")
    with editing(kept.parent) as db:
        assert list(db.iterdump()) == before
    review(study, "1.png", awkward_mask(3))
    assert run("restore", old.parent, backup.name)[0] == 0
    assert same([saved_mask(synced(old.parent), "1.png")], [2])


def test_a_drawn_view_and_an_unlikely_draft_are_kept(old):
    view = Box(0, 0, 100, 90)
    logits = Prediction(np.ones((8, 8), np.float32), view, *SIZE, 0.05).to_png()
    with editing(old) as db:
        db.execute("INSERT INTO settings VALUES ('view:257x192', ?)", [json.dumps(view)])
        db.execute(
            "INSERT INTO drafts SELECT id, content_hash, 'id', 'model', 0.8, ?, ? FROM images "
            "WHERE name = '2.png'",
            (json.dumps(view), logits),
        )
    for _ in range(2):
        assert ViewFinder().for_file(old.parent / "2.png") == {SIZE: view}
        study = synced(old.parent)
        draft = study.stored(study.read_source("2.png")).draft
        assert draft.prediction.lesion_probability == 0.05 and not draft.mask().any()
    study.settings.set_view(SIZE, None)
    assert study.record("2.png").state == "unseen"


def test_a_migration_that_is_cut_short_changes_nothing_and_goes_on(old, monkeypatch):
    before = (old / "study.sqlite").read_bytes()
    with monkeypatch.context() as patched:
        patched.setattr(Log, "append", lambda *_: open(old / "no/such/disk"))  # noqa: PTH123, SIM115
        assert same([saved_mask(synced(old.parent), "1.png")], [1])
    assert (old / "study.sqlite").read_bytes() == before
    assert same(saved_versions(synced(old.parent), "1.png"), [1])


def test_two_copies_that_were_migrated_apart_merge_without_conflict(old, tmp_path, run):
    copy = shutil.copytree(old.parent, tmp_path / "copy")
    review(synced(copy), "1.png", awkward_mask(5))
    assert run("import", old.parent, copy)[0] == 0
    study = synced(old.parent)
    assert same(saved_versions(study, "1.png"), [1, 5]) and study.record("1.png").is_reviewed


def test_a_migrated_review_outlasts_a_star_rating(old):
    synced(old.parent)
    text = PngImagePlugin.PngInfo()
    text.add_text("Rating", "5")
    save(old.parent / "1.png", picture(1)[0], pnginfo=text)
    assert synced(old.parent).record("1.png").is_reviewed


def test_a_mask_whose_file_had_changed_stays_in_the_history(old):
    save(old.parent / "1.png", picture(9)[0])
    study = synced(old.parent)
    (version,) = study.history("1.png", with_earlier_files=True)
    assert study.record("1.png").is_replaced and same([study.version_mask(version.id)], [1])


@pytest.mark.parametrize("first", ["all", "all/study"])
def test_related_studies_are_merged_and_keep_their_own_neutral_ids(old, tmp_path, first):
    """The parent had taken the subfolder's work, then changed the mask and the note."""
    make_images(tmp_path / "all", [0])
    parent = make_study(tmp_path / "all", ["0.png", "study/1.png", "study/2.png"])
    add_revision(parent, "study/1.png", awkward_mask(1), 1)
    add_revision(parent, "study/1.png", awkward_mask(4), 2)
    add_revision(old, "2.png", awkward_mask(2), 3)
    with editing(old) as db:
        db.execute("UPDATE images SET note = 'first', seconds_spent = 5 WHERE name = '1.png'")
    with editing(parent) as db:
        db.execute("UPDATE images SET note = 'second', seconds_spent = 7 WHERE id = 2")
        taken = json.dumps({"facts": {"1.png:note": ["first"]}})
        db.execute("INSERT INTO settings VALUES ('shared:study/:', ?)", [taken])
    synced(tmp_path / first)
    for folder, prefix, number in ((old.parent, "", 1), (parent.parent, "study/", 2)) * 2:
        study, name = synced(folder), f"{prefix}1.png"
        record = study.record(name)
        assert (record.conflicts, record.note, record.seconds_spent) == ((), "second", 7)
        assert same([saved_mask(study, name), saved_mask(study, f"{prefix}2.png")], [4, 2])
        assert same(saved_versions(study, name), [1, 4])
        assert neutral_names(study)[name] == f"image_{number:06d}.png"


@pytest.mark.parametrize("kind", ["private", "conflicted"])
def test_a_private_or_conflicted_copy_is_found_and_merged(old, tmp_path, kind):
    other = shutil.copytree(old, tmp_path / "kept/study-1a2b3c.lesionlab")
    add_revision(other, "2.png", awkward_mask(2), 2, reviewer="Bo")
    add_revision(other, "1.png", awkward_mask(5), 3, reviewer="Bo")
    add_revision(old, "1.png", awkward_mask(6), 4)
    add_revision(old, "3.png", awkward_mask(3), 5, state="excluded")
    if kind == "private":
        pointer = places.local_file(old.parent, ".place")
        pointer.parent.mkdir(exist_ok=True)
        pointer.write_text(str(other))
    else:
        (other / "study.sqlite").rename(old / "study (Bo's conflicted copy).sqlite")
    (said,) = Study(old.parent).sync()
    shutil.rmtree(other)
    study = Study(old.parent)
    assert "is now part of this study" in said and study.sync() == []
    assert [record.state for record in study.records()] == ["conflict", "corrected", "excluded"]
    assert same(saved_versions(study, "1.png"), [1, 5, 6])


def test_erasing_reaches_the_backups_of_format_1(old, run):
    with editing(old) as db:
        db.execute("UPDATE images SET note = 'secret' WHERE name = '1.png'")
    assert run("erase", old.parent, "1.png")[0] == 0
    assert list_backups(old.parent) and b"secret" not in bytes_under(old)


@pytest.mark.parametrize("left", [None, b"", b"ruined" * 1000])
def test_a_lost_study_of_format_1_is_never_started_anew_and_comes_back(old, run, left):
    file = old / "study.sqlite"
    (old / "backups").mkdir()
    shutil.copy(file, old / "backups/20260301T100000.000000Z.sqlite")
    file.unlink() if left is None else file.write_bytes(left)
    before = contents(old)
    with pytest.raises(LesionLabError, match=r"missing or empty|damaged"):
        Study(old.parent)
    assert contents(old) == before
    assert run("restore", old.parent, list_backups(old.parent)[0].name)[0] == 0
    assert same([saved_mask(synced(old.parent), "1.png")], [1])
