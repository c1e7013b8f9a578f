"""A clip's frames as the tracker needs them: cut to the view, small, and in either order."""

from collections.abc import Generator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, reduce

import cv2
import numpy as np

from lesionlab.core.errors import LesionLabError
from lesionlab.core.inference.looks import Look, outline_of
from lesionlab.core.inference.predictor import Predictor
from lesionlab.core.io.clips import Clip
from lesionlab.core.io.frame_identity import frame_fingerprint
from lesionlab.core.io.picture import Picture
from lesionlab.core.masks.arrays import Floats, Mask, Pixels
from lesionlab.core.masks.geometry import Box, Views
from lesionlab.core.masks.shapes import Outlines, Shape
from lesionlab.core.models.preprocessing import to_square
from lesionlab.core.models.view import DARK_LEVEL, MAX_FRAME_REDNESS

WORK_SIDE = 480
FIRST_BLOCK, BLOCK_AHEAD, BLOCK_BEHIND = 4, 16, 128  # of frames that are decoded together
FRINGE, PROBE_STEP = 4, 4  # pixels
SHADING_WIDTH, CONTRAST_WIDTH = 16, 24  # in pixels of the small picture
MIN_CONTRAST, MAX_DETAIL, TEXTURE_GAIN = 0.012, 2.5, 45
LOGARITHMS = np.log(np.arange(256, dtype=np.float32) + 16)


class Frame:
    """Whatever is worked out from it is kept, for the other lesions that are followed in it."""

    def __init__(self, number: int, pixels: Pixels, predictor: Predictor) -> None:
        self.number, self.pixels, self._predictor = number, pixels, predictor
        self.box = Box(0, 0, pixels.shape[1], pixels.shape[0])
        self.is_thorough = False  # the model then looks at both sizes, as for a draft
        self.motions: dict[int, Floats] = {}  # of the camera, to its neighbours by their numbers

    @cached_property
    def look(self) -> Look:
        """The model's. A draft's first, small look adds a third to the time."""
        picture = replace(Picture.of(self.pixels), drawn_view=self.box)
        if self.is_thorough:
            prediction, features = self._predictor.analyse(picture)
            return Look(prediction.outline, None, features)
        preprocessing = self._predictor.model.manifest.preprocessing
        square = to_square(preprocessing.crop(picture)[1], preprocessing.size)
        look = self._predictor.runtime.segment(preprocessing.normalise(square)[None], True)
        return look._replace(logits=outline_of(look.checked()))

    @cached_property
    def lit(self) -> Mask:
        """Without the black surround, which stays where it is while the picture moves."""
        return cv2.erode(self._aperture, np.ones((2 * FRINGE + 1,) * 2, np.uint8))

    def depth_at(self, points: Floats) -> Floats:
        """How far inside the picture they are, in pixels."""
        columns, rows = (points // PROBE_STEP + 1).astype(int).T
        height, width = self._depths.shape
        return np.asarray(self._depths[rows.clip(0, height - 1), columns.clip(0, width - 1)])

    def cropped(self, shape: Shape) -> Shape:
        """The part that is in the picture."""
        if all(self.depth_at(ring).min() > PROBE_STEP for ring in shape.rings):
            return shape
        box = shape.box.within(self.box)
        if box.is_empty:
            return Shape()
        inside = np.zeros_like(self._aperture)
        shape.paint(inside, 1)
        return Shape.of_mask(inside[box.slices] & self._aperture[box.slices], box)

    @cached_property
    def texture(self) -> list[Pixels]:
        """Detail without shading, which the light changes. Each level is half the one before."""
        lit = self.lit.astype(np.float32)
        grey = cv2.LUT(cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY), LOGARITHMS) * lit
        shading = _blurred(grey, SHADING_WIDTH) / (_blurred(lit, SHADING_WIDTH) + 1e-3)
        detail = grey - shading * lit
        detail /= _blurred(np.abs(detail), CONTRAST_WIDTH) + MIN_CONTRAST
        finest = cv2.convertScaleAbs(detail.clip(-MAX_DETAIL, MAX_DETAIL), None, TEXTURE_GAIN, 128)
        return [finest, half := cv2.pyrDown(finest), cv2.pyrDown(half)]

    @cached_property
    def _aperture(self) -> Mask:
        """The convex area that holds the tissue, with any shadow or dark lesion in it."""
        red, green, blue = cv2.split(cv2.resize(self.pixels, None, fx=0.5, fy=0.5))
        is_lit = (cv2.max(cv2.max(red, green), blue) > DARK_LEVEL) | (
            cv2.subtract(red, cv2.min(green, blue)) > MAX_FRAME_REDNESS
        )
        lit = cv2.morphologyEx(is_lit.view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
        aperture = np.zeros(self.pixels.shape[:2], np.uint8)
        if rings := cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            cv2.fillConvexPoly(aperture, 2 * cv2.convexHull(np.vstack(rings)), (1,))
        return cv2.dilate(aperture, np.ones((2, 2), np.uint8))

    @cached_property
    def _depths(self) -> Floats:
        probe = np.pad(self._aperture[::PROBE_STEP, ::PROBE_STEP], 1)
        return np.asarray(PROBE_STEP * cv2.distanceTransform(probe, cv2.DIST_L2, 3))


class Footage:
    """Every frame is cut to one view, so that a dark frame does not seem to jump."""

    def __init__(
        self, clip: Clip, predictor: Predictor, views: Views, given: Mapping[int, Outlines]
    ) -> None:
        """The view takes in what a few of the `given` frames show, and all their outlines."""
        self._clip, self._predictor = clip, predictor
        self.fingerprints: dict[int, bytes] = {}  # of the frames read, until they are taken
        numbers, preprocessing = sorted(given), predictor.model.manifest.preprocessing
        found = [shape.box for outlines in given.values() for _, shape in outlines]
        for number in {numbers[0], numbers[len(numbers) // 2], numbers[-1]}:
            picture = clip.frame(number).with_view_from(views)
            found.append(preprocessing.crop(picture)[0])
        self.view = reduce(Box.joined, found).clipped(picture.width, picture.height)
        scale = WORK_SIDE / max(self.view.width, self.view.height)
        self._size = [max(16, round(scale * side)) for side in (self.view.width, self.view.height)]
        across, down = self.view.width / self._size[0], self.view.height / self._size[1]
        self.to_picture = placing(self.view.left, self.view.top, across, down)

    def __len__(self) -> int:
        return len(self._clip)

    def frame(self, number: int) -> Frame:
        pixels = self._clip.frame(number).pixels
        self.fingerprints[number] = frame_fingerprint(pixels)
        pixels = pixels[self.view.slices]
        if pixels.shape[1] > 2 * self._size[0]:  # whole factors are several times quicker
            pixels = cv2.resize(pixels, [2 * side for side in self._size])
        return Frame(
            number, cv2.resize(pixels, self._size, interpolation=cv2.INTER_AREA), self._predictor
        )

    def frames(self, numbers: range) -> Generator[Frame]:
        """Leaves out those that are damaged. Nothing else may read the clip meanwhile."""
        blocks, start, length = [], 0, FIRST_BLOCK
        while start < len(numbers):
            blocks.append(numbers[start : start + length])
            start += length
            length = min(2 * length, BLOCK_AHEAD if numbers.step > 0 else BLOCK_BEHIND)
        with ThreadPoolExecutor(1) as decoder:
            ready: list[Frame] = []
            for block in blocks:
                coming = decoder.submit(self._read, block)
                while ready:
                    yield ready.pop()
                ready = coming.result()
            yield from reversed(ready)

    def _read(self, numbers: range) -> list[Frame]:
        """The last that is wanted comes first."""
        frames = []
        for number in sorted(numbers):
            try:
                frames.append(frame := self.frame(number))
            except LesionLabError:
                continue
            _ = frame.texture  # on this thread, which has time to spare
        return frames[:: -numbers.step]


def placing(left: float, top: float, across: float, down: float) -> Floats:
    """The 3 x 3 matrix that scales, and then moves."""
    return np.array([[across, 0, left], [0, down, top], [0, 0, 1]])


def _blurred(values: Floats, width: float) -> Floats:
    small = cv2.resize(values, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), width / 4), values.shape[::-1])
