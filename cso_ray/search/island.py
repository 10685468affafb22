"""One sub-swarm, and the pure function that takes it through an epoch."""

import time
from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from cso_ray.search.algorithms.protocol import Algorithm, Epoch
from cso_ray.search.coordinator import Elite
from cso_ray.search.problem import Problem
from cso_ray.search.solution import Record


@dataclass(frozen=True)
class Island:
    restart: int
    index: int
    state: Any = None
    generation: int = 0
    work: float = 0
    moves: Counter[tuple[str, str]] = field(default_factory=Counter)


class Limits(NamedTuple):
    """An island stops at the first of these that it reaches."""

    work: float = np.inf
    generations: float = np.inf
    seconds: float = np.inf  # since the search began
    target: float = 0

    def reached(self, work: float, generation: int, seconds: float, cost: float) -> bool:
        return work >= self.work or generation >= self.generations or seconds >= self.seconds or cost <= self.target

    def share_used(self, work: float, generation: int, seconds: float) -> float:
        return min(max(work / self.work, generation / max(self.generations, 1), seconds / self.seconds), 1.0)


class EpochInput(NamedTuple):
    """All that an epoch depends on, beside the problem and the algorithm."""

    island: Island
    seed: int
    epoch: int
    limits: Limits
    seconds: float  # since the search began; a duration, as the workers' clocks may differ
    start: np.ndarray | None = None
    migrant: Elite | None = None
    turn_work: float = 0
    earlier_passes: float = 0


class EpochOutput(NamedTuple):
    island: Island
    elite: Elite
    history: list[Record]


def advance(problem: Problem, algorithm: Algorithm[Any], given: EpochInput) -> EpochOutput:
    """Take up C_gd, then evolve until the next exchange or a limit."""
    island, began = given.island, time.perf_counter() - given.seconds
    rng = np.random.default_rng(
        np.random.SeedSequence(given.seed, spawn_key=(island.restart, island.index, given.epoch))
    )
    limits, moves = given.limits, island.moves.copy()
    epoch = Epoch(problem, rng, island.work, limits.work, limits.target, moves, given.turn_work, given.earlier_passes)
    state = algorithm.start(epoch, given.start) if island.state is None else deepcopy(island.state)
    if given.migrant is not None and given.migrant.island != island.index:
        better = given.migrant.cost < algorithm.elite(state).cost
        epoch.count("migration", 1, better)
        if better:
            algorithm.receive(epoch, state, given.migrant)

    generation, last = island.generation, island.generation + algorithm.migration_interval
    history: list[Record] = []
    while True:
        elite, seconds = algorithm.elite(state), time.perf_counter() - began
        done = generation == last or given.limits.reached(epoch.work, generation, seconds, elite.cost)
        if done or not history or elite.cost < history[-1].cost:
            history.append(Record(island.restart, island.index, generation, epoch.work, seconds, elite.cost))
        if done:
            island = replace(island, state=state, generation=generation, work=epoch.work, moves=epoch.moves)
            return EpochOutput(island, elite._replace(restart=island.restart, island=island.index), history)
        algorithm.step(epoch, state)
        generation += 1
