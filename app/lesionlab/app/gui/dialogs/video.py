"""Scrubs through a video with the model's outline, and adds frames to the study."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QSpinBox, QWidget

from lesionlab.app.gui.dialogs.base import Advance, Dialog, run_with_progress
from lesionlab.app.gui.dialogs.picture_view import PictureView
from lesionlab.app.gui.jobs.inference_worker import ON_SCREEN
from lesionlab.app.gui.jobs.worker import WorkerThread
from lesionlab.app.gui.session.assistant import Assistant
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.widgets import button, choice, column, named, row, slider, text_label
from lesionlab.core.errors import LesionLabError
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.io.clips import Clip, open_clip
from lesionlab.core.io.frame_picking import pick_frames
from lesionlab.core.io.picture import Picture
from lesionlab.core.masks.arrays import Pixels
from lesionlab.core.masks.overlay import overlaid

PREVIEW_SIDE = 1280


class VideoDialog(Dialog):
    _counted = Signal(str)

    def __init__(
        self, session: Session, assistant: Assistant, clips: list[str], parent: QWidget
    ) -> None:
        super().__init__("Add frames from a video", parent)
        self._session, self._inference, self._worker = (
            session,
            assistant.inference,
            WorkerThread(self),
        )
        self._clip: tuple[str, Clip] | None = None  # touched only by the worker
        self._frame: tuple[str, int, Picture] | None = None  # the one on screen
        self.is_outlined = self._is_done = False
        self.clips, self.view = choice("Video", clips), named(PictureView(), "Frame")
        self.position, self.status = slider("Frame", 0, 0, 0), text_label("Opening…")
        self.position.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.count = named(QSpinBox(minimum=1, maximum=500, suffix=" frames"), "Frames to pick")
        self.count.setValue(20)
        self.add_button = button("Add this frame", self._add, "plus")
        self.add_button.setDefault(True)
        self.pick_button = button("Pick sharp, distinct ones: up to", self._pick)
        controls = row(self.add_button, None, self.pick_button, self.count, None, self.buttons())
        self.setLayout(column(self.clips, self.view, self.position, self.status, controls))
        self.clips.currentIndexChanged.connect(self._rewind)
        self.position.valueChanged.connect(self._seek)
        self._counted.connect(self.status.setText)
        self.position.setFocus()
        self._seek()

    def done(self, result: int) -> None:
        self._frame, self._is_done = None, True
        self._worker.stop()
        if self._clip:
            self._clip[1].close()
        self._session.flush()
        self._session.reload()
        super().done(result)

    def _rewind(self) -> None:
        self.position.setValue(0)
        self._seek()

    def _seek(self) -> None:
        name, index = self.clips.currentText(), self.position.value()
        work = partial(self._decode, name, index)
        self._worker.submit(
            work, partial(self._decoded, name, index), self.status.setText, key="seek"
        )

    def _decode(self, name: str, index: int) -> tuple[int, Picture]:
        if self._clip is None or self._clip[0] != name:
            opened = open_clip(self._path_of(name), self._counting)
            if self._clip:
                self._clip[1].close()
            self._clip = name, opened
        return len(self._clip[1]), self._clip[1].frame(index)

    def _counting(self, count: int) -> None:
        if self._is_done:
            raise LesionLabError("Cancelled.")
        self._counted.emit(f"Counting the frames: {count:,}…")

    def _decoded(self, name: str, index: int, decoded: tuple[int, Picture]) -> None:
        count, picture = decoded
        self._frame, self.is_outlined = (name, index, picture), False
        self.position.setMaximum(count - 1)
        self.status.setText(f"Frame {index} (the last is {count - 1})")
        self.view.show_pixels(picture.pixels)

        def outline(predictor: Predictor) -> Pixels:
            prediction = predictor.predict(picture.with_view_from(self._session.review.views))
            return overlaid(picture.pixels, prediction.mask_without_specks(), PREVIEW_SIDE)

        if self._session.review.gets_help(name):
            self._inference.ask(
                outline, partial(self._outlined, picture), None, ON_SCREEN, key="video"
            )

    def _outlined(self, picture: Picture, pixels: Pixels) -> None:
        if self._frame and self._frame[2] is picture:
            self.is_outlined = True
            self.view.show_pixels(pixels)

    def _add(self) -> None:
        if self._frame:
            self._session.review.add_frame(*self._frame)
            self.status.setText(f"Frame {self._frame[1]} is added to the list.")

    def _pick(self) -> None:
        name, count = self.clips.currentText(), self.count.value()

        def pick(advance: Advance) -> int:
            with open_clip(self._path_of(name), lambda _: advance(0, 0)) as clip:
                picked = pick_frames(clip, count, advance)
                for index in picked:
                    self._session.review.transfers.add_frame(name, index, clip.frame(index))
            return len(picked)

        run_with_progress(
            self,
            "Picking frames",
            pick,
            lambda n: self.status.setText(f"{n} frames are added to the list."),
        )

    def _path_of(self, name: str) -> Path:
        return self._session.review.folder / name
