"""The choice between threads and Ray."""

from collections.abc import Iterator
from contextlib import contextmanager

from cso_ray.parallel.pool import LocalPool
from cso_ray.parallel.runtime import Checkpoints, Progress, Runtime, no_progress
from cso_ray.settings.search import PlaceSettings


@contextmanager
def open_runtime(
    settings: PlaceSettings,
    *,
    large: bool = False,
    progress: Progress = no_progress,
    checkpoints: Checkpoints | None = None,
) -> Iterator[Runtime]:
    """Workers for as long as the block lasts. `large` says that the work would repay starting Ray."""
    if settings.backend == "ray" or (settings.backend == "auto" and (settings.address or large or _inside_ray())):
        from cso_ray.parallel.ray.session import ray_pool

        with ray_pool(settings, progress) as pool:
            yield Runtime(pool, progress, checkpoints)
    else:
        yield Runtime(LocalPool(settings.workers), progress, checkpoints)


def _inside_ray() -> bool:
    from cso_ray.parallel.ray.session import inside_ray

    return inside_ray()
