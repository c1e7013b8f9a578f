"""The themes, the welcome screen, the first hint, triage in the grid, and rendering ahead."""

from itertools import combinations

import numpy as np
import pytest
from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QColor, QDesktopServices
from PySide6.QtWidgets import QLabel, QMessageBox, QToolBar, QWidget

from lesionlab.app.gui.dialogs.base import Dialog
from lesionlab.app.gui.dialogs.export import ExportDialog
from lesionlab.app.gui.dialogs.figure import FigureDialog
from lesionlab.app.gui.panels.welcome import PROGRESS
from lesionlab.app.gui.session.image_list_model import PERSON_COLUMN
from lesionlab.app.gui.style.theme import DARK, LIGHT, THEMES
from lesionlab.core.masks.geometry import Box
from lesionlab.core.models.library import find_model
from lesionlab.core.prediction import Prediction
from lesionlab.core.states import Draft
from tests.films import make_film
from tests.helpers import SIZE, awkward_mask, make_images, picture, review, save, saved_mask, synced


def contrast(*colours):
    """As WCAG 2 defines it."""
    channels = np.array([QColor(each).getRgbF()[:3] for each in colours])
    linear = np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4)
    darker, lighter = sorted(linear @ [0.2126, 0.7152, 0.0722])
    return (lighter + 0.05) / (darker + 0.05)


@pytest.mark.parametrize("theme", THEMES.values())
def test_text_can_be_read_in_each_theme(theme):
    for ground in (theme.window, theme.base, theme.card):
        assert min(contrast(ink, ground) for ink in (theme.text, theme.muted, theme.link)) >= 4.5
    assert min(contrast("white", theme.accent), contrast(theme.text, theme.chosen)) >= 4.5


def test_the_window_is_dark_until_asked_and_every_tool_is_named_and_in_sight(user):
    bar = user.window.findChild(QToolBar)
    assert bar.grab().toImage().pixelColor(1, 1) == DARK.window
    user.choose("Light")
    assert bar.grab().toImage().pixelColor(1, 1) == LIGHT.window
    user.choose("Dark")
    tools = [bar.widgetForAction(each) for each in bar.actions() if each.text()]
    assert len(tools) > 15 and all(each.isVisible() and each.text() for each in tools)


def test_the_hint_comes_once_and_the_welcome_screen_remembers_progress(launch, folder):
    user = launch(folder, is_new_user=True)
    assert user.workspace.first_hint.isVisible()
    user.press("Return")
    assert not user.workspace.first_hint.isVisible()
    user.press("Ctrl+W")
    assert user.window.welcome.recent.item(0).data(PROGRESS) == [1, 8]
    user.drop(folder)
    user.wait_for_draft()
    assert not user.workspace.first_hint.isVisible()


def test_an_outline_leaves_the_lesions_colour_alone(launch, tmp_path):
    folder = save(
        tmp_path / "study/a.png", np.full((*SIZE[::-1], 3), (90, 50, 30), np.uint8)
    ).parent
    review(synced(folder), "a.png", np.pad(np.ones((SIZE[1] - 80, SIZE[0] - 80), np.uint8), 40))
    user = launch(folder)
    screen = user.screen()
    assert screen[len(screen) // 2, screen.shape[1] // 2].tolist() == [90, 50, 30]


def test_a_doubtful_draft_is_marked_without_a_percentage(launch, folder):
    study, manifest = synced(folder), find_model(None).manifest
    for name, sureness in (("0.png", 0.5), ("1.png", 12)):
        logits = np.full((40, 40), -sureness, np.float32)
        logits[10:30, 10:30] = sureness
        draft = Draft(Prediction(logits, Box(0, 0, *SIZE), *SIZE), manifest.id, manifest.name)
        study.save_draft(study.read_source(name), draft)
    user = launch(folder)
    panel = user.workspace.decisions
    assert "look closely" in panel.state.text() and "%" not in panel.details.text()
    user.workspace.images.filter.setCurrentText("Doubtful drafts")
    listed = user.session.listing.listed_names()
    assert "0.png" in listed and "1.png" not in listed


def in_grid(user):
    user.press("G")
    grid = user.workspace.grid
    user.until(lambda: not user.workspace.assistant.segment_all.is_running)
    user.until(lambda: all(map(grid.thumbnails.current, user.session.listing.records())))
    grid.view.viewport().repaint()
    return grid


def test_the_grid_decides_many_and_takes_it_back_but_spares_a_persons_work(launch, folder, run):
    review(synced(folder), "0.png", awkward_mask(0))
    run("import", folder, save(folder.parent / "masks/1.png", 255 * picture(5)[1]).parent)
    user = launch(folder)

    def stored():
        user.wait_until_saved()
        return [record.state for record in user.study.records()]

    in_grid(user)
    before = stored()
    user.press("Ctrl+A", "N")
    assert stored() == [before[0]] + ["no lesion"] * 7 and "Left 1" in user.message
    user.press("Ctrl+Z")
    assert stored() == before and (saved_mask(user.study, "1.png") == picture(5)[1]).all()
    for key, state in (("F", "flagged"), ("X", "excluded")):
        user.press("Ctrl+A", key)
        assert stored() == [state] * 8
    user.press("Ctrl+Z")
    assert stored() == ["flagged"] * 8
    user.press("Ctrl+A", "F")
    assert stored() == before
    user.press("G", "D", "D")
    user.wait_for_draft()
    assert user.mask.any()


def test_the_grid_refuses_to_set_aside_too_many_at_once(user, monkeypatch):
    monkeypatch.setattr("lesionlab.app.gui.panels.grid.MAX_SET_ASIDE", 7)
    user.press("G", "Ctrl+A", "X")
    assert "At most 7" in user.message and "excluded" not in user.states()


def test_thumbnails_are_cropped_to_the_view_but_never_cut_a_mask(launch, tmp_path):
    capture = np.pad(picture(1, (400, 400))[0], ((0, 0), (400, 0), (0, 0)))
    folder = save(tmp_path / "study/a.png", capture).parent
    save(folder / "b.png", capture[::-1])
    review(synced(folder), "b.png", np.pad(np.ones((20, 20), np.uint8), ((0, 380), (0, 780))))
    user = launch(folder)
    grid = in_grid(user)
    grid.size_slider.setValue(400)
    records = list(user.session.listing.records())
    user.until(
        lambda: all((e := grid.thumbnails.current(r)) and e.size.width() > 340 for r in records)
    )
    assert grid.view.visualRect(grid.thumbnails.index(0, 0)).width() > 340
    cropped, whole = (grid.thumbnails.current(each).tile for each in records)
    assert cropped.width() / cropped.height() == pytest.approx(1, abs=0.05)
    assert whole.width() / whole.height() == pytest.approx(2, abs=0.05) and whole.width() > 340


def test_an_export_ends_with_opening_its_folder(user, tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", opened.append)
    user.press("Return")
    dialog = user.menu("Export", ExportDialog)
    dialog.output.setText(str(tmp_path / "out"))
    dialog.accept()
    box = user.dialog(QMessageBox)
    assert box.defaultButton().text() == "Open the folder"
    user.push(box.defaultButton())
    assert opened == [QUrl.fromLocalFile(str(tmp_path / "out"))]


def test_an_image_that_was_rendered_ahead_is_the_same_and_never_stale(user):
    canvas, session = user.workspace.canvas, user.session

    def is_true():
        shown, frames, canvas.frames = user.screen().copy(), canvas.frames, {}
        fresh, canvas.frames = user.screen(), frames
        return np.abs(shown.astype(int) - fresh).max() <= 1

    def is_ready():
        image = session.cache.get("1.png")
        frame = canvas.frames.get(image)
        return frame and image.offered_by and frame[0] == canvas.frame_key(image, canvas.look)

    user.until(is_ready)
    user.press("D")
    assert is_ready() and is_true()
    for key in ("=", "Ctrl+Z", "U", "U", "Ctrl++", "Ctrl+F", "Shift+Del"):
        user.press(key)
        assert is_true(), key
    user.press("Ctrl+Z", "A")
    user.until(is_ready)
    user.workspace.display.brightness.setValue(50)
    user.press("D")
    assert is_true()


def test_the_grid_asks_for_a_selection_and_leaves_videos_alone(launch, tmp_path):
    make_film(tmp_path / "study/1.avi")
    user = launch(make_images(tmp_path / "study", [0]))
    user.press("G")
    grid = user.workspace.grid
    user.until(lambda: grid.thumbnails.current(user.session.listing.at(0)))
    user.until(lambda: not user.workspace.assistant.segment_all.is_running)
    grid.view.viewport().repaint()
    user.press("N")
    assert "No image is selected" in user.message
    user.press("Ctrl+A", "N")
    assert user.states() == ["no lesion", "unseen"] and "Left 1" in user.message


def test_a_video_has_its_own_words_and_pauses_for_a_figure(launch, tmp_path):
    make_film(tmp_path / "study/0.avi")
    user = launch(tmp_path / "study", is_new_user=True)
    hint, panel = user.workspace.first_hint, user.workspace.decisions
    assert "Shift+Enter" in [each.text() for each in hint.findChildren(QLabel) if each.isVisible()]
    assert "tracks from here" in panel.details.text()
    user.workspace.player.set_speed(0.25)
    user.press("Space")
    assert panel.state.text() == "Playing" and not hint.isVisible()
    user.until(lambda: user.workspace.player.number > 3)
    dialog = user.menu("Make a figure", FigureDialog)
    user.until(lambda: dialog.preview.pixels is not None)
    assert not user.workspace.player.playback.is_playing


@pytest.mark.parametrize("item", ["Draw the view", "Import masks", "Export", "Protocol"])
def test_a_dialog_fits_a_small_screen_and_its_parts_do_not_overlap(user, item):
    dialog = user.menu(item, Dialog)
    parts = dialog.findChildren(QWidget, options=Qt.FindDirectChildrenOnly)
    places = [each.geometry() for each in parts if each.isVisible()]
    assert len(places) > 2 and not any(a.intersects(b) for a, b in combinations(places, 2))
    assert dialog.height() <= 700


def test_a_user_who_gives_another_name_is_not_their_own_colleague(user):
    user.choose("Your name")
    user.answer("Someone new")
    user.press("Return")
    user.wait_until_saved()
    assert user.session.listing.tally["reviewed"] == 1
    assert user.workspace.images.view.isColumnHidden(PERSON_COLUMN)


def test_enter_says_why_it_waits_for_a_smart_click(launch, folder, slow_model):
    slow_model.set()
    user = launch(folder)
    slow_model.clear()
    user.drag((20, 20))
    user.press("Return")
    assert "on its way" in user.message and user.name == "0.png"
    slow_model.set()
