"""A pool's worker actors: how many there may be, and which of them still answer."""

import re
import secrets
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import count
from time import monotonic
from typing import Any

import ray
from ray.exceptions import RayError

from cso_ray.errors import ClusterError
from cso_ray.parallel.ray.actors import WorkerActor

# Every pool names its workers in this namespace, which is how pools know of each other.
NAMESPACE = "cso-ray"
SURVEY_SECONDS = 1.0
HEARTBEAT_SECONDS = 5.0
# Ray can take minutes to fail a call to a node that went silent.
SILENCE_SECONDS = 60.0


@dataclass(eq=False)
class WorkerHandle:
    actor: Any
    heartbeat: ray.ObjectRef | None
    asked_at: float
    node: str | None = None  # known once it has started
    calls: int = 0  # in flight
    used_at: float = 0
    earlier_losses: int = 0  # the workers that its latest call has already lost


@dataclass
class WorkerGroup:
    most: int | None
    environment: dict[str, str]
    name: str = field(default_factory=lambda: secrets.token_hex(6))
    workers: list[WorkerHandle] = field(default_factory=list)
    closed: bool = False

    def __post_init__(self) -> None:
        self._numbers = count()
        self._version = version("cso-ray")
        self._limit = 1
        self._surveyed_at = -SURVEY_SECONDS

    @property
    def limit(self) -> int:
        """This pool's even share of the cluster's CPUs. With none to share it asks for one, to wake an autoscaler."""
        if not self.closed and monotonic() - self._surveyed_at >= SURVEY_SECONDS:
            named = ray.util.list_named_actors(all_namespaces=True)
            pools = sorted({self.name} | {a["name"].split("/")[0] for a in named if a["namespace"] == NAMESPACE})
            share, spare = divmod(int(ray.cluster_resources().get("CPU", 0)), len(pools))
            share += pools.index(self.name) < spare
            self._limit = max(1, min(share, self.most or share))
            self._surveyed_at = monotonic()
        return self._limit

    def resize(self, demand: int) -> None:
        """Start workers for this many calls at once, and stop idle workers beyond the limit."""
        limit = self.limit
        for _ in range(min(demand, limit) - len(self.workers)):
            options = WorkerActor.options(name=f"{self.name}/{next(self._numbers)}", namespace=NAMESPACE)
            actor = options.remote(self.environment)
            self.workers.append(WorkerHandle(actor, actor.heartbeat.remote(), monotonic()))
        if len(self.workers) > limit:
            for worker in sorted(self.workers, key=lambda worker: worker.node is None)[limit:]:
                if not worker.calls:
                    self.remove(worker)

    def available(self, depth: int) -> list[WorkerHandle]:
        """Started workers with fewer calls than this, the longest unused first."""
        started = [worker for worker in self.workers if worker.node][: self._limit]
        return sorted((worker for worker in started if worker.calls < depth), key=lambda worker: worker.used_at)

    def check(self) -> list[WorkerHandle]:
        """Ask for heartbeats, and return the workers that are dead or silent."""
        now = monotonic()
        asked = [worker.heartbeat for worker in self.workers if worker.heartbeat]
        answered = set(ray.wait(asked, num_returns=len(asked), timeout=0)[0]) if asked else set()
        gone = []
        for worker in self.workers:
            quiet = now - worker.asked_at
            if worker.heartbeat is None:
                if quiet > HEARTBEAT_SECONDS:
                    worker.heartbeat, worker.asked_at = worker.actor.heartbeat.remote(), now
            elif worker.heartbeat in answered:
                if not self._read_heartbeat(worker, worker.heartbeat):
                    gone.append(worker)
            # A call that was given up for silence may only have kept its worker too busy to answer.
            elif worker.node and quiet > SILENCE_SECONDS * 4**worker.earlier_losses:
                gone.append(worker)
        return gone

    def _read_heartbeat(self, worker: WorkerHandle, heartbeat: ray.ObjectRef) -> bool:
        try:
            worker.node, its_version = ray.get(heartbeat)
        except RayError as error:
            if missing := re.search(r"(ModuleNotFound|Import|PackageNotFound)Error: (.*)", str(error)):
                node = re.search(r"ip[=:] ?([\w.:]+)", str(error))
                raise ClusterError(
                    f"The node {node[1] + ' ' if node else ''}cannot load cso-ray ({missing[2]}): "
                    "install it on every node, in the Python that runs `ray start`."
                ) from None
            return False
        if its_version != self._version:
            raise ClusterError(f"The node {worker.node} has cso-ray {its_version}, but this is {self._version}.")
        worker.heartbeat = None
        return True

    def close(self) -> None:
        self.closed = True
        for worker in list(self.workers):
            self.remove(worker)

    def remove(self, worker: WorkerHandle) -> None:
        self.workers.remove(worker)
        ray.kill(worker.actor)
