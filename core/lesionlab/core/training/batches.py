"""Training batches. Each depends only on the seed and its step, so a resumed run is exact."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from lesionlab.core.io.datasets import Example
from lesionlab.core.masks.arrays import Pixels
from lesionlab.core.models.preprocessing import Preprocessing, to_square
from lesionlab.core.system.parallel import map_in_order
from lesionlab.core.training.augmentation import augment, cut_patches
from lesionlab.core.training.pasting import paste
from lesionlab.core.training.ranks import Ranks
from lesionlab.core.training.recipe import Recipe

ZOOM_HEADROOM = 1.25  # images are kept larger than the input, so that zooming in stays sharp
CACHE_BYTES = 4 << 30
DONORS_TRIED = 8


@dataclass(frozen=True)
class Pool:
    """The examples of one source. `weight` sets its share of the batches."""

    name: str
    training: Sequence[Example]
    validation: Sequence[Example]
    weight: float = 1.0
    donors: Sequence[str] = ()  # names of the pools whose lesions may be pasted onto its images


def load_square(example: Example, preprocessing: Preprocessing, side: int) -> tuple[Pixels, Pixels]:
    """The network's view of an example, and its lesion coverage from 0 to 255."""
    picture, mask = example.load(side)
    view, pixels = preprocessing.crop(picture)
    coverage = (mask[view.slices] > 0) * np.uint8(255)
    return to_square(pixels, side), to_square(coverage, side)


class Batches:
    def __init__(self, pools: Sequence[Pool], recipe: Recipe, steps: int) -> None:
        self._recipe = recipe
        side = round(recipe.preprocessing.size * ZOOM_HEADROOM)

        @lru_cache(maxsize=CACHE_BYTES // (4 * side * side))
        def load(pool: int, index: int) -> tuple[Pixels, Pixels]:
            return load_square(pools[pool].training[index], recipe.preprocessing, side)

        self._load = load
        self._donors = [
            [
                (number, index)
                for number, donor in enumerate(pools)
                if donor.name in pool.donors
                for index in range(len(donor.training))
            ]
            for pool in pools
        ]
        weights = np.array([pool.weight for pool in pools])
        schedule = recipe.schedule
        random = np.random.default_rng(schedule.seed)
        draws = steps * schedule.batch_size
        self._sources = random.choice(len(pools), draws, p=weights / weights.sum())
        # Each pool is dealt out in whole shuffled passes, so no image is left unseen by chance.
        self._indices = np.zeros(draws, int)
        for number, pool in enumerate(pools):
            slots = np.flatnonzero(self._sources == number)
            passes = range(len(slots) // len(pool.training) + 1)
            order = np.concatenate([random.permutation(len(pool.training)) for _ in passes])
            self._indices[slots] = order[: len(slots)]

    def stream(
        self, steps: range, ranks: Ranks, device: torch.device
    ) -> Iterator[tuple[Tensor, ...]]:
        """For a GPU, they are made ahead on other threads. A CPU has no core to spare for that."""

        def ready(step: int) -> tuple[Tensor, ...]:
            batch = self.at(step, ranks)
            return tuple(each.pin_memory() for each in batch) if device.type == "cuda" else batch

        if device.type == "cpu":
            return map(ready, steps)
        return map_in_order(ready, steps, for_gpu=True)

    def at(self, step: int, ranks: Ranks = Ranks()) -> tuple[Tensor, Tensor]:
        """Images (B, 3, S, S) and lesion coverage (B, 1, S, S) from 0 to 1."""
        recipe, count = self._recipe, self._recipe.schedule.batch_size
        scales, draws = recipe.augmentation.scales, range(step * count, (step + 1) * count)
        size = max(2, round(recipe.preprocessing.size * scales[step % len(scales)] / 32)) * 32
        pairs = [self._augmented(draw, size) for draw in ranks.share(draws)]
        squares, coverage = (np.stack(part) for part in zip(*pairs, strict=True))
        random = np.random.default_rng([recipe.schedule.seed, step, ranks.rank + 1])
        cut_patches(squares, coverage, recipe.augmentation, random)
        images = torch.from_numpy(recipe.preprocessing.normalise(squares)).permute(0, 3, 1, 2)
        return images, torch.from_numpy(coverage)[:, None] / 255

    def observe(self, logits: Tensor) -> None:
        """Is given the network's answer to each batch."""

    def for_validation(self, example: Example) -> tuple[Tensor, Pixels]:
        """A batch of one, and its lesion coverage from 0 to 255."""
        preprocessing = self._recipe.preprocessing
        square, coverage = load_square(example, preprocessing, preprocessing.size)
        return torch.from_numpy(preprocessing.normalise(square[None])).permute(0, 3, 1, 2), coverage

    def _augmented(self, draw: int, size: int) -> tuple[Pixels, Pixels]:
        settings, pool = self._recipe.augmentation, int(self._sources[draw])
        random = np.random.default_rng([self._recipe.schedule.seed, draw])
        pair, donors = self._load(pool, int(self._indices[draw])), self._donors[pool]
        # As many again get a decoy.
        if donors and not pair[1].any() and (chance := random.random()) < 2 * settings.paste:
            for index in random.integers(len(donors), size=DONORS_TRIED):
                donor = self._load(*donors[index])
                if pasted := paste(pair[0], *donor, random, decoy=chance >= settings.paste):
                    pair = pasted
                    break
        return augment(*pair, size, settings, random)
