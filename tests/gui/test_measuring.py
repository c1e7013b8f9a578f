"""The calliper, the scale bar, figures, comparing two images, and an image's details."""

import cv2
import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication

from lesionlab.app.gui.canvas import marks
from lesionlab.app.gui.dialogs.details import DetailsDialog
from lesionlab.app.gui.dialogs.figure import FigureDialog
from lesionlab.app.gui.dialogs.readers import InstructionsDialog
from lesionlab.app.gui.dialogs.side_by_side import SideBySideDialog
from lesionlab.core.masks.geometry import Box
from lesionlab.core.masks.overlay import colour_of
from tests.dicoms import make_dicom
from tests.helpers import SIZE, load, picture, review, save, synced
from tests.readers import block, read


def disc(radius):
    return cv2.circle(np.zeros(SIZE[::-1], np.uint8), (120, 90), radius, 1, -1)


def has(pixels, colour):
    return (np.abs(pixels.astype(int) - colour).max(axis=2) < 40).any()


def bar_length(pixels):
    """The longest white run in the lower left corner."""
    corner = (pixels[pixels.shape[0] // 2 :, : pixels.shape[1] // 2] > 250).all(axis=2)
    return corner.sum(axis=1).max()


@pytest.fixture
def scaled(launch, tmp_path):
    """Grey images with a disc each. The second has half the first's scale, and the third none."""
    folder = tmp_path / "study"
    for number in range(3):
        save(folder / f"{number}.png", np.full((*SIZE[::-1], 3), 120 + number, np.uint8))
    study = synced(folder)
    for number, (radius, scale) in enumerate([(30, 0.1), (75, 0.05), (40, None)]):
        review(study, f"{number}.png", disc(radius))
        study.set_scale(f"{number}.png", scale)
    user = launch(folder, wait=False)
    user.wait_for_image()
    return user


def test_the_calliper_changes_nothing_and_its_lines_stay_with_their_image(scaled):
    user, look, before = scaled, scaled.workspace.canvas.look, scaled.mask.copy()
    user.press("R")
    user.drag((20, 20), (50, 60))
    user.drag((200, 20), (200, 120))
    assert [marks.describe_length(each, look.scale) for each in look.lines] == ["5.0 mm", "10.0 mm"]
    assert has(user.screen(), marks.CALLIPER.getRgb()[:3])
    user.point_at((120, 90))
    user.press("Del", "Del", "Del")
    assert not look.lines and (user.mask == before).all()
    user.drag((20, 20), (50, 60))
    user.press("D", "D")
    user.wait_for_image()
    assert not look.lines and look.scale is None
    user.drag((20, 20), (50, 60))
    assert "pixels" in user.message and not QApplication.activeModalWidget()


def test_the_scale_bar_is_as_long_as_it_says_and_diameters_are_drawn_on_request(scaled):
    user, yellow = scaled, marks.DIAMETER.getRgb()[:3]
    assert bar_length(user.screen()) == pytest.approx(
        50 * user.workspace.canvas.viewport.zoom, abs=2
    )
    assert not has(user.screen(), yellow)
    user.press("Shift+M")
    user.until(lambda: has(user.screen(), yellow))
    user.press("D", "D")
    user.wait_for_image()
    assert bar_length(user.screen()) == 0


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_a_figure_is_cropped_blacked_out_and_at_print_resolution(scaled, tmp_path, suffix):
    user = scaled
    user.session.review.setup.set_rectangles(SIZE, [Box(0, 0, 100, 55)], [])
    dialog = user.menu("Make a figure", FigureDialog)
    dialog.crop.setCurrentText("The lesions, close up")
    crop = dialog.choices.crop
    dialog.save(user.session.review.folder / "0.png")
    assert "study's folder" in user.read_message()
    dialog.save(tmp_path / "figure", suffix)
    assert "Saved figure" in user.read_message()
    with Image.open(tmp_path / f"figure{suffix}") as figure:
        assert figure.width == 2008 and figure.info["dpi"] == pytest.approx((600, 600), abs=0.1)
        pixels = np.asarray(figure)
    zoom = 2008 / crop.width
    assert crop.width < SIZE[0] / 2 and has(pixels, colour_of(1))
    assert not pixels[: int((53 - crop.top) * zoom), : int((98 - crop.left) * zoom)].any()
    assert bar_length(pixels) == pytest.approx(20 * zoom, abs=3)  # 2 mm
    assert (load(user.session.review.folder / "0.png") == 120).all()


def test_the_view_is_copied_as_a_figure_with_its_black_rectangles(scaled):
    user = scaled
    user.session.review.setup.set_rectangles(SIZE, [Box(0, 0, 40, 40)], [])
    user.press("Ctrl+C")
    user.until(lambda: "copied" in user.message)
    figure = QApplication.clipboard().image()
    assert (figure.width(), figure.pixelColor(99, 99).name()) == (2008, "#000000")
    assert figure.pixelColor(1900, 99).name() == "#787878"
    QApplication.clipboard().clear()


def compared(user):
    dialog = user.menu("Compare two images", SideBySideDialog)
    user.until(lambda: all(pane.read for pane in dialog.panes))
    return dialog


def test_two_images_share_a_magnification_and_give_the_change_only_with_scales(scaled):
    user = scaled
    dialog = compared(user)
    left, right = (pane.canvas for pane in dialog.panes)
    cells = [dialog.cells["Longest diameter", place].text() for place in range(3)]
    assert cells == ["6.1 mm", "7.6 mm", "+1.5 mm (+24%)"]
    left.zoom(1.7, QPointF(40, 50))
    QTest.mousePress(right, Qt.LeftButton, pos=QPoint(100, 100))
    QTest.mouseMove(right, QPoint(160, 130))
    QTest.mouseRelease(right, Qt.LeftButton, pos=QPoint(160, 130))
    assert left.viewport.zoom / 0.1 == pytest.approx(right.viewport.zoom / 0.05)
    centres = [each.viewport.to_widget((120.5, 90.5)) for each in (left, right)]
    assert (centres[0] - centres[1]).manhattanLength() < 2
    dialog.panes[1].open("2.png")
    user.until(lambda: dialog.panes[1].read)
    assert dialog.cells["Area", 2].text() == "" and "needs a scale" in dialog.remark.text()


def test_comparing_shows_a_blinded_reader_no_other_reading(launch, folder, run):
    run("protocol", folder, "--readers", "2", "--no-drafts")
    read(folder, "Someone else", {"0.png": block(), "1.png": block()})
    user = launch(folder, wait=False)
    user.dialog(InstructionsDialog).accept()
    user.wait_for_image()
    dialog = compared(user)
    assert not any(pane.read.image.document.mask.any() for pane in dialog.panes)
    assert not any(cell.text() for cell in dialog.cells.values())


def test_details_give_a_dicom_files_tags_in_words(launch, tmp_path):
    tags = {"PixelSpacing": [0.02, 0.02], "StudyDate": "20240229", "PatientAge": "045Y"}
    user = launch(make_dicom(tmp_path / "study/a.dcm", picture(0)[0], **tags).parent)
    dialog = user.menu("Image details", DetailsDialog)

    def shown():
        every = dialog.tree.findItems("", Qt.MatchContains | Qt.MatchRecursive)
        return {
            each.text(0): each.text(1) for each in every if each.parent() and not each.isHidden()
        }

    assert shown()["Scale"] == "0.02 mm a pixel, from DICOM"
    assert (shown()["Study Date"], shown()["Patient's Age"]) == ("2024-02-29", "45 years")
    dialog.search.setText("secret")
    assert shown() == {"Patient's Name": "Secret, Name"}
