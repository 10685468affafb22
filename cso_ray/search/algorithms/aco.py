"""Ant colony optimization on label strings, after Shelokar, Jayaraman and Kulkarni (2004)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cso_ray.search.algorithms.population import (
    Population,
    PopulationSearch,
    check_numbers,
    fitness,
    random_means,
    relative_fitness,
)
from cso_ray.search.algorithms.protocol import Epoch
from cso_ray.search.coordinator import Elite
from cso_ray.search.problem import Problem

_FIRST_TRAIL = 0.01  # an ant lays up to 1
_FAINTEST = 1e-30  # evaporation stops here, short of the subnormal numbers that slow a processor
_LAYING = 0.2  # the share of the ants, the fittest, that search locally and lay pheromone
_REDRAWN = 0.01  # the share of the samples that a local search gives a random class


@dataclass
class Colony(Population):
    """`positions` and `costs` are those of the last generation's fittest ants."""

    pheromone: np.ndarray  # samples x k


@dataclass(frozen=True)
class AntColony(PopulationSearch):
    evaporation: float = 0.9
    transition: float = 0.5

    state_type: ClassVar[type[Colony]] = Colony

    def check_size(self, problem: Problem) -> None:
        super().check_size(problem)
        check_numbers("samples x k", len(problem.samples) * problem.k)
        check_numbers("samples x population", len(problem.samples) * self.population)

    def start(self, epoch: Epoch, centres: np.ndarray | None) -> Colony:
        (n, d), k = epoch.problem.samples.shape, epoch.problem.k
        # Unequal, so that every sample has a best class to take.
        pheromone = _FIRST_TRAIL * (1 + epoch.rng.random((n, k)))
        colony = Colony(np.empty((0, k, d)), np.empty(0), np.zeros((k, d)), np.inf, pheromone)
        self.step(epoch, colony)
        return colony

    def step(self, epoch: Epoch, colony: Colony) -> None:
        """Each ant gives every sample a class: the one with most pheromone, or one drawn by pheromone."""
        strongest = colony.pheromone.argmax(axis=1).astype(np.uint16)[None]
        positions = random_means(epoch, self.population, strongest, self.transition, colony.pheromone)
        labels = np.empty((self.population, len(colony.pheromone)), np.uint16)
        costs = fitness(epoch, positions, labels)
        fittest = costs.argsort(kind="stable")[: self._layers]
        colony.positions, colony.costs, labels = positions[fittest], costs[fittest], labels[fittest]
        self.search_locally(epoch, colony, labels)
        colony.note_best()
        self._lay(epoch, colony, labels, relative_fitness(colony.costs))

    def search_locally(self, epoch: Epoch, colony: Colony, labels: np.ndarray) -> None:
        """The fittest ants draw a few of their classes anew, and keep the change if it pays."""
        positions, changed = random_means(epoch, len(labels), labels, 1 - _REDRAWN), np.empty_like(labels)
        costs = fitness(epoch, positions, changed)
        paid = costs < colony.costs
        colony.positions[paid], colony.costs[paid], labels[paid] = positions[paid], costs[paid], changed[paid]

    def receive(self, epoch: Epoch, colony: Colony, migrant: Elite) -> None:
        """Ants keep no position, so the migrant also lays a whole generation's pheromone."""
        super().receive(epoch, colony, migrant)
        labels = np.empty((1, len(colony.pheromone)), np.uint16)
        fitness(epoch, migrant.centres[None].copy(), labels)
        self._lay(epoch, colony, labels, np.array([self._layers]))

    @property
    def _layers(self) -> int:
        return max(round(_LAYING * self.population), 1)

    def _lay(self, epoch: Epoch, colony: Colony, labels: np.ndarray, amounts: np.ndarray) -> None:
        n, k = colony.pheromone.shape
        laid = np.bincount((labels + k * np.arange(n)).ravel(), amounts.repeat(n), n * k).reshape(n, k)
        colony.pheromone = np.maximum((1 - self.evaporation) * colony.pheromone + laid, _FAINTEST)
        epoch.work += 200 * n * (len(labels) + k)


ALGORITHM = AntColony
