"""One answer from several readings of an image."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lesionlab.core.fields import Field, FieldType, Value, Values
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.objects import (
    Findings,
    LesionObject,
    numbered,
    overlap,
    squared_distance_to,
)
from lesionlab.core.masks.outlines import bounds
from lesionlab.core.study.facts import NOTE_JOINER
from lesionlab.core.study.records import ReaderWork


def majority(masks: Sequence[Mask]) -> Mask:
    """0/1. Where exactly half have drawn, the outline runs midway between theirs."""
    height, width = masks[0].shape
    votes = np.zeros((height, width), np.uint8)
    for mask in masks:
        votes += mask > 0
    result = (votes > len(masks) // 2).view(np.uint8)
    if len(masks) % 2 == 0 and result.any():
        area = bounds(votes).grown(1).clipped(width, height).slices
        is_tied, is_outside = votes[area] == len(masks) // 2, votes[area] < len(masks) // 2
        is_nearer = squared_distance_to(result[area]) <= squared_distance_to(
            is_outside.view(np.uint8)
        )
        result[area] |= is_tied & is_nearer
    return result


def consensus(readings: Sequence[ReaderWork], fields: Sequence[Field]) -> tuple[Mask, Findings]:
    """Of readings that have masks. A field on which no answer leads is left empty."""
    mask = majority([each.mask for each in readings if each.mask is not None])
    theirs = [[(each, each.region) for each in reading.lesions] for reading in readings]
    lesions = []
    for lesion in numbered(mask):
        region = lesion.region
        same: list[LesionObject] = []
        for own in theirs:
            shared = [overlap(region, pixels) for _, pixels in own]
            if any(shared):
                same.append(own[shared.index(max(shared))][0])
        label = Counter(each.label for each in same).most_common(1)[0][0]
        mask[lesion.box.slices][region.inside > 0] = label
        values = _agreed([each.fields for each in same], fields)
        lesions.append(replace(lesion, label=label, fields=values))
    return mask, Findings(
        tuple(lesions), _agreed([each.record.fields for each in readings], fields)
    )


def _agreed(answers: Sequence[Values], fields: Sequence[Field]) -> Values:
    agreed: dict[str, Value] = {}
    for field in fields:
        given = [each[field.id] for each in answers if field.id in each]
        if not given:
            continue
        if field.type == FieldType.NUMBER:
            agreed[field.id] = round(float(np.median(np.array(given, float))), 9)
        elif field.type == FieldType.TEXT:
            agreed[field.id] = NOTE_JOINER.join(dict.fromkeys(map(str, given)))
        else:
            (first, most), *others = Counter(given).most_common(2)
            if not others or others[0][1] < most:
                agreed[field.id] = first
    return agreed
