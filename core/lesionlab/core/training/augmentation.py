"""Random changes of framing, colour and focus, as between one clinic's equipment and another's."""

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from lesionlab.core.masks.arrays import Pixels
from lesionlab.core.masks.outlines import bounds
from lesionlab.core.models.preprocessing import to_square
from lesionlab.core.training.recipe import Augmentation

LESION_MARGIN = 0.04  # as shares of the side
MIN_BAND = 0.33
PARTS_TRIED = 12
SCOPE_GUIDE_GREEN = (20, 165, 135)


def augment(
    pixels: Pixels, coverage: Pixels, size: int, settings: Augmentation, random: Generator
) -> tuple[Pixels, Pixels]:
    """A square image and its 0-255 lesion coverage -> a changed pair of side `size`."""
    if settings.lesion_free and random.random() < settings.lesion_free:
        pixels, coverage = without_lesion(pixels, coverage)
    if settings.beside_lesion and random.random() < settings.beside_lesion:
        pixels, coverage = _beside_lesion(pixels, coverage, random)
    if settings.corner_box and random.random() < settings.corner_box:
        pixels, coverage = _with_corner_box(pixels, coverage, random)
    if random.random() < settings.geometry:
        matrix = _random_framing(pixels.shape[0], size, settings.zoom, random)
        border = cv2.BORDER_REFLECT_101 if random.random() < 0.3 else cv2.BORDER_CONSTANT
        pixels, coverage = (
            cv2.warpAffine(array, matrix, (size, size), borderMode=border)
            for array in (pixels, coverage)
        )
    else:
        pixels, coverage = to_square(pixels, size), to_square(coverage, size)
    if settings.distortion and random.random() < settings.distortion:
        pixels, coverage = _distort_grid(pixels, coverage, random)
    if settings.flips and random.random() < 0.5:
        pixels, coverage = cv2.transpose(pixels), cv2.transpose(coverage)
    if settings.flips and (axis := int(random.integers(-1, 3))) < 2:
        pixels, coverage = cv2.flip(pixels, axis), cv2.flip(coverage, axis)
    if random.random() < settings.colour:
        pixels = _recolour(pixels, random)
    if random.random() < settings.sharpness:
        pixels = _refocus(pixels, random)
    if settings.degradation and random.random() < settings.degradation:
        pixels = _degrade(pixels, random)
    if settings.few_colours and random.random() < settings.few_colours:
        pixels = _with_few_colours(pixels, random)
    return pixels, coverage


def without_lesion(pixels: Pixels, coverage: Pixels) -> tuple[Pixels, Pixels]:
    """The widest band beside the lesions, mirrored to fill the square; unchanged if there is none.

    Data sets hold almost no frames without a lesion, so a model learns that there always is one.
    """
    side = len(coverage)
    box = bounds(coverage)
    # In the order in which quarter turns bring each edge to the top.
    gaps = [box.top, side - box.right, side - box.bottom, box.left]
    turns = int(np.argmax(gaps))
    depth = gaps[turns] - round(LESION_MARGIN * side)
    if box.is_empty or depth < MIN_BAND * side:
        return pixels, coverage
    band = np.ascontiguousarray(np.rot90(pixels, turns)[:depth])
    filled = cv2.copyMakeBorder(band, 0, side - depth, 0, 0, cv2.BORDER_REFLECT_101)
    return filled, np.zeros_like(coverage)


def _beside_lesion(pixels: Pixels, coverage: Pixels, random: Generator) -> tuple[Pixels, Pixels]:
    """A large part of the image that holds no lesion; failing that, a part that does.

    It gives lesion-free pictures from every hospital, and being enlarged is no sign of one.
    """
    side = len(coverage)
    for _ in range(PARTS_TRIED):
        height, width = (random.uniform(0.5, 0.8, 2) * side).astype(int)
        top, left = random.integers((side - height, side - width))
        part = slice(top, top + height), slice(left, left + width)
        if not coverage[part].any():
            break
    if 0 < coverage[part].sum() < coverage.sum() / 2:
        return pixels, coverage
    return to_square(pixels[part], side), to_square(coverage[part], side)


def _with_corner_box(pixels: Pixels, coverage: Pixels, random: Generator) -> tuple[Pixels, Pixels]:
    """As processors draw one for a scope's position. Where it is found, it is blacked out."""
    height, width = (random.uniform(0.15, 0.38, 2) * len(coverage)).astype(int)
    box = slice(-height, None), slice(width)
    if coverage[box].sum() > coverage.sum() / 4:
        return pixels, coverage
    pixels, coverage = pixels.copy(), coverage.copy()
    colours = (0, 0, 0), (0, 0, 0), SCOPE_GUIDE_GREEN, random.integers(256, size=3)
    pixels[box], coverage[box] = colours[random.integers(len(colours))], 0
    return pixels, coverage


def _with_few_colours(pixels: Pixels, random: Generator) -> Pixels:
    """As a GIF or an 8-bit PNG holds it: with its own palette, or dithered to a fixed one."""
    image = Image.fromarray(pixels)
    if random.random() < 0.7:
        image = image.quantize(int(random.integers(64, 257)), Image.Quantize.FASTOCTREE)
        return np.asarray(image.convert("RGB"))
    larger = image.resize((2 * image.width, 2 * image.height), Image.Resampling.BILINEAR)
    return np.asarray(larger.convert("P").convert("RGB").reduce(2))


def cut_patches(
    squares: Pixels, coverage: Pixels, settings: Augmentation, random: Generator
) -> None:
    """CutOut and CutMix, in place on a batch: a box is blanked, or taken from the image before."""
    side = squares.shape[1]
    for index in range(len(squares)):
        for chance, largest, mixes in (settings.cut_out, 0.3, False), (settings.cut_mix, 0.6, True):
            if random.random() < chance:
                height, width = (random.uniform(0.1, largest, 2) * side).astype(int)
                top, left = random.integers((side - height, side - width))
                box = slice(top, top + height), slice(left, left + width)
                for batch in squares, coverage:
                    batch[index][box] = batch[index - 1][box] if mixes else 0


def _distort_grid(pixels: Pixels, coverage: Pixels, random: Generator) -> tuple[Pixels, Pixels]:
    """Stretches or squeezes each of five rows and five columns."""
    side = len(coverage)
    edges = np.pad(random.uniform(0.7, 1.3, (2, 5)).cumsum(1), ((0, 0), (1, 0)))
    steps = np.linspace(0, 5, side)
    lines = [np.interp(steps, range(6), each / each[-1] * (side - 1)) for each in edges]
    across, down = np.meshgrid(*np.array(lines, np.float32))
    pixels, coverage = (
        cv2.remap(each, across, down, cv2.INTER_LINEAR) for each in (pixels, coverage)
    )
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


def _degrade(pixels: Pixels, random: Generator) -> Pixels:
    """As older equipment gives it: fewer lines, less contrast, sensor noise and compression."""
    side = len(pixels)
    if random.random() < 0.3:  # the two fields of an interlaced frame, in motion
        pixels = pixels.copy()
        pixels[::2] = np.roll(pixels[::2], random.integers(1, 2 + side // 80), axis=1)
    coarse = [round(side * share) for share in random.uniform(0.35, 1, 2)]
    method = cv2.INTER_AREA if random.random() < 0.5 else cv2.INTER_NEAREST_EXACT
    small = cv2.resize(pixels, coarse, interpolation=method)
    contrast = random.uniform(0.7, 1.05)
    haze = (1 - contrast) * random.uniform(0, 1) * small.mean()
    noise = random.uniform(0, 5) * random.standard_normal(small.shape, np.float32)
    small = (small * np.float32(contrast) + haze + noise).clip(0, 255).astype(np.uint8)
    encoded = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(45, 98))])
    return to_square(np.asarray(cv2.imdecode(encoded[1], cv2.IMREAD_COLOR)), side)
