"""What a Ray job knows of itself."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

import ray

from cso_ray.parallel.ray import internals
from cso_ray.parallel.ray.connection import joined


class RayJob(NamedTuple):
    id: str
    session: Path  # the folder of this node's Ray

    @property
    def outbox(self) -> Path:
        """The file that `Dashboard.download` serves. Ray's log folder is the only one that it offers over HTTP."""
        return self.session / "logs" / outbox_name(self.id)


def outbox_name(job: str) -> str:
    return f"cso-ray/{quote(job, safe='')}.results"


@contextmanager
def this_job() -> Iterator[RayJob]:
    """Connect to the cluster that runs this process as a job."""
    with nullcontext() if ray.is_initialized() else joined(os.environ["RAY_ADDRESS"]):
        yield RayJob(internals.submission_id(), internals.session_folder())
