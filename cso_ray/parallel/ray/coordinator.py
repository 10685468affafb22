"""The driver's end of the coordinator actor."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

import ray
from ray.exceptions import GetTimeoutError, RayActorError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from cso_ray.errors import ClusterError
from cso_ray.parallel.ray.actors import CoordinatorActor
from cso_ray.search.coordinator import Coordinator, Elite

ANSWER_SECONDS = 60
ATTEMPTS = 3


class Office:
    """One coordinator actor for all of a pool's searches, started when the first needs it."""

    def __init__(self) -> None:
        self._actor: Any = None
        self._searches = count()

    @property
    def actor(self) -> Any:
        if self._actor is None:
            # On the driver's node, calls stay off the network and the loss of any other node spares it.
            here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=True)
            self._actor = CoordinatorActor.options(scheduling_strategy=here).remote()
        return self._actor

    @contextmanager
    def host(self, coordinator: Coordinator) -> Iterator["RemoteCoordinator"]:
        search = next(self._searches)
        self.actor  # noqa: B018 (it starts while the islands run their first epoch)
        try:
            yield RemoteCoordinator(self, search, coordinator)
        finally:
            if self._actor is not None:
                self._actor.dismiss.remote(search)

    def close(self) -> None:
        if self._actor is not None:
            ray.kill(self._actor)
            self._actor = None


class RemoteCoordinator:
    """One search's coordinator. It keeps the last answer, from which a lost actor is replaced."""

    def __init__(self, office: Office, search: int, coordinator: Coordinator) -> None:
        self._office = office
        self._search = search
        self._backup = coordinator
        self._home: Any = None

    def gather(self, elites: list[Elite]) -> dict[int, Elite]:
        for _ in range(ATTEMPTS):
            actor = self._office.actor
            fresh = None if actor is self._home else self._backup
            try:
                bests = ray.get(actor.gather.remote(self._search, fresh, elites), timeout=ANSWER_SECONDS)
            except (RayActorError, GetTimeoutError):
                self._office.close()
                continue
            self._home, self._backup = actor, Coordinator(bests)
            return bests
        raise ClusterError(f"The coordinator actor was lost {ATTEMPTS} times in a row.")
