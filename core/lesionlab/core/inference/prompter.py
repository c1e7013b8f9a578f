"""Answers boxes and clicks with the prompt network, looking closely at the part that they mean."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from lesionlab.core.editing.clicking import WORK_SIDE, Answer, Click, sampled
from lesionlab.core.editing.document import NO_CHANGE, Patch
from lesionlab.core.editing.shaping import lesion_at, relabel, replace, without_drafted
from lesionlab.core.errors import LesionLabError
from lesionlab.core.inference.runtime import Runtime, start_runtime
from lesionlab.core.io.picture import Picture
from lesionlab.core.masks.arrays import Floats, Mask, Pixels
from lesionlab.core.masks.geometry import NOWHERE, Box
from lesionlab.core.masks.outlines import Lesion, bounds, largest_first, lesions_of, without_holes
from lesionlab.core.models.hints import bump, encode_hints, focus_on
from lesionlab.core.models.library import Model, prompt_model
from lesionlab.core.models.preprocessing import Preprocessing, to_square
from lesionlab.core.prediction import Prediction

BOX_MARGIN, CLICK_MARGIN = 0.3, 0.35
BOX_FLIPS = (None, -1)  # OpenCV's codes
BOX_SLACK = 0.12  # how far an outline may leave its box, as a share of the box
BOX_PEAK = 2.0  # a logit
MIN_OUTLINED_PIXELS = 4
MAP_SIDE = 256
GROWING_REACH = 0.6  # a click further from a lesion than this share of its size finds another
MIDDLE_DEPTH = 0.9  # of the greatest distance from a lesion's outline
BEND_WIDTH, BENT_LOGIT, MAX_GUIDE_LOGIT = 0.08, 2.0, 6.0
MAX_LOOKS = 2
CLOSER_SHARE = 0.4  # it looks again if this share of the area would do
SAMPLES_PER_PIXEL = 3
OUTSIDE_VIEW = "That is outside the view, the part of the image that holds the picture."


@dataclass(frozen=True)
class Scene:
    """What prompts are answered on. `pixels` cover `view`."""

    view: Box
    pixels: Pixels
    width: int
    height: int

    @classmethod
    def of(cls, picture: Picture, preprocessing: Preprocessing) -> "Scene":
        """`preprocessing` is the drafting model's, so that both keep to the same view."""
        assert picture.pixels.shape[:2] == (picture.height, picture.width)
        return cls(*preprocessing.crop(picture), picture.width, picture.height)

    def square(self, focus: Box, side: int) -> Pixels:
        pixels = self.pixels[focus.relative_to(self.view).slices]
        if min(focus.width, focus.height) > SAMPLES_PER_PIXEL * side:
            pixels = cv2.resize(pixels, (SAMPLES_PER_PIXEL * side,) * 2)
        return to_square(pixels, side)


class Prompter:
    def __init__(self, model: Model, runtime: Runtime) -> None:
        self._preprocessing, self._runtime = model.manifest.preprocessing, runtime

    @classmethod
    def start(cls, *, for_batch: bool = False) -> "Prompter":
        """On the processor, where one small look takes less than a frame of the screen."""
        model = prompt_model()
        return cls(model, start_runtime(model, "cpu", for_batch=for_batch))

    def outline(self, scene: Scene, box: Box) -> Prediction:
        """Of the one thing in the box. It is never empty."""
        box = box.within(scene.view)
        if box.is_empty:
            raise LesionLabError(OUTSIDE_VIEW)
        focus, size = focus_on(box, scene.view, BOX_MARGIN), self._preprocessing.size
        inputs = self._inputs(scene, focus, box, None, [])
        looks = [_flipped(self._look(_flipped(inputs, flip)), flip) for flip in BOX_FLIPS]
        logits = cv2.resize(np.mean(looks, axis=0), (size, size))
        allowed = _covering(box.with_edges_moved([-BOX_SLACK] * 2 + [BOX_SLACK] * 2), focus, size)
        logits += max(0, BOX_PEAK - logits[allowed].max())
        lesion = largest_first(((logits > 0) & allowed).view(np.uint8))[0]
        inside = np.zeros(logits.shape, bool)
        inside[lesion.box.slices] = without_holes(lesion.inside)
        if lesion.area * focus.width * focus.height < MIN_OUTLINED_PIXELS * size**2:
            inside = _covering(box, focus, size)
        logits = np.where(inside == (logits > 0), logits, np.where(inside, 1, -1).astype("f"))
        return Prediction(logits, focus, scene.width, scene.height)

    def glance(self, scene: Scene, box: Box) -> Prediction:
        """The network's own answer to a box, from one look."""
        focus = focus_on(box, scene.view, BOX_MARGIN)
        logits = self._look(self._inputs(scene, focus, box, None, []))
        return Prediction(logits, focus, scene.width, scene.height)

    def box(
        self, scene: Scene, mask: Mask, box: Box, label: int, draft: Prediction | None
    ) -> Patch:
        """That outline, in the place of the lesion that it stands for and of the box's drafts."""
        outline = self.outline(scene, box)
        inside = (outline.logits_in(outline.view) > 0).view(np.uint8)
        after = without_drafted(mask, draft, box) if draft else mask.copy()
        patch = replace(after, Patch(outline.view, inside), label)
        after[patch.box.slices] = patch.values
        changed = bounds(after ^ mask)
        return Patch(changed, after[changed.slices])

    def click(
        self,
        scene: Scene,
        mask: Mask,
        clicks: Sequence[Click],
        label: int = 1,
        visible: Box | None = None,
        guide: Prediction | None = None,
    ) -> Patch:
        """Answers the last of `clicks`. `visible` is the part of the image that is on screen.

        `guide` is a draft by a model that knows this kind of image, where the network does not.
        """
        click, view = clicks[-1], scene.view
        if click.pixel.within(view).is_empty:
            raise LesionLabError(OUTSIDE_VIEW)
        if not click.adds and click.holds_in(mask):
            return NO_CHANGE
        clicks = [each for each in clicks[:-1] if each.pixel != click.pixel] + [click]
        if guide:
            return Answer(mask, _bent(guide, click), clicks).patch(label)
        if not click.adds and (whole := _struck_lesion(mask, clicks)):
            return relabel(mask, whole, 0)
        lesion = _lesion_near(mask, click, view)
        focus = (
            view if lesion.is_empty else focus_on(lesion.joined(click.pixel), view, CLICK_MARGIN)
        )
        if visible:
            focus = focus.within(focus_on(visible.joined(click.pixel), view, 0))
        for _ in range(MAX_LOOKS):
            logits = self._look(self._inputs(scene, focus, None, mask[focus.slices], clicks))
            answer = Answer(mask, Prediction(logits, focus, scene.width, scene.height), clicks)
            better = focus_on(lesion.joined(answer.extent), view, CLICK_MARGIN)
            if _is_cut_off(answer.extent, focus, view):
                focus = focus_on(better, view, CLICK_MARGIN)
            elif better.width * better.height < CLOSER_SHARE * focus.width * focus.height:
                focus = better
            else:
                break
        return answer.patch(label)

    def _inputs(
        self, scene: Scene, focus: Box, box: Box | None, mask: Mask | None, clicks: Sequence[Click]
    ) -> Floats:
        size = self._preprocessing.size
        image = self._preprocessing.normalise(scene.square(focus, size))
        return np.dstack([image, encode_hints(focus, size, box, mask, clicks)])

    def _look(self, inputs: Floats) -> Floats:
        return self._runtime.segment(np.ascontiguousarray(inputs[None]), False).checked().logits


def _covering(box: Box, focus: Box, size: int) -> Mask:
    return encode_hints(focus, size, box, None, [])[..., 0] > 0


def _flipped(array: Floats, code: int | None) -> Floats:
    return array if code is None else np.asarray(cv2.flip(array, code))


def _bent(draft: Prediction, click: Click) -> Prediction:
    """With its threshold moved around the click, until that spot has changed sides."""
    logits = cv2.resize(draft.logits, (WORK_SIDE,) * 2).clip(-MAX_GUIDE_LOGIT, MAX_GUIDE_LOGIT)
    around, sign = bump(click, draft.view, WORK_SIDE, BEND_WIDTH), 1 if click.adds else -1
    logits += sign * max(0, BENT_LOGIT - sign * logits.flat[around.argmax()]) * around
    return Prediction(logits, draft.view, draft.width, draft.height)


def _struck_lesion(mask: Mask, clicks: Sequence[Click]) -> Lesion | None:
    """A right-click in the very middle of a lesion removes it, unless a click has confirmed it."""
    lesion = lesion_at(mask, clicks[-1][:2])
    if lesion is None or any(
        each.adds and each.is_on(lesion.inside, lesion.box) for each in clicks
    ):
        return None
    step = 1 + max(lesion.inside.shape) // MAP_SIDE
    depth = cv2.distanceTransform(np.pad(lesion.inside[::step, ::step], 1), cv2.DIST_L2, 5)
    x, y = clicks[-1].pixel.relative_to(lesion.box)[:2]
    return lesion if depth[1 + y // step, 1 + x // step] >= MIDDLE_DEPTH * depth.max() else None


def _lesion_near(mask: Mask, click: Click, view: Box) -> Box:
    """The box of the lesion that the click means to change, found on a small map of the mask."""
    across, down = view.width / MAP_SIDE, view.height / MAP_SIDE
    x, y = (click.x - view.left) / across, (click.y - view.top) / down
    nearest, found = GROWING_REACH, click.pixel if mask[click.pixel.slices].any() else NOWHERE
    for lesion in lesions_of((sampled(mask[view.slices], MAP_SIDE) > 0).view(np.uint8)):
        rows, columns = np.nonzero(lesion.inside)
        gap = np.hypot(columns + (lesion.box.left + 0.5 - x), rows + (lesion.box.top + 0.5 - y))
        if (share := gap.min() / math.sqrt(len(rows))) < nearest and (click.adds or gap.min() < 2):
            nearest, found = share, lesion.box.scaled(across, down).moved(view.left, view.top)
    return found


def _is_cut_off(extent: Box, focus: Box, view: Box) -> bool:
    """Whether the change runs into an edge of the focus that has more of the view behind it."""
    return any(own == edge != limit for own, edge, limit in zip(extent, focus, view, strict=True))
