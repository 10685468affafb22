"""The sizes of each class, and the shares of each group. Each is a whole SVG document, which a page may inline."""

import re
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from cso_ray.report.charts import WIDTH, Axis, svg, text_at
from cso_ray.report.colours import css
from cso_ray.report.legend import Legend
from cso_ray.report.summaries import Groups, measurements, moments, shown_classes, size_unit
from cso_ray.report.words import number
from cso_ray.tasks.outcome import Outcome

MOST_CLASSES, MOST_GROUPS = 16, 24  # in one chart; the tables have all
_MOST_DOTS = 200  # in one row
_BINS = 36
_LONGEST_LABEL = 18
_LOG_RANGE = 30  # sizes that differ by more get a logarithmic axis
_TOP, _RIGHT = 22, WIDTH - 84


class Chart(NamedTuple):
    heading: str
    caption: str
    svg: Markup


def summary_charts(outcome: Outcome) -> list[Chart]:
    if outcome.task not in ("objects", "images") or not len(outcome.samples.classes):
        return []
    legend, counts = Legend.of(outcome), np.bincount(outcome.samples.classes, minlength=len(outcome.counts) + 1)
    present = [own for own in shown_classes(counts).tolist() if counts[own]]
    largest = sorted(present, key=lambda own: -counts[own])[:MOST_CLASSES]
    classes = [own for own in present if own in largest]
    cut = f" Only the {MOST_CLASSES} largest classes are shown." * (len(present) > MOST_CLASSES)
    charts = [_shares(outcome, legend, classes)] if outcome.group else []
    if outcome.task == "objects":
        sizes, unit = measurements(outcome), size_unit(outcome)[0]
        kinds = [("Length", f"major axis ({unit})", "major_axis"), ("Area", f"area ({unit}²)", "area")]
        for noun, label, column in kinds:
            charts.append(_sizes(noun, label, sizes[column], outcome.samples.classes, legend, classes))
    return [chart._replace(caption=chart.caption + cut) for chart in charts]


def _sizes(noun: str, label: str, sizes: np.ndarray, owners: np.ndarray, legend: Legend, classes: list[int]) -> Chart:
    """A histogram for each class on one axis, above a line from its first to its third quartile."""
    pitch, left, known = 40, _margin([legend.names[own] for own in classes]), np.isfinite(sizes)
    is_wide = bool(0 < sizes[known].min() * _LOG_RANGE < sizes[known].max())
    x = Axis(sizes[known], left + 6, _RIGHT - 8, log=is_wide)
    parts = [*_grid(x, _TOP + pitch * len(classes), label), text_at(WIDTH, 13, "median (n)", "end")]
    for index, own in enumerate(classes):
        base, values = _TOP + pitch * (index + 1) - 10, sizes[known & (owners == own)]
        parts.append(text_at(left - 6, base - 6, _short(legend.names[own]), "end"))
        if not len(values):
            parts.append(text_at(WIDTH, base - 6, "no scale", "end"))
            continue
        heights, edges = np.histogram(x(values).clip(x.start, x.end), _BINS, (x.start, x.end))
        tops = base - heights * ((pitch - 16) / heights.max())
        steps = "".join(f"V{top:.1f}H{edge:.1f}" for top, edge in zip(tops.tolist(), edges[1:].tolist(), strict=True))
        ordered = np.sort(values)
        quartiles = np.interp(np.array([0.25, 0.5, 0.75]) * (len(values) - 1), np.arange(len(values)), ordered)
        low, middle, high = x(quartiles)
        parts += [
            f'<path d="M{x.start} {base}{steps}V{base}z" fill="{css(legend.colours[own])}"/>',
            f'<path d="M{low:.1f} {base + 4}H{high:.1f}M{middle:.1f} {base + 1}v6" stroke="currentColor"/>',
            text_at(WIDTH, base - 6, f"{number(quartiles[1], 3)} ({len(values):,})", "end"),
        ]
    caption = "Each histogram has its own height. The line below it marks the quartiles and the median."
    if not known.all():
        caption += f" Objects left out for lack of a scale: {(~known).sum():,}."
    heading = f"{noun} by class"
    return Chart(heading, caption, _document(parts, _TOP + pitch * len(classes) + 40, heading))


def _shares(outcome: Outcome, legend: Legend, classes: list[int]) -> Chart:
    """For each class, a bar for each group's mean share, and a dot for each of its pictures."""
    groups, pitch = Groups.of(outcome), 18
    names = ["(none)" if value is None else str(value) for value in groups.values[:MOST_GROUPS]]
    left, percents, has_dots = _margin(names), 100 * groups.shares, outcome.task == "objects"
    means = {own: moments(groups.of_picture, percents[:, own], len(groups.values))[0] for own in classes}
    highest = np.nanmax(percents[:, classes] if has_dots else list(means.values()))
    x, panel = Axis(np.array([0, highest]), left, _RIGHT - 8), pitch * (len(names) + 1) + 6
    parts = _grid(x, _TOP + panel * len(classes), f"share of the {outcome.task} (%)")
    parts.append(text_at(WIDTH, 13, "mean (pictures)", "end"))
    for index, own in enumerate(classes):
        parts.append(
            f'<g font-weight="bold">{text_at(0, _TOP + panel * index + 14, legend.names[own][:48], "start")}</g>'
        )
        for at, (name, mean) in enumerate(zip(names, means[own], strict=False)):
            middle, each = _TOP + panel * index + pitch * (at + 1.5), percents[groups.of_picture == at, own]
            each = np.sort(each[np.isfinite(each)])
            figure = f"{number(mean, 3)}% ({len(each):,})" if len(each) else "no objects"
            parts += [text_at(left - 6, middle + 4, _short(name), "end"), text_at(WIDTH, middle + 4, figure, "end")]
            if len(each):
                box = f'x="{left}" y="{middle - 7}" width="{x(mean) - left:.1f}" height="14"'
                parts.append(f'<rect {box} fill="{css(legend.colours[own])}" fill-opacity=".7"/>')
                parts += [_dots(x(each), middle)] * has_dots
    caption = "A bar is the mean over a group's pictures, and each dot is one picture." * has_dots
    caption = caption or "The share of each group's pictures that fall in the class."
    caption += f" Only the first {MOST_GROUPS} groups are shown." * (len(groups.values) > MOST_GROUPS)
    heading = f"Shares by {outcome.group}"
    return Chart(heading, caption, _document(parts, _TOP + panel * len(classes) + 40, heading))


def _dots(places: np.ndarray, middle: float) -> str:
    """Sorted dots, staggered so that equal ones show. Too many give way to evenly spaced quantiles."""
    places = places[np.linspace(0, len(places) - 1, min(len(places), _MOST_DOTS)).round().astype(int)]
    heights = middle + np.resize([0, -4, 4], len(places))
    dots = "".join(f"M{x:.1f} {y:.0f}h0" for x, y in zip(places.tolist(), heights.tolist(), strict=True))
    return f'<path class="pictures" d="{dots}" stroke="currentColor" stroke-width="4" stroke-linecap="round"/>'


def _grid(x: Axis, bottom: int, label: str) -> list[str]:
    parts = [text_at((x.start + x.end) / 2, bottom + 34, label)]
    for place, text in x.ticks():
        parts.append(f'<path class="rule" d="M{place:.1f} {_TOP}V{bottom}" stroke="#ddd"/>')
        parts.append(text_at(place, bottom + 15, text))
    return parts


def _document(parts: list[str], height: int, title: str) -> Markup:
    own = 'xmlns="http://www.w3.org/2000/svg" font-family="system-ui, sans-serif" font-size="12.5"'
    text = str(svg(parts, height, title)).replace("<svg ", f"<svg {own} ", 1)
    return Markup(re.sub(r"[\x00-\x1f]", " ", text))  # XML allows no control characters


def _margin(labels: list[str]) -> int:
    return 12 + 8 * max(len(_short(label)) for label in labels)


def _short(label: str) -> str:
    """Cut in the middle, since names often differ only at their ends."""
    half = _LONGEST_LABEL // 2
    return label if len(label) <= _LONGEST_LABEL else f"{label[:half]}…{label[1 - half :]}"
