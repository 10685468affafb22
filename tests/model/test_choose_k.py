import numpy as np
import pytest

from cso_ray.model import error_curve
from cso_ray.model.choose_k import choose_k
from cso_ray.parallel.runtime import Runtime
from cso_ray.search.solve import solve
from cso_ray.settings.search import SearchSettings


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize(("name", "k"), [("s1", 15), ("a3", 50), ("unbalance", 8), ("iris_uci", 3)])
def test_known_sets_get_their_k_for_at_most_ten_times_the_work(shared_data, monkeypatch, name, k):
    samples, solutions = np.loadtxt(shared_data / f"points/{name}.csv", delimiter=","), []

    def recorded(*arguments, **options):
        solutions.append(solve(*arguments, **options))
        return solutions[-1]

    monkeypatch.setattr(error_curve, "solve", recorded)
    choice = choose_k(samples, 0)
    assert choice.k == k == max(choice.scores, key=choice.scores.get)
    assert sum(solution.work for solution in solutions) < 9 * solve(samples, k, SearchSettings(), Runtime()).work


@pytest.mark.parametrize(("rows", "columns"), [(2000, 1), (2000, 2), (40, 2), (500, 10), (100, 300)])
def test_one_gaussian_of_any_shape_is_one_class(random, rows, columns):
    assert choose_k(random.normal(size=(rows, columns)) @ random.normal(size=(columns, columns)), 0).k == 1


def test_even_rounded_or_long_tailed_data_are_one_class(random):
    for samples in (random.random((2000, 2)), random.normal(size=(2000, 2)).round(), random.lognormal(size=(2000, 2))):
        assert choose_k(samples, 0).k == 1


@pytest.mark.parametrize(("rows", "columns", "k"), [(600, 1, 3), (12, 2, 3), (1000, 50, 5), (40_000, 4, 9)])
def test_separate_groups_are_counted(random, rows, columns, k):
    centres = np.array([12.0 * random.permutation(k) for _ in range(columns)]).T
    assert choose_k(centres[np.arange(rows) % k] + random.normal(size=(rows, columns)), 0).k == k


def test_the_range_widens_when_the_best_lies_at_its_edge(random):
    centres = 30 * np.indices((8, 8)).reshape(2, -1).T
    choice = choose_k(centres.repeat(12, axis=0) + random.normal(size=(768, 2)), 0)
    assert choice.k == 64 < max(choice.scores)


def test_weights_count_and_a_few_values_get_a_class_each(random):
    samples = random.normal(size=(300, 2)) + np.repeat([[0, 0], [20, 0], [0, 20]], 100, axis=0)
    assert choose_k(samples, 0, weights=np.repeat([1.0, 0.5, 0], 100)).k == 2
    assert choose_k(np.array([[1.0], [1], [5], [5]]), 0).k == 2
    assert choose_k(np.ones((5, 2)), 0).k == choose_k(np.ones((1, 1)), 0).k == 1


@pytest.mark.parametrize(("k", "members", "spread"), [(2, 40, 0.04), (3, 30, 0.04), (3, 300, 0.02), (5, 60, 0.03)])
def test_plain_groups_are_counted_in_unscaled_columns(random, k, members, spread):
    centres = np.column_stack([60 + 70 * np.arange(k), random.uniform(0.5, 1, k), random.uniform(20, 45, k)])
    samples = centres[np.arange(k * members) % k] * random.normal(1, spread, (k * members, 3))
    assert choose_k(samples, 0).k == k


def test_groups_that_touch_are_counted_beside_a_far_one(random):
    centres = np.array([[0, 0], [5, 0], [0, 5], [40, 40]])
    assert choose_k(centres[np.arange(800) % 4] + random.normal(size=(800, 2)), 0).k == 4
