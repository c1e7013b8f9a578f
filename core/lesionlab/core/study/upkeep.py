"""What is done to a study as a whole: back it up, restore it, merge a copy, erase from it."""

from collections import Counter
from collections.abc import Collection
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.atomic import replacing
from lesionlab.core.io.names import frame_name
from lesionlab.core.study import backups, erasing, format1, merging, places
from lesionlab.core.study.errors import DamagedStudyError, storage_errors
from lesionlab.core.study.facts import ImageFacts
from lesionlab.core.study.records import Backup
from lesionlab.core.study.revisions import Kind, value_of
from lesionlab.core.study.store import Store
from lesionlab.core.study.study import Study

RESTORE_BATCH = 100
NEUTRAL_DIGITS = 14


class Merged(NamedTuple):
    images: int  # that gained work
    conflicts: int
    without_file: int


class Erased(NamedTuple):
    images: list[str]
    refused_files: int


class NeutralId(NamedTuple):
    name: str
    image: str
    is_lost: bool  # its file has gone, or been replaced


def back_up(study: Study, reason: str = "") -> None:
    if reason:
        study.store.bring_home()
    backups.back_up(study.store, lambda: _count_reviewed(study.answers()), reason)


def _count_reviewed(study: Study) -> int:
    """Each frame of a clip counts."""
    items = study.records(study.item_names())
    return sum(
        each.frames[0]
        if each.frames
        else each.is_reviewed and not study.index.place_in_clip(each.name)
        for each in items
    )


def restore(folder: Path, backup: Backup, author: str | None = None) -> int:
    """Only adds revisions, so nothing is lost. Returns how many images changed."""
    try:
        study = Study(folder, author)
    except DamagedStudyError:
        _replace_damaged_file(backup)
        study = Study(folder, author)
    study.sync()
    store, index = study.store, study.index
    with storage_errors():
        then = backups.read_backup(store, backup)
    back_up(study, "before a restore")
    store.copy_in([held for held in then if held[0].kind not in (Kind.SETTING, Kind.VIEW)])
    study.scan()
    images = [*index.subjects.values(), *((each,) for lost in index.lost.values() for each in lost)]
    changed, count = backups.going_back(store, then, images, study.author), 0
    while batch := list(islice(changed, RESTORE_BATCH)):
        store.write([change for changes in batch for change in changes])
        count += len(batch)
    return count


def merge(study: Study, theirs: Store) -> Merged:
    back_up(study, "before a merge")
    gained, without_file = merging.merge_copy(study.store, study.index, theirs)
    study.sync()
    images = {study.index.names[each] for each in gained if each in study.index.names}
    return Merged(
        len(images),
        sum(bool(each.conflicts) for each in study.records(study.item_names())),
        without_file,
    )


def erase(
    study: Study, names: Collection[str] = (), patients: Collection[str] = (), missing: bool = False
) -> Erased:
    """A name may be an image's, a clip's or a folder's, and its file need no longer exist."""
    study.sync()
    store, index = study.store, study.index
    wanted = {name.replace("\\", "/").strip("/") for name in names}
    chosen: dict[str, str] = {}
    with store.lock:
        for is_lost, images in ((False, index.subjects), (True, index.lost)):
            for name, subjects in images.items():
                image = ImageFacts(store.ledger, index, subjects)
                sightings = [each for one in subjects for each in index.sightings[one].every]
                of = {*map(value_of, image.heads(Kind.PATIENT)), *(s.patient for s in sightings)}
                paths = {each.as_posix() for each in (Path(name), *Path(name).parents[:-1])}
                if paths & wanted or of & set(patients) or (missing and is_lost):
                    chosen |= dict.fromkeys(subjects, name)
                if of & set(patients):  # the rest of a frame's clip is that patient's too
                    whole = [each.clip for each in sightings if each.clip]
                    chosen |= dict.fromkeys(whole, name.rpartition("/")[0])
        clips = {key: one.latest[0].clip for key, one in index.sightings.items()}
        for frame, clip in clips.items():
            if clip in chosen:
                chosen.setdefault(frame, index.names.get(frame, chosen[clip]))
        with_ranges = {each.subject for each in store.ledger.of(clips, Kind.RANGE)}
    # A clip's name is a trace too, once nothing of its frames is left.
    emptied = {clips[each] for each in chosen} - {clips[each] for each in clips.keys() - chosen}
    erased = {*chosen, *filter(None, emptied - with_ranges)}
    if not erased:
        raise LesionLabError("The study holds nothing on that image or patient.")
    refused = erasing.erase(store, erased, study.author)
    for relative in study.relatives.values():
        if relative.store.can_write_home():
            refused += erasing.erase(relative.store, erased, study.author)
        else:
            refused += bool(erased & relative.store.ledger.by_subject.keys())
    study.scan()
    with_frames = set(clips.values()) - with_ranges
    return Erased(sorted({chosen[each] for each in chosen.keys() - with_frames}), refused)


def neutral_ids(study: Study) -> list[NeutralId]:
    """Every one that an image may have had, its present one first.

    It follows from the image's random subject, so it needs no counter that two copies could
    both advance. A number from format 1 stays, unless a private copy gave it to another image.
    """
    ledger, index, found = study.store.ledger, study.index, []
    with study.store.lock:
        images = [*index.subjects.items(), *index.lost.items()]
        numbers = [set(map(value_of, ledger.of(each, Kind.NEUTRAL_NUMBER))) for _, each in images]
        uses = Counter(number for each in numbers for number in each)
        for place, ((name, subjects), own) in enumerate(zip(images, numbers, strict=True)):
            sightings = sorted(ledger.of(subjects, Kind.FILE), key=lambda e: (e.time, e.id))
            ids = [f"{number:06d}" for number in sorted(own) if uses[number] == 1]
            ids += [as_digits(each.subject, NEUTRAL_DIGITS) for each in sightings]
            is_lost = place >= len(index.subjects)
            pattern = "video_{}" if name in index.clips else "image_{}.png"
            found += [NeutralId(pattern.format(each), name, is_lost) for each in dict.fromkeys(ids)]
        videos = {each.image: each.name for each in reversed(found) if not each.is_lost}
        in_clips = {name: index.place_in_clip(name) for name in study.every_name()}
        frames = [
            NeutralId(frame_name(videos[place[0]], place[1]), name, False)
            for name, place in in_clips.items()
            if place and not index.is_listed(name)
        ]
    return frames + [each for each in found if each.is_lost or index.is_listed(each.image)]


def neutral_names(study: Study) -> dict[str, str]:
    """For each image that the study holds anything on. No restore or merge gives one to another."""
    return {each.image: each.name for each in reversed(neutral_ids(study)) if not each.is_lost}


def as_digits(hexadecimal: str, count: int) -> str:
    return f"{int(hexadecimal, 16) % 10**count:0{count}d}"


def _replace_damaged_file(backup: Backup) -> None:
    """A damaged file of format 1 is kept among the backups."""
    if backup.path.suffix != ".sqlite":
        raise LesionLabError("The study is of an earlier format. Choose one of its own backups.")
    source = format1.StudyFile(backup.path)
    source.revisions()
    file = source.place / places.VERSION_FILE
    kept = backup.path.with_name(f"damaged-{datetime.now(UTC):{format1.BACKUP_TIME}}.sqlite")
    with storage_errors():
        for suffix in ("-journal", ""):
            if Path(f"{file}{suffix}").exists():
                Path(f"{file}{suffix}").replace(f"{kept}{suffix}")
        with replacing(file, durable=True) as staged:
            staged.write_bytes(backup.path.read_bytes())
