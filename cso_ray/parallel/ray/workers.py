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
PULSE_SECONDS = 5.0
# Ray can take minutes to fail a call to a node that went silent.
SILENCE_SECONDS = 60.0


@dataclass(eq=False)
class Member:
    actor: Any
    pulse: ray.ObjectRef | None
    pulsed_at: float
    node: str | None = None  # known once it has started
    calls: int = 0  # in flight
    used_at: float = 0
    suspicion: int = 0  # the workers that its latest call has already lost


@dataclass
class Crew:
    most: int | None
    environment: dict[str, str]
    name: str = field(default_factory=lambda: secrets.token_hex(6))
    members: list[Member] = field(default_factory=list)
    disbanded: bool = False

    def __post_init__(self) -> None:
        self._numbers = count()
        self._version = version("cso-ray")
        self._allowance = 1
        self._surveyed_at = -SURVEY_SECONDS

    @property
    def allowance(self) -> int:
        """This pool's even share of the cluster's CPUs. With none to share it asks for one, to wake an autoscaler."""
        if not self.disbanded and monotonic() - self._surveyed_at >= SURVEY_SECONDS:
            named = ray.util.list_named_actors(all_namespaces=True)
            pools = sorted({self.name} | {a["name"].split("/")[0] for a in named if a["namespace"] == NAMESPACE})
            share, spare = divmod(int(ray.cluster_resources().get("CPU", 0)), len(pools))
            share += pools.index(self.name) < spare
            self._allowance = max(1, min(share, self.most or share))
            self._surveyed_at = monotonic()
        return self._allowance

    def resize(self, demand: int) -> None:
        """Hire for this many calls at once, and give up idle workers beyond the allowance."""
        allowance = self.allowance
        for _ in range(min(demand, allowance) - len(self.members)):
            options = WorkerActor.options(name=f"{self.name}/{next(self._numbers)}", namespace=NAMESPACE)
            actor = options.remote(self.environment)
            self.members.append(Member(actor, actor.pulse.remote(), monotonic()))
        if len(self.members) > allowance:
            for member in sorted(self.members, key=lambda member: member.node is None)[allowance:]:
                if not member.calls:
                    self.dismiss(member)

    def available(self, depth: int) -> list[Member]:
        """Started workers with fewer calls than this, the longest unused first."""
        started = [member for member in self.members if member.node][: self._allowance]
        return sorted((member for member in started if member.calls < depth), key=lambda member: member.used_at)

    def check(self) -> list[Member]:
        """Take pulses, and return the workers that are dead or silent."""
        now = monotonic()
        asked = [member.pulse for member in self.members if member.pulse]
        answered = set(ray.wait(asked, num_returns=len(asked), timeout=0)[0]) if asked else set()
        gone = []
        for member in self.members:
            quiet = now - member.pulsed_at
            if member.pulse is None:
                if quiet > PULSE_SECONDS:
                    member.pulse, member.pulsed_at = member.actor.pulse.remote(), now
            elif member.pulse in answered:
                if not self._hear(member, member.pulse):
                    gone.append(member)
            # A call that was given up for silence may only have kept its worker too busy to answer.
            elif member.node and quiet > SILENCE_SECONDS * 4**member.suspicion:
                gone.append(member)
        return gone

    def _hear(self, member: Member, pulse: ray.ObjectRef) -> bool:
        try:
            member.node, its_version = ray.get(pulse)
        except RayError as error:
            if missing := re.search(r"(ModuleNotFound|Import|PackageNotFound)Error: (.*)", str(error)):
                node = re.search(r"ip[=:] ?([\w.:]+)", str(error))
                raise ClusterError(
                    f"The node {node[1] + ' ' if node else ''}cannot load cso-ray ({missing[2]}): "
                    "install it on every node, in the Python that runs `ray start`."
                ) from None
            return False
        if its_version != self._version:
            raise ClusterError(f"The node {member.node} has cso-ray {its_version}, but this is {self._version}.")
        member.pulse = None
        return True

    def disband(self) -> None:
        self.disbanded = True
        for member in list(self.members):
            self.dismiss(member)

    def dismiss(self, member: Member) -> None:
        self.members.remove(member)
        ray.kill(member.actor)
