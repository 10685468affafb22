"""One run of every method on one case, at both budgets."""

import time
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from cso_ray.comparison.cases import Case
from cso_ray.comparison.kmeans import KMeans
from cso_ray.parallel.pool import LocalPool
from cso_ray.search.algorithms.population import fitness
from cso_ray.search.algorithms.protocol import Algorithm, Epoch
from cso_ray.search.algorithms.registry import algorithm_for
from cso_ray.search.archipelago import Archipelago
from cso_ray.search.island import Limits
from cso_ray.search.labelling import label_rows
from cso_ray.search.problem import Problem
from cso_ray.search.solution import Record
from cso_ray.settings.compare import CompareSettings

METHODS = {"paper": "Paper's CSO", "ga": "GA", "aco": "ACO", "pso": "PSO", "cso": "Tuned CSO", "kmeans": "k-means++"}
BUDGETS = ("equal generations", "equal work")

_SAME_COST = 1e-6  # a relative gain this small is not a new best


class Trial(NamedTuple):
    """A row of comparison.csv, and the run's progress."""

    jc: float  # of the centres returned, under nearest assignment
    jc_at_means: float  # the paper's own fitness of those centres, which takes away what medians gain
    accuracy: float  # NaN without a truth
    generation_of_best: int
    work_to_best: float
    generations: int
    work: float
    seconds: float
    history: np.ndarray  # [work, seconds, cost][record]


def algorithms(settings: CompareSettings) -> dict[str, Algorithm[Any]]:
    return {name: KMeans() if name == "kmeans" else algorithm_for(settings.for_algorithm(name)) for name in METHODS}


def problem_of(samples: np.ndarray, k: int) -> Problem:
    return Problem(samples, np.empty(0), k, squared=False)


def seed_of(settings: CompareSettings, case: int, run: int) -> int:
    return int(np.random.SeedSequence(settings.seed, spawn_key=(case, run)).generate_state(1)[0])


def run_trials(cases: list[Case], settings: CompareSettings, item: tuple[int, int]) -> list[list[Trial]]:
    """[budget][method] for one (case, run). The work that `paper` takes for its generations is the second budget."""
    _load_kernels()
    case, seed = cases[item[0]], seed_of(settings, *item)
    at_generations: list[Trial] = []
    at_work = []
    for algorithm in algorithms(settings).values():
        island = _island(case, algorithm, seed)
        at_generations.append(_trial(case, island, Limits(generations=settings.generations)))
        allowed = at_generations[0].work
        # The same run goes on, unless its generations have already taken more.
        island = island if island.work <= allowed else _island(case, algorithm, seed)
        at_work.append(_trial(case, island, Limits(work=allowed)))
    return [at_generations, at_work]


def first_best(history: list[Record]) -> Record:
    """Where an island first had the best that it ever had."""
    return next(record for record in history if record.cost <= history[-1].cost * (1 + _SAME_COST))


def _island(case: Case, algorithm: Algorithm[Any], seed: int) -> Archipelago:
    return Archipelago(problem_of(case.samples, case.k), algorithm, seed, [None])


def _trial(case: Case, island: Archipelago, limits: Limits) -> Trial:
    problem, pool = island.problem, LocalPool(1)
    spent = island.history[-1].seconds if island.history else 0
    island.run(limits, 1, pool, time.perf_counter() - spent, lambda: None)
    centres, history = island.best.centres, island.history
    labelling = label_rows(problem, centres, pool)
    at_means = fitness(Epoch(problem, np.random.default_rng(0)), centres[None].copy())[0]
    last, accuracy = history[-1], case.accuracy(labelling.labels) if case.accuracy else None
    return Trial(
        labelling.jc,
        at_means,
        np.nan if accuracy is None else accuracy,
        first_best(history).generation,
        first_best(history).work,
        last.generation,
        last.work,
        last.seconds,
        np.array([(record.work, record.seconds, record.cost) for record in history]).T,
    )


@cache
def _load_kernels() -> None:
    """So that no run's time includes compiling or loading them."""
    case = Case("", np.random.default_rng(0).random((20, 2)), 3, None)
    for algorithm in algorithms(CompareSettings.checked()).values():
        _trial(case, _island(case, algorithm, 0), Limits(generations=1))
