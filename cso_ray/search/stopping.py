"""Says, from the exact cost on all rows, whether a search may end."""

import time
from functools import cached_property

import numpy as np

from cso_ray.parallel.pool import Pool
from cso_ray.search.coreset import uniform_sample
from cso_ray.search.island import Limits
from cso_ray.search.labelling import Labelling, label_rows, recentred
from cso_ray.search.problem import Problem

_PROBE_ROWS = 2**14  # a sample of this size is tried before all rows


class Stopping:
    def __init__(self, problem: Problem, limits: Limits, threads: Pool) -> None:
        self.problem, self.limits, self.threads = problem, limits, threads
        self.began, self.work = time.perf_counter(), 0.0
        self._latest: Labelling | None = None

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.began

    def label(self, centres: np.ndarray) -> Labelling:
        if self._latest is None or self._latest.centres is not centres:
            self.work += self.problem.pass_work
            self._latest = label_rows(self.problem, centres, self.threads)
        return self._latest

    def lloyd_step(self, labelling: Labelling) -> Labelling:
        return self.label(recentred(self.problem, labelling))

    def ends(self, labelling: Labelling) -> bool:
        return labelling.cost <= self.limits.target or self.seconds >= self.limits.seconds

    def final_labels(self, centres: np.ndarray) -> Labelling | None:
        """The labels, if these centres meet the target or the time is up."""
        if self.seconds < self.limits.seconds and self._misses_target(centres):
            return None
        labelling = self.label(centres)
        return labelling if self.ends(labelling) else None

    def _misses_target(self, centres: np.ndarray) -> bool:
        if not self.limits.target:
            return True
        if len(self.problem.samples) < 4 * _PROBE_ROWS or (self._latest and self._latest.centres is centres):
            return False
        return label_rows(self._probe, centres, self.threads).cost > 1.005 * self.limits.target

    @cached_property
    def _probe(self) -> Problem:
        return uniform_sample(self.problem, _PROBE_ROWS, np.random.default_rng(0))
