"""From samples to numbered classes: the one path to the solver for all four tasks."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cso_ray.model.choose_k import choose_k
from cso_ray.model.k_choice import KChoice
from cso_ray.parallel.runtime import Runtime
from cso_ray.search.solution import Solution
from cso_ray.search.solve import solve
from cso_ray.settings.task import TaskSettings


class Classes(NamedTuple):
    solution: Solution  # its labels count from 0, in order of first appearance
    choice: KChoice | None
    notes: list[str]


def classify(
    samples: np.ndarray, settings: TaskSettings, runtime: Runtime, *, weights: np.ndarray | None = None
) -> Classes:
    choice = None
    if settings.k == "auto":
        runtime.progress("Choosing k", None)
        choice = choose_k(samples, settings.seed, weights=weights)
    k = choice.k if choice else int(settings.k)
    solution = solve(samples, k, settings, runtime, weights=weights)
    return Classes(renumbered(solution), choice, range_searched(choice) + fewer_classes(len(solution.centres), k))


def range_searched(choice: KChoice | None) -> list[str]:
    if choice is None:
        return []
    if not choice.scores:
        return [f"Chose k = {choice.k} by {choice.criterion}."]
    top = max(choice.scores)
    verdict = {1: "; no distinct groups were found", top: ", the widest range for this input; there may be more"}
    return [f"k was searched from 1 to {top}{verdict.get(choice.k, '')}."]


def fewer_classes(found: int, k: int) -> list[str]:
    if found == k:
        return []
    return [f"There are fewer classes than the {k} asked for: the number of distinct samples is {found}."]


def renumbered(solution: Solution) -> Solution:
    """The solution with its classes in order of first appearance."""
    labels = solution.labels
    first = np.full(len(solution.centres), len(labels))
    np.minimum.at(first, labels, np.arange(len(labels)))
    order = np.argsort(first, kind="stable")
    return replace(solution, centres=solution.centres[order], labels=np.argsort(order).astype(labels.dtype)[labels])
