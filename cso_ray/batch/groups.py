"""Small clusterings travel to a worker several at a time, since each call costs the driver about a millisecond."""

from collections import deque
from collections.abc import Callable, Iterable
from typing import Self

from cso_ray.batch.clustering import Clustering

GROUP_SECONDS = 2.0  # of a worker; about as much work is done again when a run is cut off
GROUP_BYTES = 8 << 20
GROUP_SIZE = 100
# Each worker is left this many groups at least, so that all end at about the same time.
GROUPS_PER_WORKER = 3


class JobGroups:
    """Draws groups from the waiting clusterings. A job's go one by one until it is known how long they take."""

    def __init__(
        self, clusterings: Iterable[Clustering], workers: Callable[[], int], size: Callable[[Clustering], int]
    ) -> None:
        self._waiting = deque(clusterings)
        self._workers, self._size = workers, size
        self._seconds: dict[str, float] = {}  # of one clustering, by the job's name
        self._alone: set[str] = set()

    def __iter__(self) -> Self:
        return self

    def __len__(self) -> int:
        return len(self._waiting)

    def __next__(self) -> list[Clustering]:
        if not self._waiting:
            raise StopIteration
        fair = len(self._waiting) // (GROUPS_PER_WORKER * self._workers())
        group = [first := self._waiting.popleft()]
        most = min(fair, GROUP_SIZE, GROUP_SECONDS // self._seconds.get(_name(first), GROUP_SECONDS))
        room = GROUP_BYTES - self._size(first)
        while len(group) < most and _name(self._waiting[0]) == _name(first):
            room -= self._size(self._waiting[0])
            if room < 0 or first.folder in self._alone or self._waiting[0].folder in self._alone:
                break
            group.append(self._waiting.popleft())
        return group

    def timed(self, clustering: Clustering, seconds: float) -> None:
        self._seconds[_name(clustering)] = max(seconds, GROUP_SECONDS / GROUP_SIZE)

    def put_back(self, clusterings: list[Clustering], *, alone: bool = False) -> None:
        self._waiting.extendleft(reversed(clusterings))
        if alone:
            self._alone.update(clustering.folder for clustering in clusterings)


def _name(clustering: Clustering) -> str:
    """The job's name, without the point of its sweep."""
    return clustering.key.job.partition("/")[0]
