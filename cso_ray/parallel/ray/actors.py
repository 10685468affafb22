"""The two kinds of actor. They only carry calls, and hold nothing that cannot be rebuilt."""

from collections.abc import Callable
from typing import Any

import ray


def _worker_class() -> type:
    """A class made in a function travels with its code, so it starts even on a node that lacks cso-ray."""

    class Worker:
        def __init__(self, environment: dict[str, str], release: str) -> None:
            self._fault = ""
            try:
                from cso_ray.io.release import this_release

                if this_release() != release:
                    self._fault = "has another release of cso-ray"
                    return
                from cso_ray.parallel.ray.calls import CallRunner

                self._runner = CallRunner(environment)
            except Exception as error:  # a broken installation raises errors of any type
                self._fault = f"cannot load cso-ray ({error})"

        @ray.method(concurrency_group="heartbeat")
        def heartbeat(self) -> tuple[str, str, str]:
            """Its node's id and address, and why it cannot work there, if so. It answers even during a long call."""
            return ray.get_runtime_context().get_node_id(), ray.util.get_node_ip_address(), self._fault

        def call(self, *arguments: Any) -> Any:
            return self._runner.run(*arguments)

    return Worker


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
WorkerActor: Any = ray.remote(num_cpus=1, max_restarts=0, **_HEARTBEAT_THREAD)(_worker_class())
CoordinatorActor: Any = ray.remote(num_cpus=0, max_restarts=0)(CoordinatorHost)
