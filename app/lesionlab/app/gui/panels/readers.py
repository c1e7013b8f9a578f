"""Under a protocol: says who is reading blinded, or gives the adjudicator the readings."""

import threading
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QPushButton, QSizePolicy, QWidget

from lesionlab.app.gui.editor import Editor
from lesionlab.app.gui.jobs.worker import WorkerThread
from lesionlab.app.gui.style.appearance import icon, swatch
from lesionlab.app.gui.style.widgets import button, column, row, styled, text_label
from lesionlab.core.errors import LesionLabError
from lesionlab.core.fields import FieldType, summary
from lesionlab.core.masks.overlay import Colour
from lesionlab.core.states import State
from lesionlab.core.study.records import ReaderWork

# None is a colour of tissue or glare, nor the cyan of the answer's own outline.
READER_COLOURS: tuple[Colour, ...] = (
    (255, 234, 0),
    (70, 100, 255),
    (0, 220, 90),
    (230, 110, 255),
    (0, 140, 140),
    (255, 140, 0),
    (150, 150, 150),
)
NUMBER_KEYS, MAX_DESCRIBED = 9, 3

Read = tuple[list[ReaderWork], float, list[str]]


class ReadersPanel(QWidget):
    instructions_wanted = Signal()
    sorted = Signal(object)  # the images' names, worst disagreement first

    def __init__(self, editor: Editor) -> None:
        super().__init__()
        self._editor, self._session = editor, editor.context.session
        self._review, self._canvas = self._session.review, editor.context.canvas
        self._sorter, self._is_stopped = WorkerThread(self), threading.Event()
        self._asked: object = None
        self.readings: list[ReaderWork] = []
        self.take_buttons: list[QPushButton] = []
        self.role, self.differences = text_label(bold=True), text_label()
        self.instructions_button = button("Instructions", self.instructions_wanted.emit)
        self.consensus_button = _choice_button("0   Consensus", partial(self.take, 0))
        self.consensus_button.setIcon(icon("vector-intersection"))
        self._rows = QWidget()
        heading = row(self.role, self.instructions_button)
        heading.setStretch(0, 1)
        self._layout = column(heading, self.differences, self._rows, self.consensus_button)
        self._layout.setContentsMargins(0, 0, 0, 4)
        self._layout.setSpacing(3)
        self.setLayout(self._layout)
        self._session.shown.connect(self._read)
        self._session.record_changed.connect(self._read)
        self._session.viewpoint_changed.connect(self._forget)
        self._session.listing.tallied.connect(self._show_role)
        self._show(None, ([], 1.0, []))

    def take(self, number: int) -> None:
        """That reader's reading, counted from 1; or with 0, the consensus."""
        image, work = self._session.image, self.readings
        if image and work and number <= len(work):
            taken = [work[number - 1]] if number else work
            self._editor.change(lambda _: self._review.adjudication.take(image.working, taken))
            if image.document.status.origin and not image.document.lesions:
                self._session.message.emit("That has no lesion. Press N to settle it so.")

    def sort(self) -> None:
        def go_on(*_: int) -> None:
            if self._is_stopped.is_set():
                raise LesionLabError("Cancelled.")

        self._session.message.emit("Comparing the readings, to put the worst disagreement first…")
        work = partial(self._review.adjudication.read_worst_first, go_on)
        self._sorter.submit(work, self._sorted, self._session.message.emit, key="sort")

    def stop(self) -> None:
        self._is_stopped.set()
        self._sorter.stop()

    def _sorted(self, names: list[str]) -> None:
        if self._session.is_adjudicating:
            self.sorted.emit(names)
            self._session.message.emit("The worst disagreement is now first in the list.")

    def _forget(self) -> None:
        self._asked = None
        self._show(None, ([], 1.0, []))

    def _read(self) -> None:
        image, record = self._session.image, self._session.record
        wanted = (image, record.readings) if image and record and record.readings else None
        if wanted == self._asked:
            return
        self._forget()
        self._asked, adjudication = wanted, self._review.adjudication
        if wanted and image and self._session.is_adjudicating:
            self._session.worker.submit(
                partial(adjudication.read_side_by_side, image.name),
                partial(self._show, wanted),
                self._session.message.emit,
                key="readings",
            )

    def _show(self, asked: object, read: Read) -> None:
        if asked != self._asked:
            return
        image, had_outlines = self._session.image, bool(self._canvas.look.readings)
        self.readings, dice, differences = read
        self.take_buttons, rows, outlines = [], column(), []
        for number, work in enumerate(self.readings, 1):
            colour = READER_COLOURS[(number - 1) % len(READER_COLOURS)]
            key = f"{number}   " if number <= NUMBER_KEYS else ""
            take = _choice_button(key + work.reader.replace("&", "&&"), partial(self.take, number))
            take.setIcon(swatch(colour))
            self.take_buttons.append(take)
            rows.addWidget(take)
            if said := self._describe(work, differences):
                rows.addWidget(text_label(said))
            if image and work.mask is not None and work.mask.shape == image.document.mask.shape:
                outlines.append((work.mask, colour))
        rows.setContentsMargins(0, 0, 0, 0)
        rows.setSpacing(3)
        earlier, self._rows = self._rows, QWidget()
        self._rows.setLayout(rows)
        self._layout.replaceWidget(earlier, self._rows)
        earlier.hide()
        earlier.deleteLater()
        are_several = len(self.readings) > 1
        differing = f" They differ on: {', '.join(differences)}." if differences else ""
        self.differences.setText(f"Their outlines overlap by Dice {dice:.2f}.{differing}")
        self.differences.setVisible(are_several)
        self.consensus_button.setVisible(are_several)
        self._canvas.look.readings = outlines
        if outlines or had_outlines:
            self._canvas.update()
        self._show_role()

    def _describe(self, work: ReaderWork, differences: list[str]) -> str:
        """Room is short, so the fields that they agree on are left out."""
        fields, labels = self._review.setup.fields, self._review.labels
        if len(self.readings) > 1:
            fields = [e for e in fields if e.name in differences or e.type == FieldType.TEXT]
        lines = []
        for lesion in work.lesions[:MAX_DESCRIBED]:
            label = labels.get(lesion.label) if len(labels) > 1 else None
            if said := ", ".join(filter(None, [label, summary(fields, lesion.fields)])):
                lines.append(f"Lesion {lesion.number}: {said}" if len(work.lesions) > 1 else said)
        state = work.record.state
        lines += [state.capitalize()] if state in (State.NO_LESION, State.EXCLUDED) else []
        lines += [summary(fields, work.record.fields), work.record.note]
        return "\n".join(filter(None, lines))

    def _show_role(self) -> None:
        review, instructions = self._review, self._review.setup.protocol.instructions
        role = ""
        if review.is_blinded:
            role = f"Blinded: {review.reader}"
        elif self._session.is_adjudicating:
            role = f"Adjudicating: {review.reader}"
        self.role.setText(role)
        self.instructions_button.setVisible(bool(instructions))
        self.setVisible(bool(role or instructions))


def _choice_button(text: str, clicked: partial[None]) -> QPushButton:
    made = styled(button(text, clicked), "row")
    made.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return made
