"""The islands of all restarts on one problem, advanced epoch by epoch."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cso_ray.parallel.pool import Pool
from cso_ray.search.algorithms.protocol import Algorithm
from cso_ray.search.coordinator import Coordinator, Elite
from cso_ray.search.island import EpochInput, Island, Limits, advance
from cso_ray.search.problem import Problem
from cso_ray.search.solution import Record


@dataclass
class Archipelago:
    """The caller holds all state, so a lost worker or coordinator costs only its call in flight."""

    problem: Problem
    algorithm: Algorithm[Any]
    seed: int
    starts: list[np.ndarray | None]  # one per restart
    # One island gives the first good answer soonest, so the others may wait for its first epoch.
    staggered: bool = False
    epoch: int = 0
    islands: dict[tuple[int, int], Island] = field(default_factory=dict)
    bests: dict[int, Elite] = field(default_factory=dict)
    history: list[Record] = field(default_factory=list)
    span: float = 0  # the work along the longest chain of steps
    serial_work: float = 0  # beside the islands' own

    @property
    def best(self) -> Elite:
        return min(self.bests.values(), key=lambda elite: elite.cost)

    @property
    def moves(self) -> Counter[tuple[str, str]]:
        return sum((island.moves for island in self.islands.values()), Counter())

    @property
    def work(self) -> float:
        return self.serial_work + sum(island.work for island in self.islands.values())

    @property
    def age(self) -> tuple[float, int]:
        """The most work and the most generations that any island has had."""
        islands = self.islands.values() or [Island(0, 0)]
        return max(island.work for island in islands), max(island.generation for island in islands)

    def is_spent(self, limits: Limits, seconds: float) -> bool:
        islands = self.islands.values()
        return all(limits.reached(island.work, island.generation, seconds, self.best.cost) for island in islands)

    def run(self, limits: Limits, width: int, pool: Pool, began: float, after_epoch: Callable[[], Any]) -> None:
        """Advance `width` islands per restart until each has reached a limit, or `after_epoch` returns true."""
        problem = pool.share(self.problem)
        with pool.host(Coordinator(self.bests)) as coordinator:
            while inputs := self._inputs(limits, width, time.perf_counter() - began):
                outputs = list(pool.map(advance, inputs, problem, self.algorithm))
                self.bests = coordinator(Coordinator.gather, [output.elite for output in outputs])
                self.span += max(new.island.work - old.island.work for old, new in zip(inputs, outputs, strict=True))
                for island, _, history in outputs:
                    self.islands[island.restart, island.index] = island
                    self.history += history
                self.epoch += 1
                if after_epoch():
                    break

    def _inputs(self, limits: Limits, width: int, seconds: float) -> list[EpochInput]:
        if self.bests and (seconds >= limits.seconds or self.best.cost <= limits.target):
            return []
        inputs = []
        for restart, start in enumerate(self.starts):
            for index in range(1 if self.staggered and not self.bests else width):
                island = self.islands.get((restart, index)) or Island(restart, index)
                if island.state is None or not limits.reached(island.work, island.generation, seconds, np.inf):
                    inputs.append(
                        EpochInput(island, self.seed, self.epoch, limits, seconds, start, self.bests.get(restart))
                    )
        return inputs
