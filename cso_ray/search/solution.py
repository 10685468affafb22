"""What a search returns."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np


class Record(NamedTuple):
    """One point of an island's convergence: its best so far."""

    restart: int
    island: int
    generation: int
    work: float
    seconds: float
    cost: float


@dataclass(frozen=True)
class Solution:
    """Centres with the labels and costs of one last nearest assignment. Every centre has a member."""

    centres: np.ndarray
    labels: np.ndarray
    cost: float
    inertia: float
    jc: float
    backend: str = "local"
    history: list[Record] = field(default_factory=list)
    # "seeking", "tracing" and "migration", each with its counts "tried" and "accepted".
    moves: dict[str, dict[str, int]] = field(default_factory=dict)
    work: float = 0
    # The values taken for settings that were left to the algorithm.
    resolved: dict[str, Any] = field(default_factory=dict)
    span: float = 0  # the work along the longest chain of steps that must follow one another

    @property
    def fitness(self) -> float | None:
        """The paper's 1/Jc; None for a perfect fit."""
        return 1 / self.jc if self.jc > 1 / np.finfo(float).max else None
