"""A genetic algorithm on centres, after Maulik and Bandyopadhyay (2000)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cso_ray.search.algorithms.population import (
    Population,
    PopulationSearch,
    evaluated,
    fitness,
    random_samples,
    relative_fitness,
)
from cso_ray.search.algorithms.protocol import Epoch


@dataclass(frozen=True)
class Genetic(PopulationSearch):
    crossover: float = 0.6
    mutation: float = 0.05

    state_type: ClassVar[type[Population]] = Population

    def start(self, epoch: Epoch, centres: np.ndarray | None) -> Population:
        return Population(*evaluated(epoch, random_samples(epoch, self.population)))

    def step(self, epoch: Epoch, state: Population) -> None:
        state.positions = state.positions[roulette(epoch.rng, state.costs)]
        chromosomes = state.positions.reshape(self.population, -1)
        self.cross(epoch.rng, chromosomes)
        self.mutate(epoch.rng, chromosomes)
        state.costs = fitness(epoch, state.positions)
        state.note_best()

    def cross(self, rng: np.random.Generator, chromosomes: np.ndarray) -> None:
        """Single-point crossover: pairs of neighbours swap their tails."""
        pairs, genes = len(chromosomes) // 2, chromosomes.shape[1]
        cuts = np.where(rng.random(pairs) < self.crossover, rng.integers(1, max(genes, 2), pairs), genes)
        tails = np.arange(genes) >= cuts[:, None]
        first, second = chromosomes[0 : 2 * pairs : 2], chromosomes[1::2]
        first[:], second[:] = np.where(tails, second, first), np.where(tails, first, second)

    def mutate(self, rng: np.random.Generator, chromosomes: np.ndarray) -> None:
        """A gene v becomes v ± 2 * delta * v, or ± 2 * delta if it is 0, with delta uniform in [0, 1]."""
        hit = rng.random(chromosomes.shape) < self.mutation
        genes = chromosomes[hit]
        chromosomes[hit] = genes + rng.uniform(-2, 2, len(genes)) * np.where(genes == 0, 1, genes)


def roulette(rng: np.random.Generator, costs: np.ndarray) -> np.ndarray:
    """As many parents as there are members, each drawn in proportion to its fitness."""
    wheel = relative_fitness(costs).cumsum()
    return wheel.searchsorted(rng.random(len(costs)) * wheel[-1])


ALGORITHM = Genetic
