"""The incremental state of a cat, against values computed from scratch."""

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cso_ray.kernels.cat import Cat, Workspace
from cso_ray.kernels.centres import ERROR, MASS
from cso_ray.kernels.moves import SEEK, START, TRACE, Turn, take_turn
from cso_ray.kernels.repair import StopCriteria
from cso_ray.search.problem import Problem


class Walk:
    def __init__(self, problem, centres):
        self.problem, self.packed = problem, problem.packed
        self.cat, self.trial = Cat.empty(self.packed, problem.k), Cat.empty(self.packed, problem.k)
        self.space, self.rng_state = Workspace.empty(self.packed, problem.k), np.array([1], np.uint64)
        self.cost = self.take(START, 1, centres)[2]

    def take(self, mode, moves, guide):
        plan = Turn(mode, moves, 5, 0.2, 10.0, 0.5, 0.0, np.inf), StopCriteria(1e-12, 0.0, np.inf)
        guide = self.problem.frame.enter(guide)
        return take_turn(
            self.packed, self.cat, self.trial, self.space, *plan, guide, self.rng_state, guide.copy(), np.inf
        )


@given(st.integers(80, 600), st.integers(1, 24), st.integers(2, 70), st.integers(0, 99))
def test_moves_keep_means_and_cost_true(n, d, k, seed):
    rows = naive.blobs(n, d, 7, seed)
    walk = Walk(Problem(rows, np.random.default_rng(seed).random(n) + 0.1, k), rows[:k])
    cost = walk.take(SEEK, 30, rows[:k])[2]
    points, weights = walk.packed.points.astype(float), walk.packed.weights
    used, labels = np.unique(walk.cat.labels, return_inverse=True)
    means = naive.means(points, weights, labels, len(used))
    np.testing.assert_allclose(walk.cat.centres[used], means, atol=1e-10)
    np.testing.assert_allclose(walk.cat.totals[MASS, used], np.bincount(labels, weights))
    assert cost == pytest.approx(weights @ ((points - means[labels]) ** 2).sum(axis=1), rel=1e-9)
    assert cost == pytest.approx(walk.cat.totals[ERROR].sum())
    assert cost <= walk.cost


@pytest.mark.parametrize("d", [2, 5, 30])
def test_a_settled_cat_has_no_single_move_worth_making(d):
    rows = naive.blobs(300, d, 5, spread=3)
    walk = Walk(Problem(rows, np.empty(0), 20), rows[:20])
    gain = naive.best_single_move(walk.packed.points.astype(float), walk.packed.weights, walk.cat.labels, 20)
    assert gain < 1e-3 * walk.cost


def test_the_cost_of_medians_is_never_understated():
    rows = naive.blobs(500, 3, 6)
    walk = Walk(Problem(rows, np.empty(0), 9, squared=False), rows[:9])
    cost = walk.take(SEEK, 30, rows[:9])[2]
    true = naive.cost(walk.packed.points, walk.cat.centres, squared=False)
    assert true * (1 - 1e-12) <= cost <= true * (1 + 1e-4)


def test_tracing_reaches_a_guide_whose_centres_are_in_another_order():
    places = np.arange(8.0)[:, None] * [100, 0]
    rows = np.repeat(places, 20, axis=0) + np.random.default_rng(0).normal(size=(160, 2))
    stuck = np.array([[-1, 0], [1, 0], *places[1:6], [650, 0]])
    walk = Walk(Problem(rows, np.empty(0), 8), stuck)
    _, accepted, cost, _ = walk.take(TRACE, 20, places[::-1])
    assert accepted
    assert cost < walk.cost / 100
