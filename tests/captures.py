"""Lays a picture out as video processors do: in a frame, with text, a box and an inset."""

import cv2
import numpy as np

from lesionlab.core.masks.geometry import Box

GREEN = (20, 165, 135)
FRAMES = [(0, 0, 0), (18, 20, 17), (48, 48, 52), (128,) * 3, (255,) * 3, (10, 20, 90), (0, 90, 160)]


def with_corner_box(pixels, colour=GREEN):
    boxed = pixels.copy()
    height, width = pixels.shape[:2]
    boxed[round(0.68 * height) :, : round(0.33 * width)] = colour
    cv2.circle(boxed, (width // 6, round(0.86 * height)), height // 14, (90, 90, 90), 2)
    return boxed


def capture(pixels, seed):
    """Returns it, and where the picture is."""
    random = np.random.default_rng(seed)
    width, height, margin = 960, 540, int(random.choice([0, 0, 12, 30]))
    left = int(random.integers(250, 360))
    view = Box(left, margin, width - int(random.choice([0, 10, 60])), height - margin)
    colour = FRAMES[seed % len(FRAMES)] if seed % 4 else random.integers(256, size=3).tolist()
    screen = np.full((height, width, 3), colour if random.random() < 0.7 else 0, np.uint8)
    screen[:, :left] = colour
    shape = np.ones((view.height, view.width), np.uint8)
    if random.random() < 0.6:  # an octagon
        x, y = (np.minimum(np.arange(n), np.arange(n)[::-1]) for n in (view.width, view.height))
        shape = (x + y[:, None] > 90).astype(np.uint8)
    cv2.copyTo(cv2.resize(pixels, (view.width, view.height)), shape, screen[view.slices])
    ink = (0, 0, 0) if sum(colour) > 450 else (255, 255, 255)
    for line in range(4):
        cv2.putText(screen, "ID 01/02/2020", (10, 25 + 24 * line), 0, 0.6, ink, 1)
    if random.random() < 0.7:
        side, gap = int(random.integers(110, 190)), int(random.choice([0, 8, 30]))
        top = int(random.choice([130, height - side - 10]))
        screen[top : top + side, left - gap - side : left - gap] = cv2.resize(pixels, (side, side))
    elif random.random() < 0.7:
        screen[350:, : left + int(random.choice([-20, 70]))] = GREEN
    if random.random() < 0.3:
        screen, view = screen[:, ::-1], Box(width - view.right, margin, width - left, view.bottom)
    return cv2.imdecode(cv2.imencode(".jpg", screen, [cv2.IMWRITE_JPEG_QUALITY, 88])[1], 1), view
