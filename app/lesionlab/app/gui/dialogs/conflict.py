"""Shows the sides of a conflict next to each other, for a person to choose."""

from collections.abc import Sequence
from datetime import datetime
from functools import partial

from PySide6.QtWidgets import QPushButton, QWidget

from lesionlab.app.gui.dialogs.base import Dialog
from lesionlab.app.gui.dialogs.picture_view import PictureView
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.widgets import button, column, named, row, text_label
from lesionlab.core.fields import summary
from lesionlab.core.masks.arrays import Pixels
from lesionlab.core.masks.overlay import overlaid
from lesionlab.core.review.review import Review
from lesionlab.core.states import State
from lesionlab.core.study.records import Choice

PICTURE_SIDE = 900
FACTS = {"aside": "flag", "scale": "scale, in mm a pixel"}


class ConflictDialog(Dialog):
    """It has no default button, so a key that was meant for the next image chooses nothing."""

    def __init__(
        self,
        session: Session,
        name: str,
        conflict: tuple[str, Sequence[Choice], Sequence[Pixels]],
        parent: QWidget,
    ) -> None:
        super().__init__("Choose between versions", parent)
        kind, self._choices, pictures = conflict
        self._session, self._name = session, name
        self.keep_buttons: list[QPushButton] = []
        fields, sides = session.review.setup.fields, []
        names = FACTS | {f"value of {each.id}": each.name for each in fields}
        for place, choice in enumerate(self._choices):
            shown: QWidget = text_label(str(choice.value or "(none)"))
            if pictures:
                shown = view = named(PictureView(), f"The mask by {choice.reviewer}")
                view.setMinimumSize(960 // max(len(pictures), 2), 380)
                view.show_pixels(pictures[place])
            keep = button("Keep this one", partial(self._keep, choice), "check")
            self.keep_buttons.append(keep)
            said = "\n".join(summary(fields, each) for each in choice.lesion_fields)
            heading = text_label(_heading(choice, bool(pictures)), bold=True)
            sides.append(column(heading, shown, *([text_label(said)] if said else []), keep))
        advice = text_label(
            f"The {names.get(kind, kind)} of {name} was changed by people who had not seen each "
            "other's work. Nothing has been replaced. "
            + ("The mask that you do not keep stays under History." if pictures else "")
        )
        later = button("Decide later", self.reject)
        self.setLayout(column(advice, row(*sides), row(None, later)))
        later.setFocus()

    def _keep(self, choice: Choice) -> None:
        self.accept()
        self._session.settle(self._name, choice, self._choices)


def open_conflict(session: Session, name: str, parent: QWidget) -> None:
    def show(conflict: tuple[str, list[Choice], list[Pixels]] | None) -> None:
        if conflict:
            ConflictDialog(session, name, conflict, parent).open()

    read = partial(_read_first, session.review, name)
    session.worker.submit(read, show, session.message.emit, key=("conflict", name), priority=-1)


def _read_first(review: Review, name: str) -> tuple[str, list[Choice], list[Pixels]] | None:
    for kind, choices in review.choices(name).items():
        if kind != "mask":
            return kind, choices, []
        pixels = review.read_source(name, PICTURE_SIDE).picture.pixels
        masks = [review.read_version(each.id) if each.has_mask else None for each in choices]
        return (
            kind,
            choices,
            [overlaid(pixels, mask, PICTURE_SIDE, colours=review.setup.colours) for mask in masks],
        )
    return None


def _heading(choice: Choice, is_mask: bool) -> str:
    parts = [choice.reviewer or "An earlier study"]
    if choice.created:
        parts.append(f"{datetime.fromisoformat(choice.created).astimezone():%d %b %H:%M}")
    if is_mask:
        parts.append(
            "back to the draft"
            if choice.value == State.DRAFT and not choice.has_mask
            else str(choice.value)
        )
    return ", ".join(parts)
