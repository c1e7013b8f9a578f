"""Which image is being reviewed, and what happens when it is left, changed or decided."""

import time
from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QObject, Signal

from lesionlab.app.gui.desk.catalogue import Catalogue
from lesionlab.app.gui.desk.open_image import OpenImage
from lesionlab.app.gui.desk.shelf import Shelf
from lesionlab.app.gui.jobs.saver import Saver
from lesionlab.app.gui.preferences import reviewer
from lesionlab.core.editing.document import Document
from lesionlab.core.errors import LesionLabError
from lesionlab.core.review import SET_ASIDE, State
from lesionlab.core.study.records import Entry, Work
from lesionlab.core.study.study import Study

LAST_IMAGE = "last_image"
MAX_PAUSE_SECONDS = 60  # a longer pause is a break, not time spent on the image


class Desk(QObject):
    leaving = Signal()  # the last moment to finish a gesture
    shown = Signal()  # another image, or none while it loads
    changed = Signal()  # the current image's mask or state
    said = Signal(str)

    def __init__(self, study: Study, entries: list[Entry], parent: QObject) -> None:
        super().__init__(parent)
        self.study, self.catalogue = study, Catalogue(entries)
        self.saver = Saver(study, self)
        self.shelf = Shelf(study, self.saver.has_unsaved, self)
        self.current_id: int | None = None
        self.problem: str | None = None  # why the current image cannot be shown
        self._steps_here = 0  # undoable steps since arriving
        self._decided: list[tuple[int, int]] = []  # images that decisions left, and their steps
        self._undo_on_arrival = False
        self._seconds, self._last_activity = 0.0, time.monotonic()
        self.saver.entry_read.connect(self.catalogue.update)
        self.shelf.loaded.connect(self._loaded)
        self.shelf.failed.connect(self._failed)

    @property
    def image(self) -> OpenImage | None:
        return self.shelf.get(self.current_id)

    @property
    def entry(self) -> Entry | None:
        return self.catalogue.get(self.current_id)

    # Moving

    def go_to(self, entry: Entry | None) -> None:
        if entry and entry.id != self.current_id:
            self._decided.clear()
            self._show(entry)

    def step(self, offset: int) -> None:
        self.go_to(self.catalogue.beside(self.current_id, offset))

    def go_to_next_to_do(self) -> None:
        self.go_to(self._next_to_do())

    def nearby(self) -> list[Entry]:
        """The current image, then those most likely to be wanted next."""
        here, catalogue = self.current_id, self.catalogue
        likely = [
            self.entry,
            catalogue.next_to_do(here),
            *(catalogue.beside(here, n) for n in (1, -1, 2)),
        ]
        return list({entry.id: entry for entry in likely if entry}.values())

    def reload(self, done: Callable[[], object] = lambda: None) -> None:
        """After something other than the desk has written to the study."""

        def show(entries: list[Entry]) -> None:
            self.catalogue.replace(entries)
            self._show(self.entry or self.catalogue.beside(None, 0))
            done()

        self.forget_images()
        self.shelf.worker.submit(self.study.entries, show, self.said.emit)

    def forget_images(self) -> None:
        self._leave()
        self._decided.clear()
        self.shelf.keep([])
        self.shown.emit()

    def close(self) -> None:
        self._leave()
        self.shelf.worker.stop()
        self.saver.stop()

    def _show(self, entry: Entry | None) -> None:
        self._leave()
        self._steps_here = 0
        self.current_id, self.problem, self._undo_on_arrival = entry and entry.id, None, False
        self.shelf.keep(self.nearby())
        self.shown.emit()
        if entry:
            self.saver.try_quietly(partial(self.study.set_setting, LAST_IMAGE, str(entry.id)))

    def _leave(self) -> None:
        self.leaving.emit()
        self.note_activity()
        if image := self.image:
            image.has_been_painted = False
            self.saver.try_quietly(partial(self.study.add_time, image.id, self._seconds), image.id)
        self._seconds = 0.0

    def _next_to_do(self) -> Entry | None:
        entry = self.catalogue.next_to_do(self.current_id)
        if entry is None:
            self.said.emit("There is nothing else to review in this list.")
        return entry

    def _loaded(self, image: OpenImage) -> None:
        if image.id == self.current_id:
            self.shown.emit()
            if self._undo_on_arrival:
                self._undo_on_arrival = False
                self.change(Document.undo)

    def _failed(self, image_id: int, cause: str) -> None:
        if image_id == self.current_id:
            self.problem = cause
            self.shown.emit()

    # Changing

    def note_activity(self) -> None:
        now = time.monotonic()
        self._seconds += min(now - self._last_activity, MAX_PAUSE_SECONDS)
        self._last_activity = now

    def change(self, edit: Callable[[Document], bool]) -> bool:
        """Every change to a mask or state passes here, and is saved. Returns False if refused."""
        image, entry = self.image, self.entry
        if image is None or entry is None:
            return False
        self.note_activity()
        document = image.document
        steps = len(document.history.done)
        try:
            if not edit(document):
                return True
        except LesionLabError as error:
            self.said.emit(str(error))
            return False
        self._steps_here += len(document.history.done) - steps
        image.stale, status = False, document.status
        self.saver.save(
            Work(
                image.source, status, document.mask.copy(), document.draft, reviewer(), image.visit
            )
        )
        self.catalogue.update(entry._replace(state=status.state, origin=status.origin, stale=False))
        self.changed.emit()
        return True

    def decide(self, decision: Callable[[Document], bool]) -> None:
        image = self.image
        if image is None or not image.has_been_painted or image.document.in_gesture:
            return
        before = image.document.status
        is_settled = self.change(decision) and self.entry and not self.entry.is_to_do
        if is_settled and (following := self._next_to_do()):
            trail = [*self._decided, (image.id, self._steps_here)]
            self._decided = trail if image.document.status != before else []
            self._show(following)

    def set_aside(self, state: State) -> None:
        if self.problem and (entry := self.entry):  # a file that will not open can be excluded too
            aside = None if entry.state in SET_ASIDE else state
            self.saver.write(
                partial(self.study.set_aside_unread, entry.id, aside, reviewer()), entry.id
            )
            self.go_to_next_to_do()
        else:
            self.decide(lambda document: document.toggle_aside(state))

    def undo(self) -> None:
        """With nothing done since arriving, takes back the decision that brought us here."""
        if self._steps_here > 0 or not self._decided:
            self.change(Document.undo)
        else:
            image_id, steps = self._decided.pop()
            self._show(self.catalogue.get(image_id))
            self._steps_here = steps
            self._undo_on_arrival = not self.change(Document.undo)
