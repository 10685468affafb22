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
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ or _connected()


def _connected() -> bool:
    return "ray" in sys.modules and sys.modules["ray"].is_initialized()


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
        if not _connected():
            # A large batch comes here unasked, and its files must not go to a cluster that the shell happens to name.
            asked = settings.backend == "ray" or inside_ray()
            if address := settings.address or (asked and os.environ.get("RAY_ADDRESS")):
                stack.enter_context(joined(address))
            else:
                environment = stack.enter_context(embedded(settings.workers or usable_cores()))
        yield stack.enter_context(closing(RayPool(settings, progress, environment)))
