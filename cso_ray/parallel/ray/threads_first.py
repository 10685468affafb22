"""The pool of a job inside a program that uses Ray for its own work, and may be holding every CPU."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from time import monotonic
from typing import Any, Literal

from cso_ray.parallel.pool import HostedCall, LocalPool, Result
from cso_ray.parallel.ray.pool import RayPool

# Starting workers takes a second or two, which a shorter job than this would not win back.
SMALL_JOB_SECONDS = 5.0


@dataclass
class _Shared:
    value: Any
    on_ray: Any = None


class ThreadsFirstPool:
    """Threads in this process, until the job has proved long and Ray has had a CPU to give it."""

    backend: Literal["local", "ray"] = "ray"

    def __init__(self, threads: LocalPool, ray: RayPool) -> None:
        self._threads, self._ray = threads, ray
        self._begun = monotonic()
        self._on_ray = False

    @property
    def workers(self) -> int:
        return (self._ray if self._on_ray else self._threads).workers

    def share(self, value: Any) -> _Shared:
        return _Shared(value)

    def host(self, value: Any) -> AbstractContextManager[HostedCall]:
        return self._threads.host(value)

    def map(self, function: Callable[..., Result], items: Iterable[Any], *shared: Any) -> Iterator[Result]:
        items = iter(items)
        values = [part.value if isinstance(part, _Shared) else part for part in shared]
        yield from self._threads.map(function, self._until_ray_is_ready(items), *values)
        if self._on_ray:
            yield from self._ray.map(function, items, *map(self._sent, shared))

    def _until_ray_is_ready(self, items: Iterator[Any]) -> Iterator[Any]:
        if not self._on_ray:
            for item in items:
                yield item
                if monotonic() - self._begun > SMALL_JOB_SECONDS and self._ray.has_worker():
                    self._on_ray = True
                    return

    def _sent(self, part: Any) -> Any:
        if not isinstance(part, _Shared):
            return part
        part.on_ray = part.on_ray or self._ray.share(part.value)
        return part.on_ray
