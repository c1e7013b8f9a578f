"""Shows `lesionlab doctor`. It runs apart, so that it can report even on a crashing driver."""

from PySide6.QtCore import QProcess
from PySide6.QtWidgets import QApplication, QPlainTextEdit, QWidget

from lesionlab.app.gui.dialogs.base import Dialog
from lesionlab.app.gui.style.widgets import button, column, named, row, text_label
from lesionlab.core.system.subprocesses import own_command


class DoctorDialog(Dialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__("Check this computer", parent)
        self.text = named(QPlainTextEdit(readOnly=True), "Results")
        self.outcome = text_label("Checking…", bold=True)
        copy = button("Copy", lambda: QApplication.clipboard().setText(self.text.toPlainText()))
        self.setLayout(column(self.text, row(self.outcome, copy, self.buttons())))
        self.resize(760, 520)
        self._process = QProcess(self)
        self._process.readyReadStandardOutput.connect(self._read)
        self._process.finished.connect(self._finished)
        self._process.errorOccurred.connect(lambda: self._finished(1))
        program, *words = own_command("doctor")
        self._process.start(program, words)

    def done(self, result: int) -> None:
        self._process.kill()
        self._process.waitForFinished()
        super().done(result)

    def _read(self) -> None:
        while self._process.canReadLine():
            line = bytes(self._process.readLine().data()).decode(errors="replace")
            self.text.appendPlainText(line.rstrip())

    def _finished(self, code: int) -> None:
        self.outcome.setText("Something does not work." if code else "Everything works.")
