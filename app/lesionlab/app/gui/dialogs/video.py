"""Puts single frames of a video in the list, where they are reviewed like any image."""

from collections.abc import Callable

from PySide6.QtWidgets import QSpinBox, QWidget

from lesionlab.app.gui.dialogs.base import Advance, Dialog, run_with_progress
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.widgets import column, named, text_label
from lesionlab.core.io.clips import Clip
from lesionlab.core.io.frame_picking import pick_frames
from lesionlab.core.plurals import counted
from lesionlab.core.review.clip_review import ClipReview

ADVICE = (
    "Sharp frames that differ from each other are picked from the whole video. Each becomes an "
    "image of its own in the list. How many, at most?"
)


class PickFramesDialog(Dialog):
    def __init__(self, session: Session, clip: ClipReview, parent: QWidget) -> None:
        super().__init__("Pick frames for the list", parent)
        self._session, self._clip, self._owner = session, clip, parent
        self.count = named(QSpinBox(minimum=1, maximum=500, suffix=" frames"), "Frames to pick")
        self.count.setValue(20)
        self.setLayout(column(text_label(ADVICE), self.count, self.buttons("Pick")))

    def accept(self) -> None:
        count = self.count.value()
        super().accept()
        add_to_list(
            self._session,
            self._clip,
            lambda clip, advance: pick_frames(clip, count, advance),
            self._owner,
        )


def add_to_list(
    session: Session,
    clip: ClipReview,
    choose: Callable[[Clip, Advance], list[int]],
    parent: QWidget,
) -> None:
    def add(advance: Advance) -> int:
        chosen = choose(clip.reader, advance)
        for number in chosen:
            session.review.transfers.add_frame(clip.name, number, clip.reader.frame(number))
        return len(chosen)

    def tell_count(count: int) -> None:
        session.message.emit(f"{counted(count, 'frame', 'are')} in the list.")

    session.forget_images()
    session.flush()
    run_with_progress(parent, "Adding frames", add, tell_count, session.reload)
