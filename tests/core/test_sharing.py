import shutil

import numpy as np
import pytest

from lesionlab.core.geometry import Box
from lesionlab.core.io.picture import Picture
from lesionlab.core.study.study import Study
from tests.helpers import (
    SIZE,
    awkward_mask,
    contents,
    entries,
    make_images,
    picture,
    review,
    saved_mask,
    synced,
)


@pytest.fixture
def places(tmp_path):
    """The folder, and what it calls the shared images."""
    make_images(tmp_path / "all", [9])
    return {
        "parent": (tmp_path / "all", "a/b_%/"),
        "sub": (make_images(tmp_path / "all/a/b_%", [1, 2]), ""),
    }


@pytest.fixture(params=[("parent", "sub"), ("sub", "parent")], ids=["down", "up"])
def pair(request, places):
    return [places[name] for name in request.param]


def test_work_goes_back_and_forth_without_doubling(pair):
    for turn in range(4):
        folder, prefix = pair[turn % 2]
        study = synced(folder)
        entry = entries(study)[f"{prefix}1.png"]
        assert len(study.revisions(entry.id)) == turn
        if turn:
            assert entry.is_reviewed and entry.note == f"note {turn - 1}"
            assert np.array_equal(saved_mask(study, entry.name), awkward_mask(turn - 1))
        review(study, entry.name, awkward_mask(turn))
        study.set_note(entry.id, f"note {turn}")


def test_all_that_a_person_set_arrives_and_the_other_study_is_only_read(pair):
    (here, prefix), (there, other_prefix) = pair
    study = synced(here)
    image = entries(study)[f"{prefix}1.png"].id
    study.rename_label(1, "polyp")
    study.label_named("scar")
    review(study, f"{prefix}1.png", awkward_mask(1, labels=2))
    study.set_patients({image: "p1"})
    study.set_splits({image: "training"})
    study.calibrate([image], 0.5)
    study.set_redactions(*SIZE, [Box(1, 2, 3, 4)])
    study.add_frame(f"{prefix}clip.mp4", 3, Picture.of(picture(5)[0]))
    before, other = contents(study.place), synced(there)
    entry, frame = (
        entries(other)[other_prefix + name] for name in ("1.png", "clip.mp4/000003.png")
    )
    assert (entry.patient, entry.split, entry.mm_per_pixel) == ("p1", "training", (0.5, 0.5))
    assert (other.labels(), other.redactions(*SIZE)) == (study.labels(), [Box(1, 2, 3, 4)])
    assert np.array_equal(saved_mask(other, entry.name), awkward_mask(1, labels=2))
    assert frame.clip == f"{other_prefix}clip.mp4"
    assert np.array_equal(other.read_source(frame).picture.pixels, picture(5)[0])
    assert contents(study.place) == before


def test_work_done_in_both_at_once_is_all_kept_with_its_labels(pair):
    studies = [synced(folder) for folder, _ in pair]
    for number, (study, (_, prefix)) in enumerate(zip(studies, pair, strict=True)):
        review(study, f"{prefix}1.png", awkward_mask(number) * study.label_named(f"kind {number}"))
        study.set_note(entries(study)[f"{prefix}1.png"].id, f"note {number}")
    for folder, prefix in pair * 2:
        study = synced(folder)
        entry = entries(study)[f"{prefix}1.png"]
        masks = [study.revision_mask(each.id) for each in study.revisions(entry.id)]
        assert [study.labels()[mask.max()] for mask in masks] == ["kind 0", "kind 1"]
        assert entry.note == "note 0 / note 1"


def test_work_follows_images_that_swapped_names_in_between(pair, places):
    (here, prefix), (there, other_prefix) = pair
    review(synced(here), f"{prefix}1.png", awkward_mask(1))
    review(synced(there), f"{other_prefix}2.png", awkward_mask(2))
    sub = places["sub"][0]
    for old, new in ("1", "x"), ("2", "1"), ("x", "2"):
        (sub / f"{old}.png").rename(sub / f"{new}.png")
    for folder, prefix in pair * 2:
        study = synced(folder)
        assert np.array_equal(saved_mask(study, f"{prefix}2.png"), awkward_mask(1))
        assert np.array_equal(saved_mask(study, f"{prefix}1.png"), awkward_mask(2))
        assert not any(entry.stale for entry in study.entries())


def test_a_subfolder_exports_its_parents_work_and_then_travels_alone(places, run, tmp_path):
    (parent, prefix), (sub, _) = places.values()
    review(synced(parent), f"{prefix}1.png", awkward_mask(1))
    assert run("export", sub, "--format", "masks", "-o", tmp_path / "out")[0] == 0
    moved = shutil.move(sub, tmp_path / "alone")
    assert np.array_equal(saved_mask(synced(moved), "1.png"), awkward_mask(1))


def test_a_damaged_relative_is_named_and_stops_nothing(places):
    (parent, _), (sub, _) = places.values()
    (synced(parent).place / "study.sqlite").write_bytes(b"ruined" * 1000)
    study = Study(sub)
    (warning,) = study.sync().warnings
    assert "damaged" in warning and len(study.entries()) == 2
