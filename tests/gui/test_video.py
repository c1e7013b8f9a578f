import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMessageBox

from lesionlab.app.gui.dialogs.video import PickFramesDialog
from lesionlab.core.io.clips import open_clip
from lesionlab.core.masks.metrics import dice
from lesionlab.core.review.reader import remember_name
from lesionlab.core.study.timeline import Mark
from tests.films import STEADY, film, make_film, open_review, outline, play, track_truly
from tests.helpers import READER, make_images

TRUTHS = film()[1]
LAST = len(STEADY) - 1


@pytest.fixture
def folder(tmp_path):
    make_film(tmp_path / "study/0.avi")
    return make_images(tmp_path / "study", [1])


@pytest.fixture
def tracked(folder):
    review = open_review(folder, READER)
    outline(review, "0.avi/000000.png", TRUTHS[0])
    clip = review.open_clip("0.avi")
    track_truly(clip, TRUTHS, range(1, LAST + 1))
    play(review, clip, [0])
    review.close()
    return folder


def wait_for_frame(user, number):
    user.until(lambda: user.session.image and user.name == f"0.avi/{number:06d}.png")
    user.wait_for_image()


def click_timeline(user, number, modifier=Qt.NoModifier):
    view = user.workspace.clip_panel.timeline
    QTest.mouseClick(view, Qt.LeftButton, modifier, QPoint(round(view.x_of(number + 0.5)), 9))
    wait_for_frame(user, number)


def test_one_correction_and_one_key_follow_a_lesion_that_the_model_misses(user):
    player = user.workspace.player
    assert [each.name for each in user.session.listing.records()] == ["0.avi", "1.png"]
    user.until(lambda: player.scanning.scan.is_finished)
    assert len(player.lesion_frames()) == 1
    click_timeline(user, 5)
    user.wait_for_draft()
    assert not user.mask[TRUTHS[5] == 2].any()
    user.press("L")
    user.drag(
        *((185 + 20 * np.cos(each), 45 + 20 * np.sin(each)) for each in np.arange(0, 6.3, 0.2))
    )
    drawn = user.mask.copy()
    user.press("Return")
    user.until(lambda: user.message.startswith("Tracked 13 frames"))
    user.press("Space")  # from where the lesion is first seen
    assert player.playback.is_playing and user.session.image is None
    user.until(lambda: player.number < 5 and len(user.workspace.canvas.badges) == 2)
    wait_for_frame(user, LAST)
    user.press("Shift+Return")
    assert user.message.startswith("Accepted 13 frames. The whole video is reviewed.")
    assert user.states()[0] == "corrected"
    study = user.study
    for number, truth in enumerate(TRUTHS):
        record = study.record(f"0.avi/{number:06d}.png")
        lesions = study.version_with_lesions(record.mask_id)[1]
        assert [each.number for each in lesions] == [1, 2]
        assert dice(study.version_mask(record.mask_id), truth) > 0.85
        assert record.origin == ("person" if number == 5 else "tracked")
    assert np.array_equal(study.version_mask(study.record("0.avi/000005.png").mask_id), drawn)
    user.press("Ctrl+Z")
    assert user.states()[0] == "edited" and player.clip.timeline.reviewed == 1


def test_keys_step_and_jump_and_the_zoom_stays(launch, tracked):
    user = launch(tracked)
    user.press("Ctrl++")
    zoom = user.workspace.canvas.viewport.zoom
    user.press("Right", "Right", "Right", "Left")
    wait_for_frame(user, 2)
    assert user.workspace.canvas.viewport.zoom == zoom and dice(user.mask, TRUTHS[2]) > 0.99
    assert "Frame 2" in user.workspace.clip_panel.position.text()
    for key, number in ("Ctrl+PgUp", 0), ("Ctrl+Shift+PgDown", 1):
        user.press(key)
        wait_for_frame(user, number)
    user.press("Shift+PgDown")
    assert user.message == "There is no unsure frame after this frame."
    user.press("D")
    user.wait_for_draft()
    assert user.name == "1.png" and not user.workspace.clip_panel.isVisible()
    user.press("A")
    wait_for_frame(user, 1)


def test_a_range_that_has_not_been_played_is_not_accepted(launch, tracked):
    user = launch(tracked)
    user.press("Shift+I", "Shift+Right", "Shift+O", "Shift+Return")
    assert user.message.startswith("Play the range first")
    assert user.workspace.player.clip.timeline.reviewed == 1


def test_dragging_shows_frames_on_the_way_and_ends_on_the_last(launch, tracked):
    user, shown = launch(tracked), []
    user.session.shown.connect(lambda: user.session.image and shown.append(user.session.frame))
    for number in 6, 9, 12:
        user.workspace.player.go_to(number)
    wait_for_frame(user, 12)
    assert shown == [6, 12]


def test_nothing_is_drawn_or_decided_on_a_frame_that_is_going_by(launch, tracked):
    user = launch(tracked)
    player = user.workspace.player
    player.set_speed(0.25)
    user.press("B", "Space")
    user.until(lambda: player.number > 0)
    user.press("N", "Return", "Shift+Del")
    user.drag((20, 20), (40, 40))
    assert not player.playback.is_playing
    wait_for_frame(user, player.number)
    assert list(player.clip.timeline.marks) == [Mark.OUTLINED] + [Mark.TRACKED] * LAST


def test_a_range_is_marked_as_no_lesion_only_after_a_question(launch, tracked, monkeypatch):
    user, asked = launch(tracked), []

    def agree(box):
        asked.append(box.text())
        box.buttons()[[each.text() for each in box.buttons()].index("Mark as no lesion")].click()

    monkeypatch.setattr(QMessageBox, "exec", agree)
    user.press("Shift+I")
    click_timeline(user, 3)
    user.press("Shift+O", "Shift+N")
    assert asked == ["2 of these frames have not been played. 3 of these frames have an outline."]
    assert "Marked 3 frames as having no lesion. Kept 1" in user.message
    user.until(lambda: user.session.image and not user.mask.any())
    user.press("Shift+R")
    user.until(lambda: user.session.image and user.mask.any())


def test_a_flag_is_for_the_whole_video(launch, tracked):
    user = launch(tracked)
    user.press("F")
    user.until(lambda: user.name == "1.png")
    user.wait_until_saved()
    assert user.study.record("0.avi").state == "flagged"


def test_frames_are_picked_for_the_list(user, folder):
    click_timeline(user, LAST)
    user.choose("Add this frame to the list")
    user.until(lambda: len(user.states()) == 3 and user.session.image)
    dialog = user.menu("Pick frames for the list", PickFramesDialog)
    dialog.count.setValue(2)
    dialog.accept()
    user.until(lambda: len(user.states()) > 3 and user.session.image)
    user.session.go_to(user.session.listing.get("0.avi/000013.png"))
    user.wait_for_draft()
    assert user.mask.any() and not user.workspace.clip_panel.isVisible()
    with open_clip(folder / "0.avi") as clip:
        assert np.array_equal(user.session.image.source.picture.pixels, clip.frame(LAST).pixels)


def test_the_next_blinded_reader_sees_nothing_of_the_clip_and_a_protocol_can_forbid_tracking(
    launch, run, tracked
):
    run("protocol", tracked, "--readers", 2, "--no-drafts")
    remember_name(READER)
    user = launch(tracked, wait=False)
    user.until(lambda: user.workspace and user.workspace.player.clip)
    player = user.workspace.player
    assert player.clip.timeline.reviewed == 1 and player.scanning.scan is None
    assert user.session.set_reader("Ben")
    user.until(lambda: player.clip)
    user.wait_for_image()
    assert not (user.mask.any() or player.clip.timeline.marks.any())
    assert user.states()[0] == "unseen"
    player.track()
    assert player.tracking.reached is None
    assert not user.window.bars.actions["add_frame"].isEnabled()


def test_a_damaged_video_says_so_and_can_be_excluded(launch, folder):
    (folder / "0.avi").write_bytes(b"RIFF" + bytes(4) + b"AVI " + bytes(300))
    user = launch(folder, wait=False)
    user.until(lambda: user.workspace and user.session.problem)
    assert "damaged" in user.session.problem
    user.press("Space", "Shift+Return", "Shift+N", "Shift+T", "Shift+I", "Shift+O", "PgDown", "X")
    user.wait_for_draft()
    assert user.states()[0] == "excluded"
