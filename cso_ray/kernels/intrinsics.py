"""The vector operations of `simd.py`, as numba compiles them."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from cso_ray.kernels.simd import LANES, SPAN

_INT32 = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype} x {width})")

    @property
    def suffix(self) -> str:
        return f"v{self.width}f{self.dtype.bitwidth}"

    @property
    def bits(self) -> ir.VectorType:
        return ir.VectorType(ir.IntType(self.dtype.bitwidth), self.width)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.width))


def _shuffle(builder: Any, first: Any, second: Any, picks: Any) -> Any:
    picks = list(picks)
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT32, len(picks)), picks))


def _repeat(builder: Any, value: Any, width: int) -> Any:
    one = builder.insert_element(ir.Constant(ir.VectorType(value.type, width), None), value, _INT32(0))
    return _shuffle(builder, one, one, [0] * width)


def _convert(builder: Any, value: Any, target: Any) -> Any:
    if value.type == target:
        return value
    return (builder.fpext if target.element == ir.DoubleType() else builder.fptrunc)(value, target)


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: Any) -> Any:
    """The pointer named by a call's first two arguments, an array and an offset."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    offset = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [offset]), vector.as_pointer())


def _call(builder: Any, name: str, result: Any, args: list[Any]) -> Any:
    declared = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, declared, name), args)


def _loader(width: int, dtype: Any = None) -> Any:
    @intrinsic
    def load(_: Any, array: Any, offset: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            vector = context.get_value_type(Vector(array.dtype, width))
            values = builder.load(_address(context, builder, signature, args, vector), align=4)
            return _convert(builder, values, context.get_value_type(signature.return_type))

        return Vector(dtype or array.dtype, width)(array, offset), generate

    return load


lanes = _loader(LANES)
quad = _loader(4)
span = _loader(SPAN, types.float64)


@intrinsic
def row_quad(_: Any, array: Any, offset: Any, remaining: Any) -> Any:
    """Four values as float64. Those from `remaining` on are 0 and are not read."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        stored = Vector(array.dtype, 4)
        vector = context.get_value_type(stored)
        limit = _repeat(builder, builder.trunc(args[2], _INT32), 4)
        wanted = builder.icmp_signed("<", ir.Constant(limit.type, [0, 1, 2, 3]), limit)
        operands = [_address(context, builder, signature, args, vector), _INT32(4), wanted, ir.Constant(vector, None)]
        values = _call(builder, f"llvm.masked.load.{stored.suffix}.p0", vector, operands)
        return _convert(builder, values, context.get_value_type(signature.return_type))

    return Vector(types.float64, 4)(array, offset, types.intp), generate


@intrinsic
def store(_: Any, array: Any, offset: Any, values: Any) -> Any:
    """Write a vector, rounded to the array's type."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vector = context.get_value_type(Vector(array.dtype, values.width))
        builder.store(_convert(builder, args[2], vector), _address(context, builder, signature, args, vector), align=4)

    return types.void(array, offset, values), generate


@intrinsic
def store_columns(_: Any, array: Any, offset: Any, stride: Any, source: Any, starts: Any, first: Any, at: Any) -> Any:
    """Read the quads at `starts[first:first + LANES] + at` of `source`, and write them as four vectors of lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        table = context.make_array(starts)(context, builder, args[4]).data
        values = builder.gep(context.make_array(source)(context, builder, args[3]).data, [args[6]])
        pointer = context.get_value_type(Vector(source.dtype, 4)).as_pointer()
        parts = []
        for lane in range(LANES):
            start = builder.load(builder.gep(table, [builder.add(args[5], args[5].type(lane))]))
            parts.append(builder.load(builder.bitcast(builder.gep(values, [start]), pointer), align=4))
        while len(parts) > 2:
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [_shuffle(builder, low, high, range(2 * low.type.count)) for low, high in pairs]
        for column in range(4):
            picked = _shuffle(builder, parts[0], parts[1], range(column, 4 * LANES, 4))
            place = builder.add(args[1], builder.mul(args[2], args[2].type(column)))
            builder.store(picked, _address(context, builder, signature, [args[0], place], picked.type), align=4)

    return types.void(array, types.intp, types.intp, source, starts, types.intp, types.intp), generate


@intrinsic
def filled(_: Any, like: Any, value: Any) -> Any:
    """A vector of the same kind as `like`, with `value` in every place."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _repeat(builder, context.cast(builder, args[1], value, like.dtype), like.width)

    return like(like, value), generate


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, f"llvm.fmuladd.{left.suffix}", args[0].type, list(args))

    return left(left, left, left), generate


@intrinsic
def root(_: Any, values: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _call(builder, f"llvm.sqrt.{values.suffix}", args[0].type, list(args))

    return values(values), generate


@intrinsic
def total(_: Any, values: Any) -> Any:
    """The sum of a vector, halves first."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        part = args[0]
        while (half := part.type.count // 2) > 0:
            low, high = (_shuffle(builder, part, part, range(start, start + half)) for start in (0, half))
            part = builder.fadd(low, high)
        return builder.extract_element(part, _INT32(0))

    return values.dtype(values), generate


def _picker(comparison: str) -> Any:
    # Floats without a sign order as their bits do, and integer comparisons are the quicker ones.
    @intrinsic
    def pick(_: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            one, other = (builder.bitcast(arg, left.bits) for arg in args)
            return builder.bitcast(
                builder.select(builder.icmp_unsigned(comparison, one, other), one, other), args[0].type
            )

        return left(left, left), generate

    return pick


smaller = _picker("<")
larger = _picker(">")


@intrinsic
def any_smaller(_: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        flags = builder.bitcast(builder.fcmp_ordered("<", *args), ir.IntType(left.width))
        return builder.icmp_unsigned("!=", flags, flags.type(0))

    return types.boolean(left, left), generate


def _whole(builder: Any, value: Any, vector: Vector) -> Any:
    return _repeat(builder, builder.trunc(value, vector.bits.element), vector.width)


@intrinsic
def tagged(_: Any, values: Any, mask: Any, tag: Any) -> Any:
    """Replace the low bits of each value by `tag`, so that a minimum also says where it came from."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kept = builder.and_(builder.bitcast(args[0], values.bits), builder.not_(_whole(builder, args[1], values)))
        return builder.bitcast(builder.or_(kept, _whole(builder, args[2], values)), args[0].type)

    return values(values, types.intp, types.intp), generate


@intrinsic
def store_tags(_: Any, array: Any, offset: Any, values: Any, mask: Any) -> Any:
    """Write the tags of a vector to an array of uint16."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        tags = builder.and_(builder.bitcast(args[2], values.bits), _whole(builder, args[3], values))
        narrow = builder.trunc(tags, ir.VectorType(ir.IntType(16), values.width))
        builder.store(narrow, _address(context, builder, signature, args, narrow.type), align=2)

    return types.void(array, offset, values, types.intp), generate


@intrinsic
def copy_into(_: Any, target: Any, source: Any) -> Any:
    """Copy one whole array over another of the same size."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        into, out_of = (context.make_array(target)(context, builder, arg) for arg in args)
        cgutils.raw_memcpy(builder, into.data, out_of.data, into.nitems, into.itemsize)

    return types.void(target, target), generate


def _define(operation: Callable[..., Any], instruction: str) -> None:
    """Give vectors an operator. A scalar on the right stands for a vector filled with it."""

    @type_callable(operation)
    def _result(_: Any) -> Any:
        return lambda left, right: left if isinstance(left, Vector) else None

    @lower_builtin(operation, Vector, types.Any)
    def _generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (left, right), other = signature.args, args[1]
        if right != left:
            other = _repeat(builder, context.cast(builder, other, right, left.dtype), left.width)
        return getattr(builder, instruction)(args[0], other)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
