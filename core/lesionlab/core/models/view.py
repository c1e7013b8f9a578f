"""Finds the main picture in a video processor's capture, among panels, text and inset pictures."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from lesionlab.core.arrays import Mask, Pixels
from lesionlab.core.geometry import Box

PROBE_SIDE = 256  # lengths below are in pixels of a square copy of this side
DARK_LEVEL = 36  # some processors draw their "black" frame as dark grey
MAX_FRAME_REDNESS = 7  # tissue in shadow is as dark as a frame, but red
DIM_LEVEL = 72
TEXT_STROKE = 5

PANEL_COLOURS = 5
PANEL_TOLERANCE = 10
MIN_PANEL_AREA = 600
MIN_PANEL_EDGE = 52
SHARP_STEP = 26
MAX_SOFT_SHARE = 0.25
MIN_BOX_FILL = 0.7

MIN_STRAIGHT_SHARE = 0.25
MIN_INSET_SIDE = 20
MIN_LIT_SHARE_OF_VIEW = 0.5
MIN_VIEW_SHARE_OF_IMAGE = 0.15


class Layout(NamedTuple):
    view: Box
    boxes: list[Box]  # graphics of a flat colour, which may cover a corner of the view


def find_layout(pixels: Pixels) -> Layout:
    """The view is the whole image unless there is good evidence for less."""
    height, width = pixels.shape[:2]
    probe = cv2.resize(pixels, (PROBE_SIDE, PROBE_SIDE), interpolation=cv2.INTER_NEAREST_EXACT)
    red, green, blue = cv2.split(probe)
    is_frame = (_largest_channel(probe) <= DARK_LEVEL) & (
        cv2.subtract(red, cv2.min(green, blue)) <= MAX_FRAME_REDNESS
    )
    lit, boxes = (~is_frame).view(np.uint8), []
    for panel in _panels(probe, lit):
        lit[panel > 0] = 0
        boxes += _boxes_in(panel)
    for box in boxes:
        lit[box.slices] = 0
    scale = width / PROBE_SIDE, height / PROBE_SIDE
    view = _main_picture(_opened(lit)).scaled(*scale)
    return Layout(
        Box(0, 0, width, height) if view.is_empty else view, [box.scaled(*scale) for box in boxes]
    )


def _panels(probe: Pixels, lit: Mask) -> list[Mask]:
    """Areas of one colour that a processor drew. Flat tissue fades into its surroundings."""
    spread = cv2.morphologyEx(probe, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    flat = probe[(_largest_channel(spread) <= PANEL_TOLERANCE // 2) & (lit > 0)][::4]
    bins = (flat >> 3).astype(np.int32) @ np.array([1024, 32, 1], np.int32)
    counts, panels = np.bincount(bins, minlength=1), []
    for _ in range(PANEL_COLOURS):
        if 16 * counts.max() < MIN_PANEL_AREA:  # a colour may lie across several bins
            break
        colour = flat[bins == counts.argmax()].mean(axis=0)
        counts[bins[np.abs(flat - colour).max(axis=1) <= PANEL_TOLERANCE]] = 0
        distance = _largest_channel(cv2.absdiff(probe, np.append(colour, 0)))
        area = _opened((distance <= PANEL_TOLERANCE).view(np.uint8))
        if cv2.countNonZero(area) < MIN_PANEL_AREA:
            continue
        is_sharp = distance >= SHARP_STEP
        around = cv2.dilate(area, np.ones((7, 7), np.uint8)) > cv2.dilate(area, None)
        around &= (distance > PANEL_TOLERANCE) & (lit > 0)
        # Text, and the picture's own shadows, blur the outline of a dim grey panel.
        is_dim_grey = colour.max() <= DIM_LEVEL and colour[0] - colour.min() <= MAX_FRAME_REDNESS
        is_drawn = is_dim_grey or (around & ~is_sharp).sum() <= MAX_SOFT_SHARE * around.sum()
        if is_drawn and _has_straight_edge(area > 0, is_sharp):
            panels.append(area)
    return panels


def _has_straight_edge(area: NDArray[np.bool_], is_sharp: NDArray[np.bool_]) -> bool:
    for turns in range(4):
        inside, outside = np.rot90(area, turns), np.rot90(is_sharp, turns)
        edge = inside[:, :-3] & ~inside[:, 1:-2] & outside[:, 3:]
        if edge.sum(axis=0).max() >= MIN_PANEL_EDGE:
            return True
    return False


def _boxes_in(panel: Mask) -> list[Box]:
    """Those parts of it that are rectangles, whatever is drawn on them."""
    joined = cv2.morphologyEx(panel, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8))
    return [
        box.grown(1).clipped(PROBE_SIDE, PROBE_SIDE)
        for area, box, piece in _pieces(joined)
        if area >= max(MIN_PANEL_AREA, MIN_BOX_FILL * piece.size)
        and piece[piece.shape[0] // 3 : -piece.shape[0] // 3].mean() >= MIN_BOX_FILL
        and piece.size < PROBE_SIDE**2 / 2
    ]


def _main_picture(lit: Mask) -> Box:
    whole = Box(0, 0, PROBE_SIDE, PROBE_SIDE)
    pieces = _pieces(lit)
    if not pieces:
        return whole
    (_, main, shape), *others = pieces
    view = main
    for _, box, piece in others:
        # A shadow can cut a polyp off from the rest, but not along straight lines.
        straight = sum(margin is not None for margin in _straight_margins(piece))
        if straight < 3 or min(piece.shape) < MIN_INSET_SIDE:
            view = view.joined(box)
    # What lies beyond a straight side is not part of the picture, even if it touches it.
    sides = zip(view, main, _straight_margins(shape), (1, 1, -1, -1), strict=True)
    view = Box(*(side if cut is None else own + cut * way for side, own, cut, way in sides))
    view = view.grown(1).clipped(PROBE_SIDE, PROBE_SIDE)
    inside = lit[view.slices]
    if inside.size < MIN_VIEW_SHARE_OF_IMAGE * lit.size or inside.mean() < MIN_LIT_SHARE_OF_VIEW:
        return whole
    return view


def _straight_margins(piece: NDArray[np.bool_]) -> list[int | None]:
    """Left, top, right, bottom: how far in a straight side runs past the middle, if one does."""
    margins: list[int | None] = []
    for lines in (piece, piece.T, piece[:, ::-1], piece.T[:, ::-1]):
        starts, count = lines.argmax(axis=1), len(lines)
        middle = int(starts[count * 2 // 5 : count * 3 // 5 + 1].min())
        on_it = np.abs(starts - middle - 0.5) < 1
        # A box over one corner leaves the picture's own side further out, for many lines.
        is_side = on_it.mean() >= MIN_STRAIGHT_SHARE and (starts < middle - 2).mean() < 0.45
        margins.append(middle if is_side and middle < lines.shape[1] / 3 else None)
    return margins


def _pieces(mask: Mask) -> list[tuple[int, Box, NDArray[np.bool_]]]:
    """Each connected part's area, box, and shape within that box. The largest is first."""
    count, numbered, stats, _ = cv2.connectedComponentsWithStats(mask, connectivity=4)
    pieces = []
    for number in sorted(range(1, count), key=lambda number: -stats[number, cv2.CC_STAT_AREA]):
        left, top, width, height, area = map(int, stats[number])
        box = Box(left, top, left + width, top + height)
        pieces.append((area, box, numbered[box.slices] == number))
    return pieces


def _opened(mask: Mask) -> Mask:
    return cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((TEXT_STROKE, TEXT_STROKE), np.uint8))


def _largest_channel(pixels: Pixels) -> Mask:
    red, green, blue = cv2.split(pixels)
    return cv2.max(cv2.max(red, green), blue)
