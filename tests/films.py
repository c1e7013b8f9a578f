"""Short clips with true masks: a camera pans over a drawn wall."""

from functools import cache

import cv2
import numpy as np

from tests.helpers import make_video, picture

WIDTH, HEIGHT = 256, 192
STEADY = [6 * step for step in range(14)]
LOOK_AWAY = [0, 8, 20, *range(50, 290, 30), 300, 300, 300, *range(260, 20, -30), 20, 8, 0]


@cache
def wall():
    """A mole at the left end, and a faint patch beside it that no model takes for a lesion."""
    mole, mask = picture(0, (WIDTH, HEIGHT))
    pixels = np.full((HEIGHT, 3 * WIDTH, 3), mole[:8].mean((0, 1)), np.float32)
    near = cv2.blur(cv2.dilate(mask, np.ones((15, 15), np.uint8)).astype(np.float32), (9, 9))
    pixels[:, :WIDTH] += near[..., None] * (mole - pixels[:, :WIDTH])
    truth = cv2.circle(np.pad(mask, ((0, 0), (0, 2 * WIDTH))), (215, 45), 20, 2, -1)
    pixels[truth == 2] += (6, 14, 20)
    grain = np.random.default_rng(0).normal(1, 0.03, (HEIGHT // 6, WIDTH // 2))
    pixels *= cv2.resize(grain, (3 * WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)[..., None]
    return pixels.clip(0, 255).astype(np.uint8), truth


def film(places=STEADY):
    """The frames, and their masks, in which the mole is 1 and the patch is 2."""
    return [[each[:, left : left + WIDTH].copy() for left in places] for each in wall()]


def make_film(path, places=STEADY):
    frames, masks = film(places)
    make_video(path, frames, "FFV1")
    return masks
