"""Explicit vectors for kernels, so that the hot loops do not depend on what LLVM's vectoriser finds.

A *quad* is four neighbouring values of one row, and a *span* is SPAN of them. *Lanes* hold one value each of LANES
rows. Offsets count elements from the start of a C-contiguous array. No result depends on LANES.

The operations are defined in `intrinsics.py`. Importing one from here gives only its name, and so loads no numba.
"""

from typing import Any, NamedTuple

from llvmlite import binding

_CPU = binding.get_host_cpu_features()
LANES = 16 if _CPU.get("avx512f") else 8 if _CPU.get("avx") else 4
SPAN = 32


class Intrinsic(NamedTuple):
    name: str
    widths: tuple[int, int]  # part of what a kernel's code is made from


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(name)
    return Intrinsic(name, (LANES, SPAN))
