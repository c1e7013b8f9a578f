"""Ways to put an imported shape on a sheet."""

from collections.abc import Mapping

import numpy as np

from lesionlab.core.arrays import Floats, Mask
from lesionlab.core.errors import LesionLabError
from lesionlab.core.exchange.parcel import Sheet
from lesionlab.core.io.masks import check_fits
from lesionlab.core.outlines import fill_polygon, labels_in


def check_size(sheet: Sheet, width: int, height: int) -> None:
    check_fits(np.broadcast_to(np.uint8(0), (height, width)), *sheet.mask.shape[::-1])


def draw_polygon(sheet: Sheet, points: Floats, label: str) -> None:
    if len(points) >= 3:
        box, covered = fill_polygon(points, *sheet.mask.shape[::-1])
        sheet.mask[box.slices][covered > 0] = sheet.label_named(label)


def draw_label_map(sheet: Sheet, values: Mask, names: Mapping[int, str]) -> None:
    check_fits(values, *sheet.mask.shape[::-1])
    for value in labels_in(values):
        if value not in names:
            raise LesionLabError(
                f"The mask has the value {value}, which is not in its list of labels."
            )
        sheet.mask[values == value] = sheet.label_named(names[value])
