"""From settings to an algorithm."""

from dataclasses import fields
from importlib import import_module
from typing import Any

from cso_ray.search.algorithms.protocol import Algorithm
from cso_ray.settings.search import SearchSettings

# Each lives in the module of its name.
_CLASSES = {"cso": "CatSwarm", "paper": "PaperSwarm", "ga": "Genetic", "aco": "AntColony", "pso": "ParticleSwarm"}


def algorithm_for(settings: SearchSettings) -> Algorithm[Any]:
    """The named algorithm, with every parameter that the settings give."""
    kind = getattr(import_module(f"cso_ray.search.algorithms.{settings.algorithm}"), _CLASSES[settings.algorithm])
    given = {field.name: getattr(settings, field.name) for field in fields(kind)}
    return kind(**{name: value for name, value in given.items() if value is not None})
