"""Exact passes over all rows, in chunks: labels and costs, and the last steps of the centres."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from cso_ray.errors import InputError
from cso_ray.kernels.assign import UNWEIGHTED, Buffers, Targets, assign_rows
from cso_ray.kernels.centres import Clusters, recentre
from cso_ray.kernels.rows import padded
from cso_ray.parallel.pool import Pool
from cso_ray.search.coreset import Sensitivities
from cso_ray.search.problem import Problem
from cso_ray.search.pruning import Pruner

# Chunks depend on the data alone and are added in order, so sums do not change with the thread count.
_CHUNK_WORK = 1e8


class Labelling(NamedTuple):
    centres: np.ndarray
    labels: np.ndarray
    cost: float
    inertia: float
    jc: float
    gaps: np.ndarray  # on request: each row's distances to its two nearest centres, in a unit of their own
    work: float = 0
    span: float = 0

    @property
    def margins(self) -> np.ndarray:
        """1 - nearest distance / second nearest: 1 at a centre, 0 on the border between two classes."""
        near, next_near = self.gaps.T
        ratios = np.divide(near, next_near, out=np.ones_like(near), where=(next_near > 0) & np.isfinite(near))
        return np.subtract(1, ratios, out=ratios)


class _Chunk(NamedTuple):
    rows: slice | np.ndarray
    homes: np.ndarray | None = None  # for a Pruner


def _label_chunk(problem: Problem, centres: Targets | Pruner, with_gaps: bool, chunk: _Chunk) -> tuple[Any, ...]:
    """The labels, the gaps, and the sums of squared and of plain distances."""
    weights = problem.weights[chunk.rows] if len(problem.weights) else problem.weights
    if isinstance(centres, Targets):
        samples = problem.samples[chunk.rows]
        labels, gaps = np.empty(len(samples), np.int32), np.empty((len(samples) * with_gaps, 2), np.float32)
        return labels, gaps, *assign_rows(samples, weights, centres, Buffers.beside(centres), labels, gaps)
    assert isinstance(chunk.rows, np.ndarray) and chunk.homes is not None
    labels, squares = centres.assign(problem.samples, chunk.rows, chunk.homes, 1 + with_gaps)
    with np.errstate(over="ignore"):
        return labels, (np.sqrt(squares) * centres.frame.scale).astype(np.float32), *_sums(squares[:, 0], weights)


def label_rows(
    problem: Problem,
    centres: np.ndarray,
    pool: Pool,
    with_gaps: bool = False,
    *,
    hints: np.ndarray | None = None,
    shared: Any = None,
) -> Labelling:
    """`hints` name a centre near each row, which saves work. `shared` is the problem, if the pool already holds it."""
    n, pruner, work = len(problem.samples), Pruner.of(problem.samples, centres), 0.0
    if pruner and hints is None:
        rough = label_rows(replace(problem, k=len(pruner.pivots)), centres[pruner.pivots], pool, shared=shared)
        hints, work = pruner.pivots[rough.labels], rough.work
    pass_work = n * pruner.row_work if pruner else problem.pass_work
    work += pass_work
    size = max(1024, math.ceil(n / math.ceil(pass_work / _CHUNK_WORK))) if n else 1
    chunks = [_Chunk(slice(start, start + size)) for start in range(0, n, size)]
    if pruner and hints is not None:
        rows, homes = pruner.in_order(hints)
        chunks = [_Chunk(rows[chunk.rows], homes[chunk.rows]) for chunk in chunks]
    labels, gaps, inertia, jc = np.empty(n, np.int32), np.empty((n * with_gaps, 2), np.float32), 0.0, 0.0
    answers = pool.map(_label_chunk, chunks, shared or problem, pool.share(pruner or Targets.of(centres)), with_gaps)
    for chunk, answer in zip(chunks, answers, strict=True):
        labels[chunk.rows], inertia, jc = answer[0], inertia + answer[2], jc + answer[3]
        if with_gaps:
            gaps[chunk.rows] = answer[1]
    if not math.isfinite(inertia):
        check_values(problem.samples)
        raise InputError("The weighted squared distances overflow; scale the values or the weights down.")
    return Labelling(
        centres, labels, inertia if problem.squared else jc, inertia, jc, gaps, work, work / max(len(chunks), 1)
    )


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
    centres, labels, squares = labelling.centres, labelling.labels, None
    # A look at some rows nearly always shows every class.
    if np.bincount(labels[:: len(labels) // 4096 + 1], minlength=len(centres)).all():
        return labelling
    while len(unused := np.flatnonzero(np.bincount(labels, minlength=len(centres)) == 0)):
        squares = _squares(problem, centres, labels) if squares is None else squares
        far = np.argsort(-squares, kind="stable")[: len(unused)]
        extra = np.unique(problem.samples[far[squares[far] > 0]], axis=0).astype(float)
        if not len(extra):
            kept, labels = np.unique(labels, return_inverse=True)
            centres, labels = centres[kept], labels.astype(np.int32)
            break
        centres = centres.copy()
        centres[unused[: len(extra)]] = extra
        nearest = label_rows(replace(problem, k=len(extra)), extra, threads).labels
        to_extra, nearest = _squares(problem, extra, nearest), unused[nearest].astype(np.int32)
        labels = np.where((to_extra < squares) | ((to_extra == squares) & (nearest < labels)), nearest, labels)
        squares = np.minimum(to_extra, squares)
    if squares is None:
        return labelling
    inertia, jc = _sums(squares, problem.weights)
    return Labelling(centres, labels, inertia if problem.squared else jc, inertia, jc, labelling.gaps)


def _squares(problem: Problem, centres: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return Sensitivities.of(replace(problem, weights=UNWEIGHTED, squared=True), centres, labels).costs


def _sums(squares: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    factors = weights if len(weights) else 1
    with np.errstate(over="ignore", invalid="ignore"):
        return float(np.sum(factors * squares)), float(np.sum(factors * np.sqrt(squares)))
