"""Islands that each search one region of C_gd.

A move changes only its neighbourhood, so gains in separate regions add up. Each row belongs to the region of its
centre, and the cost of C_gd is that of this partition. Rows cross a border when a later cut runs elsewhere, or in a
pass over all rows.
"""

import math
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from cso_ray.kernels.bisection import cut_cells
from cso_ray.parallel.pool import HostedCall, Pool
from cso_ray.search.archipelago import Archipelago
from cso_ray.search.coordinator import Coordinator, Elite
from cso_ray.search.coreset import Sensitivities
from cso_ray.search.island import EpochInput, Island, Limits
from cso_ray.search.labelling import Labelling, label_rows, recentred
from cso_ray.search.passes import Passes
from cso_ray.search.projection import roughly_projected
from cso_ray.search.regions import (
    RegionInput,
    RegionOutput,
    are_small,
    cluster_errors,
    count_regions,
    search_region,
    typical_region,
)
from cso_ray.search.solution import Record

# In passes over a region, but at least so much work: an epoch that only settles the centres, and a cat's turn.
_SETTLING_PASSES, _LEAST_SETTLING = 8, 4e7
_TURN_PASSES, _LEAST_TURN = 1.5, 1e7
_TURNS_PER_AGE = 100  # turns lengthen with the search, so that exchanges stay a small part of it on a cluster too
_SETTLING_EPOCHS = 3  # after a start from cells
_WORK_PER_PASS = 4  # the islands do this many times the work of a pass over all rows before the next
_START_AXES = 64  # rows that are half as wide again start along so many principal axes
_CUT_COLUMNS = 16  # of those axes, along which cells are cut
_CUT_STEPS = 3  # of 2-means, for each cut of the start


@dataclass(kw_only=True)
class DividedArchipelago(Archipelago):
    """Its islands keep nothing from one epoch to the next but their counts."""

    passes: Passes
    threads: Pool
    is_rough: bool = False  # a projection, of which only the partition is wanted
    # For each restart: the centre of each row, and the cost of each centre.
    labels: dict[int, np.ndarray] = field(default_factory=dict)
    errors: dict[int, np.ndarray] = field(default_factory=dict)
    settled_at: int = 1  # the epochs before this one only settle the centres, and no budget stops them
    next_pass: float = 0  # the work at which all rows are next given to their nearest centres

    def is_spent(self, limits: Limits, seconds: float) -> bool:
        if self.best.cost <= limits.target or (seconds >= limits.seconds and self.best.cost < np.inf):
            return True
        return self.epoch >= self.settled_at and limits.reached(*self.age, seconds, np.inf)

    def run(self, limits: Limits, width: int, pool: Pool, began: float, after_epoch: Callable[[], Any]) -> None:
        if not self.bests:
            self.bests = {restart: self._start(restart, width, pool) for restart in range(len(self.starts))}
            self._record(time.perf_counter() - began)
        problem = pool.share(self.problem)
        with pool.host(Coordinator(self.bests)) as coordinator:
            while not self.is_spent(limits, seconds := time.perf_counter() - began):
                inputs = [given for r in self.bests for given in self._cut(coordinator, r, limits, width, seconds)]
                outputs = list(pool.map(search_region, inputs, problem, self.algorithm))
                self._count(outputs, self._join(coordinator, inputs, outputs), width)
                self.epoch += 1
                if self.epoch >= self.settled_at and self.work >= self.next_pass and not self.is_rough:
                    elites = [self._relabelled(restart, best.centres) for restart, best in self.bests.items()]
                    self.bests = coordinator(Coordinator.gather, elites)
                self._record(time.perf_counter() - began)
                if after_epoch():
                    break

    def _start(self, restart: int, width: int, pool: Pool) -> Elite:
        """Without given centres, cut the rows into k cells: that takes no step that grows with n times k."""
        problem, start, (n, d) = self.problem, self.starts[restart], self.problem.samples.shape
        if start is not None and len(start) < problem.k:
            start = self._completed(start)
        if start is None and d >= 1.5 * _START_AXES:
            start = self._start_on_axes(restart, width, pool)
        if start is not None:
            return self._relabelled(restart, start)
        leading = replace(problem, samples=problem.samples[:, :_CUT_COLUMNS]) if self.is_rough else problem
        cells = cut_cells(*leading.in_frame(), problem.k, 1, _CUT_STEPS)
        self.labels[restart], self.errors[restart] = np.empty(n, np.uint16), np.full(problem.k, np.inf)
        self.labels[restart][cells.order] = np.arange(len(cells.means)).repeat(np.diff(cells.bounds)[:, 0])
        self.settled_at = _SETTLING_EPOCHS
        self._count_serial(leading.cutting_work)
        return Elite(self._means(restart), np.inf, restart)

    def _completed(self, centres: np.ndarray) -> np.ndarray:
        """The missing centres start on rows drawn by their cost."""
        problem = replace(self.problem, k=len(centres))
        found = label_rows(problem, centres, self.threads)
        costs = Sensitivities.of(problem, centres, found.labels).costs
        with np.errstate(divide="ignore"):
            keys = np.random.default_rng(self.seed).exponential(size=len(costs)) / costs
        return np.vstack([centres, problem.samples[np.resize(keys.argsort(), self.problem.k - len(centres))]])

    def _start_on_axes(self, restart: int, width: int, pool: Pool) -> np.ndarray:
        projected, seed = roughly_projected(self.problem, _START_AXES, self.threads), self.seed + restart
        rough = DividedArchipelago(
            projected, self.algorithm, seed, [None], passes=self.passes, threads=self.threads, is_rough=True
        )
        rough.run(Limits(work=0), max(width, 2), pool, 0, lambda: None)
        self.labels[restart] = rough.labels[0]
        self.serial_work, self.span = self.serial_work + rough.work, self.span + rough.span
        self._count_serial(self.problem.samples.size * (_START_AXES + 50.0))
        return self._means(restart)

    def _means(self, restart: int) -> np.ndarray:
        """A centre without rows lies on the first row, from where a cat soon moves it."""
        problem, labels = self.problem, self.labels[restart].astype(np.int32)
        near = np.zeros(problem.k, np.intp)
        near[labels] = np.arange(len(labels))
        self._count_serial(problem.recentring_work)
        return recentred(replace(problem, squared=True), Labelling(problem.samples[near], labels, 0, 0, 0, near))

    def _relabelled(self, restart: int, centres: np.ndarray) -> Elite:
        found = self.passes.label(centres, self.labels.get(restart))
        self.labels[restart], self.errors[restart] = found.labels.astype(np.uint16), cluster_errors(self.problem, found)
        self.next_pass = self.work + _WORK_PER_PASS * found.work * len(self.starts)
        return Elite(found.centres, found.cost + self.problem.excess, restart)

    def _cut(
        self, coordinator: HostedCall, restart: int, limits: Limits, width: int, seconds: float
    ) -> list[RegionInput]:
        """With more islands than regions, several search each."""
        count, labels, best = count_regions(self.problem, width), self.labels[restart], self.bests[restart]
        pairs_patches = self.epoch >= self.settled_at and self.epoch % 2
        if pairs_patches and are_small(self.problem, count):
            count = max(count // 3, 2)  # small regions soon hold no gain that fits within them
        seed = np.random.SeedSequence(self.seed, spawn_key=(restart, self.epoch))
        regions = coordinator(Coordinator.cut, restart, count, self.errors[restart] if pairs_patches else None, seed)
        region_of = np.empty(self.problem.k, np.uint16)
        region_of[np.concatenate(regions)] = np.arange(count).repeat([len(members) for members in regions])
        owners = region_of.take(labels)
        rows = np.split(owners.argsort(kind="stable").astype(np.uint32), np.bincount(owners, minlength=count).cumsum())
        self._count_serial(600 * len(labels) + 4e6 * count + 200 * best.centres.size * math.log2(count))

        own_limits, turn = self._epoch_limits(limits, count, math.ceil(count / width))
        age, inputs = self.work / len(self.starts) / self.problem.pass_work, []
        epoch = EpochInput(Island(0, 0), self.seed, self.epoch, own_limits, seconds, turn_work=turn, earlier_passes=age)
        for task in range(max(count, width)):
            members, own_rows = regions[task % count], rows[task % count]
            if len(own_rows):
                own = epoch._replace(island=Island(restart, task), start=best.centres[members])
                inputs.append(RegionInput(members, own_rows, own))
        return inputs

    def _epoch_limits(self, limits: Limits, regions: int, per_island: int) -> tuple[Limits, float]:
        """The limits and the length of a turn. They are the same in all regions, so that none waits for another."""
        (work, generation), pass_work = self.age, typical_region(self.problem, regions).pass_work
        settling = max(_SETTLING_PASSES * pass_work, _LEAST_SETTLING)
        if self.epoch < self.settled_at:
            return Limits(settling, 0), 0
        turn = max(_TURN_PASSES * pass_work, _LEAST_TURN, work / per_island / _TURNS_PER_AGE)
        length = min(turn * self.algorithm.migration_interval, max((limits.work - work) / per_island, settling))
        return Limits(length, limits.generations - generation, limits.seconds), turn

    def _join(self, coordinator: HostedCall, inputs: list[RegionInput], outputs: list[RegionOutput]) -> int:
        """Put each region's best result into C_gd if it is a gain, and count those that were."""
        gains: dict[int, list[tuple[np.ndarray, np.ndarray]]] = {restart: [] for restart in self.bests}
        for (members, rows, _), found in zip(inputs, outputs, strict=True):
            restart = found.island.restart
            if found.errors.sum() < self.errors[restart][members].sum():
                self.labels[restart][rows], self.errors[restart][members] = members[found.labels], found.errors
                gains[restart].append((members, found.centres))
        for restart, errors in self.errors.items():
            errors[np.isinf(errors)] = 0  # of a region without rows
            cost = float(errors.sum()) + self.problem.excess
            self.bests = coordinator(Coordinator.join, restart, gains[restart], cost)
        return sum(map(len, gains.values()))

    def _count(self, outputs: list[RegionOutput], joined: int, width: int) -> None:
        generation = self.age[1] + max(output.island.generation for output in outputs)
        work: Counter[tuple[int, int]] = Counter()
        for done, *_ in outputs:
            key = done.restart, done.index % width
            island = self.islands.get(key) or Island(*key)
            self.islands[key] = Island(*key, None, generation, island.work + done.work, island.moves + done.moves)
            work[key] += int(done.work)
        island = self.islands[key]
        island.moves.update({("migration", "tried"): len(outputs), ("migration", "accepted"): joined})
        self.span += max(work.values())

    def _count_serial(self, work: float) -> None:
        self.serial_work, self.span = self.serial_work + work, self.span + work

    def _record(self, seconds: float) -> None:
        """Every island's best is C_gd."""
        self.history += [
            Record(island.restart, island.index, island.generation, island.work, seconds, cost)
            for island in self.islands.values() or [Island(restart, 0) for restart in self.bests]
            if (cost := self.bests[island.restart].cost) < np.inf
        ]
