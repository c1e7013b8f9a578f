"""Batches for the prompt network: a simulated person boxes a lesion, or clicks on a wrong mask."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import cv2
import numpy as np
import torch
from msgspec.structs import replace
from numpy.random import Generator
from torch import Tensor

from lesionlab.core.editing.clicking import Click, deepest_error
from lesionlab.core.io.datasets import Example
from lesionlab.core.masks.arrays import Floats, Mask, Pixels
from lesionlab.core.masks.geometry import Box
from lesionlab.core.masks.outlines import bounds, largest_first
from lesionlab.core.models.hints import encode_hints, focus_on
from lesionlab.core.models.preprocessing import to_square
from lesionlab.core.training.augmentation import augment
from lesionlab.core.training.batches import CACHE_BYTES, Batches, Pool
from lesionlab.core.training.ranks import Ranks
from lesionlab.core.training.recipe import Recipe
from lesionlab.core.training.rough_masks import random_blob, warped, with_blob_at_edge

MAX_SIDE = 640
MIN_LESION_AREA = 30
BOX_SHARE, EXACT_BOX_SHARE, BOX_ERROR = 0.5, 0.45, 0.1
MADE_UP_SHARE = 0.05  # of objects that are no lesion, so that it outlines whatever it is shown
OWN_OPINION_SHARE = 0.08  # of people who want another outline than the data set's
GOING_ON_AFTER_BOX, GOING_ON_AFTER_CLICK = 0.2, 0.45
MAX_CLICKS = 6
WAITING_EPISODES = 32  # so that no image is seen twice in a row


@dataclass
class Episode:
    """One correction, in a square of the network's size."""

    pixels: Pixels
    wanted: Pixels  # coverage from 0 to 255
    box: Box | None = None
    mask: Mask | None = None
    clicks: list[Click] = field(default_factory=list)


class PromptBatches(Batches):
    """Later clicks answer the network's own masks, so a resumed run is not exactly the same."""

    def __init__(self, pools: Sequence[Pool], recipe: Recipe, steps: int) -> None:
        super().__init__(pools, recipe, steps)
        self._pools, self._size = pools, recipe.preprocessing.size
        self._read = lru_cache(maxsize=CACHE_BYTES // (2 * MAX_SIDE**2))(self._read_view)
        self._recolouring = replace(recipe.augmentation, geometry=0, flips=False)
        self._random = np.random.default_rng(recipe.schedule.seed)
        self._shown: list[Episode] = []
        self._waiting: deque[Episode] = deque()

    def stream(
        self, steps: range, ranks: Ranks, device: torch.device
    ) -> Iterator[tuple[Tensor, ...]]:
        return (self.at(step, ranks) for step in steps)

    def at(self, step: int, ranks: Ranks = Ranks()) -> tuple[Tensor, Tensor]:
        """Images with their hints (B, 3 + HINT_CHANNELS, S, S), and the coverage wanted."""
        count = self._recipe.schedule.batch_size
        random = self._random = np.random.default_rng(
            [self._recipe.schedule.seed, step, ranks.rank]
        )
        self._shown = [
            self._waiting.popleft() if len(self._waiting) > WAITING_EPISODES else self._begin(draw)
            for draw in ranks.share(range(step * count, (step + 1) * count))
        ]
        inputs = [
            self._input(
                each, augment(each.pixels, each.wanted, self._size, self._recolouring, random)[0]
            )
            for each in self._shown
        ]
        wanted = np.stack([each.wanted for each in self._shown])
        return _channels_first(np.stack(inputs)), torch.from_numpy(wanted)[:, None] / 255

    def observe(self, logits: Tensor) -> None:
        for episode, grid in zip(self._shown, logits[:, 0].float().cpu().numpy(), strict=True):
            chance = GOING_ON_AFTER_BOX if episode.box else GOING_ON_AFTER_CLICK
            if self._random.random() > chance or len(episode.clicks) >= MAX_CLICKS:
                continue
            answer = (cv2.resize(grid, episode.wanted.shape) > 0).view(np.uint8)
            if episode.mask is not None:  # only what the click asked for is taken
                answer = answer | episode.mask if episode.clicks[-1].adds else answer & episode.mask
            if click := _human_click(answer, (episode.wanted > 127).view(np.uint8), self._random):
                clicks = [*episode.clicks, click]
                self._waiting.append(Episode(episode.pixels, episode.wanted, None, answer, clicks))

    def for_validation(self, example: Example) -> tuple[Tensor, Pixels]:
        """An exact box around all that is lesion."""
        pixels, truth = self._view_of(example)
        box = bounds(truth) if truth.any() else _whole(truth)
        episode = self._cut(pixels, truth, focus_on(box, _whole(truth), 0.3), box=box)
        return _channels_first(self._input(episode, episode.pixels)[None]), episode.wanted

    def _begin(self, draw: int) -> Episode:
        random = self._random
        pixels, truth = _turned(*self._read(self._sources[draw], self._indices[draw]), random)
        lesions = [each for each in largest_first(truth) if each.area >= MIN_LESION_AREA]
        lesion = np.zeros_like(truth)
        if random.random() < (MADE_UP_SHARE if lesions else 0.5):
            lesion = random_blob(truth.shape, random)
            other = random.integers(len(self._sources))
            donor = self._read(self._sources[other], self._indices[other])[0]
            pixels = _painted(pixels, lesion, donor, random)
        elif lesions:
            chosen = lesions[random.integers(len(lesions))]
            lesion[chosen.box.slices] = chosen.inside
        if not lesion.any():
            return self._clicked(pixels, truth, lesion, random_blob(truth.shape, random))
        others, drafted = (truth > lesion).view(np.uint8), lesion
        if has_own_opinion := random.random() < OWN_OPINION_SHARE:
            lesion = _roughened(lesion, random)
            lesion = lesion if lesion.any() else drafted
        if random.random() < BOX_SHARE:
            return self._boxed(pixels, lesion)
        chance = random.random()
        if chance < 0.07:  # it looks like a lesion, and the person says that it is none
            return self._clicked(pixels, others, np.zeros_like(lesion), drafted)
        if chance < 0.37:
            return self._clicked(pixels, others, lesion, np.zeros_like(lesion))
        wrong = drafted if has_own_opinion else _roughened(lesion, random)
        return self._clicked(pixels, others, lesion, wrong)

    def _boxed(self, pixels: Pixels, lesion: Mask) -> Episode:
        random, whole, box = self._random, _whole(lesion), bounds(lesion)
        if random.random() > EXACT_BOX_SHARE:
            moved = box.with_edges_moved(random.uniform(-BOX_ERROR, BOX_ERROR, 4)).within(whole)
            box = box if moved.is_empty else moved
        return self._cut(pixels, lesion, focus_on(box, whole, random.uniform(0.18, 0.6)), box=box)

    def _clicked(self, pixels: Pixels, others: Mask, lesion: Mask, wrong: Mask) -> Episode:
        """`wrong` is the mask that stands where `lesion` should."""
        random, whole = self._random, _whole(lesion)
        click = _human_click(wrong, lesion, random)
        if click is None:
            return self._boxed(pixels, lesion)
        spot, chance = click.pixel, random.random()
        if not wrong.any() and chance < 0.55:
            focus = focus_on(bounds(lesion), whole, np.exp(random.uniform(0, 2.5)))
        elif wrong.any() and chance < 0.1:  # a zoomed view, which shows part of the outline
            reach = random.uniform(0.2, 0.5) * np.sqrt(cv2.countNonZero(wrong | lesion))
            focus = focus_on(spot.grown(round(reach)), whole, 0)
        else:
            known = wrong if wrong.any() and chance < 0.6 else wrong | lesion
            focus = focus_on(bounds(known).joined(spot), whole, random.uniform(0.2, 0.8))
        shown = others if random.random() < 0.7 else np.zeros_like(others)
        return self._cut(pixels, lesion | others, focus, mask=wrong | shown, click=click)

    def _cut(
        self,
        pixels: Pixels,
        wanted: Mask,
        focus: Box,
        box: Box | None = None,
        mask: Mask | None = None,
        click: Click | None = None,
    ) -> Episode:
        size, across, down = self._size, self._size / focus.width, self._size / focus.height
        coverage = to_square(wanted[focus.slices] * np.uint8(255), size)
        episode = Episode(to_square(pixels[focus.slices], size), coverage)
        if box:
            episode.box = box.relative_to(focus).scaled(across, down)
        if mask is not None and click:
            drawn = to_square(mask[focus.slices] * np.uint8(255), size)
            episode.mask = (drawn > 127).view(np.uint8)
            x, y = (click.x - focus.left) * across, (click.y - focus.top) * down
            episode.clicks = [Click(x, y, click.adds)]
        return episode

    def _input(self, episode: Episode, pixels: Pixels) -> Floats:
        hints = encode_hints(_whole(pixels), self._size, episode.box, episode.mask, episode.clicks)
        return np.dstack([self._recipe.preprocessing.normalise(pixels), hints])

    def _read_view(self, pool: int, index: int) -> tuple[Pixels, Mask]:
        return self._view_of(self._pools[pool].training[index])

    def _view_of(self, example: Example) -> tuple[Pixels, Mask]:
        picture, mask = example.load(MAX_SIDE)
        view, pixels = self._recipe.preprocessing.crop(picture)
        scale = min(1, MAX_SIDE / max(view.width, view.height))
        size = max(1, round(view.width * scale)), max(1, round(view.height * scale))
        coverage = (mask[view.slices] > 0) * np.uint8(255)
        pixels, coverage = (
            cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in (pixels, coverage)
        )
        return pixels, (coverage > 127).view(np.uint8)


def _whole(array: Pixels) -> Box:
    return Box(0, 0, array.shape[1], array.shape[0])


def _channels_first(batch: Floats) -> Tensor:
    return torch.from_numpy(batch).permute(0, 3, 1, 2)


def _turned(pixels: Pixels, truth: Mask, random: Generator) -> tuple[Pixels, Mask]:
    pair = [pixels, truth * np.uint8(255)]
    if random.random() < 0.5:
        pair = [cv2.transpose(each) for each in pair]
    if (axis := int(random.integers(-1, 3))) < 2:
        pair = [cv2.flip(each, axis) for each in pair]
    if random.random() < 0.5:
        height, width = pair[1].shape
        matrix = cv2.getRotationMatrix2D((width / 2, height / 2), random.uniform(-45, 45), 1)
        pair = [cv2.warpAffine(each, matrix, (width, height)) for each in pair]
    return pair[0], (pair[1] > 127).view(np.uint8)


def _painted(pixels: Pixels, area: Mask, donor: Pixels, random: Generator) -> Pixels:
    """With part of another image showing through `area`."""
    donor = cv2.flip(cv2.resize(donor, area.shape[::-1]), int(random.integers(-1, 2)))
    opacity = cv2.GaussianBlur(area.astype(np.float32), (0, 0), random.uniform(0.6, 2.5))
    opacity *= random.uniform(0.5, 1)
    return cv2.blendLinear(donor, pixels, opacity, 1 - opacity)


def _roughened(lesion: Mask, random: Generator) -> Mask:
    mask, chance = warped(lesion, np.exp(random.uniform(-3.2, -1.3)), random), random.random()
    return mask if chance < 0.3 else with_blob_at_edge(mask, random, adds=chance < 0.62)


def _human_click(mask: Mask, wanted: Mask, random: Generator) -> Click | None:
    """Near the middle of the largest error, and still inside it."""
    if (best := deepest_error(mask, wanted)) is None or random.random() < 0.4:
        return best
    spread = random.uniform(0.05, 0.3) * np.sqrt(np.count_nonzero(mask != wanted))
    x, y = random.normal((best.x, best.y), spread).clip(0, np.array(mask.shape[::-1]) - 1)
    is_inside = wanted[int(y), int(x)] == best.adds != mask[int(y), int(x)]
    return Click(x, y, best.adds) if is_inside else best
