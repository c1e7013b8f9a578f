"""What the tables and the report tell of a study's readers, as it may leave the hospital."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from lesionlab.core.agreement.comparing import Compared, Comparer
from lesionlab.core.agreement.summary import StudyAgreement, summarise
from lesionlab.core.fields import Field
from lesionlab.core.study import readings
from lesionlab.core.study.neutral_ids import NeutralIds
from lesionlab.core.study.records import ImageRecord
from lesionlab.core.study.study import Study


@dataclass(frozen=True)
class ReaderStudy:
    images: list[Compared]  # all that have a finished reading
    agreement: StudyAgreement


def read_readers(
    study: Study,
    fields: list[Field],
    neutral: NeutralIds | None,
    stripped: Callable[[ImageRecord], ImageRecord],
    advance: Callable[[int, int], None],
) -> ReaderStudy:
    names = readings.reader_names(study)
    if neutral:
        names = {lane: neutral.pseudonym("reviewer", each) or "" for lane, each in names.items()}
    comparison = Comparer(study).compare_all(advance, names)
    images = [
        replace(
            each,
            record=stripped(each.record),
            records={reader: stripped(record) for reader, record in each.records.items()},
        )
        for each in comparison.images
    ]
    return ReaderStudy(images, summarise(comparison, fields))
