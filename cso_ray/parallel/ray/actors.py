"""The two kinds of actor. They only carry calls, and hold nothing that cannot be rebuilt."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import ray
from threadpoolctl import threadpool_limits


@dataclass(frozen=True)
class Shared:
    """A value in the object store. It lives for as long as the driver keeps this handle."""

    key: int
    ref: ray.ObjectRef


class Worker:
    """Runs one call at a time on one CPU: an island's epoch, a picture or a whole job."""

    def __init__(self, environment: dict[str, str]) -> None:

        os.environ.update(environment, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
        threadpool_limits(1)
        self._values: dict[int, Any] = {}

    @ray.method(concurrency_group="heartbeat")
    def heartbeat(self) -> tuple[str, str]:
        """This worker's node and version. It answers even during a long call."""
        return ray.util.get_node_ip_address(), version("cso-ray")

    def call(self, live: set[int], function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        # Shared values that the driver no longer holds are let go.
        self._values = {key: value for key, value in self._values.items() if key in live}
        return function(*map(self._resolve, arguments))

    def _resolve(self, argument: Any) -> Any:
        if not isinstance(argument, Shared):
            return argument
        if argument.key not in self._values:
            self._values[argument.key] = ray.get(argument.ref)
        return self._values[argument.key]


class CoordinatorHost:
    """Holds the hosted values of one pool: the coordinator of each running search."""

    def __init__(self) -> None:
        self._values: dict[int, Any] = {}

    def call(self, key: int, fresh: Any, method: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, Any]:
        """The method's answer, and the value as it now is, for the driver to keep as a backup."""
        value = self._values.setdefault(key, fresh)
        return method(value, *arguments), value

    def forget(self, key: int) -> None:
        self._values.pop(key, None)


# The pool replaces lost actors itself: one that Ray restarted would have lost its state unnoticed.
_HEARTBEAT_THREAD: dict[str, Any] = {"concurrency_groups": {"heartbeat": 1}}
WorkerActor: Any = ray.remote(num_cpus=1, max_restarts=0, **_HEARTBEAT_THREAD)(Worker)
CoordinatorActor: Any = ray.remote(num_cpus=0, max_restarts=0)(CoordinatorHost)
