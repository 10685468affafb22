"""What all five algorithms promise."""

from copy import deepcopy
from dataclasses import fields
from itertools import groupby
from typing import get_args

import numpy as np
import pytest

from cso_ray import CatSwarmClustering
from cso_ray.errors import InputError
from cso_ray.parallel.pool import LocalPool
from cso_ray.parallel.runtime import Runtime
from cso_ray.search.algorithms.protocol import Epoch
from cso_ray.search.algorithms.registry import algorithm_for
from cso_ray.search.coordinator import Elite
from cso_ray.search.island import EpochInput, Island, Limits, advance
from cso_ray.search.problem import Problem
from cso_ray.search.solve import solve
from cso_ray.settings.search import AlgorithmName, SearchSettings

pytestmark = pytest.mark.parametrize("name", get_args(AlgorithmName))

K = 12
RANDOM = np.random.default_rng(0)
SAMPLES = RANDOM.uniform(1, 9, (301, 5))  # without classes, so that searches end in different places
WEIGHTS = RANDOM.uniform(0.1, 5, len(SAMPLES))


def run(name, samples=SAMPLES, k=K, threads=1, weights=None, **options):
    settings = SearchSettings(algorithm=name, **{"population": 8, "generations": 7, "migration_interval": 2} | options)
    return solve(samples, k, settings, Runtime(LocalPool(threads)), weights=weights)


def distances(centres, samples=SAMPLES):
    return np.linalg.norm(samples[:, None] - centres, axis=2)


def cost_of(centres, squared, weights=1.0):
    return (weights * distances(centres).min(axis=1) ** (2 if squared else 1)).sum()


def trace(solution):
    return solution.centres.tolist(), solution.labels.tolist(), [r._replace(seconds=0) for r in solution.history]


def test_a_seed_repeats_and_another_differs(name):
    assert trace(run(name, seed=3)) == trace(run(name, seed=3)) != trace(run(name, seed=4))


def test_threads_do_not_change_the_answer(name):
    one, two = (run(name, threads=threads, islands=3, restarts=2) for threads in (1, 2))
    assert trace(one) == trace(two)
    assert {(record.restart, record.island) for record in one.history} == {(r, i) for r in (0, 1) for i in (0, 1, 2)}


def test_the_best_cost_never_rises(name):
    solution = run(name, islands=2, generations=12)
    for _, records in groupby(sorted(solution.history, key=lambda r: r.island), lambda r: r.island):
        costs, work = np.array([(record.cost, record.work) for record in records]).T
        assert (np.diff(costs) <= 0).all() and costs[-1] < costs[0]
        assert (np.diff(work) >= 0).all() and work[-1] > work[0] > 0


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize("objective", ["squared", "distance"])
def test_the_centres_give_the_cost_and_the_labels(name, objective, weights):
    solution = run(name, objective=objective, weights=weights)
    squared = objective == "squared" and name != "paper"
    assert solution.cost == pytest.approx(cost_of(solution.centres, squared, 1.0 if weights is None else weights))
    assert np.array_equal(solution.labels, distances(solution.centres).argmin(axis=1))
    assert len(set(solution.labels)) == K
    assert solution.cost <= min(record.cost for record in solution.history) * (1 + 1e-5)


@pytest.mark.parametrize("squared", [True, False])
def test_the_elite_reaches_its_cost(name, squared):
    algorithm = algorithm_for(SearchSettings(algorithm=name, population=5))
    epoch = Epoch(Problem(SAMPLES, WEIGHTS, K, squared), np.random.default_rng(1))
    state = algorithm.start(epoch, None)
    for _ in range(6):
        elite = algorithm.elite(state)
        assert 0.8 * elite.cost < cost_of(elite.centres, squared, WEIGHTS) <= elite.cost * (1 + 1e-5)
        algorithm.step(epoch, state)


def test_a_better_migrant_is_taken_up_and_a_worse_one_is_not(name):
    problem, algorithm = Problem(SAMPLES, np.empty(0), K), algorithm_for(SearchSettings(algorithm=name, population=3))
    born = advance(problem, algorithm, EpochInput(Island(0, 0), 0, 0, Limits(generations=0), 0))
    good = run("cso", generations=None, population=None)
    assert good.cost < born.elite.cost

    def after(migrant):
        return advance(problem, algorithm, EpochInput(born.island, 0, 1, Limits(generations=1), 0, migrant=migrant))

    taken, refused = after(Elite(good.centres, good.cost, island=1)), after(Elite(SAMPLES[:K], 1e9, island=1))
    assert taken.island.moves["migration", "accepted"] == 1 and taken.elite.cost <= good.cost
    assert cost_of(taken.elite.centres, True) <= good.cost * (1 + 1e-5)
    assert refused.island.moves["migration", "accepted"] == 0 and refused.elite.cost == after(None).elite.cost


def test_an_epoch_leaves_its_order_alone_and_its_state_is_plain(name):
    problem, algorithm = Problem(SAMPLES, np.empty(0), K), algorithm_for(SearchSettings(algorithm=name, population=3))
    island = advance(problem, algorithm, EpochInput(Island(0, 0), 0, 0, Limits(generations=1), 0)).island
    before = deepcopy(island.state)
    advance(problem, algorithm, EpochInput(island, 0, 1, Limits(generations=3), 0))
    assert type(before) is algorithm.state_type
    for field in fields(before):
        assert np.asarray(getattr(before, field.name)).dtype.kind in "biuf"
        assert np.array_equal(getattr(before, field.name), getattr(island.state, field.name))


def test_a_target_ends_the_search_and_is_met(name):
    full = run(name, generations=20, islands=1)
    target = (full.history[0].cost + full.history[-1].cost) / 2
    early = run(name, generations=20, islands=1, target_cost=target)
    assert early.cost <= target and early.work < full.work


def test_more_effort_is_more_work(name):
    quick, normal = (run(name, generations=None, population=None, effort=effort) for effort in ("quick", "normal"))
    assert normal.work > 2 * quick.work


@pytest.mark.parametrize(
    ("samples", "k", "classes"),
    [
        (np.zeros((9, 3)), 3, 1),
        (np.repeat([[0.0, 1], [4, 0], [-3, 2]], 4, axis=0), 3, 3),
        (np.repeat([[0.0, 1], [4, 0], [-3, 2]], 4, axis=0), 5, 3),
        (SAMPLES[:6], 6, 6),
        (SAMPLES[:1, :1], 1, 1),
    ],
    ids=["all zero", "as many kinds as classes", "fewer kinds", "a class each", "one value"],
)
def test_a_perfect_fit(name, samples, k, classes):
    solution = run(name, samples, k)
    assert (len(solution.centres), solution.cost, solution.fitness) == (classes, 0, None)


@pytest.mark.parametrize(("scale", "offset"), [(1e-100, 0), (1e100, 0), (1, 1e9), (-1, 0)])
def test_plain_classes_are_found_at_any_scale(name, scale, offset):
    truth = np.arange(60) % 2
    samples = (SAMPLES[:60] + 50 * truth[:, None]) * scale + offset
    labels = run(name, samples, 2).labels
    assert np.array_equal(labels ^ labels[0], truth)


def test_a_population_of_one(name):
    solution = run(name, SAMPLES.astype(np.float32), population=1)
    assert solution.inertia == pytest.approx(cost_of(solution.centres, True), rel=1e-5)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_costs_that_overflow_are_refused(name):
    with pytest.raises(InputError, match="overflow"):
        run(name, SAMPLES * 1e130, weights=np.full(len(SAMPLES), 1e250))


def test_the_estimator_runs_the_same_search(name):
    model = CatSwarmClustering(K, algorithm=name, population=8, generations=7, migration_interval=2, random_state=5)
    assert np.array_equal(model.fit(SAMPLES).cluster_centers_, run(name, seed=5).centres)
