import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize

from cso_ray.kernels.bisection import cut_cells
from cso_ray.kernels.neighbours import nearest_rows
from cso_ray.kernels.seeding import seed_centres
from cso_ray.parallel.pool import LocalPool
from cso_ray.search.labelling import label_rows, recentred
from cso_ray.search.problem import Problem

THREAD = LocalPool(1)
shapes = {"n": st.integers(1, 400), "d": st.integers(1, 75), "k": st.integers(1, 70), "seed": st.integers(0, 99)}


@given(**shapes, dtype=st.sampled_from([np.float32, np.float64]), offset=st.sampled_from([0, 1e5]), whole=st.booleans())
def test_assignment_matches_naive(n, d, k, seed, dtype, offset, whole):
    rng = np.random.default_rng(seed)
    rows, centres, weights = rng.normal(offset, 2, (n, d)), rng.normal(offset, 2, (k, d)), rng.random(n)
    if whole:  # many exact ties
        rows, centres = rows.round(), centres.round()
    rows = rows.astype(dtype)
    found = label_rows(Problem(rows, weights, k), centres, THREAD)
    assert found.labels.tolist() == naive.labels(rows, centres).tolist()
    assert found.inertia == pytest.approx(naive.cost(rows, centres, weights), rel=1e-12)
    assert found.jc == pytest.approx(naive.cost(rows, centres, weights, squared=False), rel=1e-12)


@pytest.mark.parametrize("far", [1e4, 1e9, 1e30, 1e100])
def test_assignment_sees_what_float32_cannot(far):
    centres = np.array([[0.0], [1e-3], [far], [far * (1 + 1e-9)]])
    rows = np.array([[4.9999999e-4], [5.0000001e-4], [far * (1 + 4e-10)], [far * (1 + 6e-10)]])
    assert label_rows(Problem(rows, np.empty(0), 4), centres, THREAD).labels.tolist() == [0, 1, 2, 3]


@given(**shapes)
def test_means_match_naive(n, d, k, seed):
    rng = np.random.default_rng(seed)
    rows, weights, k = rng.normal(size=(n, d)), rng.random(n) + 0.01, min(k, n)
    problem = Problem(rows, weights, k)
    found = label_rows(problem, rows[:k], THREAD)
    np.testing.assert_allclose(recentred(problem, found), naive.means(rows, weights, found.labels, k), atol=1e-12)


@pytest.mark.parametrize("seed", range(6))
def test_median_steps_reach_the_minimum(seed):
    rng = np.random.default_rng(seed)
    rows, weights = rng.normal(size=(15, 3)), rng.random(15) ** (1 + 2 * seed)
    problem, centre = Problem(rows, weights, 1, squared=False), rows[:1]
    for _ in range(300):
        centre = recentred(problem, label_rows(problem, centre, THREAD))
    reference = minimize(lambda c: naive.cost(rows, [c], weights, False), rows.mean(0), method="Nelder-Mead", tol=1e-12)
    assert naive.cost(rows, centre, weights, False) <= reference.fun * (1 + 1e-8)


@given(**shapes)
def test_nearest_rows_match_naive(n, d, k, seed):
    rng = np.random.default_rng(seed)
    rows, queries = rng.normal(size=(n, d)), rng.normal(size=(k, d))
    indices, squares = nearest_rows(queries, rows, 5)
    table = naive.squared_distances(queries, rows)
    np.testing.assert_allclose(squares, np.sort(table)[:, :5], rtol=1e-4, atol=1e-7)
    np.testing.assert_allclose(np.take_along_axis(table, indices, 1), squares, rtol=1e-4, atol=1e-7)


@given(**shapes)
def test_cells_hold_their_rows_means_and_errors(n, d, k, seed):
    rng = np.random.default_rng(seed)
    points, weights = Problem(rng.normal(size=(n, d)).round(), rng.random(n) + 0.1, 1).in_frame()
    cells = cut_cells(points, weights, k, 1)
    assert sorted(cells.order) == list(range(n))
    assert len(cells.means) == min(k, len(np.unique(points, axis=0)))
    labels = np.repeat(np.arange(len(cells.means)), np.diff(cells.bounds).ravel())[np.argsort(cells.order)]
    means = naive.means(points.astype(float), weights, labels, len(cells.means))
    np.testing.assert_allclose(cells.means, means, atol=1e-12)
    assert cells.errors.sum() == pytest.approx(weights @ ((points - means[labels]) ** 2).sum(axis=1))


def test_seeding_draws_as_naive_greedy_kmeans_plus_plus():
    rows, weights = np.array([[0.0], [1], [3], [7]]), np.array([4.0, 3, 2, 0.2])
    problem, rng = Problem(rows, weights, 2), np.random.default_rng(0)
    points, scaled = problem.in_frame()
    first, found, expected = problem.frame.enter(rows[:1]), [], []
    for seed in range(2000):
        centres = seed_centres(points, scaled, 1, first, 2, True, np.array([seed], np.uint64))
        found.append(problem.frame.leave(centres, 1)[1, 0])
        odds = weights * rows[:, 0] ** 2
        trials = rng.choice(rows[:, 0], 4, p=odds / odds.sum())
        expected.append(min(trials, key=lambda trial: naive.cost(rows, [[0], [trial]], weights)))
    for value in rows[:, 0]:
        assert found.count(value) == pytest.approx(expected.count(value), abs=60)
