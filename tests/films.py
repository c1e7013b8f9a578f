"""Short clips with true masks: a camera pans over a drawn wall."""

from functools import cache

import cv2
import numpy as np

from lesionlab.core.editing.document import Document, Patch
from lesionlab.core.io.frame_identity import frame_fingerprint
from lesionlab.core.io.names import frame_name
from lesionlab.core.masks.shapes import outlines_of
from lesionlab.core.review.clip_tracking import save_track
from lesionlab.core.review.review import Review
from lesionlab.core.study.labels import DEFAULT_NAME, label_id
from lesionlab.core.tracking.tracker import TrackedFrame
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


def open_review(folder, reader="A", **options):
    review = Review(folder, reader, **options)
    review.sync()
    return review


def outline(review, name, mask):
    """Corrects and accepts one frame. Returns its lesions' numbers."""
    image = review.open_image(name)
    review.edit(image, lambda document: document.apply(Patch.whole((mask > 0).view(np.uint8))))
    review.edit(image, Document.accept)
    return [each.number for each in image.document.lesions]


def track_truly(clip, truths, numbers):
    """Saves the true masks as a track, which spares a test the networks' time."""
    fingerprints = (frame_fingerprint(clip.reader.frame(each).pixels) for each in numbers)
    frames = [
        TrackedFrame(number, outlines_of(truths[number]), 1.0, fingerprint)
        for number, fingerprint in zip(numbers, fingerprints, strict=True)
    ]
    save_track(clip, frames, dict.fromkeys((1, 2), label_id(DEFAULT_NAME)), "m2unet")


def play(review, clip, numbers):
    for number in numbers:
        clip.note_played(number, review.open_image(frame_name(clip.name, number)).basis.span_id)
