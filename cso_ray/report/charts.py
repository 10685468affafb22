"""Line and bar charts as inline SVG. Every piece of text is escaped."""

from collections.abc import Sequence
from math import ceil, floor, log10
from typing import NamedTuple

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from cso_ray.report.colours import class_colours, css
from cso_ray.report.words import number

WIDTH, HEIGHT = 440, 270
MOST_POINTS = 200  # of one line
_LONGEST_NAME = 24


class Series(NamedTuple):
    name: str
    x: ArrayLike
    y: ArrayLike


class Axis:
    """Places values between two coordinates, and chooses round ticks."""

    def __init__(self, values: np.ndarray, start: float, end: float, *, log: bool = False) -> None:
        self.start, self.end, self.log = start, end, log
        values = values[np.isfinite(self._scaled(values))]
        self.whole = bool((values == values.round()).all())
        ends: list[float] = self._scaled([values.min(), values.max()]).tolist() if len(values) else [0, 1]
        self.low, self.high = ends
        if self.high - self.low <= max(1e-9 * abs(self.high), 1e-300):
            spread = 1 if log else max(abs(self.high) / 10, 1 if self.whole else 1e-300)
            self.low, self.high = self.low - spread * (self.low != 0), self.high + spread

    def _scaled(self, values: ArrayLike) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.log10(values) if self.log else np.asarray(values, float)

    def __call__(self, values: ArrayLike) -> np.ndarray:
        return self.start + (self._scaled(values) - self.low) / (self.high - self.low) * (self.end - self.start)

    def ticks(self) -> list[tuple[float, str]]:
        decades = self.log and self.high - self.low >= 2
        low, high = (10**self.low, 10**self.high) if self.log and not decades else (self.low, self.high)
        power = 10.0 ** floor(log10((high - low) / 5))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= (high - low) / 5)
        step = max(step, 1) if decades or self.whole else step
        values = [index * step for index in range(ceil(low / step), floor(high / step + 1e-9) + 1)]
        values = [10.0**value for value in values] if decades else values
        enough = (digits for digits in range(4, 16) if len({f"{v:.{digits}g}" for v in values}) == len(values))
        digits = next(enough, 16)
        return [(float(self(v)), number(v) if digits == 4 and step >= 1 else f"{v:.{digits}g}") for v in values]


def line_chart(
    lines: Sequence[Series], x_label: str, y_label: str, log_x: bool = False, ringed: tuple[float, float] | None = None
) -> Markup:
    """A line per series, with a legend if there are several."""
    y = Axis(np.concatenate([np.asarray(line.y, float) for line in lines]), HEIGHT - 52, 30)
    left = 14 + 8 * max((len(text) for _, text in y.ticks()), default=1)
    x = Axis(np.concatenate([np.asarray(line.x, float) for line in lines]), left + 6, WIDTH - 26, log=log_x)
    parts = [text_at(0, 13, y_label, "start"), text_at((left + WIDTH) / 2, HEIGHT - 6, x_label)]
    for place, text in y.ticks():
        parts += [f'<path class="rule" d="M{left} {place:.1f}H{WIDTH}"/>', text_at(left - 6, place + 4, text, "end")]
    parts += [text_at(place, HEIGHT - 28, text) for place, text in x.ticks()]
    colours = [css(colour) for colour in class_colours(len(lines))]
    for line, colour in zip(lines, colours, strict=True):
        points = _points(x(line.x), y(line.y))
        parts.append(f'<polyline class="line" points="{" ".join(points)}" stroke="{colour}"/>')
        dots = "".join(f"M{point}h0" for point in (points if len(points) <= 30 else points[-1:]))
        parts.append(f'<path class="dots" d="{dots}" stroke="{colour}"/>')
    if ringed:
        parts.append(f'<circle class="ring" cx="{x(ringed[0]):.1f}" cy="{y(ringed[1]):.1f}" r="8"/>')
    keys = lines if len(lines) > 1 else []
    across = max(1, WIDTH // (30 + 7 * max(len(line.name) for line in lines)))
    for index, line in enumerate(keys):
        key_x, key_y = 6 + index % across * WIDTH / across, HEIGHT + 14 + index // across * 18
        parts.append(f'<circle cx="{key_x:.1f}" cy="{key_y - 4}" r="5" fill="{colours[index]}"/>')
        parts.append(text_at(key_x + 10, key_y, line.name, "start"))
    return svg(parts, HEIGHT + 18 * ceil(len(keys) / across), f"{y_label} against {x_label}")


def bar_chart(names: list[str], values: np.ndarray, colours: np.ndarray, label: str) -> Markup:
    """Horizontal bars from zero, each with its value."""
    names = [name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…" for name in names]
    left = 18 + 8 * max(map(len, names), default=0)
    x = Axis(np.append(values, 0), left, WIDTH - 76)
    pitch = 26 if len(names) <= 12 else 17
    parts = [text_at(0, 13, label, "start")]
    for index, (name, value, end) in enumerate(zip(names, values, x(values), strict=True)):
        middle = 24 + pitch * (index + 0.5)
        box = f'x="{left}" y="{middle - 3 * pitch / 8}" width="{end - left:.1f}" height="{3 * pitch / 4}"'
        parts.append(f'<rect {box} fill="{css(colours[index])}"/>')
        parts += [text_at(left - 6, middle + 4, name, "end"), text_at(end + 6, middle + 4, number(value), "start")]
    return svg(parts, 28 + pitch * len(names), label)


def _points(x: np.ndarray, y: np.ndarray) -> list[str]:
    points = np.column_stack([x, y])
    points = points[np.isfinite(points).all(1)]
    if len(points) > MOST_POINTS:  # keep more of the early points, where a search changes most
        points = points[np.unique(np.geomspace(1, len(points), MOST_POINTS).round().astype(int)) - 1]
    return [f"{across:.1f},{down:.1f}" for across, down in points.tolist()]


def text_at(x: float, y: float, text: str, anchor: str = "middle") -> str:
    return Markup('<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>').format(x, y, anchor, text)


def svg(parts: list[str], height: float, description: str) -> Markup:
    frame = Markup('<svg class="chart" viewBox="0 0 {} {}" role="img" aria-label="{}">{}</svg>')
    return frame.format(WIDTH, height, description, Markup("".join(parts)))
