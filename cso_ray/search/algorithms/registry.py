"""From settings to an algorithm. To add one, write a module here that sets ALGORITHM, and name it in AlgorithmName."""

from dataclasses import fields
from importlib import import_module
from typing import Any

from cso_ray.search.algorithms.protocol import Algorithm
from cso_ray.settings.search import SearchSettings


def algorithm_for(settings: SearchSettings) -> Algorithm[Any]:
    """The named algorithm, with every parameter that the settings give."""
    kind = import_module(f"cso_ray.search.algorithms.{settings.algorithm}").ALGORITHM
    given = {field.name: getattr(settings, field.name, None) for field in fields(kind)}
    return kind(**{name: value for name, value in given.items() if value is not None})
