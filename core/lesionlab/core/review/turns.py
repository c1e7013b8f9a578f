"""Which image a reader gets next, so that colleagues stay out of each other's way."""

from collections.abc import Iterable, Sequence

from lesionlab.core.states import State
from lesionlab.core.study.records import Colleague, ImageRecord


def next_to_do(
    records: Iterable[ImageRecord],
    count: int,
    reader: str,
    colleagues: Sequence[Colleague],
    *,
    is_blinded: bool,
) -> list[ImageRecord]:
    """The first that nobody has done or is on. What a colleague has begun comes last."""
    occupied = {each.image for each in colleagues}
    claimed: set[str | None] = {
        name for each in colleagues if each.has_priority for name in each.upcoming
    }
    if is_blinded:  # the image may need this reader too
        occupied, claimed = set(), claimed | occupied
    free: list[ImageRecord] = []
    spare: list[ImageRecord] = []
    for record in records:
        if record.is_to_do and record.name not in occupied:
            is_begun = record.state == State.EDITED and record.reviewer != reader
            (spare if is_begun or record.name in claimed else free).append(record)
            if len(free) == count:
                break
    return (free + spare)[:count]


def is_anothers(record: ImageRecord, reader: str, colleagues: Sequence[Colleague]) -> bool:
    is_occupied = any(each.image == record.name and each.name != reader for each in colleagues)
    return is_occupied or record.is_waiting or (record.is_reviewed and record.reviewer != reader)
