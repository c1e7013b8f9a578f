"""Removes every trace of erased images from a study's files. It alone changes what was written."""

import html
from collections.abc import Collection
from contextlib import suppress
from functools import partial

from lesionlab.core.errors import LesionLabError
from lesionlab.core.study import backups, format1, places
from lesionlab.core.study.file_index import Sightings
from lesionlab.core.study.log import Log, logs_in
from lesionlab.core.study.revisions import Change, Kind, new_revision, sighting_of
from lesionlab.core.study.store import Store


def erase(store: Store, subjects: Collection[str], author: str) -> int:
    """Returns how many files this user may not change."""
    known = Sightings.of(store, subjects)
    store.write([Change(new_revision(each, Kind.ERASED, None, author)) for each in known])
    return scrub(store)


def scrub(store: Store) -> int:
    """Whoever opens the study does this again, so each colleague cleans their own files."""
    with store.lock:
        subjects, store.ledger.has_met_erased = set(store.ledger.erased), False
    folders = [journal.place / places.RECORDS_FOLDER for journal in store.journals]
    logs = [path for folder in folders + backups.folders_of(store) for path in logs_in(folder)]
    sightings = [
        sighting_of(each.value)
        for path in logs
        for each in Log(path).read_on()
        if each.kind == Kind.FILE and each.subject in subjects
    ]
    with store.lock:
        in_use = Sightings.of(store, list(store.ledger.by_subject)).values()
    contents = {each.content for each in sightings if each.content}
    contents -= {each.content for one in in_use for each in one.every}
    names = [html.escape(each.name) for each in sightings if each.name]
    steps = []
    for place in (journal.place for journal in store.journals):
        earlier = format1.backups_in(place)
        with suppress(LesionLabError):
            earlier += format1.files_in(place)
        steps += [partial(file.erase, subjects, contents) for file in earlier]
        files = [place / places.FRAMES_FOLDER / f"{content}.png" for content in contents]
        files += place.rglob(places.KEY_FILE)
        for report in (place / places.REPORTS_FOLDER).glob("*.html"):
            text = report.read_text("utf-8", "replace")
            files += [report] if any(name in text for name in names) else []
        steps += [partial(file.unlink, missing_ok=True) for file in files if file.exists()]
    # The logs go last: while they hold the sightings, an erasure that was cut short can go on.
    steps += [partial(Log(path).blank, subjects) for path in reversed(logs)]
    refused = 0
    for step in steps:
        try:
            step()
        except (OSError, LesionLabError):
            refused += 1
    return refused
