"""Random changes of framing, colour and focus, as between one clinic's equipment and another's."""

import cv2
import numpy as np
from numpy.random import Generator

from lesionlab.core.arrays import Pixels
from lesionlab.core.models.preprocessing import to_square
from lesionlab.core.training.recipe import Augmentation


def augment(
    pixels: Pixels, coverage: Pixels, size: int, settings: Augmentation, random: Generator
) -> tuple[Pixels, Pixels]:
    """A square image and its 0-255 lesion coverage -> a changed pair of side `size`."""
    if random.random() < settings.geometry:
        matrix = _random_framing(pixels.shape[0], size, settings.zoom, random)
        border = cv2.BORDER_REFLECT_101 if random.random() < 0.3 else cv2.BORDER_CONSTANT
        pixels, coverage = (
            cv2.warpAffine(array, matrix, (size, size), borderMode=border)
            for array in (pixels, coverage)
        )
    else:
        pixels, coverage = to_square(pixels, size), to_square(coverage, size)
    if random.random() < 0.5:
        pixels, coverage = cv2.transpose(pixels), cv2.transpose(coverage)
    if (axis := int(random.integers(-1, 3))) < 2:
        pixels, coverage = cv2.flip(pixels, axis), cv2.flip(coverage, axis)
    if random.random() < settings.colour:
        pixels = _recolour(pixels, random)
    if random.random() < settings.sharpness:
        pixels = _refocus(pixels, random)
    return pixels, coverage


def _random_framing(side: int, size: int, zoom: tuple[float, float], random: Generator) -> Pixels:
    angle = random.uniform(-np.pi / 4, np.pi / 4) if random.random() < 0.6 else 0.0
    scale = np.exp(random.uniform(*np.log(zoom))) * size / side
    stretch = np.exp(random.uniform(-0.15, 0.15))
    rotation = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = rotation @ np.diag([scale * stretch, scale / stretch])
    centre = (size - 1) / 2 + random.uniform(-0.12, 0.12, 2) * size
    return np.column_stack([linear, centre - linear @ np.full(2, (side - 1) / 2)])


def _recolour(pixels: Pixels, random: Generator) -> Pixels:
    # Now and then a large hue turn, for narrow-band light and dyes.
    hue = random.uniform(-1, 1) * (1.2 if random.random() < 0.15 else 0.15)
    saturation = np.exp(random.uniform(-0.5, 0.35))
    grey = np.full((3, 3), 1 / 3)
    quarter_turn = np.array([[0, -1, 1], [1, 0, -1], [-1, 1, 0]]) / np.sqrt(3)
    mixing = grey + saturation * (np.cos(hue) * (np.eye(3) - grey) + np.sin(hue) * quarter_turn)
    gains = np.exp(random.uniform(-0.3, 0.2) + random.uniform(-0.1, 0.1, (3, 1)))
    curve = 255 * np.linspace(0, 1, 256) ** np.exp(random.uniform(-0.35, 0.35))
    return cv2.LUT(cv2.transform(pixels, gains * mixing), curve.round().astype(np.uint8))


def _refocus(pixels: Pixels, random: Generator) -> Pixels:
    blurred = cv2.GaussianBlur(pixels, (0, 0), random.uniform(0.5, 1.6))
    if random.random() < 0.5:
        return blurred
    amount = random.uniform(0.3, 1.5)
    return cv2.addWeighted(pixels, 1 + amount, blurred, -amount, 0)
