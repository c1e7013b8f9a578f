"""How well the readers of a study agree: overall, and pair by pair."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from lesionlab.core.agreement import statistics
from lesionlab.core.agreement.comparing import Compared, Comparison, LesionReading, Overlap
from lesionlab.core.agreement.statistics import Estimate
from lesionlab.core.fields import Field, FieldType, Scope

Case = tuple[str, Mapping[str, Any]]  # its patient, and each reader's answer
TITLES = {
    "dice": "Dice, where both drew",
    "presence_kappa": "Whether there is a lesion",
    "boundary_distance_px": "Mean boundary distance (px)",
    "hd95_px": "95% Hausdorff distance (px)",
    "boundary_distance_mm": "Mean boundary distance (mm)",
    "hd95_mm": "95% Hausdorff distance (mm)",
    "diameter_icc": "Longest diameter of the outline (px)",
    "area_icc": "Area of the outline (px)",
    "diameter_mm_icc": "Longest diameter of the outline (mm)",
    "label_kappa": "Label",
}
ALWAYS_SHOWN = ("dice", "presence_kappa")


class Agreement(NamedTuple):
    readers: list[str]
    images: int  # that at least two of them have read
    patients: int
    measures: dict[str, Estimate]  # by the keys of `TITLES`
    fields: dict[str, Estimate]  # by name

    def rows(self) -> list[tuple[str, str, str, int]]:
        """What has been measured, with its statistic, its value and its number of cases."""
        own = [(TITLES[k], e) for k, e in self.measures.items() if e.cases or k in ALWAYS_SHOWN]
        every = [*own, *(each for each in self.fields.items() if each[1].cases)]
        return [(title, e.statistic, with_interval(e), e.cases) for title, e in every]

    def as_json(self) -> dict[str, object]:
        return {
            "readers": self.readers,
            "images": self.images,
            "patients": self.patients,
            **{key: each.value for key, each in self.measures.items()},
            "measures": {key: each._asdict() for key, each in self.measures.items()},
            "fields": {name: each._asdict() for name, each in self.fields.items()},
        }


class StudyAgreement(NamedTuple):
    overall: Agreement
    pairs: list[Agreement]
    failures: dict[str, str]

    def sections(self) -> list[tuple[str, Agreement]]:
        """With two readers, their pair would only repeat the whole."""
        shown = [self.overall, *(self.pairs if len(self.overall.readers) > 2 else [])]
        return [
            (f"{listed(e.readers)}: {e.images} images, {e.patients} patients", e) for e in shown
        ]

    def as_json(self) -> dict[str, object]:
        pairs = [each.as_json() for each in self.pairs]
        return self.overall.as_json() | {"pairs": pairs, "failures": self.failures}


def with_interval(estimate: Estimate) -> str:
    if estimate.value is None:
        return "not defined"
    interval = " (95% CI {:.2f} to {:.2f})".format(*estimate.interval) if estimate.interval else ""
    return f"{estimate.value:.2f}{interval}"


def listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def summarise(comparison: Comparison, fields: Sequence[Field]) -> StudyAgreement:
    images = [each for each in comparison.images if len(each.readers) > 1]
    readers = sorted({reader for each in images for reader in each.readers})
    overall = _Among(readers, images, comparison.patients).agreement(fields)
    pairs = [overall]
    if len(readers) != 2:
        among = (_Among(list(two), images, comparison.patients) for two in combinations(readers, 2))
        pairs = [each.agreement(fields) for each in among if each.images]
    return StudyAgreement(overall, pairs, comparison.failures)


class _Among:
    """The images that at least two of some readers have read."""

    def __init__(
        self, readers: list[str], images: Sequence[Compared], patients: Mapping[str, str]
    ) -> None:
        self._readers = readers
        shared = (each for each in images if len(set(each.readers) & set(readers)) > 1)
        self.images = [(patients[each.record.name], each) for each in shared]

    def agreement(self, fields: Sequence[Field]) -> Agreement:
        labels = self._of_lesions(lambda lesion: lesion.size.label)
        has_labels = len({label for _, each in labels for label in each.values()}) > 1
        measures = {
            "dice": self._mean(lambda pair: pair.dice),
            "presence_kappa": self._kappa(self._of_images(Compared.has_drawn)),
            "boundary_distance_px": self._mean(lambda pair: pair.distance.mean),
            "hd95_px": self._mean(lambda pair: pair.distance.hd95),
            "boundary_distance_mm": self._mean(lambda pair: pair.distance.mean, in_mm=True),
            "hd95_mm": self._mean(lambda pair: pair.distance.hd95, in_mm=True),
            "diameter_icc": self._icc(self._of_lesions(lambda e: e.size.longest_diameter_px)),
            "area_icc": self._icc(self._of_lesions(lambda e: e.size.area_px)),
            "diameter_mm_icc": self._icc(self._of_lesions(lambda e: e.size.longest_diameter_mm)),
            "label_kappa": self._kappa(labels if has_labels else []),
        }
        of_fields = {
            each.name: self._of_field(each) for each in fields if each.type != FieldType.TEXT
        }
        patients = len({patient for patient, _ in self.images})
        return Agreement(self._readers, len(self.images), patients, measures, of_fields)

    def _of_field(self, field: Field) -> Estimate:
        if field.scope == Scope.LESION:
            cases = self._of_lesions(lambda lesion: lesion.fields.get(field.id))
        else:
            cases = self._of_images(lambda image, name: image.records[name].fields.get(field.id))
        return self._icc(cases) if field.type == FieldType.NUMBER else self._kappa(cases)

    def _mean(self, score: Callable[[Overlap], float], *, in_mm: bool = False) -> Estimate:
        """Over images, of the mean over each one's pairs."""
        values, patients = [], []
        for patient, image in self.images:
            scale = (image.record.mm_per_pixel or (0, 0))[0] if in_mm else 1
            own = [score(e) for two, e in image.overlaps.items() if set(two) <= set(self._readers)]
            if own and scale:
                values.append(scale * sum(own) / len(own))
                patients.append(patient)
        return statistics.mean(values, patients)

    def _of_images(self, answer: Callable[[Compared, str], object]) -> list[Case]:
        return self._answered(
            (patient, {reader: answer(image, reader) for reader in image.readers})
            for patient, image in self.images
        )

    def _of_lesions(self, answer: Callable[[LesionReading], object]) -> list[Case]:
        return self._answered(
            (patient, {reader: answer(each) for reader, each in lesion.items()})
            for patient, image in self.images
            for lesion in image.lesions
        )

    def _answered(self, cases: Iterable[Case]) -> list[Case]:
        """Those that at least two have answered, with the readers always in one order."""
        own = (
            (patient, {e: answers[e] for e in self._readers if answers.get(e) is not None})
            for patient, answers in cases
        )
        return [each for each in own if len(each[1]) > 1]

    def _kappa(self, cases: Sequence[Case]) -> Estimate:
        kappa = statistics.cohen_kappa if len(self._readers) <= 2 else statistics.fleiss_kappa
        return kappa([list(each.values()) for _, each in cases], [each[0] for each in cases])

    def _icc(self, cases: Sequence[Case]) -> Estimate:
        is_complete = len({tuple(each) for _, each in cases}) <= 1
        icc = statistics.icc_two_way if is_complete else statistics.icc_one_way
        return icc([list(each.values()) for _, each in cases], [each[0] for each in cases])
