"""Makes docs/pictures from synthetic images: python packaging/manual_pictures.py.

It works the real window, so run it again after a change to the window's look.
"""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from msgspec.structs import replace
from PIL import Image
from PySide6.QtCore import QItemSelectionModel, QRect
from PySide6.QtWidgets import QApplication, QWidget

from lesionlab import api
from lesionlab.app.gui.application import create_application
from lesionlab.app.gui.window import Window
from lesionlab.core import synthetic
from lesionlab.core.finetuning.fair_test import Judged
from lesionlab.core.finetuning.verdict import judge, write_verdict
from lesionlab.core.io.stills import encode
from lesionlab.core.masks.metrics import dice
from lesionlab.core.masks.outlines import bounds
from lesionlab.core.masks.overlay import LABEL_COLOURS, draw_outline
from lesionlab.core.models.library import Model
from lesionlab.core.review.reader import remember_name
from lesionlab.core.review.review import Review, ScaleChange
from lesionlab.core.study.records import Protocol

PICTURES = Path(__file__).parent.with_name("docs") / "pictures"
SIZE = 1024, 768  # of each synthetic image
MM_PER_PIXEL = 0.02
PATIENCE = 120
SHOWN_FOLDER = "C:/Studies"  # in place of the temporary one


def wait(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "The window did not get there."
        QApplication.processEvents()
        time.sleep(0.005)


def pixels_of(widget: QWidget, area: QRect | None = None) -> Image.Image:
    settled = time.monotonic() + 1
    wait(lambda: time.monotonic() > settled)
    return Image.fromqpixmap(widget.grab(area or widget.rect())).convert("RGB")


def save(name: str, picture: Image.Image, width: int = 900) -> None:
    picture.thumbnail((width, width), Image.Resampling.LANCZOS)
    if name.endswith(".png"):
        picture.quantize(96, Image.Quantize.FASTOCTREE).save(PICTURES / name, optimize=True)
    else:
        picture.save(PICTURES / name, quality=80, subsampling=0, optimize=True)


def marked(pixels: np.ndarray) -> np.ndarray:
    font = cv2.FONT_HERSHEY_SIMPLEX
    return cv2.putText(pixels, "SYNTHETIC", (18, 40), font, 0.9, (255,) * 3, 1, cv2.LINE_AA)


def write_image(path: Path, pixels: np.ndarray) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(encode(marked(pixels), ".jpg"))


def open_study(window: Window, folder: Path) -> None:
    window.open_folder(folder)
    wait(lambda: window.workspace)
    wait_for_draft(window)
    window.workspace.first_hint.hide()


def wait_for_draft(window: Window) -> None:
    session = window.workspace.session
    wait(lambda: session.image and session.image.offered_by and session.image.has_been_painted)
    wait(lambda: window.workspace.lesions.table.topLevelItemCount())


def accept(window: Window) -> None:
    window.bars.actions["accept"].trigger()
    wait_for_draft(window)


def open_dialog(window: Window, action: str) -> QWidget:
    window.bars.actions[action].trigger()
    wait(QApplication.activeModalWidget)
    return QApplication.activeModalWidget()


def polyps(window: Window, folder: Path) -> None:
    for number in range(1, 19):
        write_image(folder / f"synthetic-{number:02}.jpg", synthetic.draw(2 * number - 1, *SIZE)[0])
    open_study(window, folder)
    workspace, canvas = window.workspace, window.workspace.canvas
    for _ in range(4):
        accept(window)
    workspace.segment_all()
    wait(lambda: not workspace.assistant.segment_all.is_running)
    workspace.editor.changed.emit()  # the tool's hint, in place of the last message
    save("window.jpg", pixels_of(window), 1280)
    box = bounds(workspace.session.image.document.mask).grown(12)
    window.bars.actions["clear_all"].trigger()
    area = canvas.viewport.rectangle_of(box.grown(70)).toRect()
    canvas.tool.press(box[:2], False)
    canvas.pointer = box[2:]
    before = pixels_of(canvas, area)
    canvas.tool.release(box[2:])
    wait(lambda: not workspace.assistant.prompts.is_busy)
    workspace.editor.use_tool("brush")
    canvas.pointer = None
    halves = [np.asarray(each) for each in (before, pixels_of(canvas, area))]
    gap = np.zeros((area.height(), 8, 3), np.uint8)
    save("smart-click.jpg", Image.fromarray(np.hstack([halves[0], gap, halves[1]])), 560)
    workspace.editor.use_tool("smart_click")
    workspace.toggle_grid()
    grid = workspace.grid
    for row in (5, 6, 7):
        grid.view.selectionModel().select(
            grid.thumbnails.index(row, 0), QItemSelectionModel.SelectionFlag.Select
        )
    wait(lambda: grid.thumbnails.current(workspace.session.listing.at(9)))
    save("grid.jpg", pixels_of(grid, QRect(0, 0, grid.width(), 445)))
    workspace.toggle_grid()
    dialog = open_dialog(window, "export")
    dialog.format.setCurrentText("Tables for Excel (CSV)")
    dialog.output.setText(f"{SHOWN_FOLDER}/{folder.name}/Export")
    save("export.png", pixels_of(dialog))
    dialog.reject()


def verdict(window: Window, scratch: Path) -> None:
    """Of made-up scores, since a real run would take minutes."""
    scores = np.random.default_rng(0).uniform([0.6, 0.85], [0.95, 0.95], (24, 2)).tolist()
    judged = [Judged(n, *each, 0.3, 0.2) for n, each in enumerate(scores)]
    write_verdict(scratch, judge(judged, 96, patients_known=True, new_kind=False))
    manifest = replace(window.workspace.assistant.model.manifest, id="example", name="Example")
    panel = window.workspace.model.verdict
    window.workspace.show_tab(window.workspace.model)
    panel.show_model(Model(scratch, manifest))
    save("verdict.png", pixels_of(panel))


def moles(window: Window, folder: Path) -> None:
    pixels = synthetic.draw(2, *SIZE)[0]
    grown = cv2.warpAffine(
        pixels, cv2.getRotationMatrix2D((512, 384), 8, 1.18), SIZE, borderMode=cv2.BORDER_REFLECT
    )
    for name, each in (("synthetic-first-visit", pixels), ("synthetic-second-visit", grown)):
        write_image(folder / f"{name}.jpg", each)
    open_study(window, folder)
    workspace, session = window.workspace, window.workspace.session
    session.set_scales([ScaleChange(e, None, MM_PER_PIXEL) for e in session.review.names()])
    accept(window)
    accept(window)
    workspace.lesions.diameters.setChecked(True)
    workspace.editor.use_tool("calliper")
    workspace.canvas.tool.press((760, 690), False)
    workspace.canvas.tool.release((900, 650))
    save("measuring.jpg", pixels_of(workspace.canvas), 640)
    workspace.canvas.tool.cancel()
    for action in ("compare", "figure"):
        dialog = open_dialog(window, action)
        dialog.resize(960, 540)
        save(f"{action}.jpg", pixels_of(dialog), 960)
        dialog.reject()
    workspace.lesions.diameters.setChecked(False)


def readers(window: Window, folder: Path) -> None:
    pixels, mask = synthetic.draw(7, *SIZE)
    write_image(folder / "synthetic-01.jpg", pixels)
    looser = np.roll(
        cv2.dilate(mask, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (31, 31))), 20, 1
    )
    for reader, outline in (("Reader B", mask), ("Reader C", looser)):
        review = Review(folder, reader)
        review.sync()
        review.setup.save_protocol(Protocol(readers=2))
        with api.open_study(folder, reader) as study:
            study.accept("synthetic-01.jpg", outline)
    window.open_folder(folder)
    wait(QApplication.activeModalWidget)
    QApplication.activeModalWidget().reject()
    window.workspace.session.set_unblinded(True)
    wait(lambda: window.workspace.readers.readings)
    save("adjudicating.jpg", pixels_of(window, QRect(235, 80, 1045, 610)))


def video(window: Window, folder: Path) -> None:
    """The camera pans across a polyp, and back."""
    (width, height), wall = (640, 480), synthetic.draw(9, *SIZE)[0]
    folder.mkdir()
    path = str(folder / "synthetic.avi")
    writer = cv2.VideoWriter(path, cv2.VideoWriter.fourcc(*"MJPG"), 25, (width, height))
    for turn in np.linspace(0, np.pi, 100):
        left, top = (SIZE[0] - width) * (0.4 + 0.5 * np.sin(turn)), 40
        frame = wall[top:, round(left) :][:height, :width]
        writer.write(cv2.cvtColor(marked(frame.copy()), cv2.COLOR_RGB2BGR))
    writer.release()
    open_study(window, folder)
    workspace, player = window.workspace, window.workspace.player
    wait(lambda: player.scanning.scan.is_finished)
    player.go_to(40)
    wait_for_draft(window)
    window.bars.actions["accept"].trigger()
    wait(lambda: workspace.status.message.text().startswith("Tracked"))
    player.go_to(62)
    save("video.jpg", pixels_of(window, QRect(235, 80, 1045, 610)))


def overlaps() -> None:
    side, radius = 400, 120

    def disc(shift: int) -> np.ndarray:
        return cv2.circle(np.zeros((side, side), np.uint8), (200 + shift, 170), radius, 1, -1)

    picture = np.full((side, 3 * side, 3), 24, np.uint8)
    for place, wanted in enumerate((0.95, 0.85, 0.70)):
        shift = min(range(60), key=lambda n: abs(dice(disc(-n) > 0, disc(n) > 0) - wanted))
        part = picture[:, place * side : (place + 1) * side].copy()
        for colour, moved in zip(LABEL_COLOURS, (-shift, shift), strict=False):
            draw_outline(part, disc(moved), colour, 4)
        cv2.putText(part, f"Dice {wanted:.2f}", (120, 360), 0, 1.1, (235,) * 3, 2, cv2.LINE_AA)
        picture[:, place * side : (place + 1) * side] = part
    save("dice.png", Image.fromarray(picture), 600)


def main(scratch: Path) -> None:
    os.environ["LESIONLAB_HOME"] = str(scratch / "home")
    os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    PICTURES.mkdir(exist_ok=True)
    overlaps()
    create_application()
    remember_name("Reader A")
    window = Window()
    window.resize(1280, 720)
    window.show()
    save("welcome.png", pixels_of(window.welcome, QRect(300, 160, 680, 370)))
    polyps(window, scratch / "Colonoscopy")
    verdict(window, scratch)
    moles(window, scratch / "Dermoscopy")
    video(window, scratch / "Video")
    readers(window, scratch / "Readers")
    window.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        main(Path(name))
