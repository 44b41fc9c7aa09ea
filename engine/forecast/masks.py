"""Vector operations on bytes and masks, which BART's kernels add to those of `simd`.

A mask is an integer vector whose lanes are all ones or all zeros.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from mosaics.engine.simd import BYTES, Vector, address_of, define, read_vector, splat

_I32 = ir.IntType(32)


def _spread(builder: Any, scalar: Any, like: Any) -> Any:
    """An integer in every lane of a vector of `like`'s LLVM type."""
    single = ir.Constant(ir.VectorType(like.element, 1), None)
    narrow = builder.trunc(scalar, like.element)
    return splat(builder, builder.insert_element(single, narrow, _I32(0)), like.count)


def _is_set(builder: Any, mask: Any) -> Any:
    return builder.icmp_signed("<", mask, ir.Constant(mask.type, None))


@intrinsic
def widen(_: Any, array: Any, offset: Any) -> Any:
    """As many int8 values as a vector has float32 lanes, as int32."""
    vector = Vector(types.int32)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        narrow = read_vector(builder, address_of(context, builder, array, *args), vector.lanes)
        return builder.sext(narrow, context.get_value_type(vector))

    return vector(array, types.intp), emit


def _comparison(symbol: str) -> Any:
    @intrinsic
    def compare(_: Any, values: Any, scalar: Any) -> Any:
        def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
            own = args[0].type
            return builder.sext(
                builder.icmp_signed(symbol, args[0], _spread(builder, args[1], own)), own
            )

        return values(values, types.intp), emit

    return compare


equal, greater = _comparison("=="), _comparison(">")


@intrinsic
def replace(_: Any, values: Any, mask: Any, scalar: Any) -> Any:
    """The integer `scalar` where the mask is set, and `values` elsewhere."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        new = _spread(builder, args[2], args[0].type)
        return builder.select(_is_set(builder, args[1]), new, args[0])

    return values(values, mask, types.intp), emit


@intrinsic
def where(_: Any, mask: Any, values: Any) -> Any:
    """Float32 values under an int32 mask, and zero elsewhere."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        bits = builder.and_(args[0], builder.bitcast(args[1], args[0].type))
        return builder.bitcast(bits, args[1].type)

    return values(mask, values), emit


@intrinsic
def count(_: Any, mask: Any) -> Any:
    """How many lanes are set."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        bits = builder.bitcast(_is_set(builder, args[0]), ir.IntType(mask.lanes))
        return builder.ctpop(builder.zext(bits, context.get_value_type(types.intp)))

    return types.intp(mask), emit


@intrinsic
def look_up(_: Any, table: Any, positions: Any) -> Any:
    """table[positions], lane by lane, which x86 does in one instruction."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        out = ir.Constant(args[0].type, None)
        for lane in map(_I32, range(table.lanes)):
            value = builder.extract_element(args[0], builder.extract_element(args[1], lane))
            out = builder.insert_element(out, value, lane)
        return out

    return table(table, positions), emit


@intrinsic
def total(_: Any, values: Any) -> Any:
    """The sum of float32 lanes, in whichever order is fastest on the machine."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        single = ir.FloatType()
        signature = ir.FunctionType(single, [single, args[0].type])
        name = f"llvm.vector.reduce.fadd.v{values.lanes}f32"
        function = cgutils.get_or_insert_function(builder.module, signature, name)
        return builder.call(function, [single(-0.0), args[0]], fastmath=("reassoc",))

    return types.float32(values), emit


@intrinsic
def wide_zeros(_: Any) -> Any:
    """A float32 zero for each lane of a vector of bytes: four registers."""
    vector = Vector(types.float32, BYTES)
    return vector(), lambda context, *_: context.get_constant_null(vector)


@intrinsic
def add_where(_: Any, sums: Any, mask: Any, weight: Any) -> Any:
    """Add a number to those lanes of wide sums that a mask of bytes has set."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        single = builder.insert_element(
            ir.Constant(ir.VectorType(ir.FloatType(), 1), None), args[2], _I32(0)
        )
        zero = ir.Constant(args[0].type, None)
        chosen = builder.select(_is_set(builder, args[1]), splat(builder, single, sums.lanes), zero)
        return builder.fadd(args[0], chosen)

    return sums(sums, mask, types.float32), emit


define(operator.and_, "and_")
define(operator.or_, "or_")
