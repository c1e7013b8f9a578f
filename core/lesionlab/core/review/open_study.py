"""A study as one reader has it open: whose view it is, what it shows, and its events."""

import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from lesionlab.core.io.discovery import Found, scan
from lesionlab.core.io.video import Counting
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.geometry import Views
from lesionlab.core.masks.objects import Lesions
from lesionlab.core.masks.overlay import Colours
from lesionlab.core.review import turns
from lesionlab.core.review.adjudication import Adjudication
from lesionlab.core.review.clip_review import ClipReview
from lesionlab.core.review.decisions import Decision, LatestDecisions
from lesionlab.core.review.events import (
    Event,
    FieldsChanged,
    ImagesChanged,
    LabelsChanged,
    Notice,
    SavingChanged,
    ViewpointChanged,
)
from lesionlab.core.review.reader import reader_name
from lesionlab.core.review.setup import Setup
from lesionlab.core.review.transfers import Transfers
from lesionlab.core.review.watcher import LAST_IMAGE, Watcher
from lesionlab.core.review.working_image import WorkingImage
from lesionlab.core.review.write_queue import Write, WriteQueue
from lesionlab.core.states import Origin
from lesionlab.core.study import places
from lesionlab.core.study.records import (
    Colleague,
    ImageRecord,
    SourceImage,
    Version,
)
from lesionlab.core.study.study import Study


class _Announced(NamedTuple):
    labels: tuple[dict[int, str], Colours]
    fields: object
    viewpoint: object


class OpenStudy:
    """It keeps in step with the folder and with colleagues. `Review` adds the commands."""

    def __init__(self, folder: Path, reader: str | None = None, *, unblinded: bool = False) -> None:
        """Call `sync` or `scan` next. Under a protocol, the reader sees only their own work.

        One who is `unblinded` sees everyone's, and decides the study's final answers.
        """
        reader = reader_name() if reader is None else reader
        self._study = study = Study(folder, reader, as_reader=not unblinded)
        self.folder, self.transfers = study.folder, Transfers(study)
        self.setup, self.adjudication = Setup(study, self._write), Adjudication(study)
        self.writes = WriteQueue(self.announce_changes, self._tell)
        self._listener: Callable[[Event], object] = lambda _: None
        self._sending = threading.Lock()  # after `close`, the listener may be gone
        self._watcher = Watcher(study, self.announce_changes, self._send)
        self._decisions = LatestDecisions(study)
        self._announced = self._announceable()
        self._unsaved_drafts: set[str] = set()

    def sync(self) -> list[str]:
        """Takes in the folder's files and all related work. Returns what to tell the user."""
        return self._study.sync()

    def finds_study(self) -> bool:
        """Whether anything is recorded on the folder's images, here or in another study."""
        if not Study.exists_for(self.folder):
            self.sync()
        return Study.exists_for(self.folder) or bool(self._study.index.subjects)

    def scan(self, found: Found | None = None) -> list[str]:
        """The quick part of `sync`. In the background, the rest follows by itself."""
        self._watcher.found = found = found or scan(self.folder)
        warnings = self._study.scan(found)
        self._watcher.note_folders()
        self._watcher.look_for_colleagues()
        self._decisions.note_changed(self._study.take_changed())
        return warnings

    def run_in_background(self, listener: Callable[[Event], object]) -> None:
        self._listener, self._announced = listener, self._announceable()
        self.writes.start()
        self._watcher.start()

    def close(self) -> None:
        self.writes.stop()
        with self._sending:
            self._listener = lambda _: None
        self._watcher.stop()
        self.close_clips()

    def close_clips(self) -> None:
        """Lets go of their files. They are opened again when they are next read."""
        self._study.clip_files.close()

    def refresh(self, name: str | None = None) -> None:
        """Takes in colleagues' work, also from a study that has just been begun above `name`."""
        self._study.look_for_relatives(name)
        self._study.refresh()

    def announce_changes(self) -> None:
        before, self._announced = self._announced, (now := self._announceable())
        if now.viewpoint != before.viewpoint:
            self._send(ViewpointChanged())
        self._announce_images()
        if now.labels != before.labels:
            self._send(LabelsChanged(bool(before.labels[0].keys() - now.labels[0].keys())))
        if now.fields != before.fields:
            self._send(FieldsChanged())
        self._send(SavingChanged())

    # People

    @property
    def reader(self) -> str:
        return self._study.author

    @reader.setter
    def reader(self, name: str) -> None:
        self._study.look_as(name, as_reader=self._study.as_reader or name != self.reader)

    @property
    def colleagues(self) -> list[Colleague]:
        """A blinded reader is not told where they are."""
        if self.is_blinded:
            return [each._replace(image=None, upcoming=()) for each in self._watcher.colleagues]
        return self._watcher.colleagues

    @property
    def is_blinded(self) -> bool:
        return self._study.is_blinded

    @property
    def viewpoint(self) -> Hashable:
        """What has been shown or learned may be used only while this stays the same."""
        return self.reader if self.is_blinded else None, tuple(self._study.settings.protocols)

    def set_unblinded(self, is_unblinded: bool) -> None:
        """It is recorded, since the report tells which readings were made blinded."""
        self._study.look_as(self.reader, as_reader=not is_unblinded)
        if is_unblinded and self.setup.protocol.is_blinded:
            self._write(Write(self._study.settings.note_unblinded))

    def move_to(self, name: str, upcoming: Sequence[str]) -> None:
        """Tells colleagues where this reader is, and remembers it for next time."""
        self._watcher.move_to(name, upcoming)

    def starting_image(self, records: Sequence[ImageRecord]) -> ImageRecord | None:
        """Where this reader left off; or, for one who joins colleagues, the first that is free."""
        last = places.recall(self.folder, LAST_IMAGE)
        wanted = (each for each in records if places.digest(each.name) == last) if last else records
        first = next(iter(wanted), None)
        if first is None:
            return None
        if turns.is_anothers(first, self.reader, self.colleagues):
            return next(iter(self.next_to_do(records)), first)
        return first

    def next_to_do(self, records: Iterable[ImageRecord], count: int = 1) -> list[ImageRecord]:
        colleagues = self._watcher.colleagues
        return turns.next_to_do(records, count, self.reader, colleagues, is_blinded=self.is_blinded)

    # Looking

    def names(self) -> list[str]:
        """Of the images, and of the frames of clips that have a mask."""
        return self._study.every_name()

    def records(self) -> list[ImageRecord]:
        """Of what the list shows, where a clip stands for its frames."""
        study, is_all = self._study, self.writes.is_saved
        saved = study.records(study.item_names())
        self._decisions.start_from([*saved, *study.records(list(study.index.frames))])
        return saved if is_all else [self.record(each.name) or each for each in saved]

    def image_records(self) -> list[ImageRecord]:
        """Of all the `names`, as they are saved."""
        return self._study.records(self.names())

    def latest_decisions(self, count: int) -> list[Decision]:
        """Those that drafts may learn from, oldest first."""
        self._announce_images()
        return self._decisions.latest(count)

    def record(self, name: str) -> ImageRecord | None:
        """With the changes that are still being saved. None if there is no such image."""
        unsaved = self.writes.unsaved(name)  # taken first, or a save could fall between the two
        has_unsaved_draft = name in self._unsaved_drafts
        if not self._study.index.has(name):
            return None
        record = self._study.record(name)
        if has_unsaved_draft and record.origin is None:
            record = record._replace(status=record.status._replace(origin=Origin.MODEL))
        for write in unsaved:
            record = record._replace(**write.shown)
        return record

    def missing(self) -> list[str]:
        return self._study.missing()

    @property
    def found(self) -> Found:
        """At the last look through the folder, with the files that were passed over."""
        return self._watcher.found

    def open_clip(self, name: str, counting: Counting = lambda _: None) -> ClipReview:
        return ClipReview(self._study, name, self._write, counting)

    def history(self, name: str) -> list[Version]:
        return self._study.history(name, with_earlier_files=True)

    def read_version(self, version_id: str) -> Mask:
        return self._study.version_mask(version_id)

    def read_version_with_lesions(self, version_id: str) -> tuple[Mask, Lesions]:
        return self._study.version_with_lesions(version_id)

    def read_source(self, name: str, min_side: int | None = None) -> SourceImage:
        return self._study.read_source(name, min_side)

    def open_image(self, name: str, min_side: int | None = None) -> WorkingImage:
        source = self._study.read_source(name, min_side)
        return WorkingImage.of(source, self._study.stored(source))

    def is_outdated(self, image: WorkingImage) -> bool:
        """Whether the study now holds something else for it than it shows."""
        if self.writes.unsaved(image.name):
            return False
        if self.views.get(image.size) != image.source.picture.drawn_view:
            return True
        return not self._study.still_shows(image.source, image.basis)

    @property
    def labels(self) -> dict[int, str]:
        return self._study.settings.labels.names

    @property
    def views(self) -> Views:
        return self._study.settings.views

    # Where the work is kept

    def kept_elsewhere(self) -> tuple[int, Path | None]:
        """How many images have work that is not beside the images yet, and where it is."""
        return self._study.store.kept_elsewhere()

    def save_elsewhere(self, parent: Path) -> Path:
        """Until the folder can be written again."""
        place = self._study.store.divert(parent)
        self.writes.retry()
        return place

    def _write(self, write: Write, key: Hashable = None) -> None:
        def run() -> None:
            try:
                write.run()
            finally:
                self._study.take_in()
                self._study.mark_changed(write.image)

        self._study.mark_changed(write.image)
        self.writes.submit(Write(run, write.image, write.shown), key)

    def _announceable(self) -> _Announced:
        return _Announced((self.labels, self.setup.colours), self.setup.fields, self.viewpoint)

    def _announce_images(self) -> None:
        if names := self._study.take_changed():
            self._decisions.note_changed(names)
            self._send(ImagesChanged(frozenset(names)))

    def _tell(self, message: str) -> None:
        self._send(Notice(message))

    def _send(self, event: Event) -> None:
        with self._sending:
            self._listener(event)
