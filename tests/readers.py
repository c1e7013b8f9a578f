"""Readings for the tests of reader studies."""

import numpy as np

from lesionlab import api
from tests.helpers import SIZE


def block(left=40, width=60):
    """60 pixels high, so two of these have the Dice of their widths."""
    mask = np.zeros(SIZE[::-1], np.uint8)
    mask[50:110, left : left + width] = 1
    return mask


def read(folder, reader, masks, fields=None, **options):
    with api.open_study(folder, reader, **options) as study:
        for name, mask in masks.items():
            if mask.any():
                study.accept(name, mask, fields=(fields or {}).get(name))
            else:
                study.no_lesion(name)
