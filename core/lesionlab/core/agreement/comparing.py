"""Compares the readings of each image. What it keeps has no pixels, so a whole study's fit."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import combinations
from typing import NamedTuple

import numpy as np

from lesionlab.core.agreement.consensus import majority
from lesionlab.core.errors import LesionLabError
from lesionlab.core.fields import Field, FieldType, Scope, Value, Values, of_scope
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.distances import BoundaryDistance, boundary_distance
from lesionlab.core.masks.measurements import Measurement, measure_lesion
from lesionlab.core.masks.metrics import dice
from lesionlab.core.masks.objects import overlap
from lesionlab.core.masks.outlines import Lesion
from lesionlab.core.states import State
from lesionlab.core.study import readings
from lesionlab.core.study.patients import patient_folders
from lesionlab.core.study.records import ImageRecord, ReaderWork
from lesionlab.core.study.study import Study
from lesionlab.core.system.parallel import map_in_order

SAME_LESION_DICE = 0.1
CLOSE_NUMBERS = 0.2  # of the larger one

Pair = tuple[str, str]


class Resolution(StrEnum):
    READING = "a reader's outline"
    CONSENSUS = "the consensus"
    IN_BULK = "the consensus accepted in bulk"
    EDITED = "the adjudicator's own outline"


class LesionReading(NamedTuple):
    size: Measurement
    fields: Values


class Overlap(NamedTuple):
    dice: float
    distance: BoundaryDistance


@dataclass(frozen=True)
class Compared:
    record: ImageRecord  # the study's answer
    records: Mapping[str, ImageRecord]  # by reader, with those who excluded the image
    blinded: frozenset[str]
    lesions: Sequence[Mapping[str, LesionReading]]  # each one, by the readers who drew it
    overlaps: Mapping[Pair, Overlap]  # of those who both drew
    dice_with_answer: Mapping[str, float]
    resolution: Resolution | None

    @property
    def readers(self) -> list[str]:
        """Those who have not excluded the image."""
        return [name for name, each in self.records.items() if each.state != State.EXCLUDED]

    def has_drawn(self, reader: str) -> bool:
        return any(reader in each for each in self.lesions)

    @property
    def least_dice(self) -> float:
        """1 if nobody drew. 0 if only some did, or if someone excluded the image."""
        if len({self.has_drawn(each) for each in self.readers}) > 1:
            return 0.0
        if len(self.readers) < len(self.records):
            return 0.0
        return min((each.dice for each in self.overlaps.values()), default=1.0)

    def differences(self, fields: Sequence[Field]) -> list[str]:
        """What the readers differ on, besides their outlines."""
        readers, found = self.readers, []
        if len(readers) < len(self.records):
            found.append("whether to exclude it")
        if any(len(each) < len(readers) for each in self.lesions):
            is_in_doubt = not all(map(self.has_drawn, readers))
            found.append("whether there is a lesion" if is_in_doubt else "which lesions there are")
        if any(len({one.size.label for one in each.values()}) > 1 for each in self.lesions):
            found.append("labels")
        answers = {
            Scope.LESION: [[one.fields for one in each.values()] for each in self.lesions],
            Scope.IMAGE: [[self.records[each].fields for each in readers]],
        }
        for scope, cases in answers.items():
            for field in of_scope(fields, scope):
                given = ([each[field.id] for each in case if field.id in each] for case in cases)
                if any(_differ(field, values) for values in given):
                    found.append(field.name)
        return found


class Comparison(NamedTuple):
    images: list[Compared]  # all that have a finished reading
    patients: dict[str, str]  # by image; an image with no known patient is its own
    failures: dict[str, str]


class Comparer:
    """Compares again only the images that have changed."""

    def __init__(self, study: Study) -> None:
        self._study = study.answers()
        self._known: dict[str, Compared] = {}

    def read_readings(self, name: str, names: Mapping[str, str] | None = None) -> list[ReaderWork]:
        records = self._records(name, names or {})
        work = [readings.read_work(self._study, each, reader) for reader, each in records.items()]
        if len({each.mask.shape for each in work if each.mask is not None}) > 1:
            raise LesionLabError("Its readings were drawn at different sizes.")
        return work

    def compare_all(
        self, advance: Callable[[int, int], None], names: Mapping[str, str] | None = None
    ) -> Comparison:
        """`names` are what to call the readers, by their lanes."""
        every, names = self._study.records(), names or readings.reader_names(self._study)
        read, failures = [each for each in every if each.readings], {}

        def compare(record: ImageRecord) -> Compared | None:
            try:
                return self.compare(record, names)
            except LesionLabError as error:
                failures[record.name] = str(error)
                return None

        images = []
        for done, compared in enumerate(map_in_order(compare, read), 1):
            images += [compared] if compared else []
            advance(done, len(read))
        folders = patient_folders([each.name for each in every if not each.clip])
        patients = {e.name: e.patient or e.clip or folders.get(e.name) or e.name for e in read}
        return Comparison(images, patients, failures)

    def compare(
        self, record: ImageRecord, names: Mapping[str, str], work: Sequence[ReaderWork] = ()
    ) -> Compared:
        known = self._known.get(record.name)
        if known and (known.record, known.records) == (record, self._records(record.name, names)):
            return known
        work = work or self.read_readings(record.name, names)
        masks = {each.reader: each.mask for each in work if each.mask is not None}
        drawn = {reader: mask for reader, mask in masks.items() if mask.any()}
        with_answer, resolution = {}, None
        if record.is_reviewed and record.mask_id:
            answer = self._study.version_mask(record.mask_id)
            with_answer = {reader: dice(answer, mask) for reader, mask in masks.items()}
            if len(work) > 1:
                resolution = self._resolution(record, answer, list(masks.values()))
        self._known[record.name] = compared = Compared(
            record,
            {each.reader: each.record for each in work},
            frozenset(each.reader for each in work if each.is_blinded),
            _matched(work, record.mm_per_pixel),
            {
                (a, b): Overlap(dice(drawn[a], drawn[b]), boundary_distance(drawn[a], drawn[b]))
                for a, b in combinations(drawn, 2)
            },
            with_answer,
            resolution,
        )
        return compared

    def _records(self, name: str, names: Mapping[str, str]) -> dict[str, ImageRecord]:
        by_lane = readings.finished_records(self._study, name)
        return {names.get(lane) or each.reviewer or "": each for lane, each in by_lane.items()}

    def _resolution(self, record: ImageRecord, answer: Mask, masks: Sequence[Mask]) -> Resolution:
        if readings.was_settled_in_bulk(self._study, record):
            return Resolution.IN_BULK
        if any(np.array_equal(answer > 0, mask > 0) for mask in masks):
            return Resolution.READING
        is_consensus = bool(masks) and np.array_equal(answer > 0, majority(masks))
        return Resolution.CONSENSUS if is_consensus else Resolution.EDITED


def _matched(
    work: Sequence[ReaderWork], scale: tuple[float, float] | None
) -> list[dict[str, LesionReading]]:
    """Each lesion is taken for the other readers' lesion that it overlaps best, if that is free."""
    groups: list[dict[str, LesionReading]] = []
    pixels: list[tuple[int, Lesion, int]] = []  # each one's group, region and area
    for reading in work:
        own = [(each, each.region) for each in reading.lesions]
        scores = [
            (2 * overlap(region, other) / (lesion.area + area), place, group)
            for place, (lesion, region) in enumerate(own)
            for group, other, area in pixels
        ]
        group_of: dict[int, int] = {}
        for score, place, group in sorted(scores, reverse=True):
            if (
                score >= SAME_LESION_DICE
                and place not in group_of
                and group not in group_of.values()
            ):
                group_of[place] = group
        for place, (lesion, region) in enumerate(own):
            if place not in group_of:
                group_of[place] = len(groups)
                groups.append({})
            size = measure_lesion(lesion.number, region, scale)
            groups[group_of[place]][reading.reader] = LesionReading(size, lesion.fields)
            pixels.append((group_of[place], region, lesion.area))
    return groups


def _differ(field: Field, values: Sequence[Value]) -> bool:
    if field.type == FieldType.NUMBER and values:
        numbers = np.array(values, float)
        return bool(np.ptp(numbers) > CLOSE_NUMBERS * np.abs(numbers).max())
    return field.type != FieldType.TEXT and len(set(values)) > 1
