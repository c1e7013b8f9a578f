"""The study's named labels, and the one that new lesions get."""

from functools import partial

from PySide6.QtCore import QObject, Signal

from lesionlab.app.gui.desk.desk import Desk


class Labels(QObject):
    changed = Signal()

    def __init__(self, desk: Desk, names: dict[int, str]) -> None:
        super().__init__(desk)
        self._desk, self.names = desk, names
        self.active = 1

    def choose(self, value: int) -> None:
        if value in self.names:
            self.active = value
            self.changed.emit()

    def add(self, name: str) -> None:
        study = self._desk.study
        self._desk.shelf.worker.submit(
            partial(study.label_named, name), self.refresh, self._desk.said.emit
        )

    def rename_active(self, name: str) -> None:
        rename = partial(self._desk.study.rename_label, self.active, name)
        self._desk.shelf.worker.submit(rename, self.refresh, self._desk.said.emit)

    def refresh(self, chosen: int | None = None) -> None:
        def show(names: dict[int, str]) -> None:
            self.names = names
            self.choose(chosen or self.active)

        self._desk.shelf.worker.submit(self._desk.study.labels, show)
