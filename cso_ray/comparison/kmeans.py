"""k-means++ as an algorithm, so that it is counted and timed like the others."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cso_ray.kernels.random import rng_state_from
from cso_ray.kernels.seeding import seed_centres
from cso_ray.search.algorithms.population import CALL_WORK, Population, PopulationSearch, evaluated, fitness
from cso_ray.search.algorithms.protocol import Epoch

_MOST_STEPS = 300


@dataclass(frozen=True)
class KMeans(PopulationSearch):
    """A generation is one fresh start, followed by Lloyd's steps until no centre moves. The best start is kept."""

    state_type: ClassVar[type[Population]] = Population

    def start(self, epoch: Epoch, centres: np.ndarray | None) -> Population:
        problem, (points, weights) = epoch.problem, epoch.problem.in_frame()
        d = problem.samples.shape[1]
        seeds = seed_centres(points, weights, d, points[:0], problem.k, True, rng_state_from(epoch.rng))
        epoch.work += 4 * len(points) * problem.k * (d + 12) + CALL_WORK
        state = Population(*evaluated(epoch, problem.frame.leave(seeds, d)[None]))
        for _ in range(_MOST_STEPS):
            before = state.positions.copy()
            state.costs = fitness(epoch, state.positions)
            state.note_best()
            if np.array_equal(before, state.positions):
                break
        return state

    def step(self, epoch: Epoch, state: Population) -> None:
        fresh = self.start(epoch, None)
        state.positions[0], state.costs[0] = fresh.best, fresh.best_cost
        state.note_best()
