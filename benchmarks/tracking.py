"""Tracking, scored and timed: python benchmarks/tracking.py DATA [colondb] [camera] [real] [speed].

`speed` needs `ffmpeg`. It runs SAM 2.1 tiny beside us, which needs `transformers`.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import camera
import numpy as np
from prompts import HARD_SITE, Sam

from lesionlab import api
from lesionlab.core.io.clips import open_clip
from lesionlab.core.io.datasets import read_dataset
from lesionlab.core.masks.metrics import dice
from lesionlab.core.models.library import find_model

from learning import without_repeats

# Each clip, the frame to start from, and a box around the lesion there.
REAL_CLIPS = [
    ("clips/snare.mpg", 0, (150, 125, 255, 212)),
    ("clips/valve.mpg", 0, (152, 74, 245, 160)),
    ("as-published/video/colonoscopy.mp4", 14, (90, 140, 250, 300)),
]
SAM_FRAMES = 3


def colondb(data: Path, model: api.Model) -> None:
    loaded = [each.load() for each in without_repeats(data / "polyp/colondb/test")]
    frames, truths = [each.pixels for each, _ in loaded], [each > 0 for _, each in loaded]
    results = model.track(frames, {number: truths[number] for number in range(0, len(frames), 5)})
    others = [each for each in results if not each.is_given]
    scores = np.array([dice(each.mask, truths[each.frame]) for each in others])
    alone = [dice(model.segment(frames[each.frame]).mask, truths[each.frame]) for each in others]
    is_unsure = np.array([each.is_unsure for each in others])
    print(
        f"ColonDB, {len(others)} frames between every fifth: {scores.mean():.3f}, and "
        f"{np.mean(alone):.3f} alone. {is_unsure.mean():.0%} are called unsure, "
        f"and {is_unsure[scores < 0.7].mean():.0%} of those under 0.7."
    )


def filmed(data: Path, which: slice) -> Iterator[tuple[tuple[np.ndarray, ...], ...]]:
    """A clip's frames and true masks, for each of these hard stills."""
    preprocessing = find_model(None).manifest.preprocessing

    def views(name: str, prefix: str = "") -> list[tuple[np.ndarray, np.ndarray]]:
        chosen = (
            each for each in read_dataset(data / name).examples if each.name.startswith(prefix)
        )
        cropped = (
            (preprocessing.crop(each), mask) for each, mask in (one.load() for one in chosen)
        )
        return [
            (pixels, (mask[view.slices] > 0).view(np.uint8)) for (view, pixels), mask in cropped
        ]

    walls = [pixels for pixels, _ in views("polyp/polyp-free/val", "normal")]
    stills = [each for each in views(HARD_SITE) if each[1].any()]
    for seed in range(len(stills))[which]:
        others = [walls[each] for each in np.random.default_rng(seed).permutation(len(walls))]
        yield tuple(zip(*camera.film(*camera.wall(*stills[seed], others), seed), strict=True))


def moving_camera(data: Path, model: api.Model) -> None:
    """On the odd stills. The even ones chose the settings."""
    rows = []
    for frames, truths in filmed(data, np.s_[1::2]):
        is_missed = dice(model.segment(frames[0]).mask, truths[0]) < 0.5
        for each in model.track(frames, {0: truths[0]})[1:]:
            truth = truths[each.frame]
            rows.append((dice(each.mask, truth), truth.any(), is_missed))
    scores, is_visible, is_missed = map(np.array, zip(*rows, strict=True))
    clips = len(rows) // (camera.FRAMES - 1)
    print(
        f"A moving camera, {clips} clips: {scores[is_visible].mean():.3f} where the "
        f"lesion is in sight, and {scores[is_visible & is_missed].mean():.3f} in the "
        f"{is_missed.sum() // (camera.FRAMES - 1)} clips whose first frame the model gets wrong. "
        f"{scores[~is_visible].mean():.0%} of the other frames are empty."
    )


def real(data: Path, model: api.Model) -> None:
    """The way back is given only the last mask of the way there."""
    for name, start, box in REAL_CLIPS:
        with open_clip(data / name) as clip:
            frames = [each.pixels for each in clip.frames()][start:]
        first = model.segment(frames[0], box=box).mask
        there = [each.mask for each in model.track(frames, {0: first})]
        last = max(number for number, mask in enumerate(there) if mask.any())
        back = model.track(frames[: last + 1], {last: there[last]})[0].mask
        steadiness = np.median([dice(*there[each : each + 2]) for each in range(last)])
        print(
            f"{name}: back from frame {start + last} at {dice(back, first):.3f}; "
            f"median Dice between neighbours {steadiness:.3f}"
        )


def in_high_definition(source: Path, target: Path, *options: str) -> Path:
    filters = "scale=1584:1080,pad=1920:1080,setsar=1"
    encoding = "-c:v", "libx264", "-preset", "veryfast", "-g", "30", "-crf", "20", *options
    subprocess.run(
        ["ffmpeg", "-v", "quiet", "-i", source, "-vf", filters, *encoding, target], check=True
    )
    return target


def speed(data: Path, model: api.Model) -> None:
    """From the file, with every mask made. SAM only encodes a frame and answers one box."""
    sam = Sam()
    with tempfile.TemporaryDirectory() as folder:
        for name, _, box in REAL_CLIPS[:2]:
            video = in_high_definition(data / name, Path(folder, f"{Path(name).stem}.mp4"))
            box = [round(4.5 * each) for each in box]
            with open_clip(video) as clip:
                frames = [clip.frame(each).pixels for each in range(SAM_FRAMES + 1)]
            first = model.segment(frames[0], box=box).mask
            model.segment(np.zeros_like(frames[0]))  # loads the network's second size
            start = time.perf_counter()
            count = len([each.mask.any() for each in model.track(video, {0: first})])
            ours, times = count / (time.perf_counter() - start), []
            for pixels in frames:
                start = time.perf_counter()
                sam.see(pixels)
                sam.outline([box])
                times.append(time.perf_counter() - start)
            theirs = 1 / np.median(times[1:])
            print(
                f"{name} at 1080p: {ours:.1f} frames a second, "
                f"{ours / theirs:.0f} times SAM 2.1 tiny's {theirs:.2f}"
            )


if __name__ == "__main__":
    parts = {"colondb": colondb, "camera": moving_camera, "real": real, "speed": speed}
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]), api.load_model())
