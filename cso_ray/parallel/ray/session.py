"""The way onto Ray. Importing this module does not import Ray."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import TYPE_CHECKING

from cso_ray.parallel.pool import usable_cores
from cso_ray.parallel.runtime import Progress, no_progress
from cso_ray.settings.search import PlaceSettings

if TYPE_CHECKING:
    from cso_ray.parallel.ray.pool import RayPool


def inside_ray() -> bool:
    """Whether this process is a Ray job, or has started or joined Ray by itself."""
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ or connected()


def connected() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


def task_cpus() -> int | None:
    """The CPUs that Ray has given this process, if it is a task or an actor."""
    if not connected():
        return None
    import ray

    from cso_ray.parallel.ray.internals import is_worker

    return max(1, int(ray.get_runtime_context().get_assigned_resources().get("CPU", 1))) if is_worker() else None


@contextmanager
def ray_pool(settings: PlaceSettings, progress: Progress = no_progress) -> Iterator["RayPool"]:
    """Workers on the program's own Ray, on the cluster that is named, or else on a private Ray."""
    progress("Starting Ray", None)
    from unittest.mock import patch

    with patch.dict(os.environ):  # Importing Ray sets variables.
        from cso_ray.parallel.ray.connection import embedded, joined
        from cso_ray.parallel.ray.pool import RayPool

    with ExitStack() as stack:
        environment: dict[str, str] = {}
        if not connected():
            # A large batch comes here unasked, and its files must not go to a cluster that the shell happens to name.
            asked = settings.backend == "ray" or inside_ray()
            if address := settings.address or (asked and os.environ.get("RAY_ADDRESS")):
                stack.enter_context(joined(address))
            else:
                cpus = settings.workers or usable_cores()
                environment, settings = stack.enter_context(embedded(cpus)), settings.changed(workers=cpus)
        yield stack.enter_context(closing(RayPool(settings, progress, environment)))
