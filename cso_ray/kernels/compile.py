"""Kernels: functions that numba compiles on first use, and whose machine code later runs load without numba.

Importing numba would take a third of a small job's time.
"""

import ctypes
import struct
from collections.abc import Callable
from functools import update_wrapper
from threading import Lock
from typing import Any

import numpy as np

from cso_ray.kernels.fingerprint import Callee, fingerprint
from cso_ray.kernels.machine_code import cached, loaded

_C_ORDER, _FORTRAN_ORDER, _ALIGNED_AND_WRITEABLE = 0x1, 0x2, 0x500  # numpy's flags
_RESULT_BYTES = 128
_listeners: list[Callable[[], None]] = []
_loading = Lock()


class Kernel(Callee):
    """Takes arrays, numbers and named tuples of them. It runs without the GIL, and allocates nothing."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        update_wrapper(self, function)
        self._versions: dict[tuple[Any, ...], Callable[[list[Any]], Any]] = {}

    def __call__(self, *arguments: Any) -> Any:
        kinds: list[Any] = []
        words: list[Any] = []
        _flatten(arguments, kinds, words)
        if (version := self._versions.get(key := tuple(kinds))) is None:
            with _loading:
                version = self._versions[key] = self._versions.get(key) or self._load(key, arguments)
        return version(words)

    def _load(self, kinds: tuple[Any, ...], arguments: tuple[Any, ...]) -> Callable[[list[Any]], Any]:
        def compile_anew() -> Any:
            for listener in _listeners:
                listener()
            from cso_ray.kernels.jit import compile_kernel

            return compile_kernel(self, arguments)

        # Python's numbers and numpy's of the same type share their code.
        named = tuple(np.dtype(kind) if isinstance(kind, type) else kind for kind in kinds)
        code = cached(f"{self.function.__name__}-{fingerprint(self, named)}", compile_anew)
        function, pack, unpack = (
            loaded(code),
            struct.Struct(code.arguments).pack,
            struct.Struct(code.result).unpack_from,
        )

        def call(words: list[Any]) -> Any:
            result, error = (ctypes.c_char * _RESULT_BYTES)(), ctypes.c_void_p()
            if function(result, ctypes.byref(error), pack(*words)) > 0:
                raise RuntimeError(f"The kernel {self.function.__name__} raised an exception.")
            values = unpack(result)
            return values if len(values) > 1 else values[0] if values else None

        return call


def _flatten(values: tuple[Any, ...], kinds: list[Any], words: list[Any]) -> None:
    """Note each value's type, and the number that passes it. An array passes as the address of its object."""
    for value in values:
        if isinstance(value, np.ndarray):
            flags = value.flags.num
            kinds.append(
                (value.dtype, value.ndim, flags & _ALIGNED_AND_WRITEABLE, flags & _C_ORDER or flags & _FORTRAN_ORDER)
            )
            words.append(id(value))
        elif isinstance(value, tuple):
            kinds.append((type(value), len(value)))
            _flatten(value, kinds, words)
        else:
            kinds.append(type(value))
            words.append(value)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls: on first use, for each set of argument types, cached on disk."""
    return Kernel(function)


def inner(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return Callee(function)


def inline(function: Callable[..., Any]) -> Any:
    """An `inner` function small enough to be copied into its callers' loops."""
    return Callee(function, is_inline=True)


def on_compile(callback: Callable[[], None]) -> None:
    """Have `callback` called whenever a kernel is not in the cache and has to be compiled."""
    _listeners.append(callback)
