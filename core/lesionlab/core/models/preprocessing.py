"""From an image to a network's input. These settings travel with the weights."""

from typing import Literal

import cv2
import msgspec
import numpy as np

from lesionlab.core.io.picture import Picture
from lesionlab.core.masks.arrays import Floats, Pixels
from lesionlab.core.masks.geometry import Box
from lesionlab.core.models.lit_view import find_lit_view
from lesionlab.core.models.view import find_layout


class Preprocessing(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The view is stretched to a square of `size`, and normalised per channel."""

    size: int = 320
    first_size: int | None = None  # of a cheaper first look, which is enough for an easy image
    trim_borders: bool = True
    view: Literal["picture", "lit"] = "picture"
    mean: tuple[float, float, float] = (0.485, 0.456, 0.406)
    std: tuple[float, float, float] = (0.229, 0.224, 0.225)

    def __post_init__(self) -> None:
        if any(size % 32 or not 64 <= size <= 1024 for size in self.sizes):
            raise ValueError("size must be a multiple of 32, from 64 to 1024")
        if self.first_size and self.first_size >= self.size:
            raise ValueError("first_size must be smaller than size")

    @property
    def sizes(self) -> tuple[int, ...]:
        return (self.size,) if self.first_size is None else (self.first_size, self.size)

    def crop(self, picture: Picture) -> tuple[Box, Pixels]:
        """The view, at the image's full size, and what the network sees of it.

        Nothing outside the view is ever lesion. One that a user has drawn is always followed.
        """
        pixels, drawn = picture.pixels, picture.drawn_view
        view, boxes = Box(0, 0, pixels.shape[1], pixels.shape[0]), list[Box]()
        if self.trim_borders and self.view == "picture":
            view, boxes = find_layout(pixels)
        elif self.trim_borders:
            view = find_lit_view(pixels) or view
        if drawn:
            view = picture.at_decoded_size(drawn)
        seen = pixels[view.slices].copy() if boxes else pixels[view.slices]
        # Blacked out, a box has no colour that could go with an answer.
        for box in boxes:
            seen[box.moved(-view.left, -view.top).clipped(view.width, view.height).slices] = 0
        return drawn or picture.at_full_size(view), seen

    def normalise(self, squares: Pixels) -> Floats:
        """uint8 (..., 3) -> float32 (..., 3)."""
        mean, std = np.float32(255) * np.array([self.mean, self.std], np.float32)
        table = (np.arange(256, dtype=np.float32)[:, None, None] - mean) / std
        return cv2.LUT(squares.reshape(-1, *squares.shape[-2:]), table).reshape(squares.shape)


def to_square(array: Pixels, side: int) -> Pixels:
    """Averages when shrinking, so that sharp photographs do not alias."""
    across, down = array.shape[1] // side, array.shape[0] // side
    if min(across, down) >= 2:  # whole factors take OpenCV's much faster path
        array = cv2.resize(array, None, fx=1 / across, fy=1 / down, interpolation=cv2.INTER_AREA)
    shrinking = array.shape[0] * array.shape[1] > side * side
    method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    return cv2.resize(array, (side, side), interpolation=method)
