"""Work on each of a job's files, where the pool runs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from cso_ray.errors import InputError
from cso_ray.files.sources import Source, Version, disk_version
from cso_ray.search.pool import LocalPool, Pool, usable_cores
from cso_ray.search.runtime import Runtime
from cso_ray.workflows.outcome import Failure


def threads(runtime: Runtime) -> Pool:
    """Workers in this process, which outlive a Ray pool."""
    pool = runtime.pool
    return pool if pool.backend == "local" else LocalPool(min(pool.workers, usable_cores()))


class _Unseen:
    """The answer of a worker that does not see the driver's file."""


def _stamp(part: Source) -> Version | None:
    """What tells a file on the driver's disk from another of the same name."""
    return disk_version(part.location)


def _visit(function: Callable[[int, Any], Any], item: tuple[int, Any, Version | None]) -> Any:
    index, part, expected = item
    if expected and ((seen := _stamp(part)) is None or seen.differs(expected)):
        return _Unseen()
    return function(index, part)


@dataclass
class Parts:
    """Files, or data in memory, to be worked on where the pool runs."""

    items: list[Any]
    runtime: Runtime
    shared_disk: bool = True  # until a worker misses a file; from then on, files travel with the calls

    def map(self, stage: str, function: Callable[[int, Any], Any]) -> Iterator[Any]:
        """`function(index, item)` for each item, in order."""
        pool = self.runtime.pool
        if not isinstance(self.items[0], Source) or len(self.items) == 1:
            pool = threads(self.runtime)
        done = 0
        while done < len(self.items):
            calls = (self._call(index, pool) for index in range(done, len(self.items)))
            for answer in pool.map(_visit, calls, function):
                if isinstance(answer, _Unseen):
                    self.shared_disk = False
                    break
                done += 1
                self.runtime.progress(stage, done / len(self.items))
                yield answer

    def _call(self, index: int, pool: Pool) -> tuple[int, Any, Version | None]:
        item = self.items[index]
        if pool.backend != "ray" or not isinstance(item, Source) or not item.is_on_disk:
            return index, item, None
        version = _stamp(item) if self.shared_disk else None
        return (index, item, version) if version else (index, item.packed(), None)

    def sift(self, stage: str, function: Callable[[int, Any], Any], failures: list[Failure]) -> Iterator[Any]:
        """As `map`, but an item that raises InputError moves to `failures`. If all do, the first error is raised."""
        kept, known = [], len(failures)
        for item, answer in zip(self.items, self.map(stage, partial(_catching, function)), strict=True):
            if isinstance(answer, InputError):
                failures.append(Failure(item.name, str(answer)))
            else:
                kept.append(item)
                yield answer
        if not kept:
            raise InputError(failures[known].reason)
        self.items = kept


def _catching(function: Callable[[int, Any], Any], index: int, item: Any) -> Any:
    try:
        return function(index, item)
    except InputError as error:
        return InputError(str(error))
