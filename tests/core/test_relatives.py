import shutil

import numpy as np
import pytest

from lesionlab import api
from lesionlab.core.io.clips import open_clip
from lesionlab.core.masks.geometry import Box
from lesionlab.core.study.study import Study
from tests.helpers import (
    SIZE,
    awkward_mask,
    bytes_under,
    contents,
    make_images,
    make_video,
    picture,
    review,
    saved_mask,
    saved_versions,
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
        study, name = synced(folder), f"{prefix}1.png"
        record = study.record(name)
        assert len(study.history(name)) == turn and not record.conflicts
        if turn:
            assert record.is_reviewed and record.note == f"note {turn - 1}"
            assert np.array_equal(saved_mask(study, name), awkward_mask(turn - 1))
        review(study, name, awkward_mask(turn))
        study.set_note(name, f"note {turn}", record.note)


def test_all_that_a_person_set_arrives_and_the_other_study_is_only_read(pair):
    (here, prefix), (there, other_prefix) = pair
    video = make_video(here / f"{prefix}clip.mp4", [picture(5, (256, 192))[0]] * 4)
    study, name = synced(here), f"{prefix}1.png"
    study.settings.rename_label(1, "polyp")
    study.settings.label_named("scar")
    review(study, name, awkward_mask(1, labels=2))
    study.set_patients({name: "p1"})
    study.set_splits({name: "training"})
    study.set_scale(name, 0.5)
    study.settings.set_rectangles(*SIZE, [Box(1, 2, 3, 4)])
    study.settings.set_view(SIZE, Box(0, 0, 100, 100))
    with open_clip(video) as clip:
        study.add_frame(f"{prefix}clip.mp4", 3, frame := clip.frame(3))
    before, other = contents(here / ".lesionlab"), synced(there)
    assert contents(here / ".lesionlab") == before
    shutil.rmtree(here / ".lesionlab")
    for each in (other, synced(there)):
        record, settings = each.record(f"{other_prefix}1.png"), each.settings
        assert (record.patient, record.split, record.mm_per_pixel) == ("p1", "training", (0.5, 0.5))
        assert settings.labels.names == {1: "polyp", 2: "scar"}
        assert settings.rectangles(*SIZE) == [Box(1, 2, 3, 4)]
        assert settings.views == {SIZE: Box(0, 0, 100, 100)}
        assert np.array_equal(saved_mask(each, record.name), awkward_mask(1, labels=2))
        source = each.read_source(f"{other_prefix}clip.mp4/000003.png")
        assert np.array_equal(source.picture.pixels, frame.pixels)


def test_clearing_a_black_rectangle_bares_nothing_in_a_related_study(pair):
    (here, _), (there, _) = pair
    synced(here).settings.set_rectangles(*SIZE, [Box(1, 2, 3, 4)])
    synced(there).settings.set_rectangles(*SIZE, [])
    assert synced(here).settings.rectangles(*SIZE) == [Box(1, 2, 3, 4)]
    assert synced(there).settings.rectangles(*SIZE) == []


def test_work_done_in_both_at_once_is_a_conflict_with_its_labels(pair):
    studies = [synced(folder) for folder, _ in pair]
    for number, (study, (_, prefix)) in enumerate(zip(studies, pair, strict=True)):
        label = study.settings.label_named(f"kind {number}")
        review(study, f"{prefix}1.png", awkward_mask(number) * label)
        study.set_note(f"{prefix}1.png", f"note {number}")
    for folder, prefix in pair * 2:
        study, name = synced(folder), f"{prefix}1.png"
        labels = [study.settings.labels.names[mask.max()] for mask in saved_versions(study, name)]
        assert labels == ["kind 0", "kind 1"] and study.record(name).state == "conflict"
        assert sorted(study.record(name).note.split(" / ")) == ["note 0", "note 1"]


def test_a_study_begun_in_a_related_folder_meanwhile_is_not_overruled(pair):
    (here, prefix), (there, other_prefix) = pair
    with api.open_study(here, "Bo") as late:
        review(synced(there, "Ann"), f"{other_prefix}1.png", awkward_mask(1))
        with pytest.raises(api.Conflict, match="Ann"):
            late.no_lesion(f"{prefix}1.png")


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
        assert not study.missing()


def test_a_subfolder_exports_its_parents_work_and_then_travels_alone(places, run, tmp_path):
    (parent, prefix), (sub, _) = places.values()
    study = synced(parent)
    review(study, f"{prefix}1.png", awkward_mask(1))
    study.set_note("9.png", "another patient")
    assert run("export", sub, "--format", "masks", "-o", tmp_path / "out")[0] == 0
    moved = shutil.move(sub, tmp_path / "alone")
    shutil.rmtree(parent)
    assert np.array_equal(saved_mask(synced(moved), "1.png"), awkward_mask(1))
    assert b"another patient" not in bytes_under(moved)


def test_a_subfolder_that_was_reviewed_from_its_parent_and_then_moved(places, tmp_path):
    (parent, prefix), (sub, _) = places.values()
    review(synced(parent), f"{prefix}1.png", awkward_mask(1))
    (tmp_path / "far/away").mkdir(parents=True)
    study = Study(sub.rename(tmp_path / "far/away/moved"))
    assert study.sync() == [f"1 image came from {parent}, with the work done there."]
    assert np.array_equal(saved_mask(synced(study.folder), "1.png"), awkward_mask(1))


def test_an_image_moved_to_a_sibling_brings_its_work_but_a_copy_does_not(tmp_path, monkeypatch):
    first = synced(make_images(tmp_path / "first", [1, 2]))
    for seed in (1, 2):
        review(first, f"{seed}.png", awkward_mask(seed))
    monkeypatch.setenv("LESIONLAB_HOME", str(tmp_path / "another computer"))
    second = make_images(tmp_path / "second", [3])
    review(synced(second), "3.png", awkward_mask(3))
    (first.folder / "1.png").rename(second / "renamed.png")
    shutil.copy(first.folder / "2.png", second)
    assert np.array_equal(saved_mask(synced(second), "renamed.png"), awkward_mask(1))
    assert saved_mask(synced(second), "2.png") is None


def test_erasing_reaches_a_related_study(pair, run):
    (here, prefix), (there, other_prefix) = pair
    synced(here).set_note(f"{prefix}1.png", "secret")
    assert synced(there).record(f"{other_prefix}1.png").note == "secret"
    assert run("erase", here, f"{prefix}1.png")[0] == 0
    assert b"secret" not in bytes_under(here) + bytes_under(there)


def test_a_damaged_relative_is_named_and_stops_nothing(places):
    (parent, _), (sub, _) = places.values()
    (parent / ".lesionlab").mkdir()
    (parent / ".lesionlab/study.sqlite").write_bytes(b"ruined" * 1000)
    study = Study(sub)
    (warning,) = study.sync()
    assert "damaged" in warning and len(study.records()) == 2
