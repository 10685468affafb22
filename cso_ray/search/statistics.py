"""Evaluating and refining centres over all shards."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from cso_ray.parallel.pool import LocalPool
from cso_ray.parallel.runtime import Runtime
from cso_ray.search.coreset import TOLERANCE, agrees
from cso_ray.search.shards import Block, Reader, Shards
from cso_ray.search.solution import Solution
from cso_ray.search.solve import assign, margins, solve
from cso_ray.settings.search import SearchSettings

_PASSES = {"quick": 1, "normal": 3, "thorough": 10}
_LEAST_GAIN = 1e-5
_MOST_REDRAWS = 5
_NEVER = np.iinfo(np.int64).max // 2


def label(samples: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's class, from 1, and its confidence. Runs on the calling thread."""
    alone = Runtime(LocalPool(1))
    return assign(samples, centres, alone).labels + 1, margins(samples, centres, alone)


class Tally(NamedTuple):
    """What a run of samples makes of some centres."""

    rows: int
    inertia: float
    jc: float
    members: np.ndarray
    mass: np.ndarray  # the members' weight
    first: np.ndarray  # each class's first row
    labels: list[np.ndarray]  # on request
    # On request: a centre's next step is its pull over its grip; `far` is the row that is served worst.
    pull: Any = 0
    grip: Any = 0
    far: tuple[float, Any] = (0, None)

    def then(self, later: "Tally") -> "Tally":
        sums = ("rows", "inertia", "jc", "members", "mass", "pull", "grip")
        self.labels.extend(later.labels)
        return self._replace(
            first=np.minimum(self.first, later.first + self.rows),
            far=later.far if later.far[0] > self.far[0] else self.far,
            **{name: getattr(self, name) + getattr(later, name) for name in sums},
        )


class _Request(NamedTuple):
    centres: np.ndarray
    squared: bool
    steps: bool
    labels: bool

    def nothing(self) -> Tally:
        k = len(self.centres)
        return Tally(0, 0, 0, np.zeros(k, int), np.zeros(k), np.full(k, _NEVER), [])


def _tally_block(request: _Request, block: Block) -> Tally:
    (samples, weights), (k, width) = block, request.centres.shape
    found = assign(samples, request.centres, Runtime(LocalPool(1)), weights=weights)
    labels, first = found.labels.astype(np.intp), np.full(k, _NEVER)
    np.minimum.at(first, labels, np.arange(len(labels)))
    counts = np.bincount(labels, minlength=k), np.bincount(labels, weights, k)
    kept = [labels.astype(np.uint16)] if request.labels else []
    tally = Tally(len(labels), found.inertia, found.jc, *counts, first, kept)
    if not request.steps:
        return tally
    offsets = samples - request.centres.take(labels, axis=0)
    gaps = np.einsum("ij,ij->i", offsets, offsets)
    worst = int((gaps * weights).argmax())
    far = gaps[worst] * weights[worst], samples[worst].copy()
    # Lloyd's step to the mean, or Weiszfeld's towards the geometric median.
    grips = weights if request.squared else np.divide(weights, np.sqrt(gaps), out=np.zeros(len(gaps)), where=gaps > 0)
    offsets *= grips[:, None]
    pull = np.bincount((labels[:, None] * width + np.arange(width)).ravel(), offsets.ravel(), k * width)
    return tally._replace(pull=pull.reshape(k, width), grip=np.bincount(labels, grips, k), far=far)


def _tally_part(read: Reader, request: _Request, _: int, part: Any) -> Tally:
    return reduce(Tally.then, (_tally_block(request, block) for block in read(part)), request.nothing())


def _tally(shards: Shards, request: _Request) -> Tally:
    return reduce(Tally.then, shards.map("Measuring", _tally_part, request), request.nothing())


def evaluate(shards: Shards, centres: np.ndarray, squared: bool, *, labels: bool = False) -> tuple[Solution, Tally]:
    """The cost of fixed centres on every sample. The solution holds no labels: there may be too many."""
    tally = _tally(shards, _Request(centres, squared, False, labels))
    unsolved = Solution(centres, np.empty(0, np.int32), 0, 0, 0, shards.parts.runtime.pool.backend)
    return _costed(unsolved, centres, tally, squared), tally


def refine(
    shards: Shards,
    solution: Solution,
    k: int,
    settings: SearchSettings,
    *,
    snap: Callable[[np.ndarray], np.ndarray] | None = None,
    labels: bool = False,
) -> tuple[Solution, Tally]:
    """Carry a solution from the summary to all samples. `snap` moves centres to the nearest that are allowed."""
    squared, moving = settings.squared, snap is not None or shards.held is None

    def tried(centres: np.ndarray, search: Solution) -> tuple[Solution, Tally]:
        centres = snap(centres) if snap else centres
        tally = _tally(shards, _Request(centres, squared, moving, labels))
        return _costed(search, centres, tally, squared), tally

    def completed(best: Solution, tally: Tally) -> tuple[Solution, Tally]:
        """Rounding may empty a class, and a summary may miss a rare value: the worst-served row takes the place."""
        while np.count_nonzero(tally.members) < k and tally.far[0] > 0:
            filled = tried(np.vstack([best.centres[tally.members > 0], tally.far[1]]), best)
            if filled[0].cost >= best.cost:
                break
            best, tally = filled
        return best, tally

    def confirmed(best: Solution, tally: Tally) -> tuple[Solution, Tally]:
        """Search new coresets, until the cost on all samples agrees with that on the coreset or stops falling."""
        runtime = shards.parts.runtime
        for redraw in range(1, _MOST_REDRAWS + 1):
            if shards.coreset is None or best.cost <= (settings.target_cost or 0):
                break
            samples, weights = shards.coreset
            if agrees(assign(samples, best.centres, runtime, weights=weights, squared=squared).cost, best.cost):
                break
            samples, weights = shards.redrawn(best.centres, squared, settings.seed + redraw)
            # A time limit was spent on the first search.
            found = solve(samples, min(k, len(samples)), settings.changed(max_time=None), runtime, weights=weights)
            earlier = best.cost
            best, tally = min((best, tally), tried(found.centres, found), key=lambda pair: pair[0].cost)
            if best.cost > earlier * (1 - TOLERANCE):
                break
        return best, tally

    # The rivals of the tuned swarm are judged by what they find themselves.
    tuned = settings.algorithm == "cso"
    best, tally = tried(solution.centres, solution)
    best, tally = completed(*(confirmed(best, tally) if tuned else (best, tally)))
    for _ in range(_PASSES[settings.effort] * (moving and tuned)):
        stepped = best.centres + tally.pull / np.where(tally.grip > 0, tally.grip, 1)[:, None]
        if best.cost <= (settings.target_cost or 0) or (snap and np.array_equal(snap(stepped), best.centres)):
            break
        earlier = best.cost
        best, tally = min((best, tally), tried(stepped, best), key=lambda pair: pair[0].cost)
        if best.cost > earlier * (1 - _LEAST_GAIN):
            break
    best, tally = completed(best, tally)
    order = np.argsort(tally.first, kind="stable")[: np.count_nonzero(tally.members)]
    if np.array_equal(order, np.arange(len(best.centres))):
        return best, tally
    # A sample midway between two centres goes to the first, so the new order needs a new count.
    moving = False
    return tried(best.centres[order], best)


def _costed(solution: Solution, centres: np.ndarray, tally: Tally, squared: bool) -> Solution:
    cost = tally.inertia if squared else tally.jc
    return replace(
        solution, centres=centres, labels=solution.labels[:0].copy(), cost=cost, inertia=tally.inertia, jc=tally.jc
    )
