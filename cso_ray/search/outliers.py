"""Giving centres to small, far groups. In many columns a cat makes few moves, and would seldom draw their rows."""

import numpy as np

from cso_ray.search.coreset import Sensitivities

_OUTLIERS = 2048  # at the most: an outlier carries over 1 / this of the cost
_LEAST_GAIN = 0.002  # of the cost
_MOST_TRIES = 16  # each compares all pairs of centres


def with_outliers_served(centres: np.ndarray, sensitivities: Sensitivities) -> np.ndarray:
    """Merge the two clusters that lose least by it, and put the freed centre on an outlier, while that gains more."""
    problem, total = sensitivities.problem, sensitivities.totals.histogram[:, 1].sum()
    rows = np.flatnonzero(sensitivities.costs > total / _OUTLIERS)
    if not problem.squared or len(centres) < 2 or not len(rows):
        return centres
    samples, costs = problem.samples[rows].astype(float), sensitivities.costs[rows]
    weights = problem.weights[rows] if len(problem.weights) else np.ones(len(rows))
    centres, masses = centres.copy(), sensitivities.totals.masses.copy()
    for _ in range(_MOST_TRIES):
        outlier = samples[costs.argmax()]
        gains = np.maximum(costs - weights * np.square(samples - outlier).sum(axis=1), 0)
        costs = costs - gains
        if gains.sum() < _LEAST_GAIN * total:
            break
        loss, kept, freed = _cheapest_merge(centres, masses)
        if loss < gains.sum():
            masses[kept] += masses[freed]
            centres[kept] += (centres[freed] - centres[kept]) * masses[freed] / (masses[kept] or 1)
            centres[freed], masses[freed] = outlier, weights[gains > 0].sum()
    return centres


def _cheapest_merge(centres: np.ndarray, masses: np.ndarray) -> tuple[float, int, int]:
    """The least of Ward's costs, and its two clusters."""
    merges = []
    for one in range(1, len(centres)):
        merged = masses[:one] * masses[one] / np.maximum(masses[:one] + masses[one], np.finfo(float).tiny)
        losses = merged * np.square(centres[:one] - centres[one]).sum(axis=1)
        merges.append((float(losses.min()), int(losses.argmin()), one))
    return min(merges)
