"""File > Erase from the study."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QWidget

from lesionlab.app.gui.dialogs.base import Dialog, run_with_progress
from lesionlab.app.gui.session.session import Session
from lesionlab.app.gui.style.widgets import choice, column, confirm, tell, text_label

ADVICE = (
    "This removes the masks, notes, names and history from the study and all its backups, for "
    "everyone, as when a patient withdraws. It cannot be undone. Image files are not deleted."
)


class EraseDialog(Dialog):
    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__("Erase from the study", parent)
        self._session, self._owner = session, parent
        erase, record = session.review.transfers.erase, session.item
        self._options: dict[str, Callable[[], list[str]]] = {}
        if record:
            kind = "video" if record.is_clip else "image"
            self._options[f"The {kind} {record.name}"] = partial(erase, [record.name])
            if record.patient:
                title = f"Every image of the patient {record.patient}"
                self._options[title] = partial(erase, patients=[record.patient])
            if folder := record.name.rpartition("/")[0]:
                self._options[f"Every image in {folder}"] = partial(erase, [folder])
        title = f"Every image whose file has gone ({len(session.missing)} are reviewed)"
        self._options[title] = partial(erase, missing=True)
        self.what = choice("What to erase", list(self._options))
        self.what.setMinimumWidth(460)
        self.setLayout(column(text_label(ADVICE), self.what, self.buttons("Erase…", "danger")))

    def accept(self) -> None:
        session, owner, what = self._session, self._owner, self.what.currentText()
        if not confirm(self, f"{what} will be erased for good.", "Erase"):
            return
        erase = self._options[what]
        super().accept()
        session.forget_images()
        session.flush()
        run_with_progress(
            owner, "Erasing", lambda _: erase(), lambda lines: tell(owner, *lines), session.reload
        )
