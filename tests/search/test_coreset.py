import naive
import numpy as np
import pytest
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from cso_ray import CatSwarmClustering, cluster_table
from cso_ray.model.error_curve import ErrorCurve
from cso_ray.search import shards
from cso_ray.search.coreset import Sensitivities, Totals
from cso_ray.search.solve import as_problem


def far_groups(rng, shape):
    rows = rng.normal(size=shape)
    rows[rng.choice(len(rows), 100, replace=False)] += rng.normal(0, len(rows) ** 0.5, (20, shape[1])).repeat(5, axis=0)
    return rows


TAILS = {
    "lognormal": lambda rng, shape: rng.lognormal(0, 3, shape),
    "cauchy": lambda rng, shape: rng.standard_cauchy(shape),
    "pareto": lambda rng, shape: rng.pareto(1, shape),
    "far groups": far_groups,
}
# Each is tried at this number of rows and at one more, where the search changes its levels.
THRESHOLDS = {
    "a second level": (2047, 2, 20),
    "1,024 rows a class": (1024 * 12, 24, 12),
    "cells of a draw": (32 * 1024, 1, 30),
    "cells in up to 20 columns": (2**16, 6, 8),
    "a draw as the top level": (2**18, 2, 4),
    "a projection": (511, 200, 10),
    "a projection of a draw": (16 * 1024, 128, 3),
}


def generated(tail, shape, seed=0):
    return TAILS[tail](np.random.default_rng(seed), shape)


def kmeans_cost(rows, k, weights=None):
    with threadpool_limits(1):  # on a busy machine, its threads spend their time waiting for each other
        return KMeans(k, n_init=10, random_state=0).fit(rows, sample_weight=weights).inertia_


@pytest.mark.parametrize("beyond", [0, 1])
@pytest.mark.parametrize("threshold", THRESHOLDS)
@pytest.mark.parametrize("tail", TAILS)
def test_normal_effort_is_within_a_hundredth_of_kmeans(tail, threshold, beyond):
    n, d, k = THRESHOLDS[threshold]
    rows = generated(tail, (n + beyond, d), seed=n + beyond)
    assert CatSwarmClustering(k).fit(rows).cost_ <= 1.01 * kmeans_cost(rows, k)


@pytest.mark.parametrize(
    ("tail", "shape", "k"),
    [
        ("lognormal", (60_000, 1), 50),
        ("cauchy", (200_000, 2), 100),
        ("pareto", (300_000, 3), 30),
        ("far groups", (300_100, 2), 21),
    ],
)
def test_large_sets_with_many_outlying_classes(tail, shape, k):
    rows = generated(tail, shape)
    worst = max(CatSwarmClustering(k, random_state=seed).fit(rows).cost_ for seed in range(3))
    assert worst <= 1.002 * kmeans_cost(rows, k)


def test_single_far_rows_among_many_columns_get_their_own_classes():
    rows = np.random.default_rng(0).normal(size=(3700, 100))
    rows[[5, 1800, 3000]] *= 11  # each then carries 3% of the cost
    for seed in range(6):
        labels = CatSwarmClustering(30, random_state=seed).fit(rows).labels_
        assert np.bincount(labels)[labels[[5, 1800, 3000]]].tolist() == [1, 1, 1]


def test_small_groups_that_carry_a_fiftieth_of_the_cost_get_their_own_classes():
    rows = np.random.default_rng(0).normal(size=(40_000, 24))
    rows[:3, 0] += 85
    rows[3:6, 1] += 85
    for seed in range(4):
        labels = CatSwarmClustering(8, random_state=seed).fit(rows).labels_
        assert np.bincount(labels)[labels[[0, 3]]].tolist() == [3, 3]


def test_light_rows_far_away_are_not_missed():
    rows = generated("lognormal", (50_000, 2))
    weights = 1 / (1 + np.sqrt(rows.sum(axis=1)))
    assert CatSwarmClustering(25).fit(rows, sample_weight=weights).cost_ <= 1.01 * kmeans_cost(rows, 25, weights)


@pytest.mark.parametrize("k", [5, 30])
@pytest.mark.parametrize("tail", TAILS)
def test_shards_too_large_to_hold_are_within_a_hundredth_of_kmeans(tail, k, tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "HELD_CELLS", 1000)
    monkeypatch.setattr(shards, "CORESET_CELLS", 8 * 3000)
    rows = generated(tail, (60_000, 2))
    rows[0] = 1e9  # it takes all of the scatter, so a draw around the mean sees no other outlier
    for at, part in enumerate(np.array_split(rows, 3)):
        np.save(tmp_path / f"{at}.npy", part)
    assert cluster_table(tmp_path, k + 1).cost <= 1.01 * kmeans_cost(rows[1:], k)


@pytest.mark.parametrize("tail", TAILS)
def test_the_error_curve_states_the_errors_of_all_rows(tail):
    rows = generated(tail, (80_000, 2))
    rows[0] = 1e8
    curve = ErrorCurve(rows, None, 0)
    curve.extend(32)
    for k in (4, 16):
        curve.search(k)
        assert curve.errors[k] * len(rows) == pytest.approx(CatSwarmClustering(k).fit(rows).cost_, rel=0.1)


@pytest.mark.parametrize("squared", [True, False])
def test_sensitivities_match_a_naive_count(squared):
    rng = np.random.default_rng(0)
    rows, weights = rng.standard_cauchy((500, 5)), rng.random(500)
    labels = naive.labels(rows, rows[:4]).astype(np.int32)
    found = Sensitivities.of(as_problem(rows, weights, 4, squared), rows[:4], labels)
    costs = weights * naive.squared_distances(rows, rows[:4]).min(axis=1) ** (1 if squared else 0.5)
    exponents = np.where(costs > 0, np.frexp(costs)[1] + 1022, 0)
    np.testing.assert_allclose(found.costs, costs)
    np.testing.assert_allclose(found.totals.masses, np.bincount(labels, weights))
    np.testing.assert_allclose(found.totals.histogram.T, [np.bincount(exponents, by, 2048) for by in (None, costs)])


def test_a_coreset_is_unbiased_and_extreme_rows_do_not_shrink_it():
    rows = generated("lognormal", (20_000, 1))
    sensitivities = Sensitivities.of(as_problem(rows, None, 1, True), np.zeros((1, 1)))
    coresets = [sensitivities.coreset(400, np.random.default_rng(seed)) for seed in range(200)]
    assert all(360 <= len(coreset.samples) <= 402 for coreset in coresets)
    assert all(np.isin(np.sort(rows[:, 0])[-50:], coreset.samples).all() for coreset in coresets)
    below = [[coreset.weights[coreset.samples[:, 0] < edge].sum() for edge in (1, 100, np.inf)] for coreset in coresets]
    np.testing.assert_allclose(np.mean(below, axis=0), [(rows < edge).sum() for edge in (1, 100, np.inf)], rtol=0.02)


def test_rows_that_cost_nothing_are_drawn_by_weight():
    sensitivities = Sensitivities.of(as_problem(np.ones((1000, 2)), None, 1, True), np.ones((1, 2)))
    coreset = sensitivities._replace(totals=Totals.of_one_cluster(1000, 0)).coreset(100, np.random.default_rng(0))
    assert coreset.weights.sum() == pytest.approx(1000)
