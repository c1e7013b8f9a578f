"""Pictures that the program draws itself, for the demo and the tests. They show no patient."""

from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from lesionlab.core.io.atomic import write_atomically
from lesionlab.core.io.stills import encode
from lesionlab.core.masks.arrays import Floats, Mask, Pixels

DEMO_IMAGES = 8


def draw(seed: int, width: int = 768, height: int = 576) -> tuple[Pixels, Mask]:
    """Skin with a mole for even seeds, and mucosa with a polyp for odd ones."""
    random = np.random.default_rng(seed)
    x, y = np.meshgrid(np.linspace(-1, 1, width) * width / height, np.linspace(-1, 1, height))
    across, down = x - random.uniform(-0.35, 0.35), y - random.uniform(-0.25, 0.25)
    is_skin, angle = seed % 2 == 0, np.arctan2(down, across)
    ripple = sum(
        random.uniform(0, 0.2 / k) * np.sin(k * angle + random.uniform(0, 7)) for k in range(2, 8)
    )
    radius = random.uniform(0.3, 0.45) * (1 + ripple * (1.3 if is_skin else 0.5))
    distance = np.hypot(across, down) / radius
    colours = _skin(distance, random) if is_skin else _mucosa(distance, across + down, random)
    colours *= (1 - (0.05 if is_skin else 0.2) * (x**2 + y**2))[..., None]
    colours += random.normal(0, 1.5, colours.shape)
    return colours.clip(0, 255).astype(np.uint8), (distance < 1).view(np.uint8)


def write_demo(folder: Path) -> None:
    for seed in range(DEMO_IMAGES):
        path = folder / f"synthetic-{seed + 1}-{'polyp' if seed % 2 else 'skin'}.jpg"
        if not path.exists():
            pixels = draw(seed)[0]
            cv2.putText(
                pixels,
                "SYNTHETIC",
                (14, 30),
                cv2.FONT_HERSHEY_SIMPLEX,
                0.7,
                (255,) * 3,
                1,
                cv2.LINE_AA,
            )
            write_atomically(path, encode(pixels, ".jpg"))


def _noise(like: Floats, cells: int, random: Generator) -> Floats:
    grid = random.normal(0, 1, (cells, cells * like.shape[1] // like.shape[0] + 1))
    return cv2.resize(grid, like.shape[::-1], interpolation=cv2.INTER_CUBIC)


def _skin(distance: Floats, random: Generator) -> Floats:
    mottle = 0.1 * _noise(distance, 14, random) + 0.07 * _noise(distance, 70, random)
    pigment = ((1.04 - distance) * 9).clip(0, 1) * (0.95 - 0.35 * distance + mottle).clip(0, 1)
    skin = np.array([222, 180, 160]) * (1 + 0.012 * _noise(distance, 50, random))[..., None]
    return np.asarray(skin + (np.array([72, 38, 26]) - skin) * pigment[..., None])


def _mucosa(distance: Floats, slant: Floats, random: Generator) -> Floats:
    vessels = np.exp(
        -np.square(_noise(distance, 9, random) + 0.2 * _noise(distance, 30, random)) / 0.004
    )
    wall = np.array([214, 128, 104]) * (1 + 0.07 * _noise(distance, 4, random))[..., None]
    wall *= 1 - vessels[..., None] * np.array([0.05, 0.2, 0.16])
    wall *= (1 - 0.55 * np.exp(-np.square((distance - 1) * 4.5)) * (0.6 + slant).clip(0.3, 1))[
        ..., None
    ]
    dome = np.sqrt((1 - distance**2).clip(0))
    light = 0.66 + 0.38 * dome - 0.2 * slant + 0.025 * _noise(distance, 90, random)
    polyp = np.array([236, 132, 108]) * light[..., None]
    polyp += (
        150
        * ((_noise(distance, 60, random) + 2 * dome - 2 * slant - 4.2) * 3).clip(0, 1)[..., None]
    )
    return np.asarray(wall + (polyp - wall) * ((1.01 - distance) * 50).clip(0, 1)[..., None])
