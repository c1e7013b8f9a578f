"""How a study is set up: its labels, fields, views, black rectangles and protocol."""

from collections.abc import Callable, Sequence
from functools import partial

from lesionlab.core import fields
from lesionlab.core.fields import Field, Scope
from lesionlab.core.masks.geometry import Box
from lesionlab.core.masks.overlay import Colour, Colours
from lesionlab.core.review.write_queue import Write
from lesionlab.core.study import readings
from lesionlab.core.study.records import ImageRecord, Protocol
from lesionlab.core.study.study import Study


class Setup:
    def __init__(self, study: Study, write: Callable[[Write], None]) -> None:
        self._study, self._settings, self._write = study, study.settings, write

    # Labels

    @property
    def colours(self) -> Colours:
        return self._settings.labels.colours

    def add_label(self, name: str) -> None:
        self._write(Write(partial(self._settings.label_named, name)))

    def rename_label(self, value: int, name: str) -> None:
        self._write(Write(partial(self._settings.rename_label, value, name)))

    def recolour_label(self, value: int, colour: Colour) -> None:
        self._write(Write(partial(self._settings.recolour_label, value, colour)))

    def merge_label(self, value: int, into: int) -> None:
        """The label goes, and in everyone's masks its lesions get the other one."""
        self._write(Write(partial(self._settings.merge_label, value, into)))

    # Fields

    @property
    def fields(self) -> list[Field]:
        return self._settings.fields

    def set_fields(self, wanted: Sequence[Field], seen: Sequence[Field]) -> None:
        fields.check(wanted)
        self._write(Write(partial(self._settings.set_fields, wanted, seen)))

    def lacks_required(self, record: ImageRecord) -> bool:
        return any(
            fields.lacking(self.fields, scope, values)
            for scope in Scope
            for values in record.values_of(scope)
        )

    # Views and black rectangles

    def set_view(self, size: tuple[int, int], view: Box | None) -> None:
        self._write(Write(partial(self._settings.set_view, size, view)))

    def rectangles(self, size: tuple[int, int]) -> list[Box]:
        return self._settings.rectangles(*size)

    def set_rectangles(self, size: tuple[int, int], boxes: list[Box], seen: list[Box]) -> None:
        self._write(Write(partial(self._settings.set_rectangles, *size, boxes, seen)))

    # The protocol

    @property
    def protocol(self) -> Protocol:
        return self._settings.protocol

    def save_protocol(self, protocol: Protocol) -> list[str]:
        """At once, and drawing a share reads its files. Returns what now holds."""
        readings.set_protocol(self._study, protocol)
        return self.describe_protocol()

    def describe_protocol(self) -> list[str]:
        """It counts readings, and tells nothing of what they hold."""
        protocol, done = self.protocol, readings.coverage(self._study)
        if not protocol.is_blinded:
            lines = ["Each image needs one reading, and everyone sees all the work."]
        else:
            lines = [
                f"{done.sampled} of {done.images} images need {protocol.readers} independent "
                f"readings, and {done.complete} have them."
                + (" The others need one." if done.sampled < done.images else "")
            ]
            if self._study.clips:
                lines.append(
                    "Each reader's work on a video is kept apart too, but ranges are not compared. "
                    "To measure agreement on a video, pick frames of it for the list."
                )
        lines.append("The model helps." if protocol.drafts else "The model gives no help.")
        return lines + [f"{reader} has read {count}." for reader, count in done.by_reader.items()]

    @property
    def experience(self) -> str:
        """This reader's, in their own words."""
        return self._settings.experience_of(self._study.author)

    def set_experience(self, experience: str) -> None:
        self._write(Write(partial(self._settings.set_experience, self._study.author, experience)))
