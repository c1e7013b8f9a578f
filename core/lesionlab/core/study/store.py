"""All that is recorded for one folder: read from wherever it lies, and written where allowed."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

from lesionlab.core.errors import LesionLabError
from lesionlab.core.study import format1, places
from lesionlab.core.study.errors import is_refusal, storage_errors
from lesionlab.core.study.journal import StudyJournal
from lesionlab.core.study.ledger import Holder, Ledger
from lesionlab.core.study.log import Log, MissingBlobError, logs_in
from lesionlab.core.study.revisions import STUDY, Change, Kind, Revision, sighting_of

COPY_BATCH = 200  # a person's save waits for no more than this many copied revisions
ELSEWHERE = "elsewhere"
PEOPLES_WORK = frozenset([Kind.MASK, Kind.ASIDE, Kind.NOTE, Kind.PATIENT, Kind.SCALE, Kind.RANGE])


def is_peoples_work(kind: str) -> bool:
    """Such facts can conflict, and a restore brings them back."""
    return kind in PEOPLES_WORK or kind.startswith(Kind.VALUE)


class Store:
    """Any thread may use it. `lock` guards the ledger, and is never held over the disk."""

    def __init__(self, folder: Path, own_places: Sequence[Path] | None = None) -> None:
        self.folder = folder
        self.ledger, self.lock = Ledger(), threading.RLock()
        self.write_lock = threading.RLock()  # holds a check and its write together
        self.own = [StudyJournal(place) for place in own_places or places.own_places(folder)]
        self.elsewhere = [StudyJournal(place) for place in places.places_elsewhere(folder)]
        self.strays: list[StudyJournal] = []
        self.earlier_files: list[format1.StudyFile] = []
        self._touched: set[str] = set()
        self._borrowed: dict[str, None] = {}  # revisions that only other places hold
        self._work_elsewhere: dict[str, tuple[str, Path]] = {}  # each subject's latest
        self._given: set[tuple[StudyJournal, str]] = set()
        self.is_diverted = False  # the user has chosen to save elsewhere
        self._is_remembered = False
        self._read_lock = threading.Lock()

    @property
    def journals(self) -> list[StudyJournal]:
        return [*self.own, *self.strays, *self.elsewhere]

    def load(self) -> None:
        with storage_errors():
            self.strays = [StudyJournal(place) for place in places.stray_places(self.folder)]
            for journal in self.journals:
                self.earlier_files += format1.files_in(journal.place)
        self.read_on()
        for file in self.earlier_files:
            if not self.ledger.heads([STUDY], Kind.SETTING, file.key):
                with storage_errors():
                    self.borrow((revision, file) for revision in file.revisions())

    def read_only(self, kind: str) -> Ledger:
        """One study-wide kind of fact, in far less time than `load` takes."""
        with storage_errors():
            for place in (journal.place for journal in self.journals):
                for file in format1.files_in(place):
                    self.borrow((each, file) for each in file.revisions(with_images=False))
                for log in map(Log, logs_in(place / places.RECORDS_FOLDER)):
                    self.borrow((each, log) for each in log.read_on(kind))
        return self.ledger

    def read_on(self) -> None:
        """Takes in what anyone has written since."""
        with self._read_lock, storage_errors():
            # Saving elsewhere must work while the folder is out of reach.
            with suppress(OSError) if self.is_diverted else nullcontext():
                for journal in self.own:
                    for revision, log in journal.read_on():
                        self._keep(revision, log)
            for journal in (*self.strays, *self.elsewhere):
                self.borrow(journal.read_on())

    def borrow(self, held: Iterable[tuple[Revision, Holder]]) -> int:
        """Shows revisions from another place. `bring_home` then makes them the study's own."""
        count = 0
        for revision, holder in held:
            with self.lock:
                if self.ledger.add(revision, holder):
                    self._borrowed[revision.id] = None
                    self._touched.add(revision.subject)
                    count += 1
                    if is_peoples_work(revision.kind) and self._is_elsewhere(holder.place):
                        self._work_elsewhere[revision.subject] = revision.id, holder.place
        return count

    def take_touched(self) -> set[str]:
        """The subjects that have new revisions since the last call."""
        with self.lock:
            touched, self._touched = self._touched, set()
        return touched

    def read_blob(self, revision_id: str) -> bytes:
        with self.lock:
            if revision_id not in self.ledger.revisions:
                raise LesionLabError("The image has been erased from the study.")
            revision, holder = self.ledger.revisions[revision_id], self.ledger.holders[revision_id]
        with storage_errors():
            with suppress(MissingBlobError):
                return holder.read_blob(revision)
            for journal in self.own:
                for log in map(Log, logs_in(journal.place / places.BACKUPS_FOLDER)):
                    for copy in log.read_on():
                        if copy.id == revision_id:
                            return log.read_blob(copy)
        raise MissingBlobError

    def frame_path(self, content: str, revision_id: str) -> Path:
        with self.lock:
            holder = self.ledger.holders.get(revision_id)
        near = [*(each.place for each in self.journals), *([holder.place] if holder else [])]
        paths = [place / places.FRAMES_FOLDER / f"{content}.png" for place in near]
        return next((path for path in paths if path.exists()), paths[0])

    # Writing

    def write(self, changes: Sequence[Change]) -> None:
        """Beside the images if this user may, and otherwise on this computer."""
        if not changes:
            return
        with self.write_lock, storage_errors():
            if self.is_diverted or not self._write_home(changes):
                self._write_elsewhere(changes)

    def write_if_allowed(self, changes: Sequence[Change]) -> None:
        """For what can be worked out again, and is no reason to write anywhere else."""
        if changes:
            with self.write_lock, suppress(OSError):
                self._write_home(changes)

    def copy_in(self, held: Sequence[tuple[Revision, Holder]]) -> None:
        """Writes those of another study's revisions that this one lacks."""
        ledger = self.ledger
        new = [
            (each, holder)
            for each, holder in held
            if each.id not in ledger.revisions and each.subject not in ledger.erased
        ]
        for start in range(0, len(new), COPY_BATCH):
            batch = new[start : start + COPY_BATCH]
            with storage_errors():
                for each, holder in batch:
                    if each.kind == Kind.FILE and sighting_of(each.value).clip:
                        folder = self.writable_folder(places.FRAMES_FOLDER)
                        _copy_frame(each, holder.place, folder.parent)
                self.write(
                    [Change(r, holder.read_blob(r) if r.blob else None) for r, holder in batch]
                )

    def writable_folder(self, name: str) -> Path:
        """A folder of the study that takes this user's files."""
        with storage_errors():
            folder = None if self.is_diverted else self._home_folder(name)
            if folder is None:
                folder = self._journal_elsewhere().place / name
                folder.mkdir(exist_ok=True)
            return folder

    def can_write_home(self) -> bool:
        with storage_errors():
            return self._home_folder(places.RECORDS_FOLDER) is not None

    def divert(self, parent: Path) -> Path:
        """Writes under `parent` until `bring_home` succeeds."""
        with self.write_lock, storage_errors():
            self.elsewhere.append(StudyJournal(places.add_place_elsewhere(self.folder, parent)))
            self.is_diverted = True
        return self.elsewhere[-1].place

    def bring_home(self, stop: threading.Event | None = None) -> bool:
        """Copies what is borrowed beside the images. Returns whether none is left."""
        with self.lock:
            waiting = [each for each in self._borrowed if each in self.ledger.revisions]
        if waiting and not self.can_write_home():
            return False
        for start in range(0, len(waiting), COPY_BATCH):
            if stop and stop.is_set():
                return False
            copies = list(self._copies(waiting[start : start + COPY_BATCH]))
            with self.write_lock, storage_errors():
                copies = [
                    each
                    for each in copies
                    if each.revision.id in self._borrowed
                    and each.revision.id in self.ledger.revisions
                ]
                if copies and not self._write_home(copies):
                    return False
                self.is_diverted &= not copies
        with self.lock:
            is_home = not any(each in self.ledger.revisions for each in self._borrowed)
            if is_home:  # what is left of it has been erased
                self._work_elsewhere.clear()
        if is_home and waiting and self.elsewhere and not self.out_of_reach():
            places.remember(self.folder, ELSEWHERE, "returned")
        return is_home

    def out_of_reach(self) -> list[Path]:
        """Places that may hold work which has not come back."""
        gone = [each.place for each in self.elsewhere if not each.place.is_dir()]
        return gone if gone and places.recall(self.folder, ELSEWHERE) != "returned" else []

    def kept_elsewhere(self) -> tuple[int, Path | None]:
        """How many images have work that is only outside the folder, and where."""
        with self.lock:
            places_used = (place for _, place in reversed(self._work_elsewhere.values()))
            return len(self._work_elsewhere), next(places_used, None)

    def _is_elsewhere(self, place: Path) -> bool:
        return any(place == journal.place for journal in self.elsewhere)

    def _copies(self, revision_ids: Iterable[str]) -> Iterator[Change]:
        """Leaves out any whose blob cannot be had yet."""
        for each in revision_ids:
            if revision := self.ledger.revisions.get(each):
                with suppress(LesionLabError):
                    yield Change(revision, self.read_blob(each) if revision.blob else None)

    def _home_folder(self, name: str) -> Path | None:
        for journal in self.own:
            try:
                places.prepare(journal.place)
                places.make_for_all(journal.place / name)
                places.try_writing(journal.place / name)
                return journal.place / name
            except OSError as error:
                if not is_refusal(error):
                    raise
        return None

    def _write_home(self, changes: Sequence[Change]) -> bool:
        for journal in self.own:
            try:
                for revision, _ in changes:
                    if revision.kind == Kind.FILE and revision.id in self._borrowed:
                        _copy_frame(revision, self.ledger.holders[revision.id].place, journal.place)
                written, log = journal.append(changes)
            except OSError as error:
                if is_refusal(error):
                    continue
                raise
            for revision in written:
                self._keep(revision, log)
            if not self._is_remembered:
                self._is_remembered = True
                places.remember_folder(self.folder)
            return True
        return False

    def _write_elsewhere(self, changes: Sequence[Change]) -> None:
        """With the names and labels that the changes need, so that any copy can import them."""
        journal = self._journal_elsewhere()
        with self.lock:
            subjects = {each.revision.subject for each in changes}
            sightings = self.ledger.of(subjects, Kind.FILE)
            clips = [clip for each in sightings if (clip := sighting_of(each.value).clip)]
            context = sightings + self.ledger.of(clips, Kind.FILE)
            for kind in (Kind.LABEL, Kind.FIELD):
                context += self.ledger.of([STUDY], kind)
        needed = [Change(each) for each in context if (journal, each.id) not in self._given]
        written, log = journal.append([*needed, *changes])
        self._given.update((journal, each.revision.id) for each in needed)
        self.borrow((each, log) for each in written)
        places.remember(self.folder, ELSEWHERE, "waiting")

    def _journal_elsewhere(self) -> StudyJournal:
        if not (self.elsewhere and self.elsewhere[-1].place.is_dir()):
            place = places.add_place_elsewhere(self.folder, places.local_folder())
            self.elsewhere.append(StudyJournal(place))
        return self.elsewhere[-1]

    def _keep(self, revision: Revision, log: Log) -> None:
        with self.lock:
            if self.ledger.add(revision, log):
                self._touched.add(revision.subject)
            elif revision.id in self._borrowed:
                del self._borrowed[revision.id]
                if self._work_elsewhere.get(revision.subject, ("",))[0] == revision.id:
                    del self._work_elsewhere[revision.subject]
                if revision.id in self.ledger.revisions:
                    self.ledger.hold(revision, log)


def _copy_frame(revision: Revision, source: Path, target: Path) -> None:
    sighting = sighting_of(revision.value)
    frame = Path(places.FRAMES_FOLDER, f"{sighting.content}.png")
    if sighting.clip and (source / frame).exists() and not (target / frame).exists():
        places.prepare(target)
        places.make_for_all(target / frame.parent)
        places.write_for_all(target / frame, (source / frame).read_bytes(), durable=True)
