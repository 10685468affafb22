"""Coresets: a few weighted rows on which any centres cost about what they cost on all rows.

Rows are drawn by their sensitivity, the share of the cost that they could come to carry, as judged from some rough
centres (Feldman and Langberg). With the mean as the only centre, this is Bachem and others' lightweight coreset.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cso_ray.kernels.rows import padded
from cso_ray.kernels.sensitivity import EXPONENTS, draw_rows, measure_rows
from cso_ray.search.problem import Problem

# The shares of a draw. Cost finds the rows far from every centre; clusters keep the few rows that have a centre alone.
_BY_COST, _BY_WEIGHT, _BY_CLUSTER = 0.5, 0.4, 0.1
TOLERANCE = 0.005  # costs that differ by no more than this share agree
_OVERFIT = 4  # k centres fitted to m rows cost up to about this * k / m less on them than on other rows
_STANDARD_ERRORS = 2


class Totals(NamedTuple):
    """What a draw must know of all rows. Those of several shards add up."""

    masses: np.ndarray  # the weight of each cluster
    histogram: np.ndarray  # for each binary exponent, the number of rows that cost that much, and their sum

    @classmethod
    def of_one_cluster(cls, mass: float, cost: float) -> "Totals":
        return cls(np.array([mass]), np.array([[0, cost]]))

    def merged(self, other: "Totals") -> "Totals":
        return Totals(self.masses + other.masses, self.histogram + other.histogram)

    def threshold(self, count: float) -> float:
        """The cost from which a row is certain, if `count` rows are drawn by cost.

        A certain row takes one place however much it costs, so that a few extreme rows cannot use up the draw.
        """
        counts, sums = self.histogram.T
        places = count - (counts.sum() - np.cumsum(counts))
        thresholds = np.cumsum(sums)[places > 0] / places[places > 0]
        return max(float(thresholds.min()), float(np.finfo(float).tiny))

    def excess_of_costliest(self, count: int) -> float:
        """The cost that lies above the threshold of a draw of `count` rows. It is 0 unless a few rows stand out."""
        return float(self.histogram[:, 1].sum()) - count * self.threshold(count)


class Sensitivities(NamedTuple):
    """Of the rows of a problem, which may be one block of a larger one whose `totals` these are."""

    problem: Problem
    labels: np.ndarray
    costs: np.ndarray
    totals: Totals

    @classmethod
    def of(cls, problem: Problem, centres: np.ndarray, labels: np.ndarray | None = None) -> "Sensitivities":
        """`labels` name each row's nearest centre. One centre needs none."""
        labels = np.zeros(len(problem.samples), np.int32) if labels is None else labels
        costs, totals = np.empty(len(labels)), Totals(np.zeros(len(centres)), np.zeros((EXPONENTS, 2)))
        rows = problem.samples, problem.weights, labels
        measure_rows(*rows, padded(centres), problem.squared, costs, costs.view(np.uint64), *totals)
        return cls(problem, labels, costs, totals)

    def coreset(self, size: int, rng: np.random.Generator) -> Problem:
        """This problem's part of a coreset of at most about `size` rows."""
        problem, masses = self.problem, self.totals.masses
        even_shares = np.divide(1 / np.count_nonzero(masses), masses, out=np.zeros(len(masses)), where=masses > 0)
        rates = size * (_BY_WEIGHT / masses.sum() + _BY_CLUSTER * even_shares)
        threshold, room = self.totals.threshold(size * _BY_COST), min(len(self.labels), size + 2)
        chosen, weights = np.empty(room, np.intp), np.empty(room)
        offsets = rng.random(room + 1)
        count = draw_rows(problem.weights, self.labels, self.costs, rates, threshold, offsets, chosen, weights)
        return replace(problem, samples=problem.samples.take(chosen[:count], axis=0), weights=weights[:count].copy())


def uniform_sample(problem: Problem, size: int, rng: np.random.Generator) -> Problem:
    """A stratified draw by weight alone. It needs no pass over the rows, and may miss the few that matter most."""
    n, places = len(problem.samples), (np.arange(size) + rng.random(size)) / size
    if not len(problem.weights):
        rows = np.minimum((places * n).astype(np.intp), n - 1)
        return replace(problem, samples=problem.samples.take(rows, axis=0), weights=np.full(size, n / size))
    running = np.cumsum(problem.weights)
    rows, hits = np.unique(np.minimum(running.searchsorted(places * running[-1]), n - 1), return_counts=True)
    return replace(problem, samples=problem.samples.take(rows, axis=0), weights=hits * running[-1] / size)


def sampling_error(k: int, rows: int) -> float:
    """The share by which the cost of k centres, fitted to a sound draw of so many rows, may be off."""
    return _OVERFIT * k / rows + _STANDARD_ERRORS / math.sqrt(rows)


def agrees(estimate: float, cost: float, allowance: float = 0) -> bool:
    """Whether the cost of some centres on all rows bears out their `estimate` on a coreset."""
    return abs(cost - estimate) <= (TOLERANCE + allowance) * min(cost, estimate)
