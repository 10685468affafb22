"""Find the objects in a picture and sort them into classes, with Cat Swarm Optimization on Ray islands."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cso_ray.api import Result, apply_model, cluster_images, cluster_objects, cluster_pixels, cluster_table
    from cso_ray.batch import run_batch
    from cso_ray.errors import InputError
    from cso_ray.estimator import CatSwarmClustering
    from cso_ray.stages import extract_features, measure_objects, segment_objects

__all__ = [
    "CatSwarmClustering",
    "InputError",
    "Result",
    "apply_model",
    "cluster_images",
    "cluster_objects",
    "cluster_pixels",
    "cluster_table",
    "extract_features",
    "measure_objects",
    "run_batch",
    "segment_objects",
]

_HOMES = {"CatSwarmClustering": "estimator", "InputError": "errors", "run_batch": "batch"}
_HOMES |= dict.fromkeys(["extract_features", "measure_objects", "segment_objects"], "stages")


def __getattr__(name: str) -> Any:
    # Loaded on first use: scikit-learn and the readers take most of a second to import.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
