"""File > Make a figure, and Edit > Copy the view as a figure."""

import io
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from PySide6.QtGui import QImage
from PySide6.QtWidgets import (
    QApplication,
    QDialogButtonBox,
    QFileDialog,
    QWidget,
)

from lesionlab.app.gui.canvas.canvas import Canvas
from lesionlab.app.gui.canvas.figure import DOTS_PER_INCH, Choices, Scene, draw_figure
from lesionlab.app.gui.dialogs.base import Dialog, run_with_progress
from lesionlab.app.gui.dialogs.picture_view import PictureView
from lesionlab.app.gui.dialogs.redaction import open_redaction
from lesionlab.app.gui.jobs.worker import WorkerThread
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.widgets import (
    button,
    choice,
    column,
    form,
    muted_label,
    named,
    row,
    stretching,
    tell,
    tell_and_offer_folder,
    tick_box,
)
from lesionlab.core.errors import LesionLabError
from lesionlab.core.exchange.privacy import rectangles_for
from lesionlab.core.io.atomic import write_atomically
from lesionlab.core.masks.arrays import Pixels
from lesionlab.core.masks.geometry import Box
from lesionlab.core.masks.outlines import bounds

WIDTHS = {"One column (85 mm)": 85, "Two columns (175 mm)": 175}
KINDS = {"PNG (*.png)": ".png", "TIFF (*.tif *.tiff)": ".tif"}
FORMATS = {".png": "PNG", ".tif": "TIFF", ".tiff": "TIFF"}
LESION_MARGIN = 0.35  # of its longer side
PREVIEW_PIXELS = 1200
CAUTION = "Check that it shows no name, date or face."


def scene_of(session: Session, canvas: Canvas) -> Scene | None:
    image, look = session.image, canvas.look
    if image is None or image is not canvas.image:
        session.message.emit("Open an image first.")
        return None
    picture, is_present = image.source.picture, look.instead is None
    return Scene(
        picture,
        (image.document.mask if look.instead is None else look.instead).copy(),
        rectangles_for(picture, lambda *size: session.review.setup.rectangles(size)),
        replace(look),
        look.diameters if is_present else (),
    )


def crop_on_screen(canvas: Canvas, scene: Scene) -> Box:
    size = scene.picture.width, scene.picture.height
    seen = canvas.viewport.visible(canvas.size()).clipped(*size)
    return Box(0, 0, *size) if seen.is_empty else seen


def copy_figure(session: Session, canvas: Canvas) -> None:
    if session.flush() and (scene := scene_of(session, canvas)):
        shown = scene if scene.look.shows_diameters else replace(scene, diameters=())
        choices = Choices(crop_on_screen(canvas, scene), min(WIDTHS.values()), lengths=True)
        _copy(session, partial(draw_figure, shown, choices))


def make_figure(session: Session, canvas: Canvas) -> None:
    if session.flush() and (scene := scene_of(session, canvas)):
        FigureDialog(session, canvas, scene).open()


def _copy(session: Session, draw: Callable[[], QImage]) -> None:
    def copy(figure: QImage) -> None:
        QApplication.clipboard().setImage(figure)
        session.message.emit(f"The figure is copied. {CAUTION}")

    session.worker.submit(draw, copy, session.message.emit, key="figure")


class FigureDialog(Dialog):
    def __init__(self, session: Session, canvas: Canvas, scene: Scene) -> None:
        super().__init__("Make a figure", canvas)
        self._session, self._canvas, self._scene = session, canvas, scene
        self._worker, look = WorkerThread(self), scene.look
        size = scene.picture.width, scene.picture.height
        self._crops = {"What is on screen": crop_on_screen(canvas, scene)}
        if not (lesions := bounds(scene.mask)).is_empty:
            margin = round(LESION_MARGIN * max(lesions.width, lesions.height))
            self._crops["The lesions, close up"] = lesions.grown(margin).clipped(*size)
        self._crops["The whole image"] = Box(0, 0, *size)
        self.preview = named(PictureView(), "The figure")
        self.preview.setMinimumSize(560, 420)
        self.crop, self.printed_width = (
            choice("Show", list(self._crops)),
            choice("Width", list(WIDTHS)),
        )
        self.outline = tick_box("Outline", ticked=True)
        self.scale_bar = tick_box("Scale bar", ticked=bool(look.scale))
        self.scale_bar.setEnabled(bool(look.scale))
        has_lengths = look.shows_diameters or bool(look.lines)
        self.lengths = tick_box("Diameters and calliper lines", ticked=has_lengths)
        self.facts = muted_label()
        self.copy_button = button("Copy", self._copy, "content-copy")
        settings = form(self.crop, self.printed_width)
        for box in (self.crop, self.printed_width):
            box.currentIndexChanged.connect(self._draw)
        for tick in (self.outline, self.scale_bar, self.lengths):
            settings.addRow(tick)
            tick.toggled.connect(self._draw)
        side = QWidget(minimumWidth=270, maximumWidth=320)
        black_out = button("Black out patient text…", self._black_out)
        side.setLayout(layout := column(settings, black_out, self.facts, None))
        layout.setContentsMargins(6, 0, 0, 0)
        buttons = self.buttons("Save…")
        buttons.addButton(self.copy_button, QDialogButtonBox.ButtonRole.ActionRole)
        self.setLayout(column(stretching(row(self.preview, side), 0), buttons))
        self.resize(960, 560)
        self._draw()

    @property
    def choices(self) -> Choices:
        return Choices(
            self._crops[self.crop.currentText()],
            WIDTHS[self.printed_width.currentText()],
            self.outline.isChecked(),
            self.scale_bar.isChecked(),
            self.lengths.isChecked(),
        )

    def accept(self) -> None:
        """Its name is not the image's, which may be a patient's."""
        start = self._session.review.folder.parent / "Figure"
        name, kind = QFileDialog.getSaveFileName(
            self, "Save the figure", str(start), ";;".join(KINDS)
        )
        if name:
            self.save(Path(name), KINDS.get(kind, ".png"))

    def save(self, path: Path, suffix: str = ".png") -> None:
        if path.suffix.lower() not in FORMATS:
            path = path.with_name(path.name + suffix)
            if path.exists():  # the file dialog has asked only about the name that was typed
                tell(self, f"There is a file {path.name} already. Choose another name.")
                return
        if path.resolve().is_relative_to(self._session.review.folder.resolve()):
            tell(self, "In the study's folder it would be taken for an image. Choose another one.")
            return
        owner, work = self._canvas, partial(_save, self._scene, self.choices, path)
        super().accept()
        run_with_progress(
            owner,
            "Saving the figure",
            lambda _: work(),
            lambda _: tell_and_offer_folder(owner, path.parent, f"Saved {path.name}.", CAUTION),
        )

    def done(self, result: int) -> None:
        self._worker.stop()
        super().done(result)

    def _copy(self) -> None:
        _copy(self._session, partial(draw_figure, self._scene, self.choices))
        super().accept()

    def _black_out(self) -> None:
        def follow() -> None:
            if not self._session.flush():
                self.reject()
            elif scene := scene_of(self._session, self._canvas):
                self._scene = scene
                self._draw()

        open_redaction(self._session, self, follow)

    def _draw(self) -> None:
        scene, choices = self._scene, self.choices
        dots_per_inch = round(25.4 * PREVIEW_PIXELS / choices.width_mm)
        self._worker.submit(
            lambda: _pixels_of(draw_figure(scene, choices, dots_per_inch)),
            self.preview.show_pixels,
            self.facts.setText,
            key="preview",
        )
        facts = [f"It is saved at {DOTS_PER_INCH} dots an inch, with no metadata."]
        if not scene.look.scale:
            facts.append("A scale bar needs a scale: use the Set scale tool first.")
        if scene.look.brightness or scene.look.contrast:
            facts.append("Its brightness or contrast is changed. Journals ask you to say so.")
        covered = (
            "Your black rectangles are applied." if scene.rectangles else "Nothing is blacked out."
        )
        self.facts.setText("\n\n".join([*facts, f"{covered} {CAUTION}"]))


def _pixels_of(figure: QImage) -> Pixels:
    rgb = figure.convertToFormat(QImage.Format.Format_RGB888)
    lines = np.frombuffer(rgb.constBits(), np.uint8).reshape(rgb.height(), rgb.bytesPerLine())
    return lines[:, : 3 * rgb.width()].reshape(rgb.height(), -1, 3).copy()


def _save(scene: Scene, choices: Choices, path: Path) -> None:
    stream, kind = io.BytesIO(), FORMATS[path.suffix.lower()]
    options = {"compression": "tiff_lzw"} if kind == "TIFF" else {"compress_level": 3}
    figure = Image.fromarray(_pixels_of(draw_figure(scene, choices)))
    figure.save(stream, kind, dpi=(DOTS_PER_INCH, DOTS_PER_INCH), **options)
    try:
        write_atomically(path, stream.getvalue())
    except OSError as error:
        raise LesionLabError(
            f"The figure cannot be saved there ({error.strerror or error})."
        ) from error
