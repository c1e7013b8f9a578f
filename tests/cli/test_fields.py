import json
import shutil

import numpy as np
import pytest

from lesionlab import api
from lesionlab.core.editing import splitting
from lesionlab.core.fields import Field, FieldType, Scope
from lesionlab.core.review.review import Review
from lesionlab.core.states import State
from tests.helpers import bytes_under, load, make_images, read_csv, records, synced
from tests.readers import block, read

EXTRA = [
    Field("Remark", Scope.LESION, FieldType.TEXT),
    Field("Retrieved", Scope.LESION, FieldType.YES_NO),
    Field("Patient", Scope.IMAGE, FieldType.TEXT),
]


def opened(folder):
    review = Review(folder, "Ana")
    review.sync()
    return review


def with_fields(run, folder):
    assert "Paris, for each lesion" in run("fields", folder, "--add", "colonoscopy")[1]
    setup = opened(folder).setup
    setup.set_fields([*setup.fields, *EXTRA], setup.fields)
    return folder


@pytest.fixture
def folder(run, tmp_path):
    """One lesion; two that touch; no lesion; and an image that is not reviewed."""
    folder = with_fields(run, make_images(tmp_path / "study", range(4)))
    read(folder, "Ana", {"0.png": block(), "1.png": block(width=150), "2.png": 0 * block()})
    review = opened(folder)
    image = review.open_image("1.png")
    review.edit(image, lambda d: splitting.split(d, [(140, 0), (140, 150)]) and d.accept())
    return folder


@pytest.fixture
def described(folder):
    with api.open_study(folder, "Ana") as study:
        study.fill("0.png", {"Paris": "Is", "Size": 0, "Remark": "=Secret", "Patient": "Secret"})
        study.fill("1.png", {"Size": 12.5, "Retrieved": True, "Light": "NBI"}, lesion=1)
        study.fill("1.png", {"Size": 4, "Retrieved": False}, lesion=2)
    return folder


def values(folder):
    with api.open_study(folder) as study:
        return {
            name: [study.fields(name, each) for each in (None, *study.lesions(name))]
            for name in study.names()
        }


def test_a_table_fills_fields_and_leaves_the_review_with_its_reviewer(run, folder, tmp_path):
    table = tmp_path / "pathology.csv"
    table.write_text(
        "Pathology list;;;;\nFile name;Lesion;HISTOLOGY;Size (mm);light;Ward\n"
        "0;;Tubular adenoma;7,5;nbi;A\n1.png;2;hyperplastic;n/a;;A\n1.png;;carcinoma;;;A\n"
        "2.png;1;other;;;\n3.png;;polyp;3;White light;\n9.png;;other;;;\n",
        "utf-8-sig",
    )
    status, said, _ = run("fields", folder, table)
    for cause in (
        "It has 2 lesions",
        "no lesion 1",
        "'polyp' is none",
        "Nobody has",
        "9.png",
        "Ward",
    ):
        assert cause in said
    assert status == 1 and values(folder) == {
        "0.png": [{"Light": "NBI"}, {"Size": 7.5, "Histology": "tubular adenoma"}],
        "1.png": [{}, {}, {"Histology": "hyperplastic"}],
        "2.png": [{}],
        "3.png": [{"Light": "white light"}],
    }
    found = records(synced(folder))
    assert (found["0.png"].state, found["0.png"].reviewer) == (State.CORRECTED, "Ana")
    assert found["3.png"].status.is_open_to_drafts
    table.write_text("image,size\n0.png,9\n")
    assert "Size is 7.5, not 9" in run("fields", folder, table)[1]
    assert run("fields", folder, table, "--replace")[0] == 0
    assert values(folder)["0.png"][1]["Size"] == 9


def test_the_tables_hold_the_fields_and_the_dictionary_every_column(run, described, tmp_path):
    study = synced(described)
    study.set_note("3.png", "blurred")
    study.set_aside("3.png", State.EXCLUDED)
    study.set_patients({"1.png": "P7"})
    run("export", described, "--format", "csv", "-o", tmp_path / "out")
    tables = {each.stem: read_csv(each, "utf-8-sig") for each in tmp_path.glob("out/*.csv")}
    first, _, third = tables["lesions"]
    assert [first[e] for e in ("paris", "size_mm", "remark", "field_patient")] == [
        *("0-Is", "0.0", "'=Secret", "Secret")
    ]
    assert [first[e] for e in ("centre_x", "centre_y", "left", "right")] == [
        "70.0",
        "80.0",
        "40",
        "100",
    ]
    assert [third[e] for e in ("lesion_id", "patient", "retrieved", "light")] == [
        *("1.png#2", "P7", "no", "NBI")
    ]
    assert [(row["image"], row["reason"]) for row in tables["excluded"]] == [("3.png", "blurred")]
    explained = {
        (row["table"], row["column"]) for row in tables.pop("dictionary") if row["meaning"]
    }
    assert explained == {(name, column) for name, rows in tables.items() for column in rows[0]}
    before = values(described)
    assert run("fields", described, tmp_path / "out/lesions.csv")[0] == 0
    assert values(described) == before


@pytest.mark.parametrize("name", ["csv", "report", "coco", "labelme", "cvat-xml"])
def test_free_text_stays_out_of_anonymous_exports(run, described, tmp_path, name):
    study = synced(described)
    study.set_note("3.png", "Secret")
    study.set_aside("3.png", State.EXCLUDED)
    study.settings.set_experience("Ana", "Secret")
    run("protocol", described, "--readers", 2, "--instructions", "Secret")
    read(described, "Secret Ben", {"0.png": block()}, {"0.png": {"Remark": "Secret"}})
    read(
        described,
        "Secret Lead",
        {"0.png": block()},
        {"0.png": {"Patient": "Secret"}},
        adjudicate=True,
    )
    run("export", described, "--format", name, "-o", tmp_path / "named")
    assert run("export", described, "--format", name, "-o", tmp_path / "out", "--anonymise")[0] == 0
    assert b"Secret" in bytes_under(tmp_path / "named")
    assert b"Secret" not in bytes_under(tmp_path / "out")


@pytest.mark.parametrize("name", ["coco", "labelme", "labelme-polygons", "cvat-xml"])
def test_fields_and_touching_lesions_go_out_and_come_back(run, described, tmp_path, name):
    assert run("export", described, "--format", name, "-o", tmp_path / "out")[0] == 0
    copy = shutil.copytree(described, tmp_path / "copy", ignore=shutil.ignore_patterns(".*"))
    assert run("import", with_fields(run, copy), tmp_path / "out", "--accepted")[0] == 0
    assert values(copy) == values(described)
    with api.open_study(copy) as study, api.open_study(described) as original:
        assert np.array_equal(study.lesions("1.png")[2], original.lesions("1.png")[2])
        assert study.state("2.png") == "no lesion"


def test_a_removed_field_returns_with_its_values(run, described):
    setup, before = opened(described).setup, values(described)
    setup.set_fields(setup.fields[1:], setup.fields)
    assert "Paris" not in values(described)["0.png"][1]
    run("fields", described, "--add", "colonoscopy")
    assert values(described) == before


@pytest.mark.parametrize(
    ("value", "into", "left"), [(2, 1, "lesion c"), (1, 2, "b c"), (2, 3, "lesion c")]
)
def test_a_merged_label_leaves_no_gap_and_loses_no_outline(folder, tmp_path, value, into, left):
    review = opened(folder)
    for name in "bc":
        review.setup.add_label(name)
    mask = block(10, 20) + 2 * block(50, 20) + 3 * block(90, 20)
    read(folder, "Ana", {"0.png": mask})
    review.setup.recolour_label(3, (1, 2, 3))
    review.setup.merge_label(value, into)
    with api.open_study(folder) as study:
        assert list(study.labels().values()) == left.split()
        merged = study.mask("0.png")
    assert merged[60, [20, 60, 100]].tolist() == [1, 2 if into == 3 else 1, 2]
    assert opened(folder).setup.colours[2] == (1, 2, 3)
    study = api.Study(review)
    study.export("masks", tmp_path / "out")
    assert np.array_equal(load(tmp_path / "out/label-maps/0.png"), merged)
    assert list(json.loads((tmp_path / "out/labels.json").read_text()).values()) == left.split()
