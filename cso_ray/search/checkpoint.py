"""Keeping the place of a long search."""

import hashlib
import json
import time
from collections import Counter
from dataclasses import fields

import numpy as np

from cso_ray.parallel.runtime import Checkpoints
from cso_ray.search.archipelago import Archipelago
from cso_ray.search.coordinator import Elite
from cso_ray.search.divided import DividedArchipelago
from cso_ray.search.island import Island, Limits
from cso_ray.search.solution import Record

INTERVAL = 30.0  # seconds between saves
FORMAT_VERSION = 2


class Checkpoint:
    """Saves an archipelago between epochs. As epochs are pure, one restored from it ends as it would have."""

    def __init__(self, store: Checkpoints, islands: Archipelago, limits: Limits) -> None:
        self.store, self.islands, self.saved = store, islands, time.monotonic()
        problem = islands.problem
        is_divided = isinstance(islands, DividedArchipelago)
        self._counts = ["epoch", "span", "serial_work", *(["settled_at", "next_pass"] if is_divided else [])]
        self._tables = ["labels", "errors"] if is_divided else []
        identity = (FORMAT_VERSION, problem.samples.shape, problem.k, problem.squared, problem.precise, limits)
        digest = hashlib.sha256(repr((*identity, islands.algorithm, islands.seed, len(islands.starts))).encode())
        for array in (problem.samples, problem.weights, *(start for start in islands.starts if start is not None)):
            digest.update(np.ascontiguousarray(array).data)
        self.key = digest.hexdigest()

    def save_if_due(self, seconds: float) -> None:
        if time.monotonic() - self.saved < INTERVAL:
            return
        arrays = {f"best.{restart}": elite.centres for restart, elite in self.islands.bests.items()}
        islands = []
        for number, island in enumerate(self.islands.islands.values()):
            moves = [[*name, count] for name, count in island.moves.items()]
            islands.append([island.restart, island.index, island.generation, island.work, moves])
            for part in fields(island.state) if island.state else ():
                arrays[f"{number}.{part.name}"] = getattr(island.state, part.name)
        for name in self._tables:
            arrays |= {f"{name}.{restart}": array for restart, array in getattr(self.islands, name).items()}
        facts = {
            "format_version": FORMAT_VERSION,
            "seconds": seconds,
            **{name: getattr(self.islands, name) for name in self._counts},
            "islands": islands,
            "bests": [elite[1:] for elite in self.islands.bests.values()],
            "history": self.islands.history,
        }
        self.store.save(self.key, {name: np.array(value) for name, value in arrays.items()} | _as_array(facts))
        self.saved = time.monotonic()

    def restore(self) -> float:
        """Take up a saved search, if there is one, and return the seconds that it had spent."""
        arrays = self.store.load(self.key)
        if arrays is None:
            return 0.0
        facts, kind = json.loads(arrays["facts"].tobytes()), self.islands.algorithm.state_type
        for number, (restart, index, generation, work, moves) in enumerate(facts["islands"]):
            # Indexing with () turns a stored number back into a scalar, and leaves an array as it is.
            state = None if self._tables else kind(**{f.name: arrays[f"{number}.{f.name}"][()] for f in fields(kind)})
            counts = Counter({(move, what): count for move, what, count in moves})
            self.islands.islands[restart, index] = Island(restart, index, state, generation, work, counts)
        for cost, restart, index in facts["bests"]:
            self.islands.bests[restart] = Elite(arrays[f"best.{restart}"], cost, restart, index)
            for name in self._tables:
                getattr(self.islands, name)[restart] = arrays[f"{name}.{restart}"].copy()
        for name in self._counts:
            setattr(self.islands, name, facts[name])
        self.islands.history = [Record(*row) for row in facts["history"]]
        return facts["seconds"]


def _as_array(facts: object) -> dict[str, np.ndarray]:
    return {"facts": np.frombuffer(json.dumps(facts).encode(), np.uint8)}
