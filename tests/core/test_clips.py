import json
import random
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace

from lesionlab import api
from lesionlab.core.editing.document import Document, MissingFieldError, Patch
from lesionlab.core.exchange.formats import FORMATS
from lesionlab.core.fields import field_named
from lesionlab.core.finetuning.material import gather
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.io.clip_reader import ClipReader
from lesionlab.core.io.clips import Stills, open_clip
from lesionlab.core.io.names import frame_name
from lesionlab.core.io.picture import Picture
from lesionlab.core.masks.metrics import dice
from lesionlab.core.models.library import Model
from lesionlab.core.review.clip_scan import ClipScan
from lesionlab.core.study import backups, upkeep
from lesionlab.core.study.records import TRAINING
from lesionlab.core.study.timeline import Mark
from tests.films import film, make_film, open_review, outline, play, track_truly
from tests.helpers import bytes_under, load, make_video, read_csv, synced

FIXTURES = Path(__file__).parents[1] / "data"
PLACES = [0, 4, 8, 12, 16, 20, 300, 304, 308, 312]  # it looks away in the last four frames
TRUTHS = film(PLACES)[1]
WHOLE = range(len(PLACES))


def frame(number, clip="a.avi"):
    return frame_name(clip, number)


def states(review):
    review.refresh()
    return [review.record(frame(number)).state for number in WHOLE]


@pytest.fixture
def folder(tmp_path):
    make_film(tmp_path / "study/a.avi", PLACES)
    return tmp_path / "study"


@pytest.fixture
def tracked(folder):
    """Frame 2 is outlined, and the frames up to 7 are tracked."""
    review = open_review(folder)
    clip = review.open_clip("a.avi")
    assert outline(review, frame(2), TRUTHS[2]) == [1, 2]
    track_truly(clip, TRUTHS, [0, 1, 3, 4, 5, 6, 7])
    yield review, clip
    review.close()


@pytest.fixture
def reviewed(tracked):
    review, clip = tracked
    play(review, clip, WHOLE)
    clip.accept(WHOLE)
    clip.mark_no_lesion(WHOLE)
    review.close_clips()
    return tracked


def test_a_clip_is_one_item_and_looking_at_it_writes_nothing(folder):
    review = open_review(folder)
    play(review, review.open_clip("a.avi"), WHOLE)
    assert [(each.name, each.state) for each in review.records()] == [("a.avi", "unseen")]
    assert not (folder / ".lesionlab").exists()


def test_only_what_has_been_played_as_it_now_is_can_be_accepted(tracked):
    review, clip = tracked
    play(review, clip, range(5))
    with pytest.raises(api.Error, match=r"3 of its frames .* from frame 5"):
        clip.accept(WHOLE)
    play(review, clip, WHOLE)
    track_truly(clip, TRUTHS, [4])
    assert clip.played_around(0) == range(4)
    with pytest.raises(api.Error, match="from frame 4"):
        clip.accept(WHOLE)
    play(review, clip, [4])
    assert clip.accept(WHOLE) == (7, 2, 0)
    expected = ["accepted"] * 2 + ["corrected"] + ["accepted"] * 3 + ["no lesion"] * 2
    assert states(review) == expected + ["unseen"] * 2
    assert (review.record("a.avi").state, review.record("a.avi").frames) == ("edited", (8, 10))


def test_no_range_or_track_changes_a_reviewed_frame_and_no_picture_is_kept(reviewed, folder):
    review, clip = reviewed
    before = [review.open_image(frame(number)).document.mask for number in WHOLE]
    track_truly(clip, [np.roll(each, 30, 0) for each in TRUTHS], WHOLE)
    with pytest.raises(api.Error, match="no frames left"):
        clip.mark_no_lesion(WHOLE)
    with api.open_study(folder) as study:
        assert study.names() == list(map(frame, WHOLE))
        for number in WHOLE:
            assert np.array_equal(study.mask(frame(number)), before[number])
            assert dice(before[number], TRUTHS[number]) > 0.99
    assert review.record("a.avi").state == "corrected"
    assert not list(folder.rglob("*.png"))


def test_a_range_is_undone_reopened_and_restored(tracked, folder):
    review, clip = tracked
    play(review, clip, WHOLE)
    clip.accept(range(5))
    first = states(review)
    upkeep.back_up(synced(folder), "first")
    clip.reopen(range(1, 4))
    assert clip.doubts_about_no_lesion(WHOLE) == ["3 of these frames have an outline."]
    assert clip.mark_no_lesion(WHOLE) == (7, 0, 3)
    second = states(review)
    assert second[:5] == ["accepted", "no lesion", "corrected", "no lesion", "accepted"]
    for wanted in first, second:  # the second time, to the backup made before the restore
        upkeep.restore(folder, backups.list_backups(folder)[0])
        assert states(review) == wanted
    clip.reopen(WHOLE)
    assert states(review)[:3] == ["draft", "draft", "corrected"]
    assert clip.undo() and states(review) == second


def test_colleagues_who_decide_a_range_differently_are_in_conflict(tracked, folder):
    review, clip = tracked
    other = open_review(folder, "B")
    theirs = other.open_clip("a.avi")
    play(review, clip, WHOLE)
    clip.accept(WHOLE)
    theirs.mark_no_lesion(range(4, 10))
    assert states(review)[3:] == ["accepted"] + ["conflict"] * 2 + ["no lesion"] * 4
    assert review.record("a.avi").conflicts and review.record("a.avi").is_to_do
    assert [each.reviewer for each in review.history(frame(4))] == ["A", "B"]
    play(other, theirs, WHOLE)
    theirs.accept(WHOLE)
    assert states(review)[4:6] == ["accepted"] * 2 and review.record("a.avi").is_reviewed


def test_a_lesion_keeps_its_number_nearby_and_a_later_one_gets_its_own(tmp_path):
    frames, (truth, *_) = film([0])
    make_video(tmp_path / "a.avi", frames * 200, "MJPG")
    review = open_review(tmp_path)
    assert outline(review, frame(0), truth == 1) == [1]
    assert outline(review, frame(20), truth > 0) == [1, 2]
    assert outline(review, frame(199), truth == 2) == [3]
    image = review.open_image(frame(199))
    review.edit(image, lambda document: document.renumber(3, 2))
    assert [each.number for each in review.open_image(frame(199)).document.lesions] == [2]


def test_a_field_holds_for_the_whole_track_and_a_required_one_is_asked_for(run, tracked, folder):
    review, clip = tracked
    run("fields", folder, "--add", "colonoscopy")
    review.refresh()
    paris = field_named(review.setup.fields, "Paris")
    review.setup.set_fields([replace(paris, required=True)], review.setup.fields)
    play(review, clip, WHOLE)
    with pytest.raises(MissingFieldError, match="lesion 1"):
        clip.accept(WHOLE)
    image = review.open_image(frame(2))
    for number, value in (1, "0-Is"), (2, "0-IIa"):
        review.edit(image, lambda document, n=number, v=value: document.set_value(paris, v, n))
    clip.accept(WHOLE)
    lesions = review.open_image(frame(5)).document.lesions
    assert [each.fields[paris.id] for each in lesions] == ["0-Is", "0-IIa"]


def test_undoing_a_correction_gives_the_frame_back_to_tracking(tracked):
    review, clip = tracked
    image = review.open_image(frame(4))
    review.edit(image, lambda document: document.apply(Patch.whole(0 * document.mask)))
    assert clip.timeline.marks[4] == Mark.BEGUN
    review.edit(image, Document.undo)
    assert clip.timeline.marks[4] == Mark.TRACKED and not review.is_outdated(image)
    track_truly(clip, TRUTHS, [4])
    assert review.is_outdated(image)


def test_exports_tell_drawn_frames_from_tracked_and_carry_track_ids(
    run, reviewed, folder, tmp_path
):
    for name in "csv", "coco", "masks":
        assert run("export", folder, "--format", name, "-o", tmp_path / name)[0] == 0
    images, lesions, audit = (
        read_csv(tmp_path / f"csv/{each}.csv", "utf-8-sig")
        for each in ("images", "lesions", "audit")
    )
    origins = ["tracked"] * 2 + ["person"] + ["tracked"] * 5 + ["person"] * 2
    assert [(row["video"], int(row["frame"])) for row in images] == [("a.avi", n) for n in WHOLE]
    assert [row["origin"] for row in images] == origins
    assert list({row["image"]: row["origin"] for row in audit}.values()) == origins
    assert [row["track_id"] for row in lesions] == ["a.avi#1", "a.avi#2"] * 6
    coco = json.loads((tmp_path / "coco/annotations.json").read_text())
    assert [each["frame_id"] for each in coco["images"]] == list(WHOLE)
    assert [each["track_id"] for each in coco["annotations"]] == [1, 2] * 6
    (file,) = (tmp_path / "masks").rglob("000005.png")
    assert dice(load(file), TRUTHS[5]) > 0.99


@pytest.mark.parametrize("name", FORMATS)
def test_an_anonymous_export_of_any_format_does_not_name_the_video(run, reviewed, folder, name):
    (folder / "a.avi").rename(folder / "Nakamura.avi")
    out = folder.parent / "out"
    status, said, errors = run("export", folder, "--format", name, "-o", out, "--anonymise")
    assert status == 0 and "Exported 10 of 10" in said + errors
    assert b"Nakamura" not in bytes_under(out) and "Nakamura" not in str(list(out.rglob("*")))


def test_a_clip_has_one_note_flag_and_patient_and_is_erased_whole(run, reviewed, folder):
    review, _ = reviewed
    review.set_note(frame(4), "Nakamura", "")
    (folder.parent / "patients.csv").write_text("file,patient\na.avi,P7\n")
    run("patients", folder, folder.parent / "patients.csv")
    review.toggle_aside_unread(review.record("a.avi"), api.State.EXCLUDED)
    assert set(states(review)) == {"excluded"}
    assert {(each.note, each.patient) for each in review.image_records()} == {("Nakamura", "P7")}
    assert run("erase", folder, frame(2))[0] == 0
    assert synced(folder).record("a.avi").frames == (9, 10)
    outline(open_review(folder), frame(2), TRUTHS[2])
    assert run("erase", folder, "--patient", "P7")[0] == 0
    kept = bytes_under(folder / ".lesionlab")
    assert not any(each in kept for each in (b"Nakamura", b"a.avi", b"fingerprint", b"outlined"))


def test_another_video_under_the_name_gets_none_of_the_work(reviewed, folder):
    make_film(folder / "a.avi", PLACES[::-1])
    study = synced(folder)
    assert (study.record("a.avi").state, study.every_name()) == ("unseen", [])
    assert "a.avi" in study.missing()


def test_blinded_readers_see_only_their_own_tracks_and_ranges(run, reviewed, folder, tmp_path):
    assert "ranges are not compared" in run("protocol", folder, "--readers", 2)[1]
    other = open_review(folder, "B")
    theirs = other.open_clip("a.avi")
    assert set(states(other)) == {"unseen"} and not theirs.timeline.marks.any()
    assert not theirs.timeline.highest_number and not other.history(frame(4))
    assert (other.record("a.avi").state, other.record("a.avi").reviewer) == ("unseen", None)
    assert other.names() == []
    theirs.mark_no_lesion(WHOLE)
    assert states(reviewed[0])[0] == "accepted" and set(states(other)) == {"no lesion"}
    assert open_review(folder, "C", unblinded=True).record("a.avi").frames[0] == 0
    out = tmp_path / "out"
    assert run("export", folder, "--format", "csv", "-o", out, "--reader", "B")[0] == 0
    assert [row["lesions"] for row in read_csv(out / "images.csv", "utf-8-sig")] == ["0"] * 10


def test_fine_tuning_takes_a_few_frames_of_a_clip_and_keeps_them_together(tmp_path):
    places = [number % 20 for number in range(260)] + [300] * 80
    frames, truths = film(places)
    make_video(tmp_path / "a.avi", frames, "MJPG")
    review = open_review(tmp_path)
    clip = review.open_clip("a.avi")
    outline(review, frame(100), truths[100])
    review.transfers.add_frame("a.avi", 7, clip.reader.frame(7))
    outline(review, frame(7), truths[7])
    track_truly(clip, truths, range(340))
    play(review, clip, range(340))
    clip.accept(range(340))
    items = gather(tmp_path).items
    loaded = {item.example.name: item.example.load() for item in items}
    assert {frame(7), frame(100)} < loaded.keys() and len(items) == 1 + 16 + 4
    assert {item.patient for item in items} == {"a.avi"}
    for name, (picture, mask) in loaded.items():
        number = int(name[-10:-4])
        assert np.abs(picture.pixels - frames[number].astype(int)).mean() < 3
        assert dice(mask, truths[number]) > 0.99
    items[0].study.set_splits({items[-1].example.name: TRAINING})
    assert gather(tmp_path).trained_patients == {"a.avi"}
    assert synced(tmp_path).record(frame(150)).split == TRAINING


def test_a_frame_of_the_list_keeps_its_work_and_shows_in_its_clip(reviewed):
    review, clip = reviewed
    for number in 2, 4:
        review.transfers.add_frame("a.avi", number, clip.reader.frame(number))
    listed = {each.name: each.state for each in review.records()}
    assert listed == {"a.avi": "corrected", frame(2): "corrected", frame(4): "accepted"}
    assert dice(review.open_image(frame(2)).document.mask, TRUTHS[2]) == 1


def test_a_scan_is_stopped_and_goes_on_in_another_window(folder, tiny_model):
    predictor = Predictor.start(Model.at(tiny_model))
    scan = ClipScan(open_review(folder).open_clip("a.avi"), "some id")
    for _ in range(4):
        scan.look_at_next(predictor)
    scan.rest()
    clip = open_review(folder, "B").open_clip("a.avi")
    assert ClipScan(clip, "another id").done == 0
    scan = ClipScan(clip, "some id")
    assert scan.done == 4
    for _ in range(6):
        scan.look_at_next(predictor)
    assert ClipScan(clip, "some id").is_finished and scan.sightings()[0] < 6


def test_threads_get_the_right_frames_from_one_reader(tmp_path):
    frames = [np.full((16, 16, 3), number, np.uint8) for number in range(250)]
    numbers = [*random.Random(0).choices(range(250), k=80), *range(250), *reversed(range(250))]
    clip = open_clip(make_video(tmp_path / "a.avi", frames, "FFV1"))
    with ClipReader(clip) as reader, ThreadPoolExecutor(4) as pool:
        assert [each.pixels[0, 0, 0] for each in pool.map(reader.frame, numbers)] == numbers
    reader.prepare(9)
    assert reader.frame(9).pixels[0, 0, 0] == 9


def test_a_prepared_frame_needs_no_decoding_when_it_is_wanted():
    read = []
    reader = ClipReader(Stills(500, lambda n: read.append(n) or Picture.of(film()[0][0])))
    reader.prepare(400)
    reader.frame(400)
    assert read == [400]


def test_the_sample_of_a_reviewed_clip_opens_whole(tmp_path):
    review = open_review(shutil.copytree(FIXTURES / "study-v3-video", tmp_path / "study"))
    names = [frame(number, "a.mp4") for number in WHOLE]
    assert [review.record(each).state for each in names] == [
        *("accepted", "accepted", "corrected", "accepted", "draft"),
        *("accepted", "no lesion", "no lesion", "no lesion", "no lesion"),
    ]
    documents = [review.open_image(each).document for each in names]
    assert [[(e.number, e.area) for e in each.lesions] for each in documents[1:3]] == [
        [(1, 4835), (2, 1257)],
        [(1, 4834), (2, 1257)],
    ]
    assert ClipScan(review.open_clip("a.mp4"), "sample").sightings() == [1]


def test_frames_that_format_2_kept_as_pictures_stay_in_the_list_beside_their_clip(run, tmp_path):
    folder = shutil.copytree(FIXTURES / "study-v2-video", tmp_path / "study")
    review, drawn = open_review(folder), frame(2, "a.mp4")
    listed = {each.name: each.state for each in review.records()}
    assert listed == {"a.mp4": "edited", drawn: "corrected", frame(4, "a.mp4"): "unseen"}
    clip = review.open_clip("a.mp4")
    assert clip.reviewed_frames() == [2] and clip.mark_no_lesion(range(4)) == (3, 0, 1)
    assert review.record(drawn).note == "a note"
    assert review.open_image(drawn).document.mask.sum() == 400
    review.close()
    assert run("export", folder, "--format", "masks", "-o", tmp_path / "out")[0] == 0
    masks = sorted((tmp_path / "out").rglob("00000?.png"))
    assert [np.count_nonzero(load(each)) for each in masks] == [0, 0, 400, 0]
