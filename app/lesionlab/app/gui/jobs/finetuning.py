"""Runs `lesionlab finetune` or `verdict` as a child process, which cannot harm the window."""

from collections.abc import Sequence
from pathlib import Path

import msgspec
from PySide6.QtCore import QObject, QProcess, Signal

from lesionlab.core.models.library import Model, next_model_folder
from lesionlab.core.system.subprocesses import own_command
from lesionlab.core.training.progress import Progress

ERROR_PREFIX = "Error: "


class FineTuning(QObject):
    progressed = Signal(object)
    message = Signal(str)
    succeeded = Signal(object)
    failed = Signal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._process = QProcess(self)
        self._process.readyReadStandardOutput.connect(self._read)
        self._process.finished.connect(self._finished)
        self._process.errorOccurred.connect(self._could_not_start)
        self._output = Path()

    @property
    def is_running(self) -> bool:
        return self._process.state() != QProcess.ProcessState.NotRunning

    def start(self, folders: Sequence[Path], parent: Model, device: str, *, thorough: bool) -> None:
        self._output = next_model_folder()
        arguments = [*folders, "-o", self._output, "--model", parent.folder, "--for-window"]
        arguments += ["--device", device]
        if thorough:
            arguments.append("--thorough")
        self._run("finetune", *arguments)

    def judge_again(self, folders: Sequence[Path], model: Model) -> None:
        self._output = model.folder
        self._run("verdict", *folders, "--model", model.folder, "--for-window")

    def _run(self, command: str, *arguments: object) -> None:
        program, *words = own_command(command, *arguments)
        self._process.start(program, words)

    def cancel(self) -> None:
        """Its checkpoint stays, so starting again on the same images resumes."""
        self._process.kill()
        self._process.waitForFinished()

    def _read(self) -> None:
        while self._process.canReadLine():
            try:
                message = msgspec.json.decode(self._process.readLine().data(), type=Progress | str)
            except msgspec.DecodeError:
                continue  # a library's own printing
            (self.message if isinstance(message, str) else self.progressed).emit(message)

    def _finished(self, code: int, status: QProcess.ExitStatus) -> None:
        errors = bytes(self._process.readAllStandardError().data()).decode(errors="replace")
        last = errors.strip().rpartition("\n")[2]
        if status == QProcess.ExitStatus.CrashExit:
            self.failed.emit(
                "Fine-tuning was stopped. Start it again to go on from its last checkpoint."
            )
        elif code:
            self.failed.emit(f"Fine-tuning failed. {last.removeprefix(ERROR_PREFIX)}")
        else:
            self.succeeded.emit(Model.at(self._output))

    def _could_not_start(self, error: QProcess.ProcessError) -> None:
        if error == QProcess.ProcessError.FailedToStart:
            self.failed.emit(f"Fine-tuning could not start. {self._process.errorString()}")
