"""Exact passes over all rows, on threads: labels and costs, and the last steps of the centres."""

import math
from collections.abc import Callable
from typing import NamedTuple, Protocol, TypeVar

import numpy as np

from cso_ray.errors import InputError
from cso_ray.kernels.assign import Buffers, Targets, assign_rows
from cso_ray.kernels.centres import Clusters, recentre
from cso_ray.kernels.rows import padded
from cso_ray.parallel.pool import Pool
from cso_ray.search.problem import Problem

# Chunks depend on the data alone and are added in order, so sums do not change with the thread count.
_CHUNK_WORK = 1e8


class Labelling(NamedTuple):
    centres: np.ndarray
    labels: np.ndarray
    cost: float
    inertia: float
    jc: float
    gaps: np.ndarray  # on request: each row's distances to its two nearest centres, in a unit of their own

    @property
    def margins(self) -> np.ndarray:
        """1 - nearest distance / second nearest: 1 at a centre, 0 on the border between two classes."""
        near, next_near = self.gaps.T
        ratios = np.divide(near, next_near, out=np.ones_like(near), where=(next_near > 0) & np.isfinite(near))
        return np.subtract(1, ratios, out=ratios)


def label_rows(problem: Problem, centres: np.ndarray, threads: Pool, with_gaps: bool = False) -> Labelling:
    samples, weights, n = problem.samples, problem.weights, len(problem.samples)
    targets = Targets.of(centres)
    labels, gaps = np.empty(n, np.int32), np.empty((n if with_gaps else 0, 2), np.float32)
    size = max(1024, math.ceil(n / math.ceil(problem.pass_work / _CHUNK_WORK))) if n else 1

    def label_chunk(start: int) -> tuple[float, float]:
        rows = slice(start, start + size)
        return assign_rows(samples[rows], weights[rows], targets, Buffers.beside(targets), labels[rows], gaps[rows])

    sums = list(threads.map(label_chunk, range(0, n, size)))
    inertia, jc = sum(part[0] for part in sums), sum(part[1] for part in sums)
    if not math.isfinite(inertia):
        check_values(samples)
        raise InputError("The weighted squared distances overflow; scale the values or the weights down.")
    return Labelling(centres, labels, inertia if problem.squared else jc, inertia, jc, gaps)


def check_values(samples: np.ndarray) -> None:
    """Refuse values whose squares cannot be computed."""
    largest = max(float(samples.max()), -float(samples.min()))
    if not math.isfinite(largest):
        row, column = np.unravel_index(np.isfinite(samples).argmin(), samples.shape)
        what = "NaN" if np.isnan(samples[row, column]) else "infinity"
        raise InputError(f"The data contains {what} at index [{row}, {column}]; every value must be finite.")
    if largest > 1e140 or 0 < largest < 1e-140:
        raise InputError(f"The largest value is {largest:.3g}, too extreme to square; scale the data towards 1.")


def few_distinct_rows(problem: Problem, threads: Pool) -> Labelling | None:
    """The perfect answer, if there are no more distinct rows than classes."""
    samples = problem.samples
    mix = np.sqrt(np.arange(2, samples.shape[1] + 2) + np.pi)
    for step in (len(samples) // (4 * problem.k) + 1, len(samples) // (400 * problem.k) + 1, 1):
        prints = np.einsum("ij,j->i", samples[::step], mix)
        if np.count_nonzero(np.diff(np.sort(prints))) >= problem.k:
            return None
    check_values(samples)
    rows = samples[np.sort(np.unique(prints, return_index=True)[1])].astype(np.float64)
    labelling = with_every_class(problem, label_rows(problem, rows, threads), threads)
    return labelling if labelling.cost == 0 else None


def recentred(problem: Problem, labelling: Labelling) -> np.ndarray:
    """The means of the classes, or a step towards their geometric medians."""
    clusters = Clusters.at(padded(labelling.centres))
    members, chosen = np.arange(len(labelling.labels), dtype=np.uint32), np.ones(len(clusters.centres), np.bool_)
    recentre(problem.samples, problem.weights, labelling.labels, members, chosen, clusters, problem.squared)
    return np.ascontiguousarray(clusters.centres[:, : problem.samples.shape[1]])


class _Costed(Protocol):
    @property
    def cost(self) -> float: ...


Costed = TypeVar("Costed", bound=_Costed)


def refine(best: Costed, step: Callable[[Costed], Costed], passes: int, tolerance: float, target: float) -> Costed:
    """Take up to `passes` steps, while each gains more than `tolerance` of the cost and the target is not met."""
    for _ in range(passes):
        if best.cost <= target:
            break
        earlier, best = best.cost, min(step(best), best, key=lambda found: found.cost)
        if best.cost >= earlier * (1 - tolerance):
            break
    return best


def with_every_class(problem: Problem, labelling: Labelling, threads: Pool) -> Labelling:
    """Move centres that have no member to the worst-served rows, or drop them once every row is served exactly."""
    while True:
        used = np.zeros(len(labelling.centres), np.bool_)
        # A look at some rows nearly always shows every class.
        for labels in (labelling.labels[:: len(labelling.labels) // 4096 + 1], labelling.labels):
            used[labels] = True
            if used.all():
                return labelling
        labelling = label_rows(problem, labelling.centres[used], threads, with_gaps=True)
        far = np.argsort(-labelling.gaps[:, 0], kind="stable")[: len(used) - used.sum()]
        extra = np.unique(problem.samples[far], axis=0)
        filled = label_rows(problem, np.concatenate([labelling.centres, extra]), threads)
        if not filled.cost < labelling.cost:
            return labelling
        if len(extra) < len(far):
            # Repeats of a centre get no member, so they keep the missing places open for the next round.
            filled = filled._replace(centres=np.concatenate([filled.centres, extra[[0] * (len(far) - len(extra))]]))
        labelling = filled
