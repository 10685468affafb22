"""The charts, as PNG files. Only this module imports matplotlib."""

from io import BytesIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from cso_ray.comparison.statistics import MEASURES, Curve, Estimate
from cso_ray.comparison.trials import BUDGETS, METHODS
from cso_ray.report.colours import class_colours, css

_COLOURS = dict(zip(METHODS, map(css, class_colours(len(METHODS))), strict=True))
# Lines that lie on each other must still be told apart.
_DASHES = dict(zip(METHODS, ("-", "--", "-.", ":", "-", "--"), strict=True))


def means_chart(estimates: list[Estimate], measures: tuple[str, str]) -> bytes:
    """Each method's mean and 95% interval, with a panel and a measure per budget."""
    figure = Figure(figsize=(9, 2.7), layout="constrained")
    panels = figure.subplots(1, 2, sharey=True, sharex=measures[0] == measures[1])
    for axes, budget, measure in zip(panels, BUDGETS, measures, strict=True):
        for row in estimates:
            if (row.budget, row.measure) == (budget, measure):
                name, colour = METHODS[row.method], _COLOURS[row.method]
                axes.errorbar([row.mean], [name], xerr=row.margin, fmt="o", color=colour, capsize=3)
                place = {"xytext": (0, 5), "textcoords": "offset points", "ha": "center", "fontsize": 8}
                axes.annotate(f"{row.mean:.{2 if 'gap' in measure else 1}f}", (row.mean, name), **place)
        axes.set(title=f"At {budget}", xlabel=MEASURES[measure], ylim=(len(METHODS) - 0.5, -0.8))
        _tidy(axes)
    return _png(figure)


def curves_chart(curves: dict[str, Curve], x_label: str) -> bytes:
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    axes = figure.subplots()
    for method, (x, mean, margin) in curves.items():
        colour = _COLOURS[method]
        axes.plot(x, mean, color=colour, linestyle=_DASHES[method], label=METHODS[method], marker="o", markevery=[-1])
        axes.fill_between(x, np.maximum(mean - margin, 0), mean + margin, color=colour, alpha=0.15, linewidth=0)
    axes.set(xscale="log", xlabel=x_label, ylabel=MEASURES["gap"])
    axes.xaxis.set(major_locator=LogLocator(subs=(1, 3)), major_formatter="{x:g}", minor_formatter="")
    _tidy(axes)
    figure.legend(loc="outside right center", frameon=False)
    return _png(figure)


def _tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e4e7ec")


def _png(figure: Figure) -> bytes:
    file = BytesIO()
    figure.savefig(file, format="png", dpi=160)
    return file.getvalue()
