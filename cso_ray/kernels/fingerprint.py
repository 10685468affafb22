"""A hash of everything that a kernel's machine code is made from.

numba copies callees and global constants into that code, yet watches only the kernel's own file. Here each name that
the kernel uses is followed to its value, in whichever module that lies.
"""

import hashlib
import os
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import llvmlite
import numpy as np

from cso_ray.kernels.machine_code import host

_COMPILER = ("jit.py", "intrinsics.py", "machine_code.py")
_LIBRARIES = ("numpy", "math")
_NUMBA_SETTINGS = ("OPT", "BOUNDSCHECK", "LOOP_VECTORIZE", "SLP_VECTORIZE", "CPU_NAME", "CPU_FEATURES")


class Callee:
    """A function for numba to compile."""

    def __init__(self, function: Callable[..., Any], is_inline: bool = False) -> None:
        self.function, self.is_inline = function, is_inline
        source_digest(function.__code__.co_filename)  # now, while the file still holds what was imported


@cache
def source_digest(file: str) -> str:
    """Read once, so that a file edited later does not lend its hash to the code that is already running."""
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()


def fingerprint(kernel: Callee, argument_types: tuple[Any, ...]) -> str:
    compiler = tuple(source_digest(os.fspath(Path(__file__).with_name(name))) for name in _COMPILER)
    settings = tuple(os.environ.get(f"NUMBA_{name}") for name in _NUMBA_SETTINGS)
    target = host(), object.__basicsize__, llvmlite.__version__, np.__version__
    facts = _describe((compiler, settings, target, argument_types, kernel), set())
    return hashlib.sha256("\n".join(facts).encode()).hexdigest()[:32]


def names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(names_in(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _describe(value: Any, seen: set[Callee]) -> Iterator[str]:
    if isinstance(value, tuple):
        yield f"{len(value)} {getattr(value, '_fields', '')}"
        for item in value:
            yield from _describe(item, seen)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
    elif isinstance(value, Callee):
        yield f"{value.function.__module__} {value.function.__name__} {value.is_inline}"
        if value not in seen:
            seen.add(value)
            yield source_digest(value.function.__code__.co_filename)
            yield from _describe(_values_used(value.function), seen)
    elif hasattr(value, "__name__"):  # a module, a class or a library's function
        yield f"{getattr(value, '__module__', '')} {value.__name__} {getattr(value, '_fields', '')}"
    else:
        yield f"{type(value).__name__} {value}"


def _values_used(function: Callable[..., Any]) -> tuple[Any, ...]:
    """Its defaults, its closure, and what its names refer to among its globals and the modules there."""
    names = sorted(names_in(function.__code__))
    values = [function.__defaults__, *(cell.cell_contents for cell in function.__closure__ or ())]
    scopes = [function.__globals__]
    for scope in scopes:
        for value in (scope[name] for name in names if name in scope):
            values.append(value)
            is_ours = isinstance(value, ModuleType) and value.__name__.partition(".")[0] not in _LIBRARIES
            if is_ours and not any(vars(value) is known for known in scopes):
                scopes.append(vars(value))
    return tuple(values)
