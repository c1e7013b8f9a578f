"""Has the model look through the clip on screen, whenever nothing else needs the processor."""

from functools import partial

from PySide6.QtCore import QObject, Signal

from lesionlab.app.gui.jobs.inference_worker import BACKGROUND, InferenceWorker
from lesionlab.core.review.clip_scan import ClipScan


class ScanJob(QObject):
    changed = Signal()
    finished = Signal()
    failed = Signal(str)

    def __init__(self, inference: InferenceWorker, parent: QObject) -> None:
        super().__init__(parent)
        self._inference = inference
        self.scan: ClipScan | None = None
        self.is_wanted = True  # until the user stops it
        self._is_held = self._is_asked = False
        self._unsaved: set[ClipScan] = set()

    @property
    def is_running(self) -> bool:
        return self.is_wanted and self.scan is not None and not self.scan.is_finished

    def use(self, scan: ClipScan | None) -> None:
        self._rest()
        self.scan = scan
        self._go_on()

    def toggle(self) -> None:
        self.is_wanted = not self.is_wanted
        self._rest()
        self._go_on()

    def hold(self, is_held: bool) -> None:
        if is_held != self._is_held:
            self._is_held = is_held
            self._go_on()

    def save(self) -> None:
        """After the inference worker has stopped."""
        for scan in self._unsaved:
            scan.rest()

    def _rest(self) -> None:
        if (scan := self.scan) and scan in self._unsaved:
            self._inference.ask(lambda _: scan.rest(), None, self.failed.emit, BACKGROUND)

    def _go_on(self) -> None:
        if self.scan and self.is_running and not (self._is_held or self._is_asked):
            self._is_asked = True
            self._unsaved.add(self.scan)
            done = partial(self._looked, self.scan)
            self._inference.ask(self.scan.look_at_next, done, self._failed, BACKGROUND)
        self.changed.emit()

    def _looked(self, scan: ClipScan, _: None) -> None:
        self._is_asked = False
        if scan.is_finished:
            self._unsaved.discard(scan)
            self.finished.emit()
        self._go_on()

    def _failed(self, cause: str) -> None:
        self._is_asked = self.is_wanted = False
        self.failed.emit(cause)
        self.changed.emit()
