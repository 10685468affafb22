"""The keeper of C_gd, the best position that any island of a restart has had."""

from typing import NamedTuple

import numpy as np


class Elite(NamedTuple):
    """An island's best position, and who found it."""

    centres: np.ndarray
    cost: float
    restart: int = 0
    island: int = 0


class Coordinator:
    """Its whole state is its last answer, so `Coordinator(last_answer)` replaces a lost one."""

    def __init__(self, bests: dict[int, Elite] | None = None) -> None:
        self.bests = dict(bests or {})

    def gather(self, elites: list[Elite]) -> dict[int, Elite]:
        """Take the islands' bests, in island order, and return each restart's C_gd. Repeating a call is harmless."""
        for elite in elites:
            if elite.restart not in self.bests or elite.cost < self.bests[elite.restart].cost:
                self.bests[elite.restart] = elite
        return dict(self.bests)
