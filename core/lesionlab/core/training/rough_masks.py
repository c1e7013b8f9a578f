"""Made-up shapes, and masks that are wrong in the ways that drafts and people's strokes are."""

import cv2
import numpy as np
from numpy.random import Generator

from lesionlab.core.masks.arrays import Floats, Mask
from lesionlab.core.masks.geometry import Point

CORNERS = 48


def blob(shape: tuple[int, ...], centre: Point, radius: float, random: Generator) -> Mask:
    """A round, long or lobed area."""
    angles, waves = np.linspace(0, 2 * np.pi, CORNERS, endpoint=False), np.arange(1, 7)[:, None]
    heights = random.normal(0, random.uniform(0.08, 0.4), waves.shape) / waves
    reach = radius * np.exp(
        (heights * np.cos(waves * angles + random.uniform(0, 7, (6, 1)))).sum(0)
    )
    stretch, turn = np.exp(random.normal(0, 0.25)), random.uniform(0, np.pi)
    ring = reach * (stretch * np.cos(angles) + 1j * np.sin(angles) / stretch) * np.exp(1j * turn)
    corners = np.column_stack([ring.real, ring.imag]) + centre
    return cv2.fillPoly(np.zeros(shape[:2], np.uint8), [corners.round().astype(np.int32)], (1,))


def random_blob(shape: tuple[int, ...], random: Generator) -> Mask:
    centre = random.uniform(0.15, 0.85) * shape[1], random.uniform(0.15, 0.85) * shape[0]
    return blob(shape, centre, min(shape[:2]) * np.exp(random.uniform(-3.2, -1.3)), random)


def warped(mask: Mask, strength: float, random: Generator) -> Mask:
    """Its outline wanders in and out, by about `strength` times its radius."""
    height, width = mask.shape
    depth = _signed_depth(mask)
    cells = int(np.clip(random.uniform(0.6, 2) * width / _radius(mask), 3, 40))
    noise = random.standard_normal((cells, cells), np.float32) + np.float32(random.normal(0, 0.6))
    noise = cv2.resize(noise, (width, height), interpolation=cv2.INTER_CUBIC)
    moved = depth + strength * _radius(mask) * noise.clip(-2, 2) > 0
    return moved.view(np.uint8) if moved.any() else mask


def with_blob_at_edge(mask: Mask, random: Generator, *, adds: bool) -> Mask:
    """A leak into what lies beside it, or a part that is missing."""
    outline = np.vstack(cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0])
    radius = _radius(mask) * np.exp(random.uniform(-1.1, 0.9 if adds else 0.5))
    centre = outline[random.integers(len(outline)), 0] + random.normal(0, radius / 4, 2)
    area = blob(mask.shape, tuple(centre), radius, random)
    return mask | area if adds else (mask > area).view(np.uint8)


def _radius(mask: Mask) -> float:
    return max(2.0, float(np.sqrt(cv2.countNonZero(mask) / np.pi)))


def _signed_depth(mask: Mask) -> Floats:
    inside, outside = (cv2.distanceTransform(each, cv2.DIST_L2, 3) for each in (mask, 1 - mask))
    return inside - outside
