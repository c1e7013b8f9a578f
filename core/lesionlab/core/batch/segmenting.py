"""Segments a folder. Run again, it does only what is missing or has changed."""

import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import takewhile
from pathlib import Path
from typing import TypeVar

from lesionlab.core.batch.claims import claim
from lesionlab.core.batch.journal import Journal, Record, append
from lesionlab.core.batch.outputs import Outputs
from lesionlab.core.batch.tables import TABLES, write_tables
from lesionlab.core.batch.workers import Worker, own_device
from lesionlab.core.errors import LesionLabError
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.inference.runtime import means_cpu
from lesionlab.core.io.clips import is_clip, open_clip
from lesionlab.core.io.datasets import refuse_inside_dataset
from lesionlab.core.io.discovery import JOURNAL_FOLDER, scan
from lesionlab.core.io.images import load_picture
from lesionlab.core.io.names import (
    frame_name,
    is_about_the_name,
    natural_order,
    output_stems,
    without_suffix,
)
from lesionlab.core.io.picture import Picture
from lesionlab.core.masks.measurements import measure
from lesionlab.core.masks.outlines import largest_first
from lesionlab.core.models.library import Model
from lesionlab.core.states import Draft
from lesionlab.core.study.views import ViewFinder
from lesionlab.core.system.parallel import map_in_order

OUR_NAMES = ("masks", "overlays", "probabilities", *TABLES)

Same = TypeVar("Same")
Job = Callable[[], tuple[Record, bool]]  # the record, and whether it is new


@dataclass(frozen=True)
class Settings:
    model: Model
    outputs: Outputs
    device: str
    overwrite: bool  # results of another model
    worker: Worker


class Batch:
    def __init__(self, source: Path, settings: Settings) -> None:
        self._settings, self._outputs = settings, settings.outputs
        self.passed_over: list[str] = []  # lines for the user
        self._is_one_file = source.is_file()
        if self._is_one_file:
            self._root, self._all_names, self._closed = source.parent, [source.name], []
        else:
            found = scan(source)
            self._root, self._closed = source, found.unreadable_folders
            self._all_names = found.images + self._closed
            self.passed_over = found.passed_over_lines()
        if not self._all_names:
            raise LesionLabError(
                "\n".join([f"There are no images in {source}.", *self.passed_over])
            )
        self._views = ViewFinder()
        self._stems = output_stems(self._all_names)
        self.names = [name for name in self._all_names if settings.worker.owns(name)]
        self.failures_in_table: int | None = None  # None while another worker is still busy
        self.video_failures: dict[str, str] = {}
        self._check_output()

    def run(self) -> Iterator[tuple[Record, bool]]:
        """Yields each image's record as it is finished, and whether work was needed."""
        settings, folder = self._settings, self._outputs.folder
        model = settings.model.manifest
        changed_clips = set()
        with closing(Journal(folder)) as journal:
            claim(folder, self._root, journal, self._is_here)
            listed = self._all_names
            if self._is_one_file:  # its folder's other files may have been done one by one
                earlier = [name for name in journal.files() if (self._root / name).exists()]
                listed = sorted({*earlier, *listed}, key=natural_order)
                self._stems = output_stems(listed)
            others = {
                f"{name}, in another version" if name == model.name else name
                for each, name in journal.model_names.items()
                if each != model.id
            }
            can_replace = listed == self._all_names
            if others and not (settings.overwrite and can_replace):
                way = ", or pass --overwrite to replace them" if can_replace else ""
                raise LesionLabError(
                    f"{folder} holds results of another model ({', '.join(sorted(others))}). "
                    f"Choose another folder{way}."
                )
            if others:  # until the new table is ready, none is better than a false one
                for table in TABLES:
                    (folder / table).unlink(missing_ok=True)
            with (folder / JOURNAL_FOLDER / f"{settings.worker.rank}.jsonl").open("ab") as stream:
                jobs, for_gpu = self._jobs(journal), not means_cpu(settings.device)
                for record, is_new in map_in_order(lambda job: job(), jobs, for_gpu=for_gpu):
                    if is_new:
                        append(stream, record)
                        if record.frame is not None:
                            changed_clips.add(record.image)
                    yield record, is_new
        if self._outputs.overlays:
            self._write_videos(changed_clips)
        self.failures_in_table = write_tables(folder, listed, self._is_current)

    @cached_property
    def _predictor(self) -> Predictor:
        device = own_device(self._settings.device)
        return Predictor.start(self._settings.model, device, for_batch=True)

    def _check_output(self) -> None:
        folder = self._outputs.folder
        refuse_inside_dataset(folder)
        if folder.is_file():
            raise LesionLabError(f"{folder} is a file. The output must be a folder.")
        taken = [name for name in OUR_NAMES if (folder / name).exists()]
        if taken and not (folder / JOURNAL_FOLDER).exists():
            raise LesionLabError(f"{folder} already has {taken[0]}. Choose another output folder.")

    def _jobs(self, journal: Journal) -> Iterator[Job]:
        for name in self.names:
            path, blank = self._root / name, self._blank_record(name)
            files = self._outputs.names(self._stems[name], is_frame=False)
            if name in self._closed:
                yield partial(_failed, blank, "The folder cannot be opened.")
            elif is_clip(path):
                yield from self._clip_jobs(path, blank, journal)
            elif settled := self._settled(blank, files, journal):
                yield settled
            else:
                load = partial(load_picture, path)
                yield partial(self._segment, self._predictor, blank, files, load)

    def _clip_jobs(self, path: Path, whole: Record, journal: Journal) -> Iterator[Job]:
        try:
            clip = open_clip(path)
        except LesionLabError as error:
            yield partial(_failed, whole, str(error))
            return
        with clip:
            if not len(clip):
                yield partial(_failed, whole, "The video has no frames.")
            for index in range(len(clip)):
                blank = replace(whole, frame=index, frames=len(clip), seconds=clip.seconds(index))
                stem = without_suffix(frame_name(whole.image, index))
                files = self._outputs.names(stem, is_frame=True)
                if settled := self._settled(blank, files, journal):
                    yield settled
                    continue
                predictor = self._predictor
                try:
                    picture = clip.frame(index)  # here, since frames decode in order
                except LesionLabError as error:
                    yield partial(_failed, blank, str(error))
                else:
                    yield partial(self._segment, predictor, blank, files, partial(_frame, picture))

    def _is_here(self, record: Record) -> bool:
        """Whether this input has the very file that was recorded: its size, and its time."""
        now = self._blank_record(record.image).stamp
        return bool(now) and now.split(":")[:2] == record.stamp.split(":")[:2]

    def _is_current(self, record: Record) -> bool:
        if self._settings.worker.owns(record.image):
            return True
        blank = self._blank_record(record.image)
        is_there = not record.is_ok or (self._outputs.folder / record.mask).exists()
        return is_there and (record.stamp, record.model_id) == (blank.stamp, blank.model_id)

    def _blank_record(self, name: str) -> Record:
        stamp, model = "", self._settings.model.manifest
        with suppress(OSError):  # reading it will name the cause
            status = (self._root / name).stat()
            stamp = f"{status.st_size}:{status.st_mtime_ns}"
        if views := self._views.for_file(self._root / name):  # a new view calls for a new mask
            stamp += f":{zlib.crc32(repr(sorted(views.items())).encode())}"
        return Record(name, None, time.time_ns(), stamp, model.id, model.name)

    def _settled(self, blank: Record, files: dict[str, str], journal: Journal) -> Job | None:
        """The outcome, where it stands from an earlier run. Else that run's files are cleared."""
        earlier = journal.get((blank.image, blank.frame))
        if earlier is None:
            return None
        if (
            earlier.is_ok
            and (earlier.stamp, earlier.model_id) == (blank.stamp, blank.model_id)
            and (earlier.frames, earlier.seconds) == (blank.frames, blank.seconds)
            and all(
                f in earlier.files and (self._outputs.folder / f).exists() for f in files.values()
            )
        ):
            return partial(_same, (earlier, False))
        self._outputs.remove_outdated(earlier)
        return None

    def _segment(
        self,
        predictor: Predictor,
        blank: Record,
        files: dict[str, str],
        load: Callable[[int | None], Picture],
    ) -> tuple[Record, bool]:
        try:
            views = self._views.for_file(self._root / blank.image)
            picture = load(predictor.min_side).with_view_from(views)
            prediction = predictor.predict(picture)
            mask = Draft(prediction, blank.model_id, blank.model).mask()
            if "overlays" in files and picture.pixels.shape[1] != picture.width:
                picture = load(None)  # only now, so that overlays do not change the masks
            checksum = self._outputs.write(files, picture, prediction, mask)
        except LesionLabError as error:
            return _failed(blank, str(error))
        except OSError as error:
            if not is_about_the_name(error):
                raise  # a full disk would fail every image, so it ends the run
            return _failed(
                blank, f"Its mask's path is too long, or cannot be used ({error.strerror})."
            )
        lesions = [each.as_row() for each in measure(mask, picture.mm_per_pixel)]
        done = replace(blank, mask=files["masks"], mask_checksum=checksum, files=[*files.values()])
        probability, confidence = prediction.lesion_probability, prediction.confidence
        done = replace(done, lesion_probability=probability, confidence=confidence)
        boxes = [] if blank.frame is None else [list(each.box) for each in largest_first(mask)]
        return replace(done, lesions=lesions, boxes=boxes), True

    def _write_videos(self, changed: set[str]) -> None:
        with closing(Journal(self._outputs.folder)) as journal:
            for name in self.names:
                first, stem = journal.get((name, 0)), self._stems[name]
                if first and (name in changed or not self._outputs.video_path(stem).exists()):
                    records = [journal.get((name, index)) for index in range(first.frames or 0)]
                    masks = [each.mask for each in takewhile(_has_mask, records) if each]
                    if masks:
                        self._write_video(name, masks)

    def _write_video(self, name: str, masks: list[str]) -> None:
        try:
            with open_clip(self._root / name) as clip:
                self._outputs.write_video(self._stems[name], clip, masks)
        except (LesionLabError, OSError) as error:  # its masks are done, and the table must follow
            self.video_failures[name] = str(error)


def _has_mask(record: Record | None) -> bool:
    return bool(record and record.mask)


def _frame(picture: Picture, _min_side: int | None) -> Picture:
    return picture


def _same(value: Same) -> Same:
    return value


def _failed(blank: Record, cause: str) -> tuple[Record, bool]:
    return replace(blank, message=cause), True
