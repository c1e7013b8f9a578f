"""The study's named labels, and the one that new lesions get."""

from PySide6.QtCore import QObject, Signal

from lesionlab.app.gui.session.session import Session


class LabelChoice(QObject):
    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._review, self.names = session.review, session.review.labels
        self.active = 1
        self._awaited: str | None = None  # a label that becomes the active one once it is saved
        session.labels_changed.connect(self._refresh)

    def choose(self, value: int) -> None:
        if value in self.names:
            self.active = value
            self.changed.emit()

    def add(self, name: str) -> None:
        self._awaited = name.casefold()
        self._review.add_label(name)
        self._refresh()

    def rename_active(self, name: str) -> None:
        self._review.rename_label(self.active, name)

    def _refresh(self) -> None:
        self.names = self._review.labels
        for value, name in self.names.items():
            if name.casefold() == self._awaited:
                self.active, self._awaited = value, None
        self.changed.emit()
