"""The choice between threads and Ray."""

from collections.abc import Iterator
from contextlib import contextmanager

from cso_ray.parallel.pool import LocalPool
from cso_ray.parallel.ray.session import connected, inside_ray, ray_pool, task_cpus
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
    asked = settings.backend == "ray" or (settings.backend == "auto" and bool(settings.address or large))
    given_cpus = task_cpus()
    local = LocalPool(settings.workers or given_cpus)
    if not asked and (settings.backend == "local" or given_cpus or not inside_ray()):
        yield Runtime(local, progress, checkpoints)
    elif not asked and connected():
        from cso_ray.parallel.ray.threads_first import ThreadsFirstPool

        with ray_pool(settings, progress) as pool:
            yield Runtime(ThreadsFirstPool(local, pool), progress, checkpoints)
    else:
        with ray_pool(settings, progress) as pool:
            yield Runtime(pool, progress, checkpoints)
