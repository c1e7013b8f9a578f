"""Ways to put an imported shape on its target."""

from collections.abc import Mapping

import numpy as np

from lesionlab.core.errors import LesionLabError
from lesionlab.core.exchange.contracts import ImportTarget
from lesionlab.core.io.masks import check_fits
from lesionlab.core.masks.arrays import Floats, Mask
from lesionlab.core.masks.outlines import fill_polygon, labels_in


def check_size(target: ImportTarget, width: int, height: int) -> None:
    check_fits(np.broadcast_to(np.uint8(0), (height, width)), *target.mask.shape[::-1])


def draw_polygon(target: ImportTarget, points: Floats, label: str) -> None:
    if len(points) >= 3:
        box, covered = fill_polygon(points, *target.mask.shape[::-1])
        target.mask[box.slices][covered > 0] = target.label_named(label)


def draw_label_map(target: ImportTarget, values: Mask, names: Mapping[int, str]) -> None:
    check_fits(values, *target.mask.shape[::-1])
    for value in labels_in(values):
        if value not in names:
            raise LesionLabError(
                f"The mask has the value {value}, which is not in its list of labels."
            )
        target.mask[values == value] = target.label_named(names[value])
