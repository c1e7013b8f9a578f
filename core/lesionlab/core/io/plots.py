"""Small plots as SVG, for pages that must stand alone."""

import math
from collections.abc import Mapping, Sequence
from html import escape

import numpy as np

WIDTH, HEIGHT = 460, 280
LEFT, RIGHT, TOP, BOTTOM = 56, 14, 26, 44
# Okabe and Ito's, which hold up under colour blindness.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")

Points = Sequence[tuple[float, float]]


def histogram(values: Sequence[float], edges: Sequence[float], title: str, across: str) -> str:
    counts = np.histogram(values, edges)[0].tolist()
    axes, bars = _Axes((edges[0], edges[-1]), (0, max(*counts, 4))), []
    for low, high, count in zip(edges, edges[1:], counts, strict=False):
        left, top = axes.x(low), axes.y(count)
        bars.append(
            f'<rect x="{left:.1f}" y="{top:.1f}" width="{axes.x(high) - left - 1:.1f}" '
            f'height="{axes.y(0) - top:.1f}" fill="{COLOURS[0]}"/>'
        )
    return axes.figure(bars, title, across, "Images")


def scatter(
    series: Mapping[str, Points], title: str, across: str, up: str, levels: Sequence[float] = ()
) -> str:
    """`levels` are drawn as dashed lines. Several series get a key."""
    xs, ys = zip(*(point for points in series.values() for point in points), strict=True)
    axes, marks = _Axes((0, max(xs)), (min(0, *ys, *levels), max([*ys, *levels]))), []
    left = LEFT
    for place, (name, points) in enumerate(series.items()):
        colour = COLOURS[place % len(COLOURS)]
        dots = (f'<circle cx="{axes.x(x):.1f}" cy="{axes.y(y):.1f}" r="3"/>' for x, y in points)
        marks.append(f'<g fill="{colour}" fill-opacity=".65">{"".join(dots)}</g>')
        if len(series) > 1:
            marks.append(f'<text x="{left}" y="14" fill="{colour}">● {escape(name)}</text>')
            left += 7 * len(name) + 24
    marks += [_level(axes.y(each), 'stroke="#444" stroke-dasharray="5 4"') for each in levels]
    return axes.figure(marks, title, across, up)


class _Axes:
    def __init__(self, across: tuple[float, float], up: tuple[float, float]) -> None:
        self._across, self._up = _ticks(*across), _ticks(*up)

    def x(self, value: float) -> float:
        return float(np.interp(value, (self._across[0], self._across[-1]), (LEFT, WIDTH - RIGHT)))

    def y(self, value: float) -> float:
        return float(np.interp(value, (self._up[0], self._up[-1]), (HEIGHT - BOTTOM, TOP)))

    def figure(self, marks: Sequence[str], title: str, across: str, up: str) -> str:
        parts = []
        for tick in self._up:
            parts.append(_level(self.y(tick), 'stroke="#ddd"'))
            parts.append(_text(f"{tick:g}", LEFT - 6, self.y(tick) + 4, "end"))
        parts += [_text(f"{e:g}", self.x(e), HEIGHT - BOTTOM + 16) for e in self._across]
        parts.append(_text(across, (LEFT + WIDTH - RIGHT) / 2, HEIGHT - 8))
        parts.append(f'<g transform="rotate(-90)">{_text(up, (BOTTOM - HEIGHT - TOP) / 2, 14)}</g>')
        return (
            f'<figure style="max-width:{WIDTH}px"><svg width="{WIDTH}" height="{HEIGHT}" '
            f'font-size="12" role="img" aria-label="{escape(title)}">{"".join([*parts, *marks])}'
            f"</svg><br>{escape(title)}</figure>\n"
        )


def _level(y: float, style: str) -> str:
    return f'<path d="M{LEFT} {y:.1f}H{WIDTH - RIGHT}" {style}/>'


def _text(text: str, x: float, y: float, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(text)}</text>'


def _ticks(low: float, high: float) -> list[float]:
    """Round numbers that take in both."""
    high = high if high > low else low + 1
    power = 10.0 ** math.floor(math.log10((high - low) / 5))
    step = next(each * power for each in (1, 2, 5, 10) if (high - low) / (each * power) <= 6)
    return [step * each for each in range(math.floor(low / step), math.ceil(high / step) + 1)]
