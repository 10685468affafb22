"""Where work runs: the protocol that both backends meet, and the local one."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from typing import Any, Literal, Protocol, TypeVar

Result = TypeVar("Result")
# `call(method, *arguments)` returns `method(value, *arguments)`, run where the hosted value lives.
HostedCall = Callable[..., Any]


class Pool(Protocol):
    @property
    def backend(self) -> Literal["local", "ray"]: ...

    @property
    def workers(self) -> int: ...

    def share(self, value: Any) -> Any:
        """Send a large value once. Pass what this returns to `map` in the value's place."""

    def map(self, function: Callable[..., Result], items: Iterable[Any], *shared: Any) -> Iterator[Result]:
        """Yield `function(*shared, item)` for each item, in order, drawing items only as workers fall free.

        The function must be pure: a call whose worker is lost runs again.
        """

    def host(self, value: Any) -> AbstractContextManager[HostedCall]:
        """Keep a picklable value beside the workers while the block lasts. Reach it only through the call."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class LocalPool:
    """Threads in this process. They start on first use and end with the pool."""

    backend: Literal["local", "ray"] = "local"

    def __init__(self, workers: int | None = None) -> None:
        self.workers = workers or usable_cores()

    @cached_property
    def _threads(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.workers)

    def share(self, value: Any) -> Any:
        return value

    def map(self, function: Callable[..., Result], items: Iterable[Any], *shared: Any) -> Iterator[Result]:
        if self.workers == 1 or (isinstance(items, list | range) and len(items) == 1):
            yield from (function(*shared, item) for item in items)
            return
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(self._threads.submit(function, *shared, item))
                if len(pending) >= 2 * self.workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()

    def host(self, value: Any) -> AbstractContextManager[HostedCall]:
        return nullcontext(lambda method, *arguments: method(value, *arguments))
