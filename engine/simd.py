"""A vector type for numba kernels: 256 bits wide, or 512 on a processor with AVX-512.

numba vectorises plain loops, but will not keep a tile of sums in registers. These few operations
let a kernel do so. They emit generic LLVM, which lowers to AVX2, NEON or whatever the machine has.
Offsets count elements from the start of a C-contiguous array and are not checked.
"""

import math
import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
BYTES = 64 if "+avx512f" in _FEATURES else 32
_I32 = ir.IntType(32)


def aligned(shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Zeros that start on a cache line and have room after them for a vector's overrun."""
    nbytes = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(nbytes + 64 + BYTES, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + nbytes].view(dtype).reshape(shape)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int | None = None) -> None:
        self.dtype = dtype
        self.lanes = lanes or 8 * BYTES // dtype.bitwidth
        super().__init__(f"vector({dtype}, {self.lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def address_of(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [offset])


def read_vector(builder: Any, address: Any, lanes: int) -> Any:
    vector = ir.VectorType(address.type.pointee, lanes)
    return builder.load(builder.bitcast(address, vector.as_pointer()), align=1)


def splat(builder: Any, single: Any, lanes: int) -> Any:
    return builder.shuffle_vector(single, single, ir.Constant(ir.VectorType(_I32, lanes), None))


def _call(builder: Any, name: str, vector: Vector, args: Any) -> Any:
    signature = ir.FunctionType(args[0].type, [arg.type for arg in args])
    full_name = f"llvm.{name}.v{vector.lanes}f{vector.dtype.bitwidth}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, full_name), args)


@intrinsic
def lanes(_: Any, array: Any) -> Any:
    """How many of the array's elements fill a vector, as a compile-time constant."""
    count = Vector(array.dtype).lanes
    return types.intp(array), lambda context, *_: context.get_constant(types.intp, count)


@intrinsic
def zeros(_: Any, array: Any) -> Any:
    """A vector of zeros of the array's type."""
    vector = Vector(array.dtype)
    return vector(array), lambda context, *_: context.get_constant_null(vector)


@intrinsic
def registers(_: Any, array: Any) -> Any:
    """Room for 17 vectors of the array's type, not initialised.

    They stay in registers if every loop that indexes them has a constant length.
    """
    vector = Vector(array.dtype)

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_value_type(vector), size=17)

    return types.CPointer(vector)(array), emit


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """The vector that starts at `offset`."""
    vector = Vector(array.dtype)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return read_vector(builder, address_of(context, builder, array, *args), vector.lanes)

    return vector(array, types.intp), emit


@intrinsic
def load_as(_: Any, array: Any, offset: Any, like: Any) -> Any:
    """`load`, widened to the type of the array `like`."""
    vector = Vector(like.dtype)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        value = read_vector(builder, address_of(context, builder, array, *args[:2]), vector.lanes)
        same = array.dtype == like.dtype
        return value if same else builder.fpext(value, context.get_value_type(vector))

    return vector(array, types.intp, like), emit


@intrinsic
def broadcast(_: Any, array: Any, offset: Any) -> Any:
    """The element at `offset` in every lane."""
    vector = Vector(array.dtype)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        first = read_vector(builder, address_of(context, builder, array, *args), 1)
        return splat(builder, first, vector.lanes)

    return vector(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    """Write a vector at `offset`."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = address_of(context, builder, array, *args[:2])
        builder.store(args[2], builder.bitcast(address, args[2].type.as_pointer()), align=1)

    return types.none(array, types.intp, Vector(array.dtype, value.lanes)), emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start bringing the cache line at `offset` into the second-level cache."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        address = builder.bitcast(address_of(context, builder, array, *args), cgutils.voidptr_t)
        signature = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(2), _I32(1)])

    return types.none(array, types.intp), emit


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, fused where the machine can."""
    return a(a, b, c), lambda _, builder, __, args: _call(builder, "fmuladd", a, args)


@intrinsic
def add_triangles(_: Any, sums: Any, array: Any, offset: Any, a: Any, b: Any) -> Any:
    """For each lane k, sums[k] += array[offset + k] · [lanes 0 to k of a, and the rest of b].

    It is written out here since LLVM leaves a loop over 16 lanes rolled, with its sums in memory.
    """

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        values = address_of(context, builder, array, *args[1:3])
        for k in range(a.lanes):
            x = splat(builder, read_vector(builder, builder.gep(values, [_I32(k)]), 1), a.lanes)
            picks = [lane + a.lanes * (lane > k) for lane in range(a.lanes)]
            both = builder.shuffle_vector(*args[3:], ir.VectorType(_I32, a.lanes)(picks))
            own = builder.gep(args[0], [_I32(k)])
            builder.store(_call(builder, "fmuladd", a, [x, both, builder.load(own)]), own)

    return types.none(sums, array, types.intp, a, b), emit


@intrinsic
def above(_: Any, a: Any, b: Any) -> Any:
    """One in each lane where a > b, and zero elsewhere."""

    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        one, zero = (ir.Constant(args[0].type, [value] * a.lanes) for value in (1.0, 0.0))
        return builder.select(builder.fcmp_ordered(">", *args), one, zero)

    return a(a, b), emit


@intrinsic
def sqrt(_: Any, a: Any) -> Any:
    return a(a), lambda _, builder, __, args: _call(builder, "sqrt", a, args)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    return a(a, b), lambda _, builder, __, args: _call(builder, "maxnum", a, args)


def define(symbol: Any, instruction: str) -> None:
    @type_callable(symbol)
    def typer(_: Any) -> Any:
        return lambda a, b: a if isinstance(a, Vector) and a == b else None

    @lower_builtin(symbol, Vector, Vector)
    def emit(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return getattr(builder, instruction)(*args)


define(operator.add, "fadd")
define(operator.sub, "fsub")
define(operator.mul, "fmul")
define(operator.truediv, "fdiv")
