"""The study's named labels, and the one that new lesions get."""

from PySide6.QtCore import QObject, Signal

from lesionlab.app.gui.session.session import Session
from lesionlab.core.masks.overlay import Colour


class LabelChoice(QObject):
    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._review, self.names = session.review, session.review.labels
        self.active, self.colours = 1, session.review.setup.colours
        self._awaited: str | None = None  # a label that becomes the active one once it is saved
        session.labels_changed.connect(self._refresh)

    def choose(self, value: int) -> None:
        if value in self.names:
            self.active = value
            self.changed.emit()

    def add(self, name: str) -> None:
        self._awaited = name.casefold()
        self._review.setup.add_label(name)
        self._refresh()

    def rename_active(self, name: str) -> None:
        self._review.setup.rename_label(self.active, name)

    def recolour(self, value: int, colour: Colour) -> None:
        self._review.setup.recolour_label(value, colour)

    def merge(self, value: int, into: int) -> None:
        self.choose(1 if value == 1 else into)
        self._review.setup.merge_label(value, into)

    def _refresh(self) -> None:
        self.names, self.colours = self._review.labels, self._review.setup.colours
        self.active = self.active if self.active in self.names else 1
        for value, name in self.names.items():
            if name.casefold() == self._awaited:
                self.active, self._awaited = value, None
        self.changed.emit()
