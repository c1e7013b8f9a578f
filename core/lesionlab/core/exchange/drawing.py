"""Puts imported shapes and label maps on an image. No format decides for itself what is lesion."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from lesionlab.core.errors import LesionLabError
from lesionlab.core.fields import Field, Scope, Values, field_named, of_scope
from lesionlab.core.io.background import is_background, is_no_lesion
from lesionlab.core.io.flat_colours import WHITE
from lesionlab.core.io.masks import check_fits, relabelled, stretched
from lesionlab.core.io.picture import Picture
from lesionlab.core.io.stills import SIDEWAYS_ORIENTATIONS
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.geometry import Box, Point
from lesionlab.core.masks.objects import Findings, LesionObject, followed
from lesionlab.core.masks.outlines import bounds, fill_polygon, labels_in, largest_first, lesions_of
from lesionlab.core.study.identity import turned
from lesionlab.core.study.labels import MAX_LABELS

UNNAMED = ""  # stands for the study's first label
BOUNDING_BOX = "bounding box"
ELLIPSE_CORNERS = 256
MIN_BOXED_SHARE = 0.8

Attributes = Mapping[str, object]  # as another tool names and writes them


class Area(NamedTuple):
    label: str
    box: Box
    inside: Mask
    is_rectangle: bool = False
    attributes: Attributes = {}


Shape = Area | str  # what is no area is only its kind's name


def described(shape: Shape, *attributes: object) -> Shape:
    return shape if isinstance(shape, str) else shape._replace(attributes=_joined(attributes))


def _joined(attributes: Iterable[object]) -> Attributes:
    """Other tools put all kinds of things under that name."""
    return {k: v for each in attributes if isinstance(each, dict) for k, v in each.items()}


class ImportTarget:
    """An empty mask for a reader to fill. Its labels join the study only when it is saved."""

    def __init__(self, picture: Picture) -> None:
        self._picture, self._orientation = picture, picture.orientation
        self._mask = np.zeros((picture.height, picture.width), np.uint8)
        self.labels: dict[str, int] = {}
        self.notes: Counter[str] = Counter()
        self.may_be_unannotated = False  # its tool lists every image, worked on or not
        self._attributes: Attributes = {}
        self._described: list[Area] = []

    @property
    def size(self) -> tuple[int, int]:
        return self._mask.shape[1], self._mask.shape[0]

    def expect(self, width: int | None, height: int | None, *, unturned: bool = False) -> None:
        """The size that the other tool saw, which may be that of the pixels as they are stored."""
        if not (width and height):
            return
        picture = self._picture
        is_swapped = (height, width) == self.size != (width, height)
        if (is_swapped and picture.orientation in SIDEWAYS_ORIENTATIONS) or unturned:
            self._mask = turned(self._mask, self._orientation, 1)
            self._orientation = 1
        elif (width, height) == (picture.stored_width, picture.height):
            self._mask = stretched(self._mask, width, height)
        check_fits(np.broadcast_to(np.uint8(0), (height, width)), *self.size)

    def finished(self) -> Mask:
        return self._as_shown(self._mask)

    def describe(self, *attributes: object) -> None:
        self._attributes = _joined(attributes)

    def findings(self, fields: Sequence[Field]) -> Findings:
        """The attributes that are named like the study's fields, on the finished mask."""
        lesions: list[LesionObject] = []
        for area in self._described:
            if values := self._values(area.attributes, of_scope(fields, Scope.LESION)):
                alone = np.zeros_like(self._mask)
                alone[area.box.slices] = area.inside
                for region in largest_first(self._as_shown(alone))[:1]:
                    lesions.append(
                        replace(LesionObject.of(len(lesions) + 1, region), fields=values)
                    )
        own = self._values(self._attributes, of_scope(fields, Scope.IMAGE))
        if not lesions:
            return Findings(None, own)
        whole = Box(0, 0, self._picture.width, self._picture.height)
        return Findings(followed(tuple(lesions), self.finished(), whole), own)

    def _values(self, attributes: Attributes, fields: Sequence[Field]) -> Values:
        values = {}
        for name, value in attributes.items():
            if value not in (None, "") and (field := field_named(fields, name)):
                try:
                    values[field.id] = field.parse(str(value))
                except LesionLabError:
                    self.notes[
                        f"values of {field.name} do not fit that field, and are left out"
                    ] += 1
            elif value:
                self.notes[f"values of '{name}' are left out, as the study has no such field"] += 1
        return values

    def _as_shown(self, mask: Mask) -> Mask:
        picture = self._picture
        upright = turned(mask, self._orientation, picture.orientation)
        return stretched(upright, picture.width, picture.height)

    def draw_label_map(self, values: Mask, names: Mapping[int, str]) -> None:
        """Every value needs a name, but for 0 and the void's 255."""
        for value in labels_in(values):
            if value not in names and value != WHITE:
                raise LesionLabError(
                    f"The mask has the value {value}, which is not in its list of labels."
                )
        self.draw_classes(values, {v: name for v, name in names.items() if not is_no_lesion(name)})

    def draw_classes(self, values: Mask, names: Mapping[int, str]) -> None:
        """The values that are named are lesion, and all others are not."""
        self.expect(values.shape[1], values.shape[0])
        used = {*labels_in(values), *([] if values.all() else [0])} if len(names) > 1 else names
        labels = {value: self._label(name) for value, name in names.items() if value in used}
        self._mask = relabelled(values, labels)

    def draw_shapes(self, shapes: Iterable[Shape]) -> None:
        """Later ones cover earlier ones."""
        shapes = [s if isinstance(s, str) or s.inside.any() else "empty outline" for s in shapes]
        areas = [each for each in shapes if isinstance(each, Area)]
        outlines = [
            each.box for each in areas if not (each.is_rectangle or is_no_lesion(each.label))
        ]
        skipped = [each for each in shapes if isinstance(each, str)]
        for area in areas:
            if is_no_lesion(area.label):
                self._clear(area)
                skipped += [] if is_background(area.label) else ["region to ignore"]
            elif area.is_rectangle and any(_is_around(area.box, each) for each in outlines):
                skipped.append(BOUNDING_BOX)
            else:
                self._mask[area.box.slices][area.inside > 0] = self._label(area.label)
                self.notes["rectangles were filled as lesions"] += area.is_rectangle
                self._described += [area] if area.attributes else []
        if skipped and not self._mask.any():
            raise LesionLabError(
                f"It has no lesion's outline, only: {', '.join(sorted({*skipped}))}."
            )
        self.notes.update(f"shapes were passed over, as no lesion's area: {k}" for k in skipped)

    def polygon(self, label: str, points: Any) -> Shape:
        corners = np.reshape(np.asarray(points, float), (-1, 2))
        if len(corners) < 3:
            return "line" if len(corners) == 2 else "point"
        return Area(label, *fill_polygon(corners, *self.size))

    def rectangle(self, label: str, corners: Any, degrees: float = 0) -> Shape:
        """Around the given corners, turned about its centre."""
        low, high = np.min(corners, axis=0), np.max(corners, axis=0)
        ring = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * (high - low) / 2
        ring = rotated(ring, degrees) + (low + high) / 2
        return Area(label, *fill_polygon(ring, *self.size), is_rectangle=True)

    def ellipse(self, label: str, centre: Point, radii: Point, degrees: float = 0) -> Shape:
        angles = np.linspace(0, 2 * np.pi, ELLIPSE_CORNERS)
        ring = np.column_stack([np.cos(angles), np.sin(angles)]) * radii
        return self.polygon(label, rotated(ring, degrees) + centre)

    def patch(self, label: str, inside: Mask, left: int = 0, top: int = 0) -> Shape:
        inside = np.ascontiguousarray(inside > 0).view(np.uint8)
        box = bounds(inside).moved(left, top).clipped(*self.size)
        return Area(label, box, inside[box.moved(-left, -top).slices].copy())

    def _clear(self, area: Area) -> None:
        """A background that surrounds a whole lesion lies behind it, wherever it is listed."""
        hole = np.zeros(self._mask.shape, bool)
        hole[area.box.slices] = area.inside > 0
        for lesion in lesions_of(self._mask) if is_background(area.label) else ():
            if hole[lesion.box.slices][lesion.inside > 0].all():
                hole[lesion.box.slices][lesion.inside > 0] = False
        self._mask[hole] = 0

    def _label(self, name: str) -> int:
        if name.strip() not in self.labels and len(self.labels) == MAX_LABELS:
            raise LesionLabError(f"It has more than {MAX_LABELS} labels.")
        return self.labels.setdefault(name.strip(), len(self.labels) + 1)


def rotated(points: Any, degrees: float) -> Any:
    """Clockwise on the screen, about the origin."""
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.asarray(points) @ np.array([[cosine, sine], [-sine, cosine]])


def _is_around(rectangle: Box, outline: Box) -> bool:
    shared = outline.moved(-rectangle.left, -rectangle.top).clipped(
        rectangle.width, rectangle.height
    )
    return shared.width * shared.height >= MIN_BOXED_SHARE * outline.width * outline.height
