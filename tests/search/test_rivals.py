"""The operators of GA, ACO and PSO, and what all four population methods reach."""

import numpy as np
import pytest

from cso_ray import CatSwarmClustering, InputError
from cso_ray.search.algorithms.aco import AntColony, Colony
from cso_ray.search.algorithms.ga import Genetic, roulette
from cso_ray.search.algorithms.population import random_means, random_samples
from cso_ray.search.algorithms.protocol import Epoch
from cso_ray.search.algorithms.pso import Particles, ParticleSwarm
from cso_ray.search.coordinator import Elite
from cso_ray.search.problem import Problem

IRIS_JC = 96.65548212  # the lowest known for the UCI copy, at k = 3
LINE = [[1], [2], [6], [10], [11], [30]]


def epoch_on(samples, k, rng=None):
    return Epoch(Problem(np.array(samples, float), np.empty(0), k, False), rng or np.random.default_rng(0))


@pytest.mark.parametrize("objective", ["squared", "distance"])
@pytest.mark.parametrize("name", ["paper", "ga", "aco", "pso"])
def test_iris_within_one_percent(shared_data, name, objective):
    iris = np.loadtxt(shared_data / "points" / "iris_uci.csv", delimiter=",")
    for seed in range(3):
        model = CatSwarmClustering(3, algorithm=name, objective=objective, random_state=seed).fit(iris)
        assert model.transform(iris).min(axis=1).sum() <= 1.01 * IRIS_JC


@pytest.mark.parametrize("k", [1, 4, 6])
def test_a_start_is_k_different_samples(k):
    starts = random_samples(epoch_on(LINE, k), 3000)[..., 0]
    assert starts.shape == (3000, k) and all(len(set(start)) == k for start in starts)
    assert np.unique(starts[:, 0], return_counts=True)[1] == pytest.approx([500] * 6, abs=70)


def test_roulette_draws_in_proportion_to_fitness():
    drawn = roulette(np.random.default_rng(0), np.tile([1.0, 2, 4], 10_000)) % 3
    assert np.bincount(drawn) / len(drawn) == pytest.approx([4 / 7, 2 / 7, 1 / 7], abs=0.01)


def test_roulette_draws_only_perfect_fits_if_there_are_any():
    assert set(roulette(np.random.default_rng(0), np.tile([3.0, 0], 50)) % 2) == {1}


def test_crossover_swaps_tails():
    chromosomes = np.tile([[0.0], [1]], (5000, 6))
    Genetic().cross(np.random.default_rng(0), chromosomes)
    first, second = chromosomes[::2], chromosomes[1::2]
    assert (first + second == 1).all() and (np.diff(first) >= 0).all() and not first[:, 0].any()
    assert first[:, -1].mean() == pytest.approx(0.6, abs=0.02)


def test_mutation_scales_genes_and_moves_zeros():
    genes = np.tile([10.0, 0], (20_000, 1))
    Genetic().mutate(np.random.default_rng(0), genes)
    assert (genes != [10, 0]).mean(axis=0) == pytest.approx([0.05, 0.05], abs=0.005)
    assert [*genes.min(axis=0), *genes.max(axis=0)] == pytest.approx([-10, -2, 30, 2], abs=0.2)


def test_one_particle_step():
    class Halves:
        def random(self, shape):
            return np.full(shape, 0.5)

    # v = 0.5 * (2, 4) + ((2, 14) - (3, 17)) + ((6, 30) - (3, 17)) = (3, 12), so x = (6, 29), whose means are (6, 30).
    own, current, velocity, best = np.array([[2.0, 14], [3, 17], [2, 4], [6, 30]]).reshape(4, 1, 2, 1)
    swarm = Particles(own, np.array([33.0]), best[0], 18.0, current, velocity)
    ParticleSwarm(population=1, inertia=0.5, c=2).step(epoch_on(LINE, 2, Halves()), swarm)
    assert swarm.velocities.ravel().tolist() == [3, 12]
    assert (swarm.positions.ravel().tolist(), swarm.costs.tolist()) == ([6, 30], [18])


def test_an_ant_takes_the_best_class_or_draws_one():
    # A sample goes where its odds are 3 to 1 with the chance 0.5 + 0.5 * 0.75, so an eighth of each class strays.
    samples = np.repeat([[0], [1]], 20_000, axis=0)
    odds = np.where(samples == [0, 1], 3.0, 1)
    centres = random_means(epoch_on(samples, 2), 1, samples.T.astype(np.uint16), 0.5, odds)
    assert centres.ravel() == pytest.approx([1 / 8, 7 / 8], abs=0.01)


def test_pheromone_evaporates_and_a_fifth_of_the_ants_lay_it():
    sides = np.eye(2)[[0, 0, 0, 0, 0, 1]]
    colony = Colony(np.empty(0), np.empty(0), np.empty(0), np.inf, 1 + sides)
    AntColony(population=10, transition=1).step(epoch_on(LINE, 2), colony)
    assert colony.pheromone == pytest.approx(0.1 * (1 + sides) + 2 * sides)
    assert colony.best_cost == 18


def test_local_search_frees_ants_that_all_agree():
    # 1 2 6 | 10.5 11 30 is a fixed point of the fitness. Only a changed class leads on to the better 30 alone.
    colony = Colony(np.empty(0), np.empty(0), np.empty(0), np.inf, np.eye(2)[[0, 0, 0, 1, 1, 1]])
    epoch, ants = epoch_on([[1], [2], [6], [10.5], [11], [30]], 2), AntColony(transition=1)
    for _ in range(100):
        ants.step(epoch, colony)
    assert colony.best.ravel() == pytest.approx([6.1, 30])


def test_a_migrant_lays_its_trail():
    epoch, ants = epoch_on(LINE, 2), AntColony()
    colony = ants.start(epoch, None)
    ants.receive(epoch, colony, Elite(np.array([[30.0], [0]]), 1.0))
    assert colony.pheromone.argmax(axis=1).tolist() == [1, 1, 1, 1, 1, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"algorithm": "aco", "n_clusters": 3000}, "samples x k"),
        ({"algorithm": "aco", "population": 3000}, "samples x population"),
        ({"algorithm": "paper", "population": 10_000, "smp": 1000}, "population x smp"),
        ({"algorithm": "ga", "population": 10_000, "n_clusters": 6000}, "population x k"),
    ],
)
def test_oversized_searches_are_refused(options, message):
    with pytest.raises(InputError, match=f"{message}.*limit of 50,000,000"):
        CatSwarmClustering(**options).fit(np.arange(20_000.0)[:, None])
