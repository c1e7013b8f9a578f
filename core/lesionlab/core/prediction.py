"""A model's answer for one image. It is small to store, and gives a mask at any threshold."""

import io
import math
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from PIL import Image, PngImagePlugin

from lesionlab.core.masks.arrays import Floats, Mask, Pixels
from lesionlab.core.masks.geometry import Box
from lesionlab.core.masks.outlines import bounds, remove_specks

DEFAULT_THRESHOLD = 0.5
UNLIKELY = 0.15  # under this probability of a lesion, a draft is empty
OUTSIDE_VIEW = -20.0
PROBABILITY_KEY = "lesion_probability"
MAX_SPECK_SHARE = 0.0005
STEPS_PER_LOGIT = 6  # a byte then spans probabilities from 1e-9 to 1 - 1e-9


def without_specks(logits: Floats) -> Floats:
    """A speck beside a lesion is too small to notice in review, yet would be counted as one."""
    _, numbered, stats, _ = cv2.connectedComponentsWithStats((logits > 0).view(np.uint8))
    is_speck = stats[:, cv2.CC_STAT_AREA] <= MAX_SPECK_SHARE * logits.size
    if is_speck[1:].all():
        return logits
    return np.where(is_speck[numbered] & (logits > 0), np.float32(-1), logits)


def to_bytes_grid(logits: Floats) -> Pixels:
    return np.asarray((logits * STEPS_PER_LOGIT + 127.5).round().clip(0, 255), np.uint8)


def from_bytes_grid(levels: Pixels) -> Floats:
    return (levels.astype(np.float32) - np.float32(127.5)) / np.float32(STEPS_PER_LOGIT)


def as_stored(logits: Floats) -> Floats:
    """Rounded as a study does it, so that a draft is the same mask before and after saving."""
    return from_bytes_grid(to_bytes_grid(logits))


def soft_dice(logits: Floats) -> float:
    """Between the probabilities and their own mask: 1 when nothing is in doubt."""
    probability = sigmoid(cv2.resize(logits, None, fx=2, fy=2))
    inside = probability > DEFAULT_THRESHOLD
    if not inside.any():
        # Most images in a lesion study hold one, so an empty draft is always worth a look.
        return float(DEFAULT_THRESHOLD - probability.max())
    return float(2 * probability[inside].sum() / (probability.sum() + inside.sum()))


@dataclass(frozen=True)
class Prediction:
    outline: Floats  # logits on a coarse grid over `view`, supposing that there is a lesion
    view: Box
    width: int
    height: int
    lesion_probability: float | None = None  # None from a model that has no presence output

    @property
    def is_unlikely(self) -> bool:
        return self.lesion_probability is not None and self.lesion_probability < UNLIKELY

    def candidate(self) -> "Prediction":
        """The best outline, however unlikely a lesion is."""
        return replace(self, lesion_probability=None)

    @cached_property
    def logits(self) -> Floats:
        """The draft's. Where a lesion is unlikely, no pixel is likelier than that."""
        if not self.is_unlikely:
            return self.outline
        joint = np.maximum(np.float32(self.lesion_probability) * sigmoid(self.outline), 1e-9)
        return np.asarray(np.log(joint / (1 - joint)), np.float32)

    def to_png(self) -> bytes:
        """All but its place in the image."""
        text, stream = PngImagePlugin.PngInfo(), io.BytesIO()
        if self.lesion_probability is not None:
            text.add_text(PROBABILITY_KEY, repr(self.lesion_probability))
        Image.fromarray(to_bytes_grid(self.outline)).save(
            stream, "PNG", pnginfo=text, compress_level=1
        )
        return stream.getvalue()

    @classmethod
    def from_png(cls, data: bytes, view: Box, width: int, height: int) -> "Prediction":
        with PngImagePlugin.PngImageFile(io.BytesIO(data)) as image:
            text, outline = image.info.get(PROBABILITY_KEY), from_bytes_grid(np.asarray(image))
        return cls(outline, view, width, height, float(text) if text else None)

    def mask(self, threshold: float = DEFAULT_THRESHOLD) -> Mask:
        mask = np.zeros((self.height, self.width), np.uint8)
        level = math.log(threshold / (1 - threshold))
        cells = bounds((self.logits > level).view(np.uint8))
        if not cells.is_empty:
            # Only the part around the lesion is scaled up: most of a large image is background.
            rows, columns = self.logits.shape
            box = cells.grown(1).scaled(self.view.width / columns, self.view.height / rows)
            box = box.clipped(self.view.width, self.view.height).moved(*self.view[:2])
            mask[box.slices] = self.logits_in(box) > level
        return mask

    def mask_without_specks(self) -> Mask:
        """Scaling up to a large image can pinch some off, and they would count as lesions."""
        return remove_specks(self.mask(), MAX_SPECK_SHARE * self.view.width * self.view.height)

    def logits_in(self, box: Box) -> Floats:
        return self.logits_at(np.arange(box.left, box.right), np.arange(box.top, box.bottom))

    def logits_at(self, columns: Floats, rows: Floats) -> Floats:
        """Interpolated for the pixels where these columns and rows of the image cross."""
        view = self.view
        across = _resampled(self.logits.T, columns - view.left, view.width)
        return _resampled(across.T, rows - view.top, view.height)

    def probabilities(self) -> Pixels:
        """0 to 255 at the image's size. Values from 128 up are exactly the mask."""
        levels = np.zeros((self.height, self.width), np.uint8)
        levels[self.view.slices] = np.ceil(255 * sigmoid(self.logits_in(self.view)) - 0.5)
        return levels

    @property
    def confidence(self) -> float:
        """From 0 to 1. It is lowest on either side of the line between a draft and none."""
        probability = 1.0 if self.lesion_probability is None else self.lesion_probability
        if self.is_unlikely:
            return 1 - (1 - UNLIKELY) * probability / UNLIKELY
        return probability * soft_dice(self.outline)


def sigmoid(logits: Floats) -> Floats:
    return np.asarray((1 + np.tanh(logits / 2)) / 2)


def _resampled(grid: Floats, pixels: Floats, length: int) -> Floats:
    """The rows of `grid` stretched over `length` pixels, at the given ones."""
    grid = np.ascontiguousarray(grid)
    place = ((pixels + 0.5) * len(grid) / length - 0.5).clip(0, len(grid) - 1)
    before = place.astype(int).clip(max=len(grid) - 2)
    result = np.diff(grid, axis=0)[before]
    result *= (place - before).astype(np.float32)[:, None]
    result += grid[before]
    result[(pixels < 0) | (pixels >= length)] = OUTSIDE_VIEW
    return np.asarray(result)
