"""Compiling a kernel with numba, to an object file with one entry that takes its arguments as a row of 64-bit words."""

import ctypes
import os
from collections.abc import Iterator
from functools import cache
from itertools import count
from types import FunctionType
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.extending import intrinsic

from cso_ray.kernels import intrinsics
from cso_ray.kernels.fingerprint import Callee, names_in
from cso_ray.kernels.machine_code import MachineCode, host_machine
from cso_ray.kernels.simd import Intrinsic

# No kernel allocates, so none needs numba's reference counts. Python calls none through numba, so none needs wrappers.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_WORD = ir.IntType(64)
# The words of numpy's PyArrayObject that follow Python's own header. They are part of numpy's binary interface.
_DATA, _SHAPE, _STRIDES = (object.__basicsize__ // 8 + word for word in (0, 2, 3))


def compile_kernel(kernel: Callee, arguments: tuple[Any, ...]) -> MachineCode:
    kind, target = numba.typeof(arguments), _dispatcher(kernel)

    @intrinsic
    def unpacked(_: Any, words: Any) -> Any:
        return kind(words), lambda context, builder, _, args: _value(context, builder, kind, args[0], count())

    def kernel_entry(words: Any) -> Any:
        return target(*unpacked(words))

    entry, signature = numba.njit(**_OPTIONS)(kernel_entry), (types.CPointer(types.int64),)
    entry.compile(signature)
    module = binding.parse_assembly(entry.inspect_llvm(signature))
    (symbol,) = (one.name for one in module.functions if "kernel_entry" in one.name and not one.is_declaration)
    outside = [one.name for one in module.functions if one.is_declaration and not one.name.startswith("llvm.")]
    needs_numba = os.name != "posix" or not all(hasattr(ctypes.CDLL(None), name) for name in outside)
    passed = "".join(_word_format(leaf) for leaf in _leaves(kind))
    returned = "".join(np.dtype(str(leaf)).char for leaf in _leaves(entry.nopython_signatures[0].return_type))
    return MachineCode(symbol, passed, returned, needs_numba, host_machine().emit_object(module))


@cache
def provide_helpers() -> None:
    """numba tells LLVM where its helper functions are when it first compiles something."""
    numba.njit(lambda: None)()


@cache
def _dispatcher(callee: Callee) -> Any:
    """numba's form of a function, which sees numba's form of everything that it calls."""
    function, scope = callee.function, dict(callee.function.__globals__)
    for name in names_in(function.__code__) & scope.keys():
        if isinstance(scope[name], Callee):
            scope[name] = _dispatcher(scope[name])
        elif isinstance(scope[name], Intrinsic):
            scope[name] = getattr(intrinsics, scope[name].name)
    twin = FunctionType(function.__code__, scope, function.__name__, function.__defaults__, function.__closure__)
    return numba.njit(forceinline=callee.is_inline, **_OPTIONS)(twin)


def _leaves(kind: Any) -> Iterator[Any]:
    if isinstance(kind, types.BaseTuple):
        for member in kind:
            yield from _leaves(member)
    elif kind != types.none:
        yield types.unliteral(kind)


def _word_format(leaf: Any) -> str:
    return (
        "d"
        if isinstance(leaf, types.Float)
        else "Q"
        if leaf == types.uint64
        else "?7x"
        if leaf == types.boolean
        else "q"
    )


def _value(context: Any, builder: Any, kind: Any, words: Any, positions: Iterator[int]) -> Any:
    """Emit the code that reads a value of this type from the next words."""
    if isinstance(kind, types.BaseTuple):
        return context.make_tuple(builder, kind, [_value(context, builder, part, words, positions) for part in kind])

    def word_at(address: Any, position: int) -> Any:
        return builder.load(builder.gep(builder.inttoptr(address, _WORD.as_pointer()), [_WORD(position)]))

    word = builder.load(builder.gep(words, [_WORD(next(positions))]))
    if isinstance(kind, types.Float):
        return context.cast(builder, builder.bitcast(word, ir.DoubleType()), types.float64, kind)
    if not isinstance(kind, types.Array):
        return context.cast(builder, word, types.int64, kind)
    array, size = context.make_array(kind)(context, builder), _WORD(1)
    shape, strides = ([word_at(word_at(word, at), axis) for axis in range(kind.ndim)] for at in (_SHAPE, _STRIDES))
    for length in shape:
        size = builder.mul(size, length)
    row = types.UniTuple(types.intp, kind.ndim)
    array.data, array.nitems = builder.inttoptr(word_at(word, _DATA), array.data.type), size
    array.itemsize = _WORD(np.dtype(str(kind.dtype)).itemsize)
    array.shape, array.strides = context.make_tuple(builder, row, shape), context.make_tuple(builder, row, strides)
    return array._getvalue()
