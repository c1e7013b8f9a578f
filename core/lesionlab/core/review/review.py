"""The rules of review. The window, the commands and `lesionlab.api` all work through this."""

import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lesionlab.core.editing.document import Document
from lesionlab.core.io.discovery import Found, scan
from lesionlab.core.io.images import SIZE_ONLY
from lesionlab.core.io.picture import Picture
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.geometry import Views
from lesionlab.core.masks.objects import Lesions
from lesionlab.core.masks.overlay import Colours
from lesionlab.core.models.library import Model
from lesionlab.core.review import model_choice, turns
from lesionlab.core.review.adjudication import Adjudication, BlindedError
from lesionlab.core.review.decisions import Decision, LatestDecisions
from lesionlab.core.review.events import (
    ConflictFound,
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
from lesionlab.core.states import REVIEWED, Draft, Origin, Progress, State
from lesionlab.core.study import places
from lesionlab.core.study.errors import Conflict
from lesionlab.core.study.records import (
    RULER,
    TRAINING,
    Basis,
    Choice,
    Colleague,
    ImageRecord,
    SourceImage,
    Version,
)
from lesionlab.core.study.revisions import new_id
from lesionlab.core.study.study import Study


class ScaleChange(NamedTuple):
    name: str
    before: float | None
    after: float | None


class _Announced(NamedTuple):
    labels: tuple[dict[int, str], Colours]
    fields: object
    viewpoint: object


class Review:
    """One reader at work on one study.

    A command saves at once, and raises `Conflict` if a colleague was there first. After
    `run_in_background`, commands only queue their writes: a late change is then kept beside the
    colleague's, and `ConflictFound` is sent. Methods named `read…` or `open…` touch the disk.
    """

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
        self._seen_together: Sequence[ImageRecord] = ()
        self._accepted_together: dict[str, Basis] = {}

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
        return self._study.names()

    def records(self) -> list[ImageRecord]:
        is_all, saved = self.writes.is_saved, self._study.records()
        self._decisions.start_from(saved)
        return saved if is_all else [self.record(each.name) or each for each in saved]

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

    @property
    def clips(self) -> list[str]:
        return self._study.clips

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

    # Masks

    def gets_help(self, name: str) -> bool:
        """Whether the protocol lets any model outline anything in it."""
        return self._study.settings.protocol_for(name).drafts

    def may_draft(self, record: ImageRecord, model: Model) -> bool:
        name = record.name
        if not self.gets_help(name) or record.readings:
            return False
        if not self._study.settings.protocol_for(name).is_blinded:
            return True
        # A model that was tuned on the image would hand a reader someone else's outline.
        return self.is_blinded and (model.is_bundled or record.split != TRAINING)

    def offer_draft(
        self, image: WorkingImage, draft: Draft, mask: Mask | None = None, *, again: bool = False
    ) -> bool:
        """Shows and stores it, unless a person has been there.

        Only with `again` does it replace an earlier draft by the same model.
        """
        document, earlier = image.document, image.document.draft
        is_new = earlier is None or earlier.model_id != draft.model_id
        is_changed = again and earlier is not None and not draft.is_like(earlier)
        if not self.gets_help(image.name):
            return False
        if not ((is_new or is_changed) and document.offer_draft(draft, mask)):
            return False
        source = image.source

        def save() -> None:
            self._study.save_draft(source, draft)
            self._unsaved_drafts.discard(source.name)

        self._unsaved_drafts.add(source.name)
        self.writes.submit(Write(save, source.name, is_work=False))
        return True

    def save_draft(self, source: SourceImage, draft: Draft) -> None:
        """At once, for an image that is not open."""
        self._study.save_draft(source, draft)
        self.announce_changes()

    def edit(self, image: WorkingImage, edit: Callable[[Document], bool]) -> bool:
        """Every change to a mask or its state passes here. Returns whether there was one."""
        document, name = image.document, image.name
        document.fields, before = self.setup.fields, (document.status, document.outline_changes)
        if not edit(document):
            return False
        is_same = before == (document.status, document.outline_changes)
        keeps_credit = (
            is_same and document.status.state in REVIEWED and len(image.basis.mask_ids) < 2
        )
        annotation = replace(image.snapshot(), keeps_credit=keeps_credit)

        def save() -> None:
            if annotation.status.progress != Progress.EDITED:
                self._study.look_for_relatives(name)
            if self._study.save(annotation, refuse_conflict=not self.writes.is_queued):
                self._send(ConflictFound(name))

        shown = {"status": annotation.status} | ({} if keeps_credit else {"reviewer": self.reader})
        self._write(Write(save, name, shown), key=(name, image.visit))
        if annotation.status.progress != Progress.EDITED or not annotation.mask.any():
            image.visit = new_id()  # what follows a decision is a version of its own
        return True

    def accept_many(self, seen: Sequence[ImageRecord]) -> None:
        """Accepts each draft only if it is still the one that was seen."""
        accepted: dict[str, Basis] = {}
        self._accepted_together = accepted

        def accept(record: ImageRecord) -> None:
            image = self.open_image(record.name, SIZE_ONLY)
            if self._study.record(record.name).mask_version != record.mask_version:
                raise Conflict(f"{record.name} has changed since it was shown, so it is left.")
            image.document.fields = self.setup.fields
            image.document.accept()
            self._study.save(image.snapshot(), refuse_conflict=True)
            accepted[record.name] = image.basis

        for record in seen:
            status = record.status._replace(progress=Progress.ACCEPTED)
            self._write(Write(partial(accept, record), record.name, {"status": status}))
        self._seen_together = seen

    def take_back_many(self) -> None:
        """Undoes `accept_many`, but for images that have been changed since."""
        accepted, seen = self._accepted_together, self._seen_together
        self._seen_together = ()

        def take_back(record: ImageRecord) -> None:
            image = self.open_image(record.name, SIZE_ONLY)
            if image.basis == accepted.get(record.name):
                image.document.end_gesture(record.status)
                self._study.save(image.snapshot(), refuse_conflict=True)

        for record in seen:
            self._write(Write(partial(take_back, record), record.name))

    def toggle_aside_unread(self, record: ImageRecord, state: State) -> None:
        """Flags or excludes an image whose file will not open, or takes that back."""
        status = record.status._replace(aside=None if record.status.aside == state else state)
        save = partial(self._study.set_aside, record.name, status.aside, record.status.aside)
        self._write(Write(save, record.name, {"status": status}))

    # Conflicts

    def choices(self, name: str) -> dict[str, list[Choice]]:
        return self._study.choices(name)

    def settle(self, name: str, chosen: Choice, among: Sequence[Choice]) -> None:
        settle = partial(self._study.settle, name, chosen.id, [each.id for each in among])
        self._write(Write(settle, name))

    def include_rivals(self, image: WorkingImage) -> None:
        """The next save then replaces every side of the image's conflict."""
        image.basis = self._study.basis(image.name, with_rivals=True)

    # Facts about images

    def set_note(self, name: str, note: str, seen: str) -> None:
        """`seen` is the note that was shown when the typing began."""
        save = partial(self._study.set_note, name, note, seen)
        self._write(Write(save, name, {"note": note}), key=(name, "note"))

    def set_scales(self, changes: Iterable[ScaleChange]) -> None:
        for name, before, after in changes:
            shown = {"mm_per_pixel": (after, after), "calibration": RULER} if after else {}
            self._write(Write(partial(self._study.set_scale, name, after, before), name, shown))

    def read_unscaled(
        self, names: Sequence[str], size: tuple[int, int], advance: Callable[[int, int], None]
    ) -> list[str]:
        """Those that can share a ruler's scale: of its image's size, and with none of their own."""
        return self._study.unscaled(names, size, advance)

    def add_time(self, image: WorkingImage, seconds: float) -> None:
        add = partial(self._study.add_time, image.source, seconds)
        self.writes.submit(Write(add, image.name, is_work=False))

    def add_frame(self, clip: str, index: int, picture: Picture) -> None:
        self._write(Write(partial(self._study.add_frame, clip, index, picture)))

    # Facts about the study

    @property
    def labels(self) -> dict[int, str]:
        return self._study.settings.labels.names

    @property
    def views(self) -> Views:
        return self._study.settings.views

    def chosen_model(self) -> model_choice.ModelChoice:
        return model_choice.chosen_model(self._study)

    def take_model_upgrade(self, records: list[ImageRecord]) -> str | None:
        return model_choice.take_upgrade(self._study, records)

    def choose_model(self, model: Model, earlier_id: str) -> None:
        chosen = {model_choice.EARLIER_MODEL: earlier_id, model_choice.MODEL: model.manifest.id}
        for key, value in chosen.items():
            self._write(Write(partial(self._study.settings.set, key, value)), key=key)

    @property
    def is_learning(self) -> bool:
        return self._study.settings.get(model_choice.LEARNING) != "off"

    def set_learning(self, is_on: bool) -> None:
        value = "on" if is_on else "off"
        self._write(Write(partial(self._study.settings.set, model_choice.LEARNING, value)))

    def has_report(self, model: Model) -> bool:
        return self._study.report_path(model.manifest.id).exists()

    def read_report(self, model: Model) -> str:
        if self.is_blinded:
            raise BlindedError
        return self._study.report_path(model.manifest.id).read_text("utf-8")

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
