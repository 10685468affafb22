import csv
from itertools import product

import naive
import numpy as np
import pytest

from cso_ray.parallel.pool import LocalPool
from cso_ray.parallel.runtime import Runtime
from cso_ray.search import checkpoint
from cso_ray.search.labelling import label_rows
from cso_ray.search.levels import Level
from cso_ray.search.problem import Problem
from cso_ray.search.projection import Projection
from cso_ray.search.solve import margins, solve
from cso_ray.settings.search import SearchSettings

ROWS = naive.blobs(3000, 2, 40, spread=2)


def search(rows=ROWS, k=30, runtime=None, start=None, **options):
    return solve(rows, k, SearchSettings(**options), runtime or Runtime(), start=start)


def test_a_target_ends_the_search():
    full = search()
    early = search(target_cost=full.cost * 1.01)
    assert early.cost <= full.cost * 1.01
    assert early.work < full.work / 3


def test_an_impossible_target_ends_with_the_budget():
    assert search(target_cost=1).cost == search().cost


def test_max_time_replaces_the_budget():
    rows = ROWS[:300]
    assert search(rows, effort="quick", max_time=1).work > 3 * search(rows, effort="quick").work


def test_effort_orders_work_and_cost():
    quick, normal = search(effort="quick"), search()
    assert quick.work < normal.work
    assert normal.cost < quick.cost


def test_islands_and_restarts_all_run():
    history = search(islands=3, restarts=2, generations=20, migration_interval=4).history
    assert {(record.restart, record.island) for record in history} == {(r, i) for r in range(2) for i in range(3)}
    assert max(record.generation for record in history) == 20


def test_known_centres_are_a_start():
    best = search(ROWS[:1500])
    assert search(ROWS[:1500], start=best.centres, generations=1, seed=5).cost <= best.cost * (1 + 1e-9)
    assert len(search(start=best.centres[:10], effort="quick").centres) == 30


@pytest.mark.parametrize("objective", ["squared", "distance"])
@pytest.mark.parametrize(("n", "d"), [(60_000, 3), (60_000, 24), (4000, 203)])
def test_multilevel_searches_are_exact_and_ignore_the_thread_count(n, d, objective):
    rows = naive.blobs(n, d, 5, spread=4)
    one, two = (search(rows, 6, Runtime(LocalPool(threads)), objective=objective) for threads in (1, 2))
    np.testing.assert_array_equal(one.centres, two.centres)
    assert one.cost == two.cost == pytest.approx(naive.cost(rows, one.centres, squared=objective == "squared"))
    np.testing.assert_array_equal(one.labels, naive.labels(rows, one.centres))


def test_a_projection_states_the_true_cost_of_centres_on_its_axes():
    rows, rng, thread = naive.blobs(3000, 203, 5, spread=4), np.random.default_rng(0), LocalPool(1)
    source = Problem(rows, rng.random(len(rows)) + 0.1, 5)
    projection = Projection.of(Level(source, len(rows)), rows[:5], rng, thread)
    seen = label_rows(projection.problem, projection.enter(rows[:5]), thread)
    on_axes = source.frame.leave(seen.centres @ projection.axes.T * source.frame.scale, 203)
    assert seen.cost + projection.problem.excess == pytest.approx(naive.cost(rows, on_axes, source.weights), rel=1e-5)
    np.testing.assert_allclose(
        projection.leave(seen.centres, thread), naive.means(rows, source.weights, seen.labels, 5)
    )


@pytest.mark.parametrize("far", [60, 1e6])
def test_wide_rows_keep_a_rare_group_that_differs_in_a_few_columns(far):
    rng = np.random.default_rng(0)
    truth = np.append(rng.integers(6, size=5997), [6, 6, 6])
    rows = rng.normal(size=(7, 300))[truth] + rng.normal(size=(6000, 300))
    rows[-3:, 100:120] += far
    best = naive.cost(rows, naive.means(rows, np.ones(6000), truth, 7))
    assert search(rows, 7).cost == pytest.approx(best)


def test_a_longer_search_of_wide_rows_goes_on_in_all_columns():
    rows = np.random.default_rng(0).normal(size=(1000, 200))
    longer = search(rows, 5, generations=30)
    assert max(record.generation for record in longer.history) == 30
    assert longer.cost < search(rows, 5).cost


class Store(dict):
    load = dict.get
    save = dict.__setitem__


@pytest.mark.parametrize("algorithm", ["cso", "paper", "ga", "aco", "pso"])
def test_an_interrupted_search_resumes_and_ends_alike(algorithm, monkeypatch):
    monkeypatch.setattr(checkpoint, "INTERVAL", 0)
    options = {"rows": ROWS[:400], "k": 12, "algorithm": algorithm, "generations": 12, "migration_interval": 2}
    store, shares = Store(), []

    def interrupt(_, share):
        if (share or 0) > 0.6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        search(runtime=Runtime(progress=interrupt, checkpoints=store), islands=2, **options)
    resumed = search(
        runtime=Runtime(progress=lambda _, share: shares.append(share), checkpoints=store), islands=2, **options
    )
    undisturbed = search(islands=2, **options)
    assert shares[1] > 0.5
    np.testing.assert_array_equal(resumed.centres, undisturbed.centres)
    assert resumed.moves == undisturbed.moves


def test_margins():
    found = margins(np.array([[0.0], [1], [2], [4]]), np.array([[0.0], [4]]), Runtime())
    np.testing.assert_allclose(found, [1, 2 / 3, 0, 1], atol=1e-5)


def test_the_default_is_a_real_swarm(shared_data):
    solution = search(np.loadtxt(shared_data / "points" / "pcb3038.csv", delimiter=","), 50)
    assert all(counts["accepted"] > 0 for counts in solution.moves.values())
    assert len({record.island for record in solution.history}) >= 2


def test_the_distance_objective_reaches_the_reference(shared_data):
    with (shared_data / "points" / "reference.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["objective"] == "distance"]
    assert len(rows) == 5
    for row in rows:
        samples = np.loadtxt(shared_data / "points" / f"{row['dataset']}.csv", delimiter=",")
        assert search(samples, int(row["k"]), objective="distance").cost <= float(row["lowest_seen"]) * (1 + 1e-6)


def test_the_right_pairs_of_separated_groups_share_a_class():
    """With more groups than classes in many columns, Lloyd's steps favour the class that is largest already."""
    for seed in range(5, 9):
        rng = np.random.default_rng(seed)
        truth = rng.integers(6, size=27_777)
        rows = 5 * rng.normal(size=(6, 100))[truth] + rng.normal(size=(len(truth), 100))
        means, masses = naive.means(rows, np.ones(len(truth)), truth, 6), np.bincount(truth)
        merges = (
            np.array(classes) for classes in product(range(4), repeat=6) if list(dict.fromkeys(classes)) == [0, 1, 2, 3]
        )
        least = min(naive.cost(means, naive.means(means, masses, classes, 4), masses) for classes in merges)
        assert search(rows, 4, seed=seed).cost <= (least + np.square(rows - means[truth]).sum()) * 1.002
