"""The paper's cat swarm, step for step. docs/paper.md has the steps and the equations under the same numbers."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cso_ray.search.algorithms.population import (
    Population,
    PopulationSearch,
    check_numbers,
    evaluated,
    fitness,
    random_means,
    speed_limit,
)
from cso_ray.search.algorithms.protocol import Epoch
from cso_ray.search.problem import Problem


@dataclass
class Cats(Population):
    velocities: np.ndarray


@dataclass(frozen=True)
class PaperSwarm(PopulationSearch):
    mr: float = 0.02
    smp: int = 5
    srd: float = 0.2
    c: float = 2.0
    cdc: float = 1.0
    spc: bool = False

    state_type: ClassVar[type[Cats]] = Cats

    def check_size(self, problem: Problem) -> None:
        genes = problem.k * problem.samples.shape[1]
        check_numbers("population x smp x k x features", self.population * self.smp * genes)

    def start(self, epoch: Epoch, centres: np.ndarray | None) -> Cats:
        """Step 1: a random class for every sample, and the means of those classes."""
        positions = random_means(epoch, self.population)
        return Cats(*evaluated(epoch, positions), velocities=np.zeros_like(positions))

    def step(self, epoch: Epoch, cats: Cats) -> None:
        # Step 2. Any MR above 0 sends at least one cat tracing.
        count = max(round(self.mr * self.population), int(self.mr > 0))
        order = epoch.rng.permutation(self.population)
        tracing, seeking = order[:count], order[count:]
        self.trace(epoch, cats, tracing)
        self.seek(epoch, cats, seeking)
        # Step 5: partition (eq. 4), means, Jc (eq. 3), C_gd.
        before, cats.costs = cats.costs, fitness(epoch, cats.positions)
        cats.note_best()
        gained = cats.costs < before
        epoch.count("tracing", len(tracing), gained[tracing].sum())
        epoch.count("seeking", len(seeking), gained[seeking].sum())

    def trace(self, epoch: Epoch, cats: Cats, which: np.ndarray) -> None:
        """Step 3."""
        x, limit = cats.positions[which], speed_limit(epoch)
        v = cats.velocities[which] + self.c * epoch.rng.random(x.shape) * (cats.best - x)  # eq. 5
        cats.velocities[which] = v = v.clip(-limit, limit)
        cats.positions[which] = x + v  # eq. 6

    def seek(self, epoch: Epoch, cats: Cats, which: np.ndarray) -> None:
        """Step 4."""
        x = cats.positions[which, None]
        # x += x * SRD * (2 * rand - 1), built up in one array of cats x SMP x k x d.
        copies = epoch.rng.random((len(which), self.smp, *x.shape[2:]))
        copies -= 0.5
        if self.cdc < 1:
            copies *= epoch.rng.random(copies.shape) < self.cdc
        if self.spc:
            copies[:, 0] = 0
        copies *= 2 * self.srd * x
        copies += x
        costs = fitness(epoch, copies.reshape(-1, *x.shape[2:])).reshape(len(which), self.smp)
        cats.positions[which] = copies[np.arange(len(which)), costs.argmin(axis=1)]


ALGORITHM = PaperSwarm
