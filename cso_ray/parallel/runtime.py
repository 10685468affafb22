"""What a running job is given: a pool of workers, a progress callback and a store for checkpoints."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from cso_ray.parallel.pool import LocalPool, Pool, usable_cores

# Called with a stage's name and the share of it that is done, if that is known.
Progress = Callable[[str, float | None], None]


class Checkpoints(Protocol):
    """The saved states of long searches. The key identifies the data and the settings."""

    def load(self, key: str) -> dict[str, np.ndarray] | None: ...

    def save(self, key: str, arrays: dict[str, np.ndarray]) -> None: ...


def no_progress(stage: str, share: float | None) -> None:
    """The progress display of a quiet run."""


@dataclass(frozen=True)
class Runtime:
    pool: Pool = field(default_factory=LocalPool)
    progress: Progress = no_progress
    checkpoints: Checkpoints | None = None


def threads(runtime: Runtime) -> Pool:
    """Workers in this process, for work that takes less time than sending its data would. They outlive a Ray pool."""
    pool = runtime.pool
    return pool if pool.backend == "local" else LocalPool(min(pool.workers, usable_cores()))
