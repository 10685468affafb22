"""A pool's worker actors: how many there may be, and which of them still answer."""

import secrets
from collections import Counter
from dataclasses import dataclass, field
from itertools import count
from time import monotonic
from typing import Any

import ray
from ray.exceptions import RayError

from cso_ray.errors import ClusterError
from cso_ray.io.release import this_release
from cso_ray.parallel.ray.actors import WorkerActor

# Every pool names its workers in this namespace, which is how pools know what the others want.
NAMESPACE = "cso-ray"
SURVEY_SECONDS = 1.0
HEARTBEAT_SECONDS = 5.0
# Ray can take minutes to fail a call to a node that went silent.
SILENCE_SECONDS = 60.0
# Workers that the work has not needed for this long are given back.
SURPLUS_SECONDS = 20.0
# Without `--workers`, a pool asks for as many CPUs again as it has, or for this many more.
FIRST_GROWTH = 32
_ADVICE = "install the same one on every node, in the Python that runs `ray start`, or ship it by `runtime_env`"


@dataclass(eq=False)
class WorkerHandle:
    actor: Any
    heartbeat: ray.ObjectRef | None
    asked_at: float
    node: str | None = None  # its address, known once it has started
    node_id: str | None = None
    calls: int = 0  # in flight
    used_at: float = 0
    earlier_losses: int = 0  # the workers that its latest call has already lost


def fair_share(cpus: int, others_want: list[int]) -> int:
    """An even share of the CPUs, and of what the other pools leave of theirs."""
    for served, want in enumerate(sorted(others_want)):
        cpus -= min(want, cpus // (len(others_want) + 1 - served))
    return cpus


@dataclass
class WorkerGroup:
    """Actors beyond the cluster's CPUs wait in Ray's queue. That is the demand that an autoscaler sees.

    Unlike `request_resources`, it overwrites no other program's request, and ends with the driver, however that ends.
    """

    most: int | None
    environment: dict[str, str]
    name: str = field(default_factory=lambda: secrets.token_hex(6))
    workers: list[WorkerHandle] = field(default_factory=list)
    passed_over: dict[str, str] = field(default_factory=dict)  # a sentence for each node's id
    closed: bool = False

    def __post_init__(self) -> None:
        self._numbers = count()
        self._limit = 1
        self._surveyed_at = self._yielded_at = -SURVEY_SECONDS
        self._first_nodes: set[str] = set()
        self._peak, self._peak_since = 0, monotonic()

    @property
    def limit(self) -> int:
        """How many workers may run: this pool's share of the cluster as it is now, and at least one."""
        if not self.closed and monotonic() - self._surveyed_at >= SURVEY_SECONDS:
            named = ray.util.list_named_actors(all_namespaces=True)
            others = Counter(actor["name"].split("/")[0] for actor in named if actor["namespace"] == NAMESPACE)
            del others[self.name]
            share = fair_share(self._usable_cpus(), list(others.values()))
            self._limit = max(1, min(share, self.most or share))
            self._surveyed_at = monotonic()
        return self._limit

    def _usable_cpus(self) -> int:
        cpus = {node["NodeID"]: int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]}
        self._first_nodes = self._first_nodes or set(cpus)
        return sum(number for node, number in cpus.items() if node not in self.passed_over)

    def resize(self, demand: int) -> None:
        """Ask for workers for this many calls at once, and stop idle workers that are too many."""
        limit, now = self.limit, monotonic()
        if sum(worker.node is not None for worker in self.workers) > limit:
            # The waiting actors go too, and stay away a moment, or they would take the CPUs that another pool is due.
            self._keep(limit)
            self._yielded_at = now
        # If the nodes that are added lack cso-ray, more of them would not help.
        may_grow = now - self._yielded_at >= SURVEY_SECONDS and self._first_nodes.issuperset(self.passed_over)
        wanted = min(demand, (self.most or limit + max(limit, FIRST_GROWTH)) if may_grow else limit)
        self._peak = max(self._peak, wanted)
        if now - self._peak_since > SURPLUS_SECONDS:
            self._keep(self._peak)
            self._peak, self._peak_since = wanted, now
        for _ in range(wanted - len(self.workers)):
            self._add()

    def _add(self) -> None:
        elsewhere = {"ray.io/node-id": f"!in({','.join(self.passed_over)})"} if self.passed_over else None
        name = f"{self.name}/{next(self._numbers)}"
        options = WorkerActor.options(name=name, namespace=NAMESPACE, label_selector=elsewhere)
        actor = options.remote(self.environment, this_release())
        self.workers.append(WorkerHandle(actor, actor.heartbeat.remote(), monotonic()))

    def _keep(self, number: int) -> None:
        # The last go first, so that no waiting actor starts on a CPU that has just been freed.
        for worker in reversed(sorted(self.workers, key=lambda worker: worker.node is None)[number:]):
            if not worker.calls:
                self.remove(worker)

    def available(self, depth: int) -> list[WorkerHandle]:
        """Started workers with fewer calls than this, the longest unused first."""
        started = [worker for worker in self.workers if worker.node][: self._limit]
        return sorted((worker for worker in started if worker.calls < depth), key=lambda worker: worker.used_at)

    def check(self) -> list[WorkerHandle]:
        """Ask for heartbeats, and return the workers that are dead, silent or on a node that cannot do the work."""
        now, known = monotonic(), len(self.passed_over)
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
        if len(self.passed_over) > known:
            if not self._usable_cpus():
                raise ClusterError(f"{next(iter(self.passed_over.values()))}, and no other can work: {_ADVICE}.")
            # Those that still wait could land on that node too.
            return [worker for worker in reversed(self.workers) if worker in gone or not worker.node]
        return gone

    def _read_heartbeat(self, worker: WorkerHandle, heartbeat: ray.ObjectRef) -> bool:
        try:
            node_id, address, fault = ray.get(heartbeat)
        except RayError:
            return False
        if fault:
            self.passed_over[node_id] = f"The node {address} {fault}"
            return False
        worker.node, worker.node_id, worker.heartbeat = address, node_id, None
        return True

    def close(self) -> None:
        self.closed = True
        for worker in self.workers[::-1]:
            self.remove(worker)

    def remove(self, worker: WorkerHandle) -> None:
        self.workers.remove(worker)
        ray.kill(worker.actor)
