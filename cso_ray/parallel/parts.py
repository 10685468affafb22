"""Work on each of a job's files, where the pool runs. This is the one way in which files reach workers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from math import inf
from operator import length_hint
from typing import Any

from cso_ray.errors import Failure, InputError
from cso_ray.io.sources import Source, Version, disk_version
from cso_ray.parallel.pool import LocalPool, Pool
from cso_ray.parallel.runtime import Runtime, threads


def sources_in(item: Any) -> list[Source]:
    """The files in a source or in nested tuples."""
    if isinstance(item, tuple):
        return [source for part in item for source in sources_in(part)]
    return [item] if isinstance(item, Source) else []


def packed(item: Any, most: float = inf) -> Any:
    """A source or nested tuples, with the bytes of each file that has at most so many."""
    if isinstance(item, tuple):
        return getattr(item, "_make", tuple)([packed(part, most) for part in item])
    is_wanted = isinstance(item, Source) and (item.version.size if item.version else inf) <= most
    return item.packed() if is_wanted else item


@dataclass
class Parts:
    """Files, data in memory, or tuples of them. Workers read the files that they see, and are sent the others."""

    items: list[Any]
    runtime: Runtime
    always_on_pool: bool = False  # else data in memory and a lone file stay in this process
    shared_disk: bool = True  # until a worker misses a file

    def map(self, stage: str, function: Callable[[int, Any], Any]) -> Iterator[Any]:
        """`function(index, item)` for each item, in order."""
        is_spread = self.always_on_pool or (len(self.items) > 1 and sources_in(self.items[0]))
        pool, done = self.runtime.pool if is_spread else threads(self.runtime), 0
        while done < len(self.items):
            self.runtime.progress(stage, done / len(self.items) or None)
            calls = _Calls(iter(range(done, len(self.items))), partial(self._call, pool=pool))
            for answer in pool.map(_visit, list(calls) if len(self.items) == 1 else calls, function):
                if isinstance(answer, _Unseen):
                    self.shared_disk = False
                    break
                done += 1
                self.runtime.progress(stage, done / len(self.items))
                yield answer

    def _call(self, index: int, pool: Pool) -> tuple[int, Any, list[Version]]:
        item = self.items[index]
        if isinstance(pool, LocalPool):
            return index, item, []
        versions = [disk_version(source.location) for source in sources_in(item) if source.is_on_disk]
        if self.shared_disk and all(versions):
            return index, item, [*filter(None, versions)]
        return index, packed(item), []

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


@dataclass
class _Calls(Iterator[Any]):
    """Made as they are drawn, since they may carry files. Their number tells a pool how many workers to ask for."""

    indices: Iterator[int]
    make: Callable[[int], Any]

    def __next__(self) -> Any:
        return self.make(next(self.indices))

    def __length_hint__(self) -> int:
        return length_hint(self.indices)


class _Unseen:
    """The answer of a worker that does not see the driver's file, or sees another of its name."""


def _visit(function: Callable[[int, Any], Any], call: tuple[int, Any, list[Version]]) -> Any:
    index, item, versions = call
    if any((seen := disk_version(version.location)) is None or seen.differs(version) for version in versions):
        return _Unseen()
    return function(index, item)


def _catching(function: Callable[[int, Any], Any], index: int, item: Any) -> Any:
    try:
        return function(index, item)
    except InputError as error:
        return InputError(str(error))
