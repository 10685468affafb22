"""A hash of everything that a kernel's machine code is made from.

numba copies callees and global constants into that code, yet watches only the kernel's own file. Here each name that
the kernel uses is followed to its value, in whichever module that lies.
"""

import hashlib
import inspect
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np

_LIBRARIES = {"numba", "numpy", "llvmlite", *sys.stdlib_module_names}  # their versions stand for their code
_NUMBA_SETTINGS = ("OPT", "BOUNDSCHECK", "LOOP_VECTORIZE", "SLP_VECTORIZE", "DEBUGINFO_DEFAULT", "USING_SVML")


@cache
def source_digest(file: str) -> str:
    """Read once, so that a file edited later does not lend its hash to the code that is already running."""
    return hashlib.sha256(Path(file).read_bytes()).hexdigest()


def fingerprint(kernel: Any, argument_types: Any, target: Any) -> str:
    """`target` describes the processor that the code is for."""
    versions = sys.version, numba.__version__, llvmlite.__version__, np.__version__
    settings = tuple(getattr(numba.config, name) for name in _NUMBA_SETTINGS)
    facts = _describe((versions, settings, target, tuple(argument_types), kernel), set())
    return hashlib.sha256("\n".join(facts).encode()).hexdigest()[:32]


def _describe(value: Any, seen: set[Any]) -> Iterator[str]:
    if isinstance(value, numba.types.BaseTuple):  # its text gives the types of its fields, but not their names
        yield from _describe((str(value), getattr(value, "instance_class", None), tuple(value)), seen)
    elif isinstance(value, tuple):
        yield f"{len(value)} {getattr(value, '_fields', '')}"
        for item in value:
            yield from _describe(item, seen)
    elif isinstance(value, np.ndarray):
        yield f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
    elif isinstance(value, ModuleType):
        yield value.__name__
    elif callable(value) and hasattr(value, "__name__"):
        module = getattr(value, "__module__", None) or ""
        yield f"{module} {value.__name__} {getattr(value, '_fields', '')} {getattr(value, 'targetoptions', '')}"
        function = inspect.unwrap(value)
        if isinstance(function, FunctionType) and not _is_library(module) and function not in seen:
            seen.add(function)
            yield source_digest(function.__code__.co_filename)
            yield from _describe(_values_used(function), seen)
    else:
        yield f"{type(value).__name__} {value}"


def _values_used(function: FunctionType) -> tuple[Any, ...]:
    """Its defaults, its closure, and what its names refer to among its globals and the modules there."""
    names = sorted(_names(function.__code__))
    values = [function.__defaults__, *(cell.cell_contents for cell in function.__closure__ or ())]
    scopes = [function.__globals__]
    for scope in scopes:
        for value in (scope[name] for name in names if name in scope):
            values.append(value)
            is_ours = isinstance(value, ModuleType) and not _is_library(value.__name__)
            if is_ours and not any(vars(value) is known for known in scopes):
                scopes.append(vars(value))
    return tuple(values)


def _names(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)))


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES
