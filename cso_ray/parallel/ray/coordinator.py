"""The driver's end of the coordinator actor."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayActorError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from cso_ray.errors import ClusterError
from cso_ray.parallel.pool import HostedCall
from cso_ray.parallel.ray.actors import CoordinatorActor

ANSWER_SECONDS = 60
ATTEMPTS = 3


class CoordinatorHandle:
    """One coordinator actor for all of a pool's searches, started when the first needs it."""

    def __init__(self) -> None:
        self._actor: Any = None
        self._keys = count()

    @property
    def actor(self) -> Any:
        if self._actor is None:
            # On the driver's node, calls stay off the network and the loss of any other node spares it.
            here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
            self._actor = CoordinatorActor.options(scheduling_strategy=here).remote()
        return self._actor

    @contextmanager
    def host(self, value: Any) -> Iterator[HostedCall]:
        """Each call brings back a copy of the value, from which a lost actor is replaced."""
        key, holder = next(self._keys), None

        def call(method: Callable[..., Any], *arguments: Any) -> Any:
            nonlocal value, holder
            for _ in range(ATTEMPTS):
                actor = self.actor
                pending = actor.call.remote(key, None if actor is holder else value, method, arguments)
                try:
                    answer, value = ray.get(pending, timeout=ANSWER_SECONDS)
                except (RayActorError, GetTimeoutError):
                    self.close()
                    continue
                holder = actor
                return answer
            raise ClusterError(f"The coordinator actor was lost {ATTEMPTS} times in a row.")

        self.actor  # noqa: B018 (it starts while the islands run their first epoch)
        try:
            yield call
        finally:
            if self._actor is not None:
                self._actor.forget.remote(key)

    def close(self) -> None:
        if self._actor is not None:
            ray.kill(self._actor)
            self._actor = None
