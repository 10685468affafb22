"""From samples to numbered classes, for the rows of tables and the colours of pictures."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from cso_ray.model.k_choice import KChoice
from cso_ray.search.shards import Block, Shards
from cso_ray.search.solution import Solution
from cso_ray.search.solve import solve
from cso_ray.search.statistics import ClusterStatistics, carry_to_shards
from cso_ray.settings.task import TaskSettings


def classify(
    shards: Shards, summary: Block, settings: TaskSettings, choose_k: Callable[..., KChoice], **refining: Any
) -> tuple[Solution, ClusterStatistics, KChoice | None, list[str]]:
    """Choose k if need be, search the summary, and refine on all shards. The last value holds notes for the user."""
    runtime, choice = shards.parts.runtime, None
    samples, weights = summary.samples, None if (summary.weights == 1).all() else summary.weights
    if settings.k == "auto":
        runtime.progress("Choosing k", None)
        choice = choose_k(samples, settings.seed, weights)
    k = choice.k if choice else int(settings.k)
    found = renumbered(solve(samples, min(k, len(samples)), settings, runtime, weights=weights))
    solution, totals = carry_to_shards(shards, found, k, settings, **refining)
    return solution, totals, choice, ([choice.note] if choice else []) + fewer_classes(len(solution.centres), k)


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
