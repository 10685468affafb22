"""Means with 95% intervals, and paired tests of the paper's swarm against each other method."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import stats

from cso_ray.comparison.trials import BUDGETS, METHODS, Trial

MEASURES = {
    "generation_of_best": "Generation of the best",
    "work_to_best": "Work to the best, %",
    "accuracy": "Accuracy, %",
    "gap": "Jc above the lowest, %",
    "gap_at_means": "The same at the means, %",
}
# For a method whose value is higher than that of the paper's swarm, and lower.
_VERDICTS = {
    "generation_of_best": ("later", "sooner"),
    "work_to_best": ("later", "sooner"),
    "accuracy": ("better", "worse"),
}
LEVEL = 0.05
_CURVE_POINTS = 120
_DIGITS = 6  # smaller differences are rounding, and would pass a rank test if their sign were steady

# [case][run][budget][method]
Trials = list[list[list[list[Trial]]]]


class Estimate(NamedTuple):
    """A row of summary.csv. Differences are the paper's swarm less this method."""

    budget: str
    measure: str
    method: str
    mean: float
    margin: float  # half the width of the 95% interval
    difference: float
    difference_margin: float
    p: float
    verdict: str  # on this method, beside the paper's swarm

    @property
    def differs(self) -> bool:
        return bool(self.p < LEVEL)


class Curve(NamedTuple):
    x: np.ndarray
    mean: np.ndarray
    margin: np.ndarray


def field_of(trials: Trials, name: str) -> np.ndarray:
    return np.array([[[[getattr(trial, name) for trial in row] for row in run] for run in case] for case in trials])


def gaps(costs: np.ndarray) -> np.ndarray:
    """Per cent above the lowest cost that any run found for the same case."""
    return 100 * (costs / costs.min(axis=(1, 2, 3), keepdims=True) - 1)


def estimates(trials: Trials) -> list[Estimate]:
    accuracy = 100 * field_of(trials, "accuracy")
    allowed = field_of(trials, "work")[..., :1]
    # How soon the best came is told in the budget's own unit.
    soon = {
        "generation_of_best": field_of(trials, "generation_of_best"),
        "work_to_best": 100 * field_of(trials, "work_to_best") / allowed,
    }
    measured = {
        "accuracy": accuracy[np.isfinite(accuracy).all(axis=(1, 2, 3))],
        "gap": gaps(field_of(trials, "jc")),
        "gap_at_means": gaps(field_of(trials, "jc_at_means")),
    }
    return [
        estimate
        for at, (budget, how_soon) in enumerate(zip(BUDGETS, soon.items(), strict=True))
        for measure, values in (how_soon, *measured.items())
        if len(values)
        for estimate in _compared(budget, measure, independent(values)[:, at])
    ]


def curves(trials: Trials, axis: int) -> dict[str, Curve]:
    """Each method's gap as it fell at equal work, against work (axis 0) or seconds (axis 1)."""
    lowest, drawn = field_of(trials, "jc").min(axis=(1, 2, 3)), {}
    for at, method in enumerate(METHODS):
        histories = [run[-1][at].history for case in trials for run in case]
        # From where nearly all runs have a first answer: one run held up by the machine should not hide the rest.
        first = np.quantile([history[axis, 0] for history in histories], 0.95)
        last = np.median([history[axis, -1] for history in histories])
        x = np.geomspace(first, max(first, last), _CURVE_POINTS)
        costs = np.array([each[2, np.maximum(each[axis].searchsorted(x, "right") - 1, 0)] for each in histories])
        values = 100 * (costs.reshape(len(trials), -1, len(x)) / lowest[:, None, None] - 1)
        drawn[method] = Curve(x, *mean_and_margin(independent(values)))
    return drawn


def independent(values: np.ndarray) -> np.ndarray:
    """Runs on one case are not independent evidence about cases, so each case counts once, unless it is alone."""
    return values.mean(axis=1) if len(values) > 1 else values[0]


def mean_and_margin(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Student's 95% interval, along the first axis."""
    count = len(values)
    return values.mean(axis=0), stats.t.ppf(1 - LEVEL / 2, count - 1) * values.std(axis=0, ddof=1) / np.sqrt(count)


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's correction for making all these tests."""
    order, adjusted = p.argsort(), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return adjusted.clip(max=1)


def _compared(budget: str, measure: str, values: np.ndarray) -> Iterator[Estimate]:
    """`values` is [unit][method], with the paper's swarm first."""
    means, margins = mean_and_margin(values)
    differences = (values[:, :1] - values[:, 1:]).round(_DIGITS)
    p = holm(np.array([stats.wilcoxon(column).pvalue if column.any() else 1 for column in differences.T]))
    yield Estimate(budget, measure, "paper", means[0], margins[0], np.nan, np.nan, np.nan, "")
    for at, method in enumerate(list(METHODS)[1:]):
        column = differences[:, at]
        # The direction is that of the test, which one extreme case cannot turn as it can the mean.
        paper_higher = np.sign(column[column != 0]) @ stats.rankdata(abs(column[column != 0])) > 0
        verdict = _VERDICTS.get(measure, ("worse", "better"))[int(paper_higher)] if p[at] < LEVEL else "no clear lead"
        difference, margin = map(float, mean_and_margin(column))
        yield Estimate(budget, measure, method, means[at + 1], margins[at + 1], difference, margin, p[at], verdict)
