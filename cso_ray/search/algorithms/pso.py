"""Particle swarm optimization on centres, after van der Merwe and Engelbrecht (2003)."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cso_ray.search.algorithms.population import (
    Population,
    PopulationSearch,
    evaluated,
    fitness,
    random_samples,
    speed_limit,
)
from cso_ray.search.algorithms.protocol import Epoch


@dataclass
class Particles(Population):
    """`positions` and `costs` are the personal bests."""

    current: np.ndarray
    velocities: np.ndarray


@dataclass(frozen=True)
class ParticleSwarm(PopulationSearch):
    inertia: float = 0.72
    c: float = 1.49  # the pull of both the personal and the global best

    state_type: ClassVar[type[Particles]] = Particles

    def start(self, epoch: Epoch, centres: np.ndarray | None) -> Particles:
        x = random_samples(epoch, self.population)
        return Particles(*evaluated(epoch, x), current=x.copy(), velocities=np.zeros_like(x))

    def step(self, epoch: Epoch, swarm: Particles) -> None:
        x, limit = swarm.current, speed_limit(epoch)
        own, social = self.c * epoch.rng.random((2, *x.shape))
        v = self.inertia * swarm.velocities + own * (swarm.positions - x) + social * (swarm.best - x)
        swarm.velocities = v.clip(-limit, limit)
        x += swarm.velocities
        costs = fitness(epoch, x)
        better = costs < swarm.costs
        swarm.positions[better], swarm.costs[better] = x[better], costs[better]
        swarm.note_best()


ALGORITHM = ParticleSwarm
