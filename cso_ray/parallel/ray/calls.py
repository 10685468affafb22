"""A worker's side of the pool: it runs one call at a time on one CPU, be it an epoch, a picture or whole jobs."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import ray
from threadpoolctl import threadpool_limits

from cso_ray.parallel import driver_files
from cso_ray.parallel.driver_files import FileNeeded, FileRequest


@dataclass(frozen=True)
class Shared:
    """A value in the object store. It lives for as long as the driver keeps this handle."""

    key: int
    ref: ray.ObjectRef


class CallRunner:
    def __init__(self, environment: dict[str, str]) -> None:
        os.environ.update(environment, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
        threadpool_limits(1)
        self._values: dict[int, Any] = {}

    def run(
        self,
        live: set[int],
        files: dict[FileRequest, ray.ObjectRef],
        function: Callable[..., Any],
        arguments: tuple[Any, ...],
    ) -> Any:
        """The function's answer, or a request for a file that it needs."""
        # Shared values that the driver no longer holds are let go.
        self._values = {key: value for key, value in self._values.items() if key in live}
        driver_files.offered = {request: partial(ray.get, ref) for request, ref in files.items()}
        try:
            return function(*map(self._resolve, arguments))
        except FileNeeded as needed:
            return needed.args[0]

    def _resolve(self, argument: Any) -> Any:
        if not isinstance(argument, Shared):
            return argument
        if argument.key not in self._values:
            self._values[argument.key] = ray.get(argument.ref)
        return self._values[argument.key]
