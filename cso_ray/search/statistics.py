"""Evaluating and refining centres over all shards."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from cso_ray.kernels.moments import add_offsets
from cso_ray.kernels.rows import read_only
from cso_ray.parallel.pool import LocalPool
from cso_ray.search.coreset import TOLERANCE, Sensitivities, agrees
from cso_ray.search.labelling import label_rows, recentred, refine
from cso_ray.search.shards import Block, Reader, Shards
from cso_ray.search.solution import Solution
from cso_ray.search.solve import as_problem, assign, solve
from cso_ray.settings.search import SearchSettings

_PASSES = {"quick": 1, "normal": 3, "thorough": 10}
_LEAST_GAIN = 1e-5
_MOST_REDRAWS = 5
_NEVER = np.iinfo(np.int64).max // 2


def label(samples: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's class, from 1, and its confidence. Runs on the calling thread."""
    found = label_rows(as_problem(samples, None, len(centres), True), np.asarray(centres, float), LocalPool(1), True)
    return found.labels + 1, found.margins


class ClusterStatistics(NamedTuple):
    """Of a run of samples, under some centres."""

    rows: int
    inertia: float
    jc: float
    members: np.ndarray
    mass: np.ndarray  # the members' weight
    first: np.ndarray  # each class's first row
    labels: list[np.ndarray]  # on request
    # On request: a centre's next step is `steps` / `step_weights`; `worst` is the costliest row, after its cost.
    steps: Any = 0
    step_weights: Any = 0
    worst: tuple[float, Any] = (0, None)
    offsets: Any = 0  # from the centres, and their squares: weighted sums by class and column

    @classmethod
    def empty(cls, k: int) -> "ClusterStatistics":
        return cls(0, 0, 0, np.zeros(k, int), np.zeros(k), np.full(k, _NEVER), [])

    def then(self, later: "ClusterStatistics") -> "ClusterStatistics":
        sums = ("rows", "inertia", "jc", "members", "mass", "steps", "step_weights", "offsets")
        self.labels.extend(later.labels)
        return self._replace(
            first=np.minimum(self.first, later.first + self.rows),
            worst=later.worst if later.worst[0] > self.worst[0] else self.worst,
            **{name: getattr(self, name) + getattr(later, name) for name in sums},
        )

    def means_and_deviations(self, centres: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Of each class and column. `counts` is the size of each class, for Bessel's correction."""
        shift, square = self.offsets / np.where(self.mass > 0, self.mass, np.nan)[:, None]
        correction = counts / np.where(counts > 1, counts - 1, np.nan)
        return np.stack([centres + shift, np.sqrt(np.maximum(square - shift**2, 0) * correction[:, None])])


class Evaluation(NamedTuple):
    solution: Solution  # without labels: there may be too many
    statistics: ClusterStatistics

    @property
    def cost(self) -> float:
        return self.solution.cost


def _of_block(block: Block, centres: np.ndarray, squared: bool, steps: bool, labels: bool) -> ClusterStatistics:
    k, problem = len(centres), as_problem(*block, len(centres), squared)
    found, first = label_rows(problem, centres, LocalPool(1)), np.full(k, _NEVER)
    own, weights = found.labels.astype(np.intp), problem.weights
    np.minimum.at(first, own, np.arange(len(own)))
    counts, kept = (np.bincount(own, minlength=k), np.bincount(own, weights, k)), [own.astype(np.uint16)] * labels
    offsets = np.zeros((2, *centres.shape))
    add_offsets(*map(read_only, (problem.samples, weights, own, centres)), offsets)
    statistics = ClusterStatistics(len(own), found.inertia, found.jc, *counts, first, kept, offsets=offsets)
    if not steps:
        return statistics
    costs, shares = Sensitivities.of(problem, centres, found.labels).costs, statistics.mass
    if not squared:  # Weiszfeld's step weighs a row by its weight over its distance
        shares = np.bincount(own, np.divide(weights**2, costs, out=np.zeros(len(own)), where=costs > 0), k)
    moves, worst = recentred(problem, found) - centres, (costs.max(), problem.samples[costs.argmax()].copy())
    return statistics._replace(steps=moves * shares[:, None], step_weights=shares, worst=worst)


def _of_part(read: Reader, request: tuple[Any, ...], _: int, part: Any) -> ClusterStatistics:
    blocks = (_of_block(block, *request) for block in read(part))
    return reduce(ClusterStatistics.then, blocks, ClusterStatistics.empty(len(request[0])))


def evaluate(
    shards: Shards, centres: np.ndarray, squared: bool, *, labels: bool = False, steps: bool = False
) -> Evaluation:
    """The cost of fixed centres on every sample."""
    parts = shards.map("Measuring", _of_part, (np.asarray(centres, float), squared, steps, labels))
    total = reduce(ClusterStatistics.then, parts, ClusterStatistics.empty(len(centres)))
    costs = total.inertia if squared else total.jc, total.inertia, total.jc
    return Evaluation(Solution(centres, np.empty(0, np.int32), *costs, shards.parts.runtime.pool.backend), total)


def carry_to_shards(
    shards: Shards,
    solution: Solution,
    k: int,
    settings: SearchSettings,
    *,
    snap: Callable[[np.ndarray], np.ndarray] | None = None,
    labels: bool = False,
) -> Evaluation:
    """Carry a solution from the coreset to all samples. `snap` moves centres to the nearest that are allowed."""
    squared, moving, runtime = settings.squared, snap is not None or shards.held is None, shards.parts.runtime
    seeds, target = count(settings.seed + 1), settings.target_cost or 0

    def tried(centres: np.ndarray, search: Solution) -> Evaluation:
        found, statistics = evaluate(shards, snap(centres) if snap else centres, squared, labels=labels, steps=moving)
        exact = {name: getattr(found, name) for name in ("centres", "labels", "cost", "inertia", "jc")}
        return Evaluation(replace(search, **exact), statistics)

    def filled(best: Evaluation) -> Evaluation:
        """Rounding may empty a class, and a coreset may miss a rare value: the costliest row takes the place."""
        used, (cost, row) = best.statistics.members > 0, best.statistics.worst
        return tried(np.vstack([best.solution.centres[used], row]), best.solution) if used.sum() < k and cost else best

    def redrawn(best: Evaluation) -> Evaluation:
        """Search a new coreset, unless the cost on all samples agrees with that on the last one."""
        coreset, centres = shards.coreset, best.solution.centres
        if not coreset or agrees(
            assign(coreset[0], centres, runtime, weights=coreset[1], squared=squared).cost, best.cost
        ):
            return best
        samples, weights = shards.redrawn(centres, squared, next(seeds))
        # A time limit was spent on the first search.
        found = solve(samples, min(k, len(samples)), settings.changed(max_time=None), runtime, weights=weights)
        return tried(found.centres, found)

    def stepped(best: Evaluation) -> Evaluation:
        centres, weights = best.solution.centres, best.statistics.step_weights
        moved = centres + best.statistics.steps / np.where(weights > 0, weights, 1)[:, None]
        return best if snap and np.array_equal(snap(moved), centres) else tried(moved, best.solution)

    # The rivals of the tuned swarm are judged by what they find themselves.
    tuned = settings.algorithm == "cso"
    best = refine(tried(solution.centres, solution), redrawn, _MOST_REDRAWS * tuned, TOLERANCE, target)
    best = refine(best, filled, k, 0, 0)
    best = refine(best, stepped, _PASSES[settings.effort] * (moving and tuned), _LEAST_GAIN, target)
    best = refine(best, filled, k, 0, 0)
    order = np.argsort(best.statistics.first, kind="stable")[: np.count_nonzero(best.statistics.members)]
    if np.array_equal(order, np.arange(len(best.solution.centres))):
        return best
    # A sample midway between two centres goes to the first, so the new order needs a new count.
    moving = False
    return tried(best.solution.centres[order], best.solution)
