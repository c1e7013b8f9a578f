"""How a study's reference standard was made: as facts, and as a paragraph to paste.

Every sentence follows from what is recorded. What only the authors know is left in brackets.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from lesionlab.core.agreement.summary import listed, with_interval
from lesionlab.core.exchange.contracts import ExportContext
from lesionlab.core.exchange.reader_study import ReaderStudy
from lesionlab.core.fields import FieldType
from lesionlab.core.states import Origin
from lesionlab.core.study.records import ImageRecord

Facts = list[tuple[str, object]]
NUMBER_WORDS = ("no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def counted(values: Iterable[str | None]) -> str:
    counts = Counter(filter(None, values)).most_common()
    return ", ".join(f"{value} ({count})" for value, count in counts) or "none"


def _so_many(count: int, noun: str) -> str:
    number = NUMBER_WORDS[count] if count < len(NUMBER_WORDS) else f"{count:,}"
    return f"{number} {noun}" if count == 1 else f"{number} {noun}s"


def _median(values: Sequence[float], digits: int) -> str:
    low, middle, high = np.percentile(values, [25, 50, 75])
    return f"{middle:.{digits}f} (IQR {low:.{digits}f} to {high:.{digits}f})"


class Methods:
    def __init__(
        self,
        context: ExportContext,
        records: Sequence[ImageRecord],
        labels: Sequence[str],
        readers: ReaderStudy | None,
    ) -> None:
        from importlib.metadata import version  # slow to import

        self._context, self._records, self._labels = context, records, labels
        self._software = f"LesionLab {version('lesionlab')}"
        self._measurer = f"scikit-image {version('scikit-image')}"
        apart = readers.images if readers else []
        self._several = [each for each in apart if len(each.records) > 1]
        self._agreement = readers.agreement.overall if readers else None
        # Each reading with its reader. Where none is kept apart, the answer is the reading.
        self.readings = [each for image in apart for each in image.records.items()]
        self.readings += [
            (e.reviewer or "", e) for e in records if e.is_reviewed and not e.readings
        ]
        self._readers = Counter(reader for reader, _ in self.readings)
        own = [each for _, each in self.readings if each.is_reviewed]
        self._drafted = [each for each in own if _is_drafted(each)]
        self._tracked = sum(each.origin == Origin.TRACKED for each in own)
        self._imported = sum(each.origin == Origin.IMPORTED for each in own)
        self._changes = [e.changed for e in self._drafted if e.changed]
        self._seconds = [each.seconds_spent for each in own if each.seconds_spent]
        self._settled = [each for each in self._several if each.resolution]
        self._blinded = sum(len(each.blinded) for each in self._several)
        self._of_several = sum(len(each.records) for each in self._several)

    def facts(self) -> Facts:
        context, records = self._context, self._records
        facts: dict[str, object] = {
            "Software": self._software,
            "Measurements": self._measurer,
            "Images": len(records),
            "Known patients": len({record.patient for record in records if record.patient}),
            "Lesions": counted(self._labels),
            "Review states": counted(record.state for record in records),
            "Origin of the masks": counted(record.origin for record in records),
            "Images with a scale": counted(record.calibration for record in records),
            "Fields": listed([each.title for each in context.fields]) or "none",
            "Excluded images": counted(e.note or "no reason given" for e in context.excluded)
            if not context.is_anonymous
            else len(context.excluded),
            "Other images, which are not finished": context.unfinished,
            "Instructions to readers": self._free_text(context.protocol.instructions),
            "Blinding": self._blinding() or "No image here has several readings.",
            "The model's help": "allowed" if context.protocol.drafts else "not allowed",
            "Models that drew the drafts": counted(map(self._model_of, self._drafted)),
            "Drafts that followed earlier decisions": sum(
                bool(e.learned_from) for e in self._drafted
            ),
            "Drafts that were changed": f"{len(self._changes)} of {len(self._drafted)}",
        }
        if self._changes:
            dices = [1 - each for each in self._changes]
            facts["Median Dice of corrected masks with their drafts"] = _median(dices, 3)
        if self._seconds:
            facts["Median seconds spent on an image"] = _median(self._seconds, 1)
        if self._several:
            facts["Final outlines of images with several readings"] = counted(
                each.resolution for each in self._settled
            )
            facts["Adjudicators"] = counted(each.record.reviewer for each in self._settled)
            facts["Agreement of a reader with themselves"] = "not measured"
        return list(facts.items())

    def reader_rows(self) -> list[Sequence[object]]:
        rows: list[Sequence[object]] = []
        for reader, count in sorted(self._readers.items()):
            own = [each for name, each in self.readings if name == reader]
            seconds = [each.seconds_spent for each in own if each.seconds_spent]
            drafted = list(filter(_is_drafted, own))
            rows.append(
                (
                    *(reader, self._experience_of(reader), count),
                    f"{sum(bool(each.changed) for each in drafted)} of {len(drafted)}",
                    _median(seconds, 1) if seconds else "",
                )
            )
        others = {each.record.reviewer or "" for each in self._settled} - self._readers.keys()
        return rows + [
            (f"{e} (adjudicator)", self._experience_of(e), 0, "", "") for e in sorted(others)
        ]

    def paragraph(self) -> str:
        parts = (
            self._who,
            self._blinding,
            self._help,
            self._tracking,
            self._fields,
            self._figures,
            self._resolved,
        )
        return " ".join(filter(None, [*(each() for each in parts), self._exclusions()]))

    def _who(self) -> str:
        seen = {each.name: each.patient for _, each in self.readings}
        seen |= {
            each.name: each.patient
            for each in (*self._records, *self._context.excluded)
            if not each.is_to_do
        }
        patients, readers = set(seen.values()), sorted(self._readers)
        of = "" if None in patients else f" from {_so_many(len(patients), 'patient')}"
        stated = "; ".join(self._context.experience(each) or "[experience]" for each in readers)
        who = f"{_so_many(len(readers), 'reader').capitalize()} ({stated})"
        if not readers:
            return f"The masks were made in {self._software}."
        how = ", following written instructions" if self._context.protocol.instructions else ""
        return f"{who} reviewed {_so_many(len(seen), 'image')}{of} in {self._software}{how}."

    def _blinding(self) -> str:
        if not self._several:
            return ""
        counts = sorted({len(each.records) for each in self._several})
        number = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else str(counts[0])
        protocol = self._context.protocol
        share = (
            f" (the protocol asked for a random {100 * protocol.share:.3g}%)"
            if protocol.share < 1
            else ""
        )
        text = f"Of these, {len(self._several):,} had {number} readings{share}"
        if self._blinded == self._of_several:
            return f"{text}, by readers who were blinded to each other's work."
        return (
            f"{text}. The software kept the others' work from the reader in {self._blinded:,} of "
            f"these {self._of_several:,} readings; the rest were imported, or made before the "
            "protocol or after unblinding [say whether those readers were blinded]."
        )

    def _help(self) -> str:
        total, drafted = len(self.readings), len(self._drafted)
        text = "" if self._context.protocol.drafts else "The protocol allowed no help from a model."
        if drafted:
            models = listed(sorted(set(map(self._model_of, self._drafted))))
            text = (
                f"In {drafted:,} of {_so_many(total, 'reading')} the reader began with a draft by "
                f"{models}, and changed it in {len(self._changes):,}."
            )
        if self._changes:
            dices = _median([1 - each for each in self._changes], 2)
            text += f" The median Dice between a changed mask and its draft was {dices}."
        if learned := sum(bool(each.learned_from) for each in self._drafted):
            text += f" In {_so_many(learned, 'reading')} the draft followed earlier decisions."
        if self._imported:
            text += f" In {_so_many(self._imported, 'reading')} the mask was imported unchanged."
        return text.strip()

    def _tracking(self) -> str:
        if not self._tracked:
            return ""
        return (
            f"In {_so_many(self._tracked, 'video frame')} the software tracked the lesion from "
            "frames that the reader had reviewed, and the reader watched and accepted the result."
        )

    def _fields(self) -> str:
        names = [each.title for each in self._context.fields if each.type != FieldType.TEXT]
        return f"The recorded fields were {listed(names)}." if names else ""

    def _figures(self) -> str:
        if not (self._agreement and self._agreement.images):
            return ""
        measures, parts = self._agreement.measures, []
        if (dice := measures["dice"]).cases:
            distance = with_interval(measures["boundary_distance_px"])
            parts.append(
                f"Over the {_so_many(dice.cases, 'image')} in which at least two readers outlined "
                f"a lesion, the mean Dice between readers was {with_interval(dice)} and the mean "
                f"boundary distance {distance} pixels."
            )
        named = {"the presence of a lesion": measures["presence_kappa"], **self._agreement.fields}
        defined = {name: each for name, each in named.items() if each.value is not None}
        if figures := [
            f"{e.statistic} {with_interval(e)} for {name}" for name, e in defined.items()
        ]:
            parts.append(f"Agreement was {listed(figures)}.")
        if any(each.interval for each in (dice, *defined.values())):
            known = all(each.record.patient for each in self._several)
            unit = "patients" if known else "patients where known, and otherwise of images"
            parts.append(f"Intervals are percentiles of 2,000 bootstrap resamples of {unit}.")
        return " ".join(parts)

    def _resolved(self) -> str:
        if not self._settled:
            return ""
        judges = {each.record.reviewer or "" for each in self._settled}
        also = len(judges & self._readers.keys())
        who = _so_many(len(judges), "adjudicator").capitalize()
        if also == len(judges):
            who += " from among the readers"
        else:
            who += f" ({also} from among the readers)" if also else " who had not read them"
        ways = Counter(each.resolution for each in self._settled).most_common()
        return (
            f"{who} settled {_so_many(len(self._settled), 'image')}; the final outline was "
            f"{listed([f'{way} in {count:,}' for way, count in ways])}."
        )

    def _exclusions(self) -> str:
        excluded, text = self._context.excluded, "No image was excluded."
        if excluded:
            reasons = counted(each.note or "[reason]" for each in excluded).removesuffix(
                f" ({len(excluded)})"
            )
            text = f"We excluded {_so_many(len(excluded), 'image')}: {reasons}."
        if unfinished := self._context.unfinished:
            text += f" The review of {_so_many(unfinished, 'more image')} was not finished."
        records, lesions = self._records, _so_many(len(self._labels), "lesion")
        text += f" The final set has {_so_many(len(records), 'image')} with {lesions}."
        if unreviewed := sum(not each.is_reviewed for each in records):
            text += f" It includes {_so_many(unreviewed, 'mask')} that nobody reviewed."
        return text

    def _experience_of(self, reader: str) -> str:
        return self._free_text(self._context.experience(reader))

    def _free_text(self, text: str) -> str:
        return "left out, as free text" if self._context.is_anonymous else text or "not stated"

    @staticmethod
    def _model_of(record: ImageRecord) -> str:
        version = f" (version {record.draft_model_id[:8]})" if record.draft_model_id else ""
        return f"{record.model_name}{version}"


def _is_drafted(record: ImageRecord) -> bool:
    return bool(record.model_name) and record.origin != Origin.TRACKED
