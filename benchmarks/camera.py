"""Clips with true masks, made by moving a camera over a still."""

from collections.abc import Iterator

import cv2
import numpy as np

SIDE = 512  # of a still, on the wall that the camera looks at
SEAM = 28
FRAMES = 100
AWAY = 42, 50, 62, 70  # the frames at which it begins to turn, is away, turns back, and is back
EXPOSURES = 5  # that blur one frame


def wall(still: np.ndarray, mask: np.ndarray, others: list[np.ndarray]) -> tuple[np.ndarray, ...]:
    """The still in the middle of eight that show no lesion, in its colours and with soft seams."""
    pixels = np.zeros((3 * SIDE, 3 * SIDE, 3), np.float32)
    weights = np.full((3 * SIDE, 3 * SIDE, 1), 1e-4, np.float32)
    colour = _lit_mean(still)
    for place, other in enumerate(others[:9]):
        top, left = (max(0, each * SIDE - 2 * SEAM) for each in divmod(place, 3))
        bottom, right = (min(3 * SIDE, (each + 1) * SIDE + 2 * SEAM) for each in divmod(place, 3))
        height, width = other.shape[:2]
        middle = other[height // 6 : -height // 6, width // 5 : -width // 7]
        tile = cv2.resize(middle, (right - left, bottom - top)).astype(np.float32)
        weight = _faded(np.ones(tile.shape[:2], np.uint8))
        pixels[top:bottom, left:right] += weight * tile * colour / _lit_mean(tile)
        weights[top:bottom, left:right] += weight
    pixels /= weights
    still = cv2.resize(still, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    mask = cv2.resize(mask, (SIDE, SIDE), interpolation=cv2.INTER_NEAREST_EXACT)
    lit = cv2.morphologyEx((still.max(2) > 30).view(np.uint8), cv2.MORPH_OPEN, np.ones((9, 9)))
    hull = cv2.fillConvexPoly(0 * lit, cv2.convexHull(cv2.findNonZero(lit)), 1)
    opacity = np.maximum(_faded(hull), cv2.blur(mask.astype(np.float32), (5, 5))[..., None])
    centre = np.s_[SIDE : 2 * SIDE, SIDE : 2 * SIDE]
    pixels[centre] += opacity * (still - pixels[centre])
    return pixels.clip(0, 255).astype(np.uint8), np.pad(mask, SIDE)


def film(
    pixels: np.ndarray, mask: np.ndarray, seed: int, size: tuple[int, int] = (480, 384)
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The camera drifts, shakes, turns, tilts and zooms, the wall ripples, and the light moves."""
    random = np.random.default_rng(seed)
    width, height = size
    x, y = np.meshgrid(np.linspace(-0.5, 0.5, 33), np.linspace(-0.5, 0.5, 33))
    speeds, phases = random.uniform(0.03, 0.14, (20, 3)), random.uniform(0, 7, (20, 3))
    heading, ripple = np.exp(1j * random.uniform(0, 7)), random.uniform(5, 11, 4)
    rows, columns = np.nonzero(mask)
    start = (1.5 * SIDE * (1 + 1j) + columns.mean() + 1j * rows.mean()) / 2

    def waves(time: float) -> np.ndarray:
        """Twenty slow ones, of about -1 to 1."""
        return np.sin(speeds * time + phases).sum(1) / 2

    def looked_at(time: float) -> list[np.ndarray]:
        wave, shake = waves(time), waves(9 * time)
        away = (1 - np.cos(np.pi * np.interp(time, AWAY, (0, 1, 1, 0)))) / 2
        point = (x + 1j * y) / (1 + 0.3 * (wave[0] * x + wave[1] * y))
        point *= 0.85 * np.exp(0.25 * wave[2] + 0.45j * wave[3])
        point += 0.13 * (wave[4] + 1j * wave[5]) + 0.012 * (shake[6] + 1j * shake[7])
        point += 0.018 * wave[8] * np.sin(ripple[0] * point.real + ripple[1] * point.imag)
        point += 0.018j * wave[9] * np.sin(ripple[2] * point.real - ripple[3] * point.imag)
        point = start + SIDE * (point + 1.05 * away * heading)
        return [cv2.resize(each.astype(np.float32), size) for each in (point.real, point.imag)]

    aperture = cv2.resize(np.float32(abs(x) + abs(y)), size) < 0.85
    for frame in range(FRAMES):
        wave = waves(frame)
        moments = frame + np.linspace(-0.3, 0.3, EXPOSURES)
        seen = sum(
            cv2.remap(pixels, *looked_at(each), cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
            / np.float32(EXPOSURES)
            for each in moments
        )
        defocus = max(0.3, 2.5 * wave[10]) * width / 480
        light = np.exp(
            0.3 * wave[11] - 0.7 * ((x - 0.4 * wave[12]) ** 2 + (y - 0.4 * wave[13]) ** 2)
        )
        light = light[..., None] * (1 + 0.05 * wave[14:17])
        seen = cv2.GaussianBlur(seen, (0, 0), defocus) * cv2.resize(np.float32(light), size)
        seen += 2 * random.standard_normal((height, width, 1), np.float32)
        seen = seen.clip(0, 255).astype(np.uint8) * aperture[..., None]
        seen = cv2.imdecode(cv2.imencode(".jpg", seen, [cv2.IMWRITE_JPEG_QUALITY, 80])[1], 1)
        yield seen, cv2.remap(mask, *looked_at(frame), cv2.INTER_NEAREST) * aperture


def _faded(inside: np.ndarray) -> np.ndarray:
    depth = cv2.distanceTransform(np.pad(inside, 1), cv2.DIST_L2, 3)[1:-1, 1:-1]
    return (depth / SEAM).clip(0, 1)[..., None]


def _lit_mean(pixels: np.ndarray) -> np.ndarray:
    return pixels[pixels.max(2) > 30].mean(0)
