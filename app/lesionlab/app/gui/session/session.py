"""The one place where the window meets a review: the current image, and its events as signals."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import QEventLoop, QObject, Qt, Signal

from lesionlab.app.gui.jobs.worker import WorkerThread
from lesionlab.app.gui.session.image_cache import ImageCache
from lesionlab.app.gui.session.image_list_model import ImageListModel
from lesionlab.app.gui.session.list_updates import ListUpdates
from lesionlab.app.gui.session.open_image import OpenImage
from lesionlab.core.editing.document import Document, MissingFieldError
from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.names import frame_name
from lesionlab.core.review import events
from lesionlab.core.review.review import Review, ScaleChange
from lesionlab.core.states import State
from lesionlab.core.study.records import Choice, ImageRecord
from lesionlab.core.system.giving_way import ask_for_quiet

MAX_PAUSE_SECONDS = 60  # a longer pause is a break, not time spent on the image
NOTICING_SECONDS = 2.0  # a key that comes sooner after a colleague's mask was meant for the last
UPCOMING = 2
MIN_FRAME_SECONDS = 1.0


class Session(QObject):
    leaving = Signal()  # the last moment to finish a gesture
    deciding = Signal()  # and to keep what is being typed
    shown = Signal()  # another image, or none while it loads
    changed = Signal()  # the current image's mask or state
    record_changed = Signal()  # anything that the study holds on the current image
    labels_changed = Signal()
    fields_changed = Signal()
    field_missing = Signal(object, object)  # a required one, and its lesion's number
    frame_decided = Signal()  # the current one, in a clip
    changing_viewpoint = Signal()
    viewpoint_changed = Signal()  # the protocol, or whose work may be seen
    saving_changed = Signal()
    colleagues_changed = Signal()
    passed_over_changed = Signal()
    conflict_found = Signal(str)  # on an image that the user has just decided
    message = Signal(str)
    warning = Signal(str)
    _event_came = Signal(object)

    def __init__(
        self, review: Review, records: list[ImageRecord], missing: list[str], parent: QObject
    ) -> None:
        super().__init__(parent)
        self.review, self.missing = review, missing
        self.listing, self.worker = ImageListModel(review, records), WorkerThread(self)
        self.cache = ImageCache(review, self.worker, self)
        self.current_name: str | None = None
        self.clip: str | None = None  # if the current image is a frame that was reached through it
        self.is_held = False  # the clip is playing, so no frame can be changed
        self._frames: dict[str | None, int] = {}  # where each clip stands
        # The clip's player supplies these two.
        self.likely_frames: Callable[[], list[int]] = list
        self.undo_range: Callable[[], bool] = bool
        self.problem: str | None = None  # why the current image cannot be shown
        self._steps_here = 0  # undoable steps since arriving
        self._trail: list[tuple[str, int]] = []  # images that decisions left, and their steps
        self._decided: set[str] = set()  # images whose last change was a decision
        self._scalings: list[tuple[int, Sequence[ScaleChange]]] = []  # each after so many steps
        self._undo_on_arrival = self._is_closed = False
        self._seconds, self._last_activity = 0.0, time.monotonic()
        self._replaced_at: float | None = None
        self._updates = ListUpdates(review, self.listing, self.worker, self)
        self._occupied: set[str | None] = set()
        self._viewpoint = review.viewpoint
        self.cache.loaded.connect(self._loaded)
        self.cache.failed.connect(self._failed)
        self._updates.replaced.connect(self._list_replaced)
        self._updates.failed.connect(self.message)
        self._event_came.connect(self._handle, Qt.ConnectionType.QueuedConnection)
        review.run_in_background(self._event_came.emit)

    @property
    def image(self) -> OpenImage | None:
        return None if self.is_held else self.cache.get(self.current_name)

    @property
    def record(self) -> ImageRecord | None:
        return self.record_of(self.current_name)

    @property
    def item_name(self) -> str | None:
        """What is current in the list: the image, or its clip."""
        return self.clip or self.current_name

    @property
    def item(self) -> ImageRecord | None:
        return self.listing.get(self.item_name)

    @property
    def frame(self) -> int:
        return self._frames.get(self.clip, 0)

    def record_of(self, name: str | None) -> ImageRecord | None:
        return self.listing.get(name) or (self.review.record(name) if name and self.clip else None)

    @property
    def mm_per_pixel(self) -> tuple[float, float] | None:
        """A DICOM file's own scale is known before the study has recorded it."""
        image, record = self.image, self.record
        own = image.source.picture.mm_per_pixel if image else None
        return (record.mm_per_pixel if record else None) or own

    @property
    def is_adjudicating(self) -> bool:
        has_readings = self.review.setup.protocol.is_blinded or self.listing.tally["read twice"] > 0
        return has_readings and not self.review.is_blinded

    @property
    def gets_help(self) -> bool:
        return self.review.gets_help(self.current_name or "")

    # Whose work is shown

    def set_reader(self, name: str) -> bool:
        if name == self.review.reader or not self.review.setup.protocol.is_blinded:
            self.review.reader = name
            self.listing.replace(list(self.listing.records()))  # it counts others' work by name
            return True
        return self._change_viewpoint(partial(setattr, self.review, "reader", name))

    def set_unblinded(self, is_unblinded: bool) -> bool:
        return self._change_viewpoint(partial(self.review.set_unblinded, is_unblinded))

    def put_images_away(self) -> bool:
        """So that all that was done from this viewpoint is saved under it."""
        self.leaving.emit()
        if not self.flush():
            self.warning.emit("Your latest changes are not saved yet, so that must wait.")
            return False
        self.forget_images()
        return self.flush()

    def follow_viewpoint(self) -> None:
        self.changing_viewpoint.emit()
        self.forget_images()
        self.cache.forget_histories()
        records = self.listing.records()
        self.listing.replace([ImageRecord(e.name, frames=e.frames and (0, 0)) for e in records])
        self._viewpoint = self.review.viewpoint
        self.viewpoint_changed.emit()
        self.reload()

    def _change_viewpoint(self, change: Callable[[], object]) -> bool:
        if is_saved := self.put_images_away():
            self.changing_viewpoint.emit()
            change()
            self.follow_viewpoint()
        return is_saved

    # Moving

    def go_to(self, record: ImageRecord | None) -> None:
        if record and record.name != self.item_name:
            self._trail.clear()
            self._show(record)

    def step(self, offset: int) -> None:
        self.go_to(self.listing.beside(self.item_name, offset))

    def show_frame(self, number: int) -> None:
        if self.clip and not (self.image and number == self.frame):
            self._show(self.item, number)

    def hold_frame(self) -> None:
        """Until the next frame or image is shown."""
        self._leave()
        self.is_held = True
        self.shown.emit()

    def fail_clip(self, name: str, cause: str) -> None:
        if name == self.clip and self.current_name:
            self._failed(self.current_name, cause)

    def go_to_next_to_do(self) -> None:
        self.go_to(self._next_to_do())

    def following_name(self) -> str | None:
        """Where a decision would lead."""
        return None if self.clip else next((record.name for record in self._upcoming(1)), None)

    def nearby(self) -> list[str]:
        """The current image, then those most likely to be wanted next."""
        if self.clip:
            return list(dict.fromkeys(frame_name(self.clip, n) for n in self.likely_frames()))
        beside = (self.listing.beside(self.current_name, offset) for offset in (1, -1, 2))
        likely = [self.record, *self._upcoming(1), *beside]
        return list(dict.fromkeys(each.name for each in likely if each and not each.is_clip))

    def reload(self, done: Callable[[], object] = lambda: None) -> None:
        """After this user has changed many images at once."""

        def show() -> None:
            self.labels_changed.emit()
            self._show(self.item or self.listing.beside(None, 0))
            done()

        self.forget_images()
        self._updates.read_all(show)

    def forget_images(self) -> None:
        self._leave()
        self._trail.clear()
        self.cache.keep([])
        self.shown.emit()

    def close(self) -> None:
        self._leave()
        self._is_closed = True
        self.worker.stop()
        self.review.close()

    def _show(self, record: ImageRecord | None, frame: int | None = None) -> None:
        if record and self.cache.get(record.name):
            ask_for_quiet()
        self._leave()
        self._steps_here, self._scalings, self._replaced_at = 0, [], None
        self.current_name, self.is_held = record.name if record else None, False
        self.clip = record.name if record and record.is_clip else None
        if self.clip:
            self._frames[self.clip] = self.frame if frame is None else frame
            self.current_name = frame_name(self.clip, self.frame)
        self.problem, self._undo_on_arrival = None, False
        self._look_ahead()
        self.shown.emit()

    def _look_ahead(self) -> None:
        self.cache.keep(self.nearby())
        if self.item_name:
            self.review.move_to(self.item_name, [each.name for each in self._upcoming(UPCOMING)])

    def _leave(self) -> None:
        self.leaving.emit()
        self.note_activity()
        if image := self.image:
            image.has_been_painted = False
            if self.clip and self._seconds < MIN_FRAME_SECONDS:
                return  # it counts for a later frame, so that a held key writes little
            self.review.add_time(image.working, self._seconds)
        if not self.is_held:
            self._seconds = 0.0

    def _upcoming(self, count: int) -> list[ImageRecord]:
        return self.review.next_to_do(self.listing.to_do_after(self.item_name), count)

    def _next_to_do(self) -> ImageRecord | None:
        upcoming = self._upcoming(1)
        if not upcoming:
            self.message.emit("There is nothing else to review in this list.")
        return upcoming[0] if upcoming else None

    def _loaded(self, image: OpenImage) -> None:
        if image.name == self.current_name and not self.is_held:
            self.problem = None
            if self._replaced_at is not None:
                self._replaced_at = time.monotonic()
            self.shown.emit()
            if self._undo_on_arrival:
                self._undo_on_arrival = False
                self.change(Document.undo)

    def _failed(self, name: str, cause: str) -> None:
        if name == self.current_name:
            self.problem = cause
            self.shown.emit()

    # Changing

    def note_activity(self) -> None:
        now = time.monotonic()
        self._seconds += min(now - self._last_activity, MAX_PAUSE_SECONDS)
        self._last_activity = now

    def change(self, edit: Callable[[Document], bool]) -> bool:
        """Returns False if it was refused."""
        image = self.image
        if image is None:
            return False
        self.note_activity()
        steps = len(image.document.history.done)
        try:
            if not self.review.edit(image.working, edit):
                return True
        except LesionLabError as error:
            self.refuse(error)
            return False
        self._decided.discard(image.name)
        self._steps_here += len(image.document.history.done) - steps
        self.show_at_once([image.name])
        self.changed.emit()
        return True

    def refuse(self, error: LesionLabError) -> None:
        self.message.emit(str(error))
        if isinstance(error, MissingFieldError):
            self.field_missing.emit(error.field, error.lesion)

    def decide(self, decision: Callable[[Document], bool]) -> None:
        self.deciding.emit()
        image, record = self.image, self.record
        if not (image and record and image.has_been_painted) or image.document.in_gesture:
            return
        if self._replaced_at and time.monotonic() < self._replaced_at + NOTICING_SECONDS:
            self.message.emit(f"{_who(record)} has just changed this image. Look at it first.")
            return
        before = image.document.status
        ask_for_quiet()
        if not self.change(decision):
            return
        after = image.document.status
        if record.conflicts and not after.aside:
            if self.flush():
                self.conflict_found.emit(image.name)
            return
        self._decided.add(image.name)
        if self.clip:
            self.frame_decided.emit()
        elif self.record and not self.record.is_to_do and (following := self._next_to_do()):
            self._trail = [*self._trail, (image.name, self._steps_here)] if after != before else []
            self._show(following)

    def range_decided(self) -> None:
        self.flush()
        self._steps_here = 0
        self._images_changed(frozenset(filter(None, [self.clip])))

    def set_aside(self, state: State) -> None:
        # It is for a whole clip, and a file that will not open can be excluded too.
        if (self.clip or self.problem) and (record := self.item):
            self.review.toggle_aside_unread(record, state)
            self.show_at_once([record.name])
            if record.status.aside != state:
                self.go_to_next_to_do()
        else:
            self.decide(lambda document: document.toggle_aside(state))

    def set_scales(self, changes: Sequence[ScaleChange]) -> None:
        self._scalings.append((self._steps_here, changes))
        self.review.set_scales(changes)
        self.show_at_once([each.name for each in changes])

    def settle(self, name: str, chosen: Choice, among: Sequence[Choice]) -> None:
        self.review.settle(name, chosen, among)
        self.flush()
        self._images_changed(frozenset([name]))
        self._replaced_at = None  # this user has seen what is about to be shown
        if (record := self.record_of(name)) and record.conflicts:
            self.conflict_found.emit(name)

    def undo(self) -> None:
        """With nothing done since arriving, takes back the decision that brought us here."""
        if self._scalings and self._scalings[-1][0] >= self._steps_here:
            changes = self._scalings.pop()[1]
            self.review.set_scales(ScaleChange(name, new, old) for name, old, new in changes)
            self.message.emit("The scale is as it was before.")
        elif self._steps_here <= 0 and self.undo_range():
            self.range_decided()
        elif self._steps_here > 0 or not self._trail:
            self.change(Document.undo)
        else:
            name, steps = self._trail.pop()
            self._show(self.listing.get(name))
            self._steps_here = steps
            self._undo_on_arrival = not self.change(Document.undo)

    def show_at_once(self, names: Sequence[str]) -> None:
        """After a command, without waiting for its event."""
        self.listing.update(filter(None, map(self.review.record, names)))
        self.saving_changed.emit()
        if self.current_name in names or self.clip in names:
            self.record_changed.emit()

    def flush(self) -> bool:
        """Waits, with the window still painting, until all is saved or a write has failed."""
        writes, loop = self.review.writes, QEventLoop()
        writes.retry()
        self.saving_changed.connect(loop.quit)
        while not writes.is_idle:
            loop.exec(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
        self.saving_changed.disconnect(loop.quit)
        return writes.is_saved

    # The review's events

    def _handle(self, event: events.Event) -> None:
        if self._is_closed:
            return
        match event:
            case events.ImagesChanged(names):
                self._images_changed(names)
            case events.ConflictFound(name) if name in self._decided:
                self.conflict_found.emit(name)
            case events.ConflictFound(name):
                self.message.emit(f"A colleague has changed {name} too. Both versions are kept.")
            case events.Notice(message, is_important):
                (self.warning if is_important else self.message).emit(message)
            case events.LabelsChanged(has_lost_one):
                self.labels_changed.emit()
                if has_lost_one:
                    self.reload()
            case events.FieldsChanged():
                self.fields_changed.emit()
            case events.ViewpointChanged() if self._viewpoint != self.review.viewpoint:
                self.follow_viewpoint()
            case events.SavingChanged():
                self.saving_changed.emit()
            case events.PassedOverChanged():
                self.passed_over_changed.emit()
            case events.ColleaguesChanged():
                self._colleagues_changed()

    def _images_changed(self, names: frozenset[str]) -> None:
        self._updates.follow(names)
        if self.clip in names:  # a track or a range may have changed any of its frames
            names |= {*self.nearby()}
        outdated = self.cache.drop_outdated(names)
        if self.current_name in outdated:
            record = self.record
            is_others = record is not None and record.reviewer not in (None, self.review.reader)
            self._steps_here, self._trail = 0, []
            self._replaced_at = time.monotonic() if is_others or not self.clip else None
            self.shown.emit()
            if record and is_others:
                self.message.emit(f"This is now the version by {record.reviewer}.")
        if self.current_name in names or self.clip in names:
            self.record_changed.emit()
        if outdated:
            self._look_ahead()

    def _list_replaced(self, missing: list[str]) -> None:
        self.missing = missing
        self.listing.update(filter(None, map(self.review.record, self.nearby())))
        if self.item is None and (self.current_name or self.listing.records()):
            self._show(self.listing.beside(None, 0))
        self.record_changed.emit()

    def _colleagues_changed(self) -> None:
        before, self._occupied = self._occupied, {each.image for each in self.review.colleagues}
        for name in before | self._occupied:
            self.listing.repaint(name)
        if self.image:
            self._look_ahead()
        self.colleagues_changed.emit()


def _who(record: ImageRecord) -> str:
    return record.reviewer or "Someone"
