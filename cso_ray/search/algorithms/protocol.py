"""What the island loop asks of an algorithm."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

import numpy as np

from cso_ray.search.coordinator import Elite
from cso_ray.search.problem import Problem

State = TypeVar("State")


@dataclass
class Epoch:
    """One island's surroundings from one exchange of C_gd to the next."""

    problem: Problem
    rng: np.random.Generator
    work: float = 0  # the island's running total; algorithms add to it
    work_limit: float = np.inf
    target: float = 0
    moves: Counter[tuple[str, str]] = field(default_factory=Counter)
    turn_work: float = 0  # in a region of C_gd: the work of a generation, the same on every island
    earlier_passes: float = 0  # in a region: the work that C_gd has had so far, in passes over all rows
    # Whatever an algorithm wants to keep from step to step. It must follow from the state, as it ends with the epoch.
    scratch: Any = None

    def count(self, move: str, tried: int, accepted: int) -> None:
        self.moves[move, "tried"] += int(tried)
        self.moves[move, "accepted"] += int(accepted)


class Algorithm(Protocol[State]):
    """Parameters, as dataclass fields named like the settings, and four functions over a state.

    The state is a dataclass of arrays and numbers, changed in place. All chance comes from `epoch.rng`.
    """

    @property
    def state_type(self) -> type[State]: ...

    @property
    def islands(self) -> int: ...

    @property
    def migration_interval(self) -> int: ...

    def budget(self, problem: Problem) -> tuple[float, float]:
        """The work and the generations that the effort allows one island. One of them may be infinite."""

    def start(self, epoch: Epoch, centres: np.ndarray | None) -> State:
        """Generation 0. `centres` are up to k known good ones, which an algorithm may ignore."""

    def step(self, epoch: Epoch, state: State) -> None:
        """One generation."""

    def elite(self, state: State) -> Elite:
        """The best position that the island has had or received, and its cost."""

    def receive(self, epoch: Epoch, state: State, migrant: Elite) -> None:
        """Take up a C_gd that is better than the island's elite."""
