"""Finds the main picture in a video processor's capture, among panels, text and inset pictures."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from lesionlab.core.masks.arrays import Mask, Pixels
from lesionlab.core.masks.geometry import Box

PROBE_SIDE = 256  # lengths below are in pixels of a square copy of this side
DARK_LEVEL = 36  # some processors draw their "black" frame as dark grey
MAX_FRAME_REDNESS = 7  # tissue in shadow is as dark as a frame, but red
DIM_LEVEL = 72
TEXT_STROKE = 5
MAX_TEXT_HEIGHT = 14

PANEL_COLOURS = 5
PANEL_TOLERANCE = 10
VIVID_TOLERANCE, VIVID_LEAD = 30, 70
MIN_PANEL_AREA = 600
MIN_PANEL_EDGE = 52
SHARP_STEP = 16
MAX_SOFT_SHARE = 0.25
MIN_BOX_FILL = 0.7
MAX_DRAWING_GAP = 15

MIN_STRAIGHT_SHARE = 0.25
MAX_STRAY_SHARE = 0.45
MIN_INSET_SIDE = 20
MAX_INSET_SHARE = 0.5  # of the picture's height
MIN_INSET_STEP = 0.08
MIN_MAIN_SHARE = 0.4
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
        # Compression frays vivid greens and blues, and no tissue is near them.
        is_vivid = colour.max() - colour[0] > VIVID_LEAD
        tolerance = VIVID_TOLERANCE if is_vivid else PANEL_TOLERANCE
        counts[bins[np.abs(flat - colour).max(axis=1) <= tolerance]] = 0
        distance = _largest_channel(cv2.absdiff(probe, np.append(colour, 0)))
        area = _opened((distance <= tolerance).view(np.uint8))
        if cv2.countNonZero(area) < MIN_PANEL_AREA:
            continue
        is_sharp = distance >= tolerance + SHARP_STEP
        around = cv2.dilate(area, np.ones((7, 7), np.uint8)) > cv2.dilate(area, None)
        around &= (distance > tolerance) & (lit > 0)
        # Text, and the picture's own shadows, blur the outline of a dim grey panel.
        is_dim_grey = colour.max() <= DIM_LEVEL and colour[0] - colour.min() <= MAX_FRAME_REDNESS
        is_crisp = (around & ~is_sharp).sum() <= MAX_SOFT_SHARE * around.sum()
        if (is_crisp or is_dim_grey or is_vivid) and _has_straight_edge(area > 0, is_sharp):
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
    padded = np.pad(panel, gap := MAX_DRAWING_GAP)
    joined = cv2.morphologyEx(padded, cv2.MORPH_CLOSE, np.ones((gap, gap), np.uint8))
    return [
        box.grown(1).clipped(PROBE_SIDE, PROBE_SIDE)
        for area, box, piece in _pieces(joined[gap:-gap, gap:-gap])
        if area >= MIN_PANEL_AREA and _is_rectangle(piece)
    ]


def _is_rectangle(piece: NDArray[np.bool_]) -> bool:
    parts = piece, piece[2:6], piece[-6:-2], piece[:, 2:6], piece[:, -6:-2]
    return min(piece.shape) > MAX_TEXT_HEIGHT and all(part.mean() >= MIN_BOX_FILL for part in parts)


def _main_picture(lit: Mask) -> Box:
    whole = Box(0, 0, PROBE_SIDE, PROBE_SIDE)
    pieces = _pieces(lit)
    if not pieces:
        return whole
    (area, main, shape), *others = pieces
    is_plainly_main = area >= MIN_MAIN_SHARE * lit.size
    view = main
    for _, box, piece in others:
        # A shadow can cut a polyp off from the rest, but not along straight lines.
        is_text = is_plainly_main and min(piece.shape) <= MAX_TEXT_HEIGHT
        if not is_text and _straight_margins(piece).count(None) > 1:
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
        is_side = (
            on_it.mean() >= MIN_STRAIGHT_SHARE and (starts < middle - 2).mean() < MAX_STRAY_SHARE
        )
        side = middle if is_side and middle < lines.shape[1] / 3 else None
        margins.append(_beyond_inset(lines) or side)
    return margins


def _beyond_inset(lines: NDArray[np.bool_]) -> int | None:
    """Where a small rectangle that touches the start of the lines ends, if one does."""
    count = len(lines)
    lengths = count - lines[::-1].argmax(axis=0) - lines.argmax(axis=0)
    end = int((lengths > MAX_INSET_SHARE * count).argmax())
    if not MIN_INSET_SIDE <= end < lines.shape[1] / 2:
        return None
    if lines[[3, -4], end // 2].any():  # it may be the picture itself, beside a large box
        return None
    inset = lengths[2 : end - 3]
    is_level = np.median(inset) >= inset.max() - 3
    return end if is_level and lengths[end] - inset.max() >= MIN_INSET_STEP * count else None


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
