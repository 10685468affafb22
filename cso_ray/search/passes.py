"""A search's passes over the rows of one problem: where they run, and what they have cost."""

from functools import cached_property
from typing import Any

import numpy as np

from cso_ray.parallel.runtime import Runtime, threads
from cso_ray.search.labelling import Labelling, label_rows, recentred
from cso_ray.search.problem import Problem

# A chunk of a lighter pass takes less time than its call to a Ray worker does.
_REMOTE_ROW_WORK = 2e4


class Passes:
    def __init__(self, problem: Problem, runtime: Runtime, dtype: Any = np.float64) -> None:
        """Centres are rounded to `dtype`, so that the labels and costs are those of the centres as they are kept."""
        self.problem, self.dtype = problem, dtype
        is_heavy = problem.pass_work >= _REMOTE_ROW_WORK * len(problem.samples)
        self.pool = runtime.pool if is_heavy else threads(runtime)
        self.work = self.span = 0.0
        self._latest: Labelling | None = None

    @cached_property
    def _shared(self) -> Any:
        return self.pool.share(self.problem)

    def has_labelled(self, centres: np.ndarray) -> bool:
        return self._latest is not None and np.array_equal(self._latest.centres, centres.astype(self.dtype, copy=False))

    def label(self, centres: np.ndarray, hints: np.ndarray | None = None) -> Labelling:
        if self._latest is None or not self.has_labelled(centres):
            hints = self._latest.labels if hints is None and self._latest else hints
            rounded = centres.astype(self.dtype, copy=False).astype(float, copy=False)
            self._latest = label_rows(self.problem, rounded, self.pool, hints=hints, shared=self._shared)
            self.work, self.span = self.work + self._latest.work, self.span + self._latest.span
        return self._latest

    def lloyd_step(self, labelling: Labelling) -> Labelling:
        self.work, self.span = self.work + self.problem.recentring_work, self.span + self.problem.recentring_work
        return self.label(recentred(self.problem, labelling))
