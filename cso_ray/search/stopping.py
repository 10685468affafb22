"""Says, from the exact cost on all rows, whether a search may end."""

import time
from functools import cached_property

import numpy as np

from cso_ray.parallel.pool import Pool
from cso_ray.search.coreset import uniform_sample
from cso_ray.search.island import Limits
from cso_ray.search.labelling import Labelling, label_rows
from cso_ray.search.passes import Passes
from cso_ray.search.problem import Problem

_PROBE_ROWS = 2**14  # a sample of this size is tried before all rows


class Stopping:
    def __init__(self, passes: Passes, limits: Limits, threads: Pool) -> None:
        self.passes, self.limits, self.threads, self.began = passes, limits, threads, time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.began

    def ends(self, labelling: Labelling) -> bool:
        return labelling.cost <= self.limits.target or self.seconds >= self.limits.seconds

    def final_labels(self, centres: np.ndarray) -> Labelling | None:
        """The labels, if these centres meet the target or the time is up."""
        if self.seconds < self.limits.seconds and self._misses_target(centres):
            return None
        labelling = self.passes.label(centres)
        return labelling if self.ends(labelling) else None

    def _misses_target(self, centres: np.ndarray) -> bool:
        if not self.limits.target:
            return True
        if len(self.passes.problem.samples) < 4 * _PROBE_ROWS or self.passes.has_labelled(centres):
            return False
        return label_rows(self._probe, centres, self.threads).cost > 1.005 * self.limits.target

    @cached_property
    def _probe(self) -> Problem:
        return uniform_sample(self.passes.problem, _PROBE_ROWS, np.random.default_rng(0))
