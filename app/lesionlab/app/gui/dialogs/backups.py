"""Choosing a backup to go back to."""

from collections.abc import Callable

from PySide6.QtWidgets import QListWidget, QWidget

from lesionlab.app.gui.dialogs.base import Dialog
from lesionlab.app.gui.style.widgets import column, named, text_label
from lesionlab.core.study.records import Backup

ADVICE = (
    "Choose the backup to go back to. It takes back everyone's later masks, flags, notes and "
    "scales. Those stay in the history, and the study as it is now is backed up first."
)
NONE_YET = "There is no backup yet. One is made every 20 minutes, and when you close the folder."


class BackupsDialog(Dialog):
    def __init__(
        self, backups: list[Backup], cause: str, chosen: Callable[[Backup], None], parent: QWidget
    ) -> None:
        super().__init__("Restore a backup", parent)
        self.list = named(QListWidget(), "Backups")
        self.list.addItems([backup.description for backup in backups])
        self.list.setCurrentRow(0)
        advice = text_label(f"{cause}\n\n{ADVICE if backups else NONE_YET}".strip())
        self.setLayout(column(advice, self.list, self.buttons("Restore" if backups else None)))
        self.accepted.connect(lambda: chosen(backups[self.list.currentRow()]))
        self.list.setVisible(bool(backups))
        self.resize(520, 360 if backups else 0)
