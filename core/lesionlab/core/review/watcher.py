"""What goes on behind an open window: following colleagues and the folder, and backups."""

import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from posixpath import dirname

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.discovery import Found, scan
from lesionlab.core.review.events import ColleaguesChanged, Event, Notice, PassedOverChanged
from lesionlab.core.study import places, upkeep
from lesionlab.core.study.files import Stamp, stamps_of
from lesionlab.core.study.presence import Presence
from lesionlab.core.study.records import Colleague
from lesionlab.core.study.study import Study
from lesionlab.core.system.log import describe

POLL_SECONDS = 1.5
RESCAN_SECONDS = 300  # even if no folder's time has changed
BACKUP_SECONDS = 20 * 60
FIRST_UPKEEP_SECONDS = 1.0  # the first image and its draft come first
REST_PER_WORK = 10  # on a slow share, it looks less often
LAST_IMAGE = "image"


class Watcher:
    """Nothing ever waits for its threads. The last backup is finished after the window has gone."""

    def __init__(
        self, study: Study, changed: Callable[[], object], send: Callable[[Event], object]
    ) -> None:
        self._study, self._changed, self._send = study, changed, send
        self._presence = Presence(study.folder)
        self.colleagues: list[Colleague] = []
        self.found = Found()
        self._stop, self._wake = threading.Event(), threading.Event()
        self._position: tuple[str, Sequence[str]] | None = None
        self._announced: object = None
        self._folders: dict[str, Stamp | None] = {}
        self._scanned_at = self._next_scan_at = time.monotonic()
        self._has_new_files = False
        self._listing = 0

    def start(self) -> None:
        threading.Thread(target=self._follow, name="lesionlab-watcher").start()
        threading.Thread(target=self._keep_up, name="lesionlab-upkeep").start()

    def stop(self) -> None:
        self._stop.set()
        self._wake.set()

    @property
    def _goes_on(self) -> bool:
        return threading.main_thread().is_alive() and not self._stop.is_set()

    def move_to(self, image: str, upcoming: Sequence[str]) -> None:
        self._position = image, upcoming
        self._wake.set()

    def note_folders(self) -> None:
        """Before a scan. A folder's time changes when a file comes or goes."""
        index, folders = self._study.index, {""}
        for name in set(map(dirname, index.stills | index.clips)):
            while name:
                folders.add(name)
                name = dirname(name)
        self._folders = stamps_of(self._study.folder, folders)
        self._listing = self._top_listing()

    def look_for_colleagues(self) -> None:
        study = self._study
        found = list(self._presence.others_in(study.folder, str))
        for folder, relative in list(study.relatives.items()):
            found += self._presence.others_in(folder, relative.our_name)
        if found != self.colleagues:
            self.colleagues = found
            self._send(ColleaguesChanged())

    def _follow(self) -> None:
        due = time.monotonic() + POLL_SECONDS
        while self._goes_on:
            self._wake.wait(max(0.0, due - time.monotonic()))
            # The next image is being painted, and a held arrow key needs no notice for each.
            self._stop.wait(0.1)
            self._wake.clear()
            started = time.monotonic()
            try:
                self._announce()
                if started >= due and not self._stop.is_set():
                    due = started + POLL_SECONDS
                    self._poll()
                    due = max(due, started + REST_PER_WORK * (time.monotonic() - started))
                    self._rescan()
            except Exception as error:  # a share that is away; saving reports that
                describe(error)
        self._presence.leave()
        if self._position:
            places.remember(self._study.folder, LAST_IMAGE, places.digest(self._position[0]))

    def _announce(self) -> None:
        position = self._position
        if position and (position, self._study.author) != self._announced:
            self._announced = position, self._study.author
            places.remember(self._study.folder, LAST_IMAGE, places.digest(position[0]))
            self._presence.announce(self._study.author, *position)
        self._presence.renew()

    def _poll(self) -> None:
        self._study.look_for_relatives()
        self._study.refresh()
        self._changed()
        self.look_for_colleagues()

    def _rescan(self) -> None:
        study, started = self._study, time.monotonic()
        is_old = started > self._scanned_at + RESCAN_SECONDS
        if started < self._next_scan_at:
            return
        stamps = stamps_of(study.folder, self._folders)
        if stamps.get("") != self._folders.get("") and self._top_listing() == self._listing:
            self._folders[""] = stamps[""]  # only the study's own folder is new
        if is_old or stamps != self._folders:
            before = study.index.stills
            self.note_folders()
            earlier, self.found = self.found, scan(study.folder)
            study.scan(self.found)
            if earlier.passed_over != self.found.passed_over:
                self._send(PassedOverChanged())
            self._changed()
            self._scanned_at = time.monotonic()
            self._next_scan_at = self._scanned_at + REST_PER_WORK * (self._scanned_at - started)
            if count := len(study.index.stills - before):
                self._has_new_files = True
                self._send(Notice(f"{count} new images are in the list."))

    def _top_listing(self) -> int:
        names = os.listdir(self._study.folder)  # noqa: PTH208 (making Paths takes far longer)
        return hash(frozenset(name for name in names if not name.startswith(".")))

    def _keep_up(self) -> None:
        self._stop.wait(FIRST_UPKEEP_SECONDS)
        self._has_new_files, next_backup = True, 0.0
        while self._goes_on:
            try:
                if self._has_new_files:
                    self._has_new_files = False
                    for message in self._study.catch_up(self._stop):
                        self._send(Notice(message, is_important=True))
                else:
                    self._study.store.bring_home(self._stop)
            except Exception as error:  # the next round tries again
                describe(error)
            self._changed()
            if time.monotonic() >= next_backup:
                next_backup = time.monotonic() + BACKUP_SECONDS
                self._back_up()
            self._stop.wait(2 * POLL_SECONDS)
        self._back_up()

    def _back_up(self) -> None:
        try:
            with suppress(LesionLabError):
                self._study.store.bring_home(self._stop)
            upkeep.back_up(self._study)
        except Exception as error:
            self._send(Notice(f"No backup was made. {describe(error)}"))
