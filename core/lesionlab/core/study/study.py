"""A folder's images, with their masks, review states and revisions."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from lesionlab.core.arrays import Mask
from lesionlab.core.errors import LesionLabError
from lesionlab.core.geometry import Box, Views
from lesionlab.core.io.atomic import replacing
from lesionlab.core.io.discovery import Found, scan
from lesionlab.core.io.images import content_hash, decode_picture, read_file
from lesionlab.core.io.masks import decode_labels
from lesionlab.core.io.names import frame_name, natural_order
from lesionlab.core.io.picture import Picture
from lesionlab.core.io.stills import encode
from lesionlab.core.review import Draft, Origin, State
from lesionlab.core.study import backups, masks, placement, syncing
from lesionlab.core.study.database import DamagedStudyError, Database
from lesionlab.core.study.labels import label_value
from lesionlab.core.study.records import Entry, Revision, Source, Stored, Work
from lesionlab.core.study.relatives import related_folders, relative_in
from lesionlab.core.study.sharing import take_work
from lesionlab.core.study.views import read_views, write_view

_ENTRIES = """
SELECT i.id, name,
    CASE WHEN r.mask IS NOT NULL OR r.state IN ('flagged', 'excluded') THEN r.state
        WHEN d.image_id IS NULL THEN 'unseen' ELSE 'draft' END,
    COALESCE(r.origin, CASE WHEN d.image_id IS NOT NULL THEN 'model' END),
    r.mask IS NOT NULL AND r.content_hash != i.content_hash,
    confidence, d.model_id,
    CASE WHEN r.mask IS NULL THEN d.model_name ELSE r.model_name END,
    reviewer, created, changed, seconds_spent, note, patient, mm_across, mm_down, calibration,
    split, clip, frame, i.content_hash, CASE WHEN r.mask IS NOT NULL THEN r.id END
FROM images i
LEFT JOIN revisions r ON r.id = i.revision_id
LEFT JOIN drafts d ON d.image_id = i.id AND d.content_hash = i.content_hash
"""


class Study:
    """Every method may touch the disk, so the window calls them from its workers."""

    def __init__(self, folder: Path) -> None:
        """Opens the folder's study, or starts one. Call `sync` to take in the folder's files."""
        if not folder.is_dir():
            raise LesionLabError(f"There is no folder {folder}.")
        self.folder = folder.resolve()
        self._database = Database(placement.writable_place(self.folder) / placement.STUDY_FILE)
        if self._database.is_blank():
            if (self.place / placement.BACKUPS_FOLDER).exists():
                raise DamagedStudyError(
                    f"The study file is missing or empty. ({self._database.path})"
                )
            self._database.create()
        self._database.check()

    @staticmethod
    def exists_for(folder: Path) -> bool:
        return placement.existing_place(folder.resolve()) is not None

    @staticmethod
    def is_shared_with(folder: Path) -> bool:
        """Whether its images have been worked on in the study of a parent or a subfolder."""
        folder = folder.resolve()
        relatives = (
            relative_in(each, folder) for each in related_folders(folder, scan(folder).images)
        )
        return any(relative and relative.has_work() for relative in relatives)

    @property
    def place(self) -> Path:
        """The folder that holds the study file, its video frames and its reports."""
        return self._database.path.parent

    def sync(self, found: Found | None = None) -> syncing.Synced:
        """Takes in the work of related studies, then the folder's files."""
        found, warnings = found or scan(self.folder), []
        for other in related_folders(self.folder, found.images):
            try:
                if relative := relative_in(other, self.folder):
                    take_work(self._database, relative)
            except (LesionLabError, OSError) as error:
                warnings.append(f"Work done in {other} is not shown. {error}")
        synced = syncing.sync(self._database, self.folder, found)
        return syncing.Synced(synced.clips, warnings + synced.warnings)

    def back_up(self) -> None:
        backups.back_up(self._database)

    def move_to(self, parent: Path) -> None:
        self._query("SELECT 1 FROM labels")  # a study out of reach must not be copied as empty
        place = placement.move_study(self.folder, self.place, parent)
        self._database = Database(place / placement.STUDY_FILE)

    # Images

    def entries(self) -> list[Entry]:
        entries = map(_entry, self._query(_ENTRIES + "WHERE present"))
        return sorted(entries, key=lambda entry: natural_order(entry.name))

    def entry(self, image_id: int) -> Entry:
        return _entry(self._query(_ENTRIES + "WHERE i.id = ?", image_id)[0])

    def path_of(self, entry: Entry) -> Path:
        if entry.clip is None:
            return self.folder / entry.name
        return self.place / placement.FRAMES_FOLDER / f"{entry.content_hash}.png"

    def read_source(self, entry: Entry, min_side: int | None = None) -> Source:
        path = self.path_of(entry)
        # Taken first: a file that changes during the read then looks changed at the next sync.
        modified = path.stat().st_mtime_ns if path.exists() else 0
        data = read_file(path)
        picture = decode_picture(path, data, min_side).with_view_from(self.views())
        return Source(entry.id, picture, content_hash(data), len(data), modified)

    def add_frame(self, clip: str, index: int, picture: Picture) -> None:
        """Keeps the very pixels, so that no decoder can later hand the mask another frame."""
        data = encode(picture.pixels, ".png")
        digest = content_hash(data)
        with replacing(
            self.place / placement.FRAMES_FOLDER / f"{digest}.png", durable=True
        ) as file:
            file.write_bytes(data)
        self._execute(
            "INSERT OR IGNORE INTO images (name, clip, frame, content_hash, patient) "
            "VALUES (?, ?, ?, ?, ?)",
            [(frame_name(clip, index), clip, index, digest, picture.patient)],
        )

    # Masks

    def stored(self, source: Source) -> Stored:
        return masks.read_stored(self._database, source)

    def save_draft(self, source: Source, draft: Draft) -> None:
        masks.write_draft(self._database, source, draft)

    def save(self, work: Work, *, unless_worked_on: bool = False) -> bool:
        return masks.write_work(self._database, work, unless_worked_on=unless_worked_on)

    def set_aside_unread(self, image_id: int, state: State | None, reviewer: str) -> None:
        masks.write_state(self._database, image_id, state, reviewer)

    def revisions(self, image_id: int) -> list[Revision]:
        """Oldest first, and the current one last."""
        query = (
            f"SELECT {', '.join(Revision._fields)} FROM revisions WHERE image_id = ?1 "
            "ORDER BY id = (SELECT revision_id FROM images WHERE id = ?1), created, id"
        )
        return list(map(Revision._make, self._query(query, image_id)))

    def revision_mask(self, revision_id: int) -> Mask:
        return decode_labels(
            self._query("SELECT mask FROM revisions WHERE id = ?", revision_id)[0][0]
        )

    # Facts about images

    def set_note(self, image_id: int, note: str) -> None:
        self._execute("UPDATE images SET note = ? WHERE id = ?", [(note, image_id)])

    def add_time(self, image_id: int, seconds: float) -> None:
        self._execute(
            "UPDATE images SET seconds_spent = seconds_spent + ? WHERE id = ?",
            [(seconds, image_id)],
        )

    def calibrate(self, image_ids: Sequence[int], mm_per_pixel: float) -> None:
        self._execute(
            "UPDATE images SET mm_across = ?, mm_down = ?, calibration = 'ruler' WHERE id = ?",
            [(mm_per_pixel, mm_per_pixel, image_id) for image_id in image_ids],
        )

    def set_patients(self, by_image: Mapping[int, str]) -> None:
        rows = [(patient, image_id) for image_id, patient in by_image.items()]
        self._execute("UPDATE images SET patient = ? WHERE id = ?", rows)

    def set_splits(self, by_image: Mapping[int, str]) -> None:
        rows = [(split, image_id) for image_id, split in by_image.items()]
        self._execute("UPDATE images SET split = ? WHERE id = ? AND split IS NOT 'training'", rows)

    # Facts about the study

    def setting(self, key: str) -> str | None:
        rows = self._query("SELECT value FROM settings WHERE key = ?", key)
        return str(rows[0][0]) if rows else None

    def set_setting(self, key: str, value: str) -> None:
        self._execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", [(key, value)])

    def labels(self) -> dict[int, str]:
        return dict(self._query("SELECT value, name FROM labels ORDER BY value"))

    def label_named(self, name: str) -> int:
        """The label's value, adding the label if it is new."""
        with self._database.writing() as db:
            return label_value(db, name)

    def rename_label(self, value: int, name: str) -> None:
        others = [known.casefold() for each, known in self.labels().items() if each != value]
        if name.casefold() in others:
            raise LesionLabError(f"There is already a label called {name}.")
        self._execute("UPDATE labels SET name = ? WHERE value = ?", [(name, value)])

    def views(self) -> Views:
        with self._database.reading() as db:
            return read_views(db)

    def set_view(self, size: tuple[int, int], view: Box | None) -> None:
        """With None, the model finds the picture by itself again."""
        with self._database.writing() as db:
            write_view(db, size, view)

    def redactions(self, width: int, height: int) -> list[Box]:
        rows = self._query(
            "SELECT box FROM redactions WHERE width = ? AND height = ?", width, height
        )
        return [Box(*json.loads(box)) for (box,) in rows]

    def set_redactions(self, width: int, height: int, boxes: Sequence[Box]) -> None:
        with self._database.writing() as db:
            db.execute("DELETE FROM redactions WHERE width = ? AND height = ?", (width, height))
            rows = [(width, height, json.dumps(box)) for box in boxes]
            db.executemany("INSERT INTO redactions VALUES (?, ?, ?)", rows)

    def _query(self, statement: str, *values: object) -> list[Any]:
        with self._database.reading() as db:
            return db.execute(statement, values).fetchall()

    def _execute(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        with self._database.writing() as db:
            db.executemany(statement, rows)


_STATES = {state.value: state for state in State}
_ORIGINS = {None: None} | {origin.value: origin for origin in Origin}


def _entry(row: Any) -> Entry:
    return Entry(row[0], row[1], _STATES[row[2]], _ORIGINS[row[3]], bool(row[4]), *row[5:])
