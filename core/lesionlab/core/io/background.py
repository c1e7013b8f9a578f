"""What is no lesion in another tool's annotations: its background, and what it says to ignore.

Every format asks here, by a class's name where it has one, and otherwise by its colour.
"""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from lesionlab.core.errors import LesionLabError
from lesionlab.core.io.flat_colours import BLACK, WHITE, FlatColours, Shade, is_class_number
from lesionlab.core.masks.arrays import Floats

File = TypeVar("File")

BACKGROUND_NAMES = re.compile(
    r"back?gro?u?n?d|bg|bkg|bkgd|clearlabel|nolesion|nonlesion|背景|배경|фон"
    r"|hintergrund|fondo?|fundo|sfondo|achtergrond|arrièreplan"
)
IGNORE_NAMES = re.compile(
    r"ignored?(region|area|label|index)?s?|void|unlabell?ed|unannotated|do?n[o']?tcare|忽略"
)
VOID_COLOUR = (224, 224, 192)  # Pascal VOC's
SURVEYED_FILES = 8
CLEAR_BORDER_SHARE, DOUBTFUL_BORDER_SHARE = 0.9, 0.6


class DoubtfulBackgroundError(LesionLabError):
    def __init__(self) -> None:
        super().__init__(
            "Its background's colour is in doubt. Say if that is black or white (--background)."
        )


def is_background(name: str) -> bool:
    return bool(BACKGROUND_NAMES.fullmatch(_letters(name)))


def is_no_lesion(name: str) -> bool:
    """QuPath marks the classes that it ignores with a star."""
    return is_background(name) or bool(IGNORE_NAMES.fullmatch(_letters(name))) or name[-1:] == "*"


@dataclass(frozen=True)
class Convention:
    """How one set of mask pictures is painted. A single file often cannot show that."""

    background: Shade | None = None
    is_certain: bool = False  # a user has said so, or there is nobody to ask
    white_is_void: bool = False
    only_class: Shade | None = None
    seen: tuple[Shade, ...] = ()

    def classes(self, flat: FlatColours) -> dict[int, Shade]:
        """The values that are lesion, with their shades."""
        flat = flat.in_shades(self.seen)
        shades = _without_void(flat, self.white_is_void and self.background != WHITE)
        background = self._background(flat, shades)
        return {value: shade for value, shade in shades.items() if shade != background}

    def _background(self, flat: FlatColours, shades: dict[int, Shade]) -> Shade | None:
        usual, own = self.background, _evident_background(flat, shades)
        has_usual = usual in shades.values()
        if flat.was_transparent or not shades or (own is not None and not has_usual):
            return own
        if self.is_certain or (has_usual and own in (None, usual)):
            return BLACK if usual is None else usual
        black = [value for value, shade in shades.items() if shade == BLACK]
        if usual is None and _border_shares(flat)[black].sum() > 1 - DOUBTFUL_BORDER_SHARE:
            return BLACK  # nothing speaks against the custom
        raise DoubtfulBackgroundError


def survey(files: Sequence[File], read: Callable[[File], FlatColours]) -> Convention:
    """From a few files, spread over the set."""
    votes: Counter[Shade] = Counter()
    used: set[Shade] = set()
    seen: dict[Shade, None] = {}
    white_is_void = False
    for file in files[:: -(-len(files) // SURVEYED_FILES) or 1]:
        with suppress(LesionLabError):
            flat = read(file).in_shades(seen)
            seen |= dict.fromkeys(flat.shades.values())
            shades = _without_void(flat, False)
            white_is_void |= WHITE in flat.shades.values() and WHITE not in shades.values()
            if (background := _evident_background(flat, shades)) is not None:
                votes[background] += 1
                used |= set(shades.values()) - {background}
    usual = max(votes, key=lambda shade: (votes[shade], shade == BLACK), default=None)
    return Convention(
        usual, False, white_is_void, used.pop() if len(used) == 1 else None, tuple(seen)
    )


def _without_void(flat: FlatColours, white_is_void: bool) -> dict[int, Shade]:
    """Among class numbers, 255 marks what nobody has decided."""
    numbers = flat.shades if flat.has_palette else flat.shades.values()
    is_numbered = any(map(is_class_number, numbers)) and all(
        each in (BLACK, WHITE) or is_class_number(each) for each in numbers
    )
    return {
        value: shade
        for value, shade in flat.shades.items()
        if shade != VOID_COLOUR
        and not (is_numbered and (value if flat.has_palette else shade) == WHITE)
        and not (white_is_void and shade == WHITE)
    }


def _evident_background(flat: FlatColours, shades: dict[int, Shade]) -> Shade | None:
    """Black, unless another shade surrounds the picture. None where a lesion might do that."""
    used, values = set(shades.values()), flat.values
    first = shades.get(0) if flat.has_palette else None
    is_numbered = all(each == BLACK or is_class_number(each) for each in used)
    if flat.was_transparent or (BLACK in used and is_numbered):
        return BLACK
    if len(used) < 2:
        return first
    shares = _border_shares(flat)
    top = max(shades, key=lambda value: shares[value])
    share = shares[top]
    if BLACK not in used:
        has_colour = any(isinstance(each, tuple) for each in used)
        likely = WHITE if first is None and has_colour else first
        on_border = {shade for value, shade in shades.items() if shares[value]}
        if first == WHITE or likely in on_border:
            return likely
        return shades[top] if share >= DOUBTFUL_BORDER_SHARE else None
    if share < DOUBTFUL_BORDER_SHARE:
        return None if WHITE in used else BLACK
    if shades[top] == BLACK:
        return BLACK
    if shades[top] not in (WHITE, first):  # any other colour must leave no black on the border
        return shades[top] if share == 1 and first != BLACK else BLACK
    corners = np.count_nonzero(values[[0, 0, -1, -1], [0, -1, 0, -1]] == top)
    is_clear = corners >= 3 and (share >= CLEAR_BORDER_SHARE or shades[top] == first)
    return shades[top] if is_clear else None


def _border_shares(flat: FlatColours) -> Floats:
    """By value."""
    border = np.concatenate([*flat.values[[0, -1]], *flat.values.T[[0, -1]]])
    return np.bincount(border, minlength=256) / len(border)


def _letters(name: str) -> str:
    return re.sub(r"[\W_\d]", "", name.casefold())
