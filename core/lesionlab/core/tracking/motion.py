"""Carries an outline from one frame to another by optical flow, and says how well that fits."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from lesionlab.core.masks.arrays import Floats, Pixels
from lesionlab.core.masks.geometry import Box
from lesionlab.core.masks.shapes import Shape
from lesionlab.core.tracking.frames import Frame, placing

STILL = np.eye(3)
PATCH = 96  # flow is found between squares of this side, and lengths below are in their pixels
CENTRES = np.dstack(np.meshgrid(*[np.arange(PATCH, dtype=np.float32) + 0.5] * 2))
FLAT = np.uint8(128)
MARGIN, MIN_REACH = 0.35, 0.3  # shares of the lesion and of the frame
RIM, MIN_JUDGED_RADIUS = 0.35, 21  # how much around a lesion is compared
FLOW_SMOOTHING = 4.0
MIN_POINTS, MIN_POINTS_TO_SHEAR, MIN_JUDGED_PIXELS = 12, 60, 100
MAX_STRETCH = 1.4
MIN_VISIBLE = 0.04
AT_EDGE = 8  # pixels of the frame
MAX_REVEALED = 0.03  # of the lesion's width
SWING_MARGIN = 20
WORN_FIT, BROKEN_FIT = 0.72, 0.3
TRUST_AFTER_RENEWAL = 0.95


class Carried(NamedTuple):
    shape: Shape
    affine: Floats  # 3 x 3, from the first frame to the second
    fit: float  # the correlation of the two frames, on and around the lesion
    visible: float  # the share of the lesion that is in the picture
    is_whole: bool = True  # no part has come into the picture that the template lacks


class Template:
    """A lesion and its surroundings in one frame."""

    def __init__(self, frame: Frame, shape: Shape) -> None:
        self.frame, self.shape = frame, shape
        box = shape.box.within(frame.box)
        side = max(
            (1 + 2 * MARGIN) * math.sqrt(box.width * box.height),
            (1 + MARGIN / 2) * max(box.width, box.height),
            MIN_REACH * frame.box.width,
        )
        left, top = (box.left + box.right - side) / 2, (box.top + box.bottom - side) / 2
        self._to_frame = placing(left, top, side / PATCH, side / PATCH)
        self._patch, self._lit = _cut(frame, self._to_frame)
        self._outline = shape.moved(np.linalg.inv(self._to_frame))
        self._inside = self._outline.inside(Box(0, 0, PATCH, PATCH), PATCH, PATCH) > 0
        radius = math.sqrt(self._inside.sum() / math.pi)
        away = cv2.distanceTransform((~self._inside).view(np.uint8), cv2.DIST_L2, 3)
        self._is_cut = frame.depth_at(np.vstack(shape.rings)) <= AT_EDGE
        self._judged = (away < max(RIM * radius, MIN_JUDGED_RADIUS - radius)) & self._lit

    def carry(self, frame: Frame, guess: Floats) -> Carried:
        """`guess` is roughly how the lesion has moved."""
        to_frame = guess @ self._to_frame
        patch, lit = _cut(frame, to_frame)
        flow = _flow(np.where(lit, self._patch, FLAT), np.where(self._lit, patch, FLAT))
        change = _fitted(flow, self._judged & lit, may_shear=True)
        rigid = cv2.transform(CENTRES, change[:2]) - CENTRES
        bending = (flow - rigid) * (lit & self._lit)[..., None]
        flow = rigid + cv2.GaussianBlur(bending, (0, 0), FLOW_SMOOTHING)
        rings = tuple(ring + _sampled(flow, ring[None])[0] for ring in self._outline.rings)
        shape = Shape(rings).moved(to_frame)
        revealed = frame.depth_at(np.vstack(shape.rings)) * self._is_cut
        return Carried(
            shape,
            to_frame @ change @ np.linalg.inv(self._to_frame),
            _correlation(self._patch, _sampled(patch, CENTRES + flow), self._judged & lit),
            float((self._inside & lit).sum() / max(1, (self._inside & self._lit).sum())),
            bool(revealed.mean() < MAX_REVEALED * math.sqrt(shape.area)),
        )

    def align(self, frame: Frame, guess: Floats) -> Carried:
        """From a poorer guess than `carry` needs."""
        return self.carry(frame, self.carry(frame, self.carry(frame, guess).affine).affine)


class Carrier:
    """Carries a shape along neighbouring frames.

    Each is compared with the same template for as long as that fits, so errors do not add up.
    """

    def __init__(
        self, template: Template, start: Carried | None = None, at: Frame | None = None
    ) -> None:
        """It begins at the template's own frame, or else as `start` in the frame `at`."""
        self._template, self._frame = template, at or template.frame
        self._last = start or Carried(template.shape, STILL, 1.0, 1.0)
        self._trust, self._earlier_motion = 1.0, STILL
        self._is_whole = True
        self.has_left = False  # over the edge of the picture

    def step(self, frame: Frame) -> Carried | None:
        """With the fit and the motion of the whole way. None once the lesion is lost."""
        moved, last = _camera_motion(self._frame, frame), self._last
        carried = self._template.carry(frame, moved @ last.affine)
        if carried.fit < WORN_FIT and self._template.frame is not self._frame:
            template = Template(self._frame, last.shape)
            if (anew := template.carry(frame, moved)).fit > carried.fit:
                self._trust = TRUST_AFTER_RENEWAL * min(self._trust, max(last.fit, WORN_FIT))
                self._is_whole &= last.is_whole
                self._earlier_motion = last.affine @ self._earlier_motion
                self._template, carried = template, anew
        self._frame, self._last = frame, carried
        self.has_left = (
            carried.visible < MIN_VISIBLE or carried.shape.box.within(frame.box).is_empty
        )
        if self.has_left or carried.fit < BROKEN_FIT:
            return None
        affine = carried.affine @ self._earlier_motion
        fit, is_whole = min(self._trust, carried.fit), self._is_whole and carried.is_whole
        return carried._replace(affine=affine, fit=fit, is_whole=is_whole)


def _camera_motion(before: Frame, after: Frame) -> Floats:
    """Found once for every lesion, and for both directions."""
    if after.number not in before.motions:
        before.motions[after.number] = motion = _whole_motion(before, after)
        after.motions[before.number] = np.linalg.inv(motion)
    return before.motions[after.number]


def _whole_motion(before: Frame, after: Frame) -> Floats:
    to_frame = placing(0, 0, before.box.width / PATCH, before.box.height / PATCH)
    (first, lit), second = _cut(before, to_frame), _cut(after, to_frame)[0]
    change = _fitted(_flow(first, second, is_rough=True), lit, may_shear=False)
    options = [to_frame @ change]
    if _likeness(first, lit, after, options[0]) < WORN_FIT:  # the flow may have fallen short
        shifted = to_frame @ _swing(first, second)
        second, still_lit = _cut(after, shifted)
        flow = _flow(first, second, is_rough=True)
        options.append(shifted @ _fitted(flow, lit & still_lit, may_shear=False))
        options.sort(key=lambda each: -_likeness(first, lit, after, each))
    return np.asarray(options[0] @ np.linalg.inv(to_frame))


def _swing(first: Pixels, second: Pixels) -> Floats:
    """Where the middle of the picture has gone in a fast turn, which blurs it."""
    first, second = (cv2.GaussianBlur(each, (0, 0), 1.5) for each in (first, second))
    middle = first[SWING_MARGIN:-SWING_MARGIN, SWING_MARGIN:-SWING_MARGIN]
    second = np.pad(second, SWING_MARGIN // 2, constant_values=FLAT)
    scores = cv2.matchTemplate(second, middle, cv2.TM_CCOEFF_NORMED)
    across, down = np.subtract(cv2.minMaxLoc(scores)[3], (len(scores) - 1) / 2)
    return placing(across, down, 1, 1)


def _likeness(patch: Pixels, lit: Floats, frame: Frame, to_frame: Floats) -> float:
    other, is_lit = _cut(frame, to_frame)
    return _correlation(patch, other, lit & is_lit)


def _flow(first: Pixels, second: Pixels, *, is_rough: bool = False) -> Floats:
    flow = cv2.DISOpticalFlow_create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    flow.setFinestScale(1 if is_rough else 0)
    flow.setGradientDescentIterations(8)
    flow.setPatchSize(12)
    flow.setPatchStride(6)
    return flow.calc(first, second, None)


def _cut(frame: Frame, to_frame: Floats) -> tuple[Pixels, Floats]:
    """A patch's texture, and where it is in the picture."""
    step = math.sqrt(abs(np.linalg.det(to_frame)))
    level = min(round(math.log2(max(step, 1))), len(frame.texture) - 1)
    by_centres = (placing(-0.5, -0.5, 1, 1) @ to_frame @ placing(0.5, 0.5, 1, 1))[:2]
    size, flags = (PATCH, PATCH), cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    patch = cv2.warpAffine(
        frame.texture[level], by_centres / 2**level, size, flags=flags, borderValue=int(FLAT)
    )
    return patch, cv2.warpAffine(frame.lit, by_centres, size, flags=flags) > 0


def _sampled(grid: Floats, points: Floats) -> Floats:
    return cv2.remap(grid, points - 0.5, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _fitted(flow: Floats, where: Floats, *, may_shear: bool) -> Floats:
    """The one motion that most of the flow agrees with."""
    sparse = np.s_[1::3, 1::3]
    starts, moves = CENTRES[sparse][where[sparse]], flow[sparse][where[sparse]]
    if len(starts) < MIN_POINTS:
        return STILL
    shears = may_shear and len(starts) > MIN_POINTS_TO_SHEAR
    estimate = cv2.estimateAffine2D if shears else cv2.estimateAffinePartial2D
    affine = estimate(starts, starts + moves, ransacReprojThreshold=1.2, maxIters=100)[0]
    return np.vstack([affine, STILL[2]]) if is_plausible(affine, MAX_STRETCH) else STILL


def is_plausible(affine: Floats | None, max_stretch: float) -> bool:
    if affine is None or not np.isfinite(affine).all():
        return False
    most, least = cv2.SVDecomp(affine[:2, :2])[0].ravel().tolist()
    return bool(1 / max_stretch < least and most < max_stretch)


def _correlation(first: Pixels, second: Pixels, where: Floats) -> float:
    if where.sum() < MIN_JUDGED_PIXELS:
        return 0.0
    one, other = (
        cv2.GaussianBlur(each, (0, 0), 1)[where].astype(float) for each in (first, second)
    )
    one, other = one - one.mean(), other - other.mean()
    return float(one @ other / (math.sqrt((one @ one) * (other @ other)) + 1e-3))
