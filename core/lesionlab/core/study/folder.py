"""Keeps a study in step with its folder, with colleagues' logs and with related studies."""

import threading
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.clips import is_clip
from lesionlab.core.io.discovery import Found, scan
from lesionlab.core.io.kinds import STILL_SUFFIXES
from lesionlab.core.io.names import natural_order
from lesionlab.core.plurals import counted
from lesionlab.core.study import backups, erasing, files, merging, places
from lesionlab.core.study.errors import StorageError, storage_errors
from lesionlab.core.study.file_index import FileIndex
from lesionlab.core.study.relatives import Relative, related_folders
from lesionlab.core.study.revisions import STUDY, Change, Kind, Sighting, new_revision
from lesionlab.core.study.settings import StudySettings
from lesionlab.core.study.store import Store, is_peoples_work

READ_BATCH = 32
SEARCHED = "searched"


class StudyFolder:
    def __init__(self, folder: Path, author: str) -> None:
        if not folder.is_dir():
            raise LesionLabError(f"There is no folder {folder}.")
        self.folder = folder.resolve()
        self.store = Store(self.folder)
        self.store.load()
        self.index, self.settings = FileIndex(self.store), StudySettings(self.store, author)
        self.relatives: dict[Path, Relative] = {}
        self._changed: set[str] = set()
        self._relatives_lock = threading.Lock()
        self._has_scanned = False
        self._shown_by: object = {}, []  # the settings that every image's record depends on

    @property
    def author(self) -> str:
        return self.settings.author

    @property
    def clips(self) -> list[str]:
        return sorted(self.index.clips, key=natural_order)

    @staticmethod
    def exists_for(folder: Path) -> bool:
        return places.has_study(folder.resolve())

    @staticmethod
    def is_shared_with(folder: Path) -> bool:
        """Whether its images have been worked on in the study of a parent or a subfolder."""
        folder = folder.resolve()
        return any(
            is_peoples_work(revision.kind)
            for other in related_folders(folder, scan(folder).images)
            for revision, _ in Relative(other, folder).news()
        )

    def sync(self, found: Found | None = None) -> list[str]:
        """Returns what the user should be told."""
        return self.scan(found) + self.catch_up()

    def scan(self, found: Found | None = None) -> list[str]:
        """The quick half of `sync`, after which all that the folder's studies hold is shown."""
        store, index = self.store, self.index
        found = found or scan(self.folder)
        if "." in found.unreadable_folders:
            raise StorageError(f"The folder {self.folder} cannot be opened.")
        warnings = [f"The folder {name} cannot be opened." for name in found.unreadable_folders]
        stills, clips = self._sort_files(found.images, warnings)
        warnings += self._find_relatives(found.images)
        if not self._has_scanned:
            warnings += self._check_logs()
        self._read_on()
        with store.lock:
            known = {each.name for one in index.sightings.values() for each in one.latest}
        stamps = files.stamps_of(self.folder, known & (stills | clips))
        with store.write_lock:
            with store.lock:
                self._changed |= (stills ^ index.stills) | (clips ^ index.clips)
                index.stills, index.clips = stills, clips
                self._note_touched()
                subjects = list(store.ledger.by_subject)
            self._match(subjects, stamps)
            self.settings.update()
        self._has_scanned = True
        return warnings

    def catch_up(self, stop: threading.Event | None = None) -> list[str]:
        """The slow half of `sync`. If it is stopped or fails, the next one goes on."""
        stop = stop or threading.Event()
        said: list[str] = []
        with suppress(StorageError):
            said += self._migrate(stop)
            self.store.bring_home(stop)
            if self.store.ledger.has_met_erased:
                erasing.scrub(self.store)
            self._learn_pictures(stop)
            said += self._find_moved_images(stop)
        if self.exists_for(self.folder):
            places.remember_folder(self.folder)
        return said

    def refresh(self, name: str | None = None) -> None:
        """Reads what colleagues have written: everywhere, or where it can concern this image."""
        self._read_on(name)
        self.take_in()

    def look_for_relatives(self, name: str | None = None) -> None:
        """A colleague may have begun a study above this folder, or above that image, just now."""
        self._find_relatives([name] if name else [])

    def take_in(self) -> None:
        """Brings the index up to date with the store."""
        with self.store.write_lock:
            with self.store.lock:
                touched, ledger = self._note_touched(), self.store.ledger
                known = self.index.sightings
                moved = [
                    subject
                    for subject in touched - {STUDY}
                    if subject not in known
                    or len(known[subject].every) != len(ledger.of([subject], Kind.FILE))
                ]
            if moved:
                self._match(moved, None)

    def take_changed(self) -> set[str]:
        """The images whose records may differ since the last call, and those that came or went."""
        with self.store.lock:
            changed = self._changed.copy()
            self._changed.clear()
        clips = (place[0] for name in changed if (place := self.index.place_in_clip(name)))
        return changed.union(clips)

    def mark_changed(self, name: str | None) -> None:
        if name:
            with self.store.lock:
                self._changed.add(name)

    def report_path(self, model_id: str) -> Path:
        """Where that model's fine-tuning report is, or is to be written."""
        name = f"{model_id}.html"
        paths = (each.place / places.REPORTS_FOLDER / name for each in self.store.journals)
        found = next((path for path in paths if path.exists()), None)
        return found or self.store.writable_folder(places.REPORTS_FOLDER) / name

    def notice(self, seen: Sighting) -> None:
        """Follows a file that has changed since the folder was last looked at."""
        index = self.index
        subjects, known = index.subjects.get(seen.name, ()), index.current.get(seen.name)
        if known and known.content and known.content != seen.content:
            with self.store.write_lock:
                index.note(seen.name, seen)
                self._match([*subjects, *index.lost.get(seen.name, ())], None)

    def _note_touched(self) -> set[str]:
        touched, names = self.store.take_touched(), self.index.names
        self._changed.update(names[subject] for subject in touched if subject in names)
        if STUDY in touched:
            self.settings.update()
            if self._shown_by != (now := (self.settings.views, self.settings.protocols)):
                self._shown_by = now
                self._changed.update(self.index.subjects, self.index.stills)
        return touched

    def _match(self, subjects: list[str], stamps: dict[str, files.Stamp | None] | None) -> None:
        changed, news = self.index.match(subjects, stamps)
        with self.store.lock:
            self._changed |= changed
        self.store.write_if_allowed(news)
        if news:
            self.index.reread({each.revision.subject for each in news})

    def _read_on(self, name: str | None = None) -> None:
        self.store.read_on()
        for relative in list(self.relatives.values()):
            if name is None or name.startswith(relative.our_prefix):
                with self._relatives_lock, suppress(StorageError):
                    self.store.borrow(relative.news())

    def _sort_files(self, names: list[str], warnings: list[str]) -> tuple[set[str], set[str]]:
        stills, clips, unsure = set(), set(), []
        suffixes, index = tuple(STILL_SUFFIXES), self.index
        for name in names:
            if not name.isascii() and (shown := name.encode(errors="replace").decode()) != name:
                warnings.append(f"{shown} is left out: its name is not valid text. Rename it.")
            elif name.lower().endswith(suffixes) or name in index.stills:
                stills.add(name)
            elif name in index.clips:
                clips.add(name)
            else:
                unsure.append(name)
        pictures = index.names_of_pictures() if unsure else set()
        found = files.for_each(lambda name: is_clip(self.folder / name), set(unsure) - pictures)
        for name in unsure:
            (clips if found.get(name) else stills).add(name)
        return stills, clips

    def _find_relatives(self, images: list[str]) -> list[str]:
        warnings = []
        for other in related_folders(self.folder, images):
            try:
                if other not in self.relatives:
                    self.relatives.setdefault(other, Relative(other, self.folder))
            except LesionLabError as error:
                warnings.append(f"Work done in {other} is not shown. {error}")
        return warnings

    def _check_logs(self) -> Iterator[str]:
        if recovered := backups.mend(self.store):
            yield f"Part of the study was lost. {recovered} changes came back from its backups."
        damaged = sum(log.damaged_lines for each in self.store.own for log in each.logs.values())
        if damaged > int(places.recall(self.folder, "damaged") or 0):
            places.remember(self.folder, "damaged", str(damaged))
            yield (
                f"{damaged} saved changes are damaged in the study's files. "
                "Any that had not been backed up are lost."
            )
        for place in self.store.out_of_reach():
            yield f"Work that was saved in {place} is not shown, since that cannot be reached."

    def _migrate(self, stop: threading.Event) -> Iterator[str]:
        """Nothing of an earlier format is changed until it is backed up and wholly copied."""
        store, own = self.store, [each.place for each in self.store.own]
        while store.earlier_files and store.can_write_home():
            file = store.earlier_files[0]
            self.refresh()  # a colleague may have been quicker
            if self.settings.get(file.key) is None:
                if file.place in own:
                    with storage_errors():
                        file.back_up(store.writable_folder(places.BACKUPS_FOLDER))
                if not store.bring_home(stop):
                    return
                self.settings.set(file.key, "done")
                if file.place not in own or file.path.name != places.VERSION_FILE:
                    yield f"The work in {file.path} is now part of this study."
            if file.place in own:
                with suppress(OSError):  # another user's, perhaps; its key says that it is done
                    file.retire()
            del store.earlier_files[0]

    def _learn_pictures(self, stop: threading.Event) -> None:
        """Format 1 knew files only by their bytes, which a viewer's star rating changes."""
        index, ledger = self.index, self.store.ledger
        with self.store.lock:
            unknown = [
                name
                for name, seen in index.current.items()
                if not (seen.content if name in index.clips else seen.picture or seen.clip)
                and (
                    name in index.clips
                    or any(
                        is_peoples_work(each.kind) and each.twin
                        for subject in index.subjects[name]
                        for each in ledger.by_subject[subject]
                    )
                )
            ]
        if not unknown or not self.store.can_write_home():
            return
        for start in range(0, len(unknown), READ_BATCH):
            if stop.is_set():
                return
            batch = unknown[start : start + READ_BATCH]
            sighted = files.for_each(index.sight, batch, files.READING_THREADS)
            with self.store.write_lock:
                self.store.write_if_allowed(
                    [
                        Change(new_revision(each, Kind.FILE, seen, "", index.sightings[each].heads))
                        for name, seen in sighted.items()
                        if seen and seen != index.current.get(name)
                        for each in index.showing(name, seen)
                    ]
                )
                self.take_in()

    def _find_moved_images(self, stop: threading.Event) -> Iterator[str]:
        nearby = list(merging.studies_nearby(self.folder))
        if not nearby:
            return
        # A sum needs no sorting, which would hold up the window in a large folder.
        names = [*self.index.stills, *self.index.clips]
        listing = str(sum(zlib.crc32(name.encode()) for name in names))
        searched, done = places.recall(self.folder, SEARCHED).split(), []
        for other in nearby:
            if stop.is_set():
                return
            with suppress(LesionLabError, OSError):
                mark = places.digest(listing + merging.extent_of(other))
                if mark not in searched:
                    count = merging.take_moved(self.store, self.index, merging.read_other(other))
                    self.take_in()
                    if count:
                        images = counted(count, "image")
                        yield f"{images} came from {other}, with the work done there."
                done.append(mark)
        if done != searched:
            places.remember(self.folder, SEARCHED, " ".join(done))
