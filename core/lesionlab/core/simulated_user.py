"""Scores boxes and clicks, as made by someone who knows the true mask."""

import zlib
from dataclasses import dataclass

import numpy as np

from lesionlab.core.editing.clicking import deepest_error
from lesionlab.core.inference.prompter import Prompter, Scene
from lesionlab.core.masks.arrays import Mask
from lesionlab.core.masks.geometry import Box
from lesionlab.core.masks.metrics import dice
from lesionlab.core.masks.outlines import largest_first
from lesionlab.core.prediction import Prediction

BOX_ERROR = 0.08
MIN_BOXED_SHARE = 0.01  # of the largest lesion: nobody would box a speck


def boxes_around(truth: Mask, seed: str) -> dict[str, list[Box]]:
    """One a lesion: exact, and with each edge off by up to `BOX_ERROR` of the box's size."""
    lesions, random = (
        largest_first(truth),
        np.random.default_rng(zlib.crc32(seed.encode(errors="replace"))),
    )
    exact = [each.box for each in lesions if each.area >= MIN_BOXED_SHARE * lesions[0].area]
    moved = [box.with_edges_moved(random.uniform(-BOX_ERROR, BOX_ERROR, 4)) for box in exact]
    return {"box": exact, "imprecise_box": moved}


@dataclass(frozen=True)
class SimulatedUser:
    prompter: Prompter
    scene: Scene
    truth: Mask
    guide: Prediction | None = None

    def dice_of_boxes(self, boxes: list[Box]) -> float:
        """Of what the boxes alone outline."""
        mask = np.zeros_like(self.truth)
        for box in boxes:
            if self._is_in_view(box):
                mask |= self.prompter.outline(self.scene, box).mask()
        return dice(mask, self.truth)

    def dice_by_clicks(self, draft: Mask, count: int) -> list[float]:
        """Before the first click, and after each."""
        mask, clicks = draft.copy(), []
        dices = [dice(mask, self.truth)]
        view = self.scene.view
        for _ in range(count):
            if click := deepest_error(mask[view.slices], self.truth[view.slices]):
                clicks.append(click._replace(x=click.x + view.left, y=click.y + view.top))
                patch = self.prompter.click(self.scene, mask, clicks, guide=self.guide)
                mask[patch.box.slices] = patch.values
            dices.append(dice(mask, self.truth))
        return dices

    def _is_in_view(self, box: Box) -> bool:
        return not box.within(self.scene.view).is_empty
