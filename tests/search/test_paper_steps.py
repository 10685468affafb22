"""The paper's steps on cases worked by hand, and the shared fitness against a naive one."""

import numpy as np
import pytest

from cso_ray import cluster_objects
from cso_ray.search.algorithms.paper import Cats, PaperSwarm
from cso_ray.search.algorithms.population import fitness, random_means
from cso_ray.search.algorithms.protocol import Epoch
from cso_ray.search.problem import Problem


class Dealt:
    """Stands in for a generator, and hands out the given draws."""

    def __init__(self, *draws):
        self.draws = list(draws)

    def random(self, shape):
        return np.array(self.draws.pop(0), float).reshape(shape)


def epoch_on(samples, k, rng=None, weights=(), squared=False):
    problem = Problem(np.array(samples, float), np.array(weights, float), k, squared)
    return Epoch(problem, rng or np.random.default_rng(0))


def one_cat(position, best=None, velocity=None):
    position = np.array([position], float)
    velocities = np.zeros_like(position) if velocity is None else np.array([velocity], float)
    return Cats(position, np.array([np.inf]), position[0] if best is None else np.array(best, float), 1.0, velocities)


LINE = [[1], [2], [6], [10], [11], [30]]
FIRST = np.array([0])


def test_one_fitness():
    # (9, 0) is nearer to the second centre. The means are (3, 4) and (14, 0), each 5 from its two members.
    epoch, cat = epoch_on([[0, 0], [6, 8], [9, 0], [19, 0]], 2), np.array([[[2.0, 5], [15, 0]]])
    assert fitness(epoch, cat).tolist() == [20]
    assert cat.tolist() == [[[3, 4], [14, 0]]]


def test_fitness_keeps_the_partition_of_the_old_centres():
    # 1 | 2 6 10 11 30, with means 1 and 11.8, though 2 and 6 are now nearer to the first.
    cat = np.array([[[1.0], [2]]])
    assert fitness(epoch_on(LINE, 2), cat) == pytest.approx([9.8 + 5.8 + 1.8 + 0.8 + 18.2])
    assert cat.ravel() == pytest.approx([1, 11.8])


def test_an_empty_class_keeps_its_centre_within_the_samples_box():
    cats = np.array([[[4.0], [4], [1e300]]])
    fitness(epoch_on(LINE, 3), cats)
    assert cats.ravel().tolist() == [10, 4, 30]


def test_one_seeking_step():
    # From (4, 16), with SRD 0.5, the factors are 0.5 + rand:
    #   (2, 8)   parts 1 2 | 6 10 11 30, means 1.5 and 14.25, Jc 1 + 31.5
    #   (5, 20)  parts 1 2 6 10 11 | 30, means 6 and 30,      Jc 18
    #   (3, 12)  parts 1 2 6 | 10 11 30, means 3 and 17,      Jc 6 + 26
    cats, epoch = one_cat([[4], [16]]), epoch_on(LINE, 2, Dealt([0, 0, 0.75, 0.75, 0.25, 0.25]))
    PaperSwarm(smp=3, srd=0.5).seek(epoch, cats, FIRST)
    assert cats.positions.ravel().tolist() == [6, 30]


@pytest.mark.parametrize(("draw", "expected"), [(0.58, [3, 17]), (0.6, [4.75, 20.5])])
def test_the_size_of_a_seeking_step(draw, expected):
    # The border lies at 9.5 * (1 + 0.3 * (2 * rand - 1)): 9.956, then 10.07, on either side of the sample 10.
    cats = one_cat([[4], [15]])
    PaperSwarm(smp=1, srd=0.3).seek(epoch_on(LINE, 2, Dealt([draw, draw])), cats, FIRST)
    assert cats.positions.ravel().tolist() == expected


@pytest.mark.parametrize(
    ("options", "expected"), [({}, [3, 17]), ({"spc": True}, [6, 30]), ({"cdc": 0.5}, [4.75, 20.5])]
)
def test_a_cat_leaves_a_good_place_unless_told_otherwise(options, expected):
    # Both copies of (6, 30) are (3, 15). With cdc, only the second gene changes, which gives (6, 15).
    cats = one_cat([[6], [30]])
    PaperSwarm(smp=2, srd=0.5, **options).seek(epoch_on(LINE, 2, Dealt([0] * 4, [0.9, 0.1] * 2)), cats, FIRST)
    assert cats.positions.ravel().tolist() == expected


def test_one_tracing_step():
    # v = (1, -1) + 2 * (0.5, 0.25) * ((6, 30) - (3, 18)) = (4, 5)
    cats = one_cat([[3], [18]], best=[[6], [30]], velocity=[[1], [-1]])
    PaperSwarm().trace(epoch_on(LINE, 2, Dealt([0.5, 0.25])), cats, FIRST)
    assert (cats.velocities.ravel().tolist(), cats.positions.ravel().tolist()) == ([4, 5], [7, 23])


def test_velocity_is_held_to_the_range_of_the_samples():
    cats = one_cat([[1], [30]], best=[[30], [1]])
    PaperSwarm().trace(epoch_on(LINE, 2, Dealt([0.75, 0.75])), cats, FIRST)
    assert cats.velocities.ravel().tolist() == [29, -29]


@pytest.mark.parametrize(("population", "mr", "tracing"), [(50, 0.1, 5), (10, 0.02, 1), (10, 0, 0), (10, 1, 10)])
def test_the_share_that_traces(population, mr, tracing):
    epoch, swarm = epoch_on(LINE, 2), PaperSwarm(population=population, mr=mr)
    swarm.step(epoch, swarm.start(epoch, None))
    assert (epoch.moves["tracing", "tried"], epoch.moves["seeking", "tried"]) == (tracing, population - tracing)


def test_cats_start_at_the_means_of_random_classes():
    # The mean of 1,000 of these lies about 0.009 from the middle; a sample, about 0.29.
    centres = random_means(epoch_on(np.linspace(0, 1, 4000)[:, None], 4), 200)
    assert 0.006 < (centres - 0.5).std() < 0.01


@pytest.mark.parametrize("squared", [True, False])
@pytest.mark.parametrize(("n", "d", "k"), [(1, 1, 1), (7, 3, 2), (32, 4, 4), (33, 5, 5), (150, 17, 9), (700, 2, 70)])
def test_fitness_against_a_naive_one(n, d, k, squared):
    random = np.random.default_rng(n)
    samples, weights = random.normal(5, 2, (n, d)), random.uniform(0.1, 3, n)
    before = np.array([samples[random.choice(n, k, replace=False)] for _ in range(3)])
    after, labels = before.copy(), np.empty((3, n), np.uint16)
    costs = fitness(epoch_on(samples, k, None, weights, squared), after, labels)
    for old, new, found, cost in zip(before, after, labels, costs, strict=True):
        nearest = np.linalg.norm(samples[:, None] - old, axis=2).argmin(axis=1)
        means = np.array([np.average(samples[nearest == j], 0, weights[nearest == j]) for j in range(k)])
        assert np.array_equal(found, nearest)
        assert new == pytest.approx(means, rel=1e-12)
        assert cost == pytest.approx(weights @ np.linalg.norm(samples - means[nearest], axis=1) ** (1 + squared))


def test_the_twelve_letters_are_sorted_within_eight_generations(letters):
    runs = [cluster_objects(letters, k=4, algorithm="paper", by="grid", generations=8, seed=seed) for seed in range(10)]
    assert sum(run.table["class"].tolist() == [1, 2, 3, 4, 2, 3, 4, 1, 3, 4, 1, 2] for run in runs) >= 9
