"""A pool of Ray actors that outlives the loss of any of them."""

from collections import Counter, deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import count, islice
from operator import length_hint
from time import monotonic
from typing import Any, Literal, TypeVar
from weakref import WeakValueDictionary

import ray
from ray.exceptions import RayError, RayTaskError

from cso_ray.errors import ClusterError, InputError
from cso_ray.parallel.driver_files import FileRequest
from cso_ray.parallel.lost import ATTEMPTS, WorkerLost
from cso_ray.parallel.pool import HostedCall, Result
from cso_ray.parallel.ray.calls import Shared
from cso_ray.parallel.ray.coordinator import CoordinatorHandle
from cso_ray.parallel.ray.workers import WorkerGroup, WorkerHandle
from cso_ray.parallel.runtime import Progress
from cso_ray.settings.search import PlaceSettings

Item = TypeVar("Item")
# Items held per worker: one running, one queued behind it so that it never waits for the driver, and one in hand.
WINDOW = 3
TICK_SECONDS = 0.1
USUAL_START_SECONDS = 10


@dataclass(eq=False)
class Call:
    index: int
    item: Any
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    finished: deque["Call"]
    worker: WorkerHandle | None = None
    losses: int = 0
    value: Any = None
    error: BaseException | None = None


class RayPool:
    """At most one actor per CPU, started as work appears. Use it from one thread."""

    backend: Literal["local", "ray"] = "ray"

    def __init__(self, settings: PlaceSettings, progress: Progress, environment: dict[str, str]) -> None:
        self.calls_by_node: Counter[str] = Counter()
        self._wait = settings.wait
        self._progress = progress
        self._group = WorkerGroup(settings.workers, environment)
        self._coordinator = CoordinatorHandle()
        self._keys = count()
        self._shared: WeakValueDictionary[int, Shared] = WeakValueDictionary()
        self._files: dict[FileRequest, ray.ObjectRef] = {}
        self._waiting: deque[Call] = deque()
        self._running: dict[ray.ObjectRef, Call] = {}
        self._checked_at = 0.0
        self._no_worker_since: float | None = None

    @property
    def workers(self) -> int:
        return self._group.limit

    @property
    def notes(self) -> list[str]:
        return [f"{fault}, and was passed over." for fault in self._group.passed_over.values()]

    def has_worker(self) -> bool:
        """Ask for one, and tell without waiting whether it has started."""
        self._require_open()
        self._group.resize(1)
        with suppress(ClusterError):  # no node can do the work
            self._check_workers()
        return any(worker.node for worker in self._group.workers)

    def share(self, value: Any) -> Shared:
        self._require_open()
        handle = Shared(next(self._keys), ray.put(value))
        self._shared[handle.key] = handle
        return handle

    def host(self, value: Any) -> AbstractContextManager[HostedCall]:
        self._require_open()
        return self._hosted(value)

    @contextmanager
    def _hosted(self, value: Any) -> Iterator[HostedCall]:
        """On the coordinator actor or, if that cannot start because its node lacks cso-ray, in this process."""
        with self._coordinator.host(value) as on_actor:
            chosen: HostedCall | None = None

            def call(*arguments: Any) -> Any:
                nonlocal chosen
                if chosen is None:
                    with suppress(ClusterError):
                        answer, chosen = on_actor(*arguments), on_actor
                        return answer
                    chosen = lambda method, *rest: method(value, *rest)  # noqa: E731
                return chosen(*arguments)

            yield call

    def map(self, function: Callable[..., Result], items: Iterable[Any], *shared: Any) -> Iterator[Result]:
        with closing(self._finished(function, items, shared, ordered=True)) as calls:
            for call in calls:
                if call.error is not None:
                    raise call.error
                yield call.value

    def as_completed(
        self, function: Callable[[Any], Result], items: Iterable[Item], pack: Callable[[Item], Any]
    ) -> Iterator[tuple[Item, Result | BaseException]]:
        """Yield each item with `function(pack(item))` or its error, so that a slow or bad item holds up no other.

        Items that the caller adds to the iterator meanwhile are drawn too.
        """
        with closing(self._finished(function, items, (), ordered=False, pack=pack)) as calls:
            for call in calls:
                yield call.item, call.value if call.error is None else call.error

    def close(self) -> None:
        self._coordinator.close()
        self._group.close()

    def _require_open(self) -> None:
        # Any call to a Ray that has been shut down starts a new one, with Ray's own defaults: open to the network.
        if self._group.closed:
            raise RuntimeError("This Ray pool has been closed.")

    def _finished(
        self,
        function: Callable[..., Any],
        items: Iterable[Any],
        shared: tuple[Any, ...],
        *,
        ordered: bool,
        pack: Callable[[Any], Any] = lambda item: item,
    ) -> Generator[Call, None, None]:
        finished: deque[Call] = deque()
        items = iter(items)
        early: dict[int, Call] = {}
        drawn = given = 0
        try:
            while True:
                self._require_open()
                for item in islice(items, max(0, WINDOW * self.workers - (drawn - given))):
                    self._waiting.append(Call(drawn, item, function, (*shared, pack(item)), finished))
                    drawn += 1
                if given == drawn:
                    return
                if finished or given not in early:
                    self._dispatch(undrawn=length_hint(items))
                while finished:
                    call = finished.popleft()
                    early[call.index if ordered else given + len(early)] = call
                if given in early:
                    given += 1
                    yield early.pop(given - 1)
                else:
                    self._collect()
        finally:
            self._waiting = deque(call for call in self._waiting if call.finished is not finished)
            finished.clear()

    def _dispatch(self, undrawn: int) -> None:
        self._group.resize(undrawn + len(self._waiting) + len(self._running))
        if not self._waiting:
            return
        for worker in self._group.available(depth=1)[: len(self._waiting)]:
            self._send(worker)
        # The last few calls go to whichever worker falls free. A call that was lost before runs alone.
        for worker in self._group.available(depth=2):
            if len(self._waiting) < min(len(self._group.workers), self.workers) or self._waiting[0].losses:
                break
            if not worker.earlier_losses:
                self._send(worker)

    def _send(self, worker: WorkerHandle) -> None:
        call = self._waiting.popleft()
        call.worker = worker
        worker.calls += 1
        worker.used_at = monotonic()
        worker.earlier_losses = call.losses
        self._running[worker.actor.call.remote(set(self._shared), self._files, call.function, call.arguments)] = call

    def _collect(self) -> None:
        """Wait a moment for calls to end or workers to start."""
        starting = [worker.heartbeat for worker in self._group.workers if worker.node is None and worker.heartbeat]
        ready, _ = ray.wait([*self._running, *starting], timeout=TICK_SECONDS)
        if ready and len(self._running) > 1:
            ready += ray.wait(list(self._running), num_returns=len(self._running), timeout=0)[0]
        for ref in ready:
            if ref in self._running:
                self._settle(ref)
        if monotonic() - self._checked_at >= TICK_SECONDS or any(ref in starting for ref in ready):
            self._checked_at = monotonic()
            self._check_workers()
            self._check_wait_for_cpu()

    def _check_workers(self) -> None:
        told = len(self._group.passed_over)
        for worker in self._group.check():
            self._lose(worker)
        for note in self.notes[told:]:
            self._progress(note, None)

    def _settle(self, ref: ray.ObjectRef) -> None:
        call = self._running[ref]
        worker = call.worker
        assert worker is not None and worker.node is not None
        try:
            call.value = ray.get(ref)
        except RayTaskError as error:
            call.error = error.cause
            call.error.add_note(str(error))
        except RayError:
            self._lose(worker)
            return
        del self._running[ref]
        worker.calls -= 1
        if isinstance(call.value, FileRequest):
            self._offer(call.value)
            call.value = None
            self._waiting.appendleft(call)
        else:
            self.calls_by_node[worker.node] += 1
            call.finished.append(call)

    def _offer(self, request: FileRequest) -> None:
        """Put a file in the object store, from which each node that lacks it takes one copy."""
        if request not in self._files:
            try:
                self._files[request] = ray.put(request.find(request.key).read_bytes())
            except InputError as error:
                self._files[request] = ray.put(error)

    def _lose(self, worker: WorkerHandle) -> None:
        self._group.remove(worker)
        for ref in [ref for ref, call in self._running.items() if call.worker is worker]:
            call = self._running.pop(ref)
            call.losses += 1
            if call.losses < ATTEMPTS:
                self._waiting.appendleft(call)
            else:
                call.error = WorkerLost(call.item)
                call.finished.append(call)

    def _check_wait_for_cpu(self) -> None:
        if any(worker.node for worker in self._group.workers):
            self._no_worker_since = None
            return
        self._no_worker_since = self._no_worker_since or monotonic()
        waited = monotonic() - self._no_worker_since
        # A worker that is starting holds a CPU too, so only a longer wait means that there is none.
        if waited > USUAL_START_SECONDS or not ray.cluster_resources().get("CPU"):
            self._progress(f"Waiting for a free CPU on the Ray cluster, for at most {self._wait:g} s", None)
            if waited > self._wait:
                raise ClusterError(
                    f"The Ray cluster had no free CPU for {self._wait:g} s: add a node, or raise the option `wait`."
                )
