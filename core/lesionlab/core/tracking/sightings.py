"""What tracking believes about one lesion in one frame, and how two such beliefs are joined."""

from typing import NamedTuple

from lesionlab.core.masks.shapes import Shape, mixed

SAME_PLACE, AGREEING, SAME_OUTLINE = 0.4, 0.8, 0.97  # Dice
UNSURE = 0.5
LEAST_WEIGHT = 0.1


class Sighting(NamedTuple):
    shape: Shape  # empty where the lesion is not seen
    confidence: float  # from 0 to 1, in that answer


UNSEEN, MAYBE_UNSEEN = Sighting(Shape(), 1.0), Sighting(Shape(), 0.0)


def joined(one: Sighting, other: Sighting, weight: float) -> Sighting:
    """`weight` is the first one's share. Outlines in different places are not mixed."""
    if not (one.shape and other.shape):
        return one if one.shape else other
    agreement, heavier = one.shape.dice(other.shape), one if weight > 0.5 else other
    if agreement <= SAME_PLACE:
        return heavier
    shape = heavier.shape if agreement >= SAME_OUTLINE else mixed(one.shape, other.shape, weight)
    return Sighting(shape, max(one.confidence, other.confidence))


def weight_of(one: list[Sighting], other: list[Sighting], nearness: float) -> float:
    """The first side's share. `nearness` is 1 at the frame that it comes from, and 0 at theirs."""
    mine, theirs = (
        LEAST_WEIGHT + max(each.confidence if each.shape else 0 for each in side)
        for side in (one, other)
    )
    return nearness * mine / (nearness * mine + (1 - nearness) * theirs)


def reconciled(ahead: list[Sighting], behind: list[Sighting], nearness: float) -> list[Sighting]:
    """One lesion's pieces, as followed from the given frames on either side."""
    if not (ahead and behind):
        return ahead or behind
    weight = weight_of(ahead, behind, nearness)
    if weight < 0.5:
        ahead, behind, weight = behind, ahead, 1 - weight
    pieces = []
    for one in ahead:
        other = max(behind, key=lambda each: one.shape.dice(each.shape))
        piece = joined(one, other, weight)
        if one.shape.dice(other.shape) < AGREEING:
            piece = piece._replace(confidence=min(piece.confidence, UNSURE / 2))
        pieces.append(piece)
    return pieces
