"""A mask picture as a few flat colours, however it was saved. A photograph has none."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.stills import open_still
from lesionlab.core.masks.arrays import Mask, Pixels

Shade = int | tuple[int, ...]  # a grey level or a class's number, or else red, green and blue

BLACK, WHITE = 0, 255
LOSSY_FORMATS = ("JPEG", "MPO", "HEIF")
MAX_CLASSES = 16
MAX_CLASS_NUMBER = 32  # a higher value is a grey that was meant to be seen
PROBE_SIDE = 128
SAME_SHADE = 24  # what compression may add to a flat area, or take from it
EDGE_STEP = 96
MIN_SOLID_SHARE = 0.001
MAX_SOFT_SHADES = 6
MAX_STRAY_SHARE, MAX_BLURRED_SHARE, MAX_NOISY_SHARE = 0.01, 0.3, 0.2
JPEG_BLOCK, COLOUR_BLEED = 16, 4  # how far from an edge its noise reaches, and its worst
MAX_UNEVEN_SHARE = 0.6
_SQUARE = np.ones((3, 3), np.uint8)


class PhotographError(LesionLabError):
    def __init__(self) -> None:
        super().__init__("The file looks like a photograph, not a mask.")


@dataclass(frozen=True)
class FlatColours:
    values: Mask
    shades: dict[int, Shade]  # for each value in use
    has_palette: bool = False  # the values are then the file's own indices
    was_transparent: bool = False  # where it is now black
    is_approximate: bool = False

    def in_shades(self, known: Iterable[Shade]) -> "FlatColours":
        """Compression gives one class a slightly different colour in each file."""
        shades = dict(self.shades)
        for other in known if self.is_approximate else ():
            for value, shade in self.shades.items():
                is_alike = np.abs(_rgb(shade) - _rgb(other)).max() <= SAME_SHADE
                if is_alike and not is_class_number(shade) and other != BLACK != shade:
                    shades[value] = other
        return replace(self, shades=shades)


def flat_colours(data: bytes, min_side: int | None = None) -> FlatColours:
    with open_still(data) as image:
        is_lossy = image.format in LOSSY_FORMATS or data[12:16] == b"VP8 "
        if min_side:
            image.draft(None, (min_side, min_side))
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):
            return of_numbers(np.asarray(image))
        if image.mode == "P" and not image.has_transparency_data and (flat := _of_palette(image)):
            return flat
        pixels, was_transparent = _grey_or_colour(image, SAME_SHADE if is_lossy else 0)
    flat = _of_pixels(pixels, is_lossy)
    if not any(map(_is_paint, flat.shades.values())):
        raise PhotographError
    return replace(flat, was_transparent=was_transparent)


def of_numbers(numbers: NDArray[Any]) -> FlatColours:
    """Of any depth: classes, a number for each object, or probabilities."""
    numbers = np.nan_to_num(numbers).clip(0)
    top = float(numbers.max())
    is_whole = numbers.dtype.kind != "f" or not (numbers % 1).any()
    if is_whole and top <= WHITE:
        return _of_pixels(np.ascontiguousarray(numbers, np.uint8), False)
    if is_whole and top != 65535 and (numbers[:, 1:] == numbers[:, :-1]).mean() > 0.75:
        used = np.unique(numbers)
        ranks = np.searchsorted(used, numbers).clip(max=WHITE).astype(np.uint8, order="C")
        return FlatColours(ranks, dict(enumerate(map(int, used[: WHITE + 1]))))
    return _of_pixels((numbers * (WHITE / top)).round().astype(np.uint8, order="C"), False)


def _of_palette(image: Image.Image) -> FlatColours | None:
    values = np.asarray(image)
    palette = np.resize(np.array(image.getpalette() or [0]), (256, 3))
    shades = {value: _shade(palette[value]) for value in _used(values)}
    if len(set(shades.values())) < len(shades):  # only the indices tell the classes apart
        shades = {value: value for value in shades}
    flat = FlatColours(values, shades, has_palette=True)
    return flat if _is_exact(flat) else None


def _grey_or_colour(image: Image.Image, tolerance: int) -> tuple[Pixels, bool]:
    if image.mode in ("1", "L"):
        return np.asarray(image if image.mode == "L" else image.convert("L")), False
    mode = "RGBA" if image.has_transparency_data else "RGB"
    pixels, was_transparent = (
        np.asarray(image if image.mode == mode else image.convert(mode)),
        False,
    )
    if mode == "RGBA":
        pixels, alpha = np.ascontiguousarray(pixels[..., :3]), pixels[..., 3]
        if was_transparent := bool(alpha.min() < alpha.max() // 2):
            painted = alpha > alpha.max() // 2
            pixels = pixels * painted[..., None]
            if not pixels.any():  # painted in black, the shape is in the alpha alone
                return painted * np.uint8(WHITE), True
    red, green, blue = cv2.split(pixels)
    if max(cv2.norm(green, other, cv2.NORM_INF) for other in (red, blue)) <= tolerance:
        return cv2.max(cv2.max(red, green), blue), was_transparent
    return pixels, was_transparent


def _of_pixels(pixels: Pixels, is_lossy: bool) -> FlatColours:
    flat = None if is_lossy else _as_stored(pixels)
    if flat and _is_exact(flat):
        return flat
    if flat and len(flat.shades) <= MAX_CLASSES and not _is_uneven(flat):
        solid = _solid_values(flat.values)
        kept = [
            shade
            for value, shade in flat.shades.items()
            if value in solid or not _is_blend(shade, flat.shades.values())
        ]
        return _snapped(pixels, kept)
    return replace(_snapped(pixels, _soft_shades(pixels)), is_approximate=True)


def _as_stored(pixels: Pixels) -> FlatColours | None:
    if pixels.ndim == 2:
        return FlatColours(pixels, {value: value for value in _used(pixels)})
    counted = Image.fromarray(pixels).getcolors(256)
    if counted is None:
        return None
    colours = np.array([colour for _, colour in counted], np.uint8)
    keys = _packed(colours[None])[0]
    values = np.searchsorted(np.sort(keys), _packed(pixels)).astype(np.uint8)
    return FlatColours(values, dict(enumerate(map(_shade, colours[keys.argsort()]))))


def _is_exact(flat: FlatColours) -> bool:
    """Whether each value stands for something, and none is the blur or noise of another."""
    shades = flat.shades
    if len(shades) <= 2:
        return True
    solid = _solid_values(flat.values)
    if len(shades) > MAX_CLASSES:  # one for each object, if the objects are flat
        objects = flat.values != np.bincount(flat.values[::4, ::4].ravel()).argmax()
        return 2 * len(solid) > len(shades) and _even(flat.values)[objects].mean() > 0.5
    numbers = {value for value, shade in shades.items() if is_class_number(shade)}
    if all(shade in (BLACK, WHITE) or value in numbers for value, shade in shades.items()):
        return WHITE not in shades.values() or bool(numbers & solid)
    thin = (shade for value, shade in shades.items() if value not in solid)
    return not (_is_uneven(flat) or any(_is_blend(shade, shades.values()) for shade in thin))


def is_class_number(shade: Shade) -> bool:
    return isinstance(shade, int) and 0 < shade <= MAX_CLASS_NUMBER


def _is_uneven(flat: FlatColours) -> bool:
    return len(flat.shades) > 4 and 1 - _even(flat.values).mean() > MAX_UNEVEN_SHARE


def _is_blend(shade: Shade, shades: Iterable[Shade]) -> bool:
    point = _rgb(shade)
    for one, other in combinations((_rgb(each) for each in shades if each != shade), 2):
        along = (point - one) @ (other - one) / ((other - one) @ (other - one))
        if 0 < along < 1 and np.abs(one + along * (other - one) - point).max() < SAME_SHADE / 3:
            return True
    return False


def _soft_shades(pixels: Pixels) -> list[Shade]:
    """The colours of the flat areas, where edges are soft or noisy."""
    step = max(1, min(pixels.shape[:2]) // PROBE_SIDE)
    probe = np.ascontiguousarray(pixels[::step, ::step])
    spread = _largest_channel(cv2.morphologyEx(probe, cv2.MORPH_GRADIENT, _SQUARE))
    # In a small picture, compression noise reaches the middle of every lesion.
    even = probe[spread <= (SAME_SHADE // 2 if max(pixels.shape) < 2 * PROBE_SIDE else 2)]
    shades: list[Shade] = []
    while len(even) > MIN_SOLID_SHARE * spread.size and len(shades) < MAX_SOFT_SHADES:
        keys = even if even.ndim == 1 else _packed(even[None] >> 3)[0]
        _, first, counts = np.unique(keys, return_index=True, return_counts=True)
        colour = even[first[counts.argmax()]]
        even = even[_distance(even[None], _shade(colour))[0] > 2 * SAME_SHADE]
        shades.append(_shade(colour))
    shades = list(dict.fromkeys(map(_rounded, filter(_is_paint, shades))))
    if _is_photograph(probe, spread, shades, step):
        raise PhotographError
    # A lesion may be too small to be flat anywhere.
    apart = _distance(pixels, shades[0])
    for shade in shades[1:]:
        apart = cv2.min(apart, _distance(pixels, shade))
    _, furthest, _, (column, row) = cv2.minMaxLoc(apart)
    is_faint = shades == [BLACK] and pixels.ndim == 2 and 0 < furthest < 8  # 0 and 1, saved as JPEG
    if is_faint or furthest > (WHITE * 0.6 if len(shades) > 1 else 2 * SAME_SHADE):
        found = _shade(pixels[row, column])
        shades.append(1 if is_faint else _rounded(found))
    return shades


def _is_photograph(probe: Pixels, spread: Mask, shades: list[Shade], step: int) -> bool:
    """Away from its edges, a mask is flat, and of one of its few shades."""
    is_grey = probe.ndim == 2
    if not shades or (is_grey and BLACK not in shades and WHITE not in shades):
        return True
    edges = (spread >= (EDGE_STEP if is_grey else EDGE_STEP // 2)).view(np.uint8)
    tolerance = SAME_SHADE // 2 if is_grey else SAME_SHADE
    is_stray = np.min([_distance(probe, shade) for shade in shades], axis=0) > tolerance
    if is_stray.mean() > MAX_BLURRED_SHARE:
        return True
    is_stray &= cv2.dilate(edges, _SQUARE, iterations=-(-COLOUR_BLEED // step)) == 0
    # A blurred mask has many greys, but they lead from one flat shade to another.
    is_blurred = is_grey and np.ptp(np.array(shades)) >= EDGE_STEP
    if not is_blurred and is_stray.mean() > MAX_STRAY_SHARE:
        return True
    is_calm = cv2.dilate(edges, _SQUARE, iterations=-(-JPEG_BLOCK // step)) == 0
    return bool((is_calm & ~is_stray & (spread > 2)).mean() > MAX_NOISY_SHARE)


def _snapped(pixels: Pixels, shades: list[Shade]) -> FlatColours:
    """Each pixel takes the nearest shade."""
    if pixels.ndim == 2 and len(shades) <= 2:
        low, high = (int(_rgb(each)[0]) for each in (min(shades), max(shades)))
        values = cv2.threshold(pixels, (low + high) // 2 if high > low else WHITE, 1, 0)[1]
        shades = [low, high]
    else:
        distances = [_distance(pixels, shade) for shade in shades]
        values = _nearest(distances)
        if len(shades) > 2:  # a blurred edge between two shades may look like a third
            cores = (cv2.erode((values == n).view(np.uint8), _SQUARE) for n in range(len(shades)))
            far = (cv2.dilate(core, _SQUARE, iterations=3) == 0 for core in cores)
            values = _nearest([d + f * np.uint16(256) for d, f in zip(distances, far, strict=True)])
    return FlatColours(values, {value: shades[value] for value in _used(values)})


def _nearest(distances: list[NDArray[Any]]) -> Mask:
    values, least = np.zeros(distances[0].shape, np.uint8), distances[0]
    for value, distance in enumerate(distances[1:], 1):
        values[distance < least] = value
        least = np.minimum(least, distance)
    return values


def _is_paint(shade: Shade) -> bool:
    """Skin and mucosa are red to yellow, and neither grey nor as vivid as a screen allows."""
    red, green, blue = colour = _rgb(shade)
    is_warm = red >= green >= blue - SAME_SHADE
    is_plain = np.ptp(colour) < SAME_SHADE / 2 or colour.min() < 16 or colour.max() > 250
    return bool(is_plain or not is_warm)


def _rounded(shade: Shade) -> Shade:
    """To one of the usual colours, if it is near one."""
    colour = _rgb(shade)
    usual = ((colour / 128).round() * 128).clip(max=WHITE)
    return _shade(usual if np.abs(usual - colour).max() <= SAME_SHADE else colour)


def _shade(colour: NDArray[Any]) -> Shade:
    channels = tuple(map(int, np.ravel(colour)))
    return channels[0] if len(set(channels)) == 1 else channels


def _rgb(shade: Shade) -> NDArray[Any]:
    return np.broadcast_to(np.array(shade, float), 3)


def _distance(pixels: Pixels, shade: Shade) -> Mask:
    return _largest_channel(cv2.absdiff(pixels, np.append(_rgb(shade), 0)))


def _largest_channel(pixels: Pixels) -> Mask:
    if pixels.ndim == 2:
        return pixels
    red, green, blue = cv2.split(pixels)
    return cv2.max(cv2.max(red, green), blue)


def _packed(pixels: Pixels) -> NDArray[Any]:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA).view(np.uint32)[..., 0]


def _even(values: Mask) -> NDArray[Any]:
    return cv2.morphologyEx(values, cv2.MORPH_GRADIENT, _SQUARE) == 0


def _solid_values(values: Mask) -> set[int]:
    return set(_used(values, _even(values).view(np.uint8)))


def _used(values: Mask, where: Mask | None = None) -> list[int]:
    return np.flatnonzero(cv2.calcHist([values], [0], where, [256], [0, 256])).tolist()
