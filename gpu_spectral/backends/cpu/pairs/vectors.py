"""Vector operations that only the fused product needs."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ..simd import Vector

# 2ˣ on [−½, ½] to each type's rounding, lowest power first.
_POLYNOMIALS = {
    32: np.polynomial.Chebyshev.interpolate(np.exp2, 5, (-0.5, 0.5))
    .convert(kind=np.polynomial.Polynomial)
    .coef.tolist(),
    64: [math.log(2) ** power / math.factorial(power) for power in range(13)],
}


@intrinsic
def exp2(_: Any, vector: Any) -> Any:
    """2ˣ, and zero where it would be close to subnormal, which is slow, or where x is NaN."""
    bits = vector.dtype.bitwidth
    info = np.finfo(f"float{bits}")

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        x, floats = args[0], args[0].type
        integers = ir.VectorType(ir.IntType(bits), vector.lanes)

        def constant(value: float, kind: Any = floats) -> Any:
            return ir.Constant(kind, [value] * vector.lanes)

        shape, name = ir.FunctionType(floats, [floats] * 3), f"llvm.fmuladd.v{vector.lanes}f{bits}"
        fused = cgutils.get_or_insert_function(builder.module, shape, name)
        # Adding this leaves the nearest integer in the lowest bits.
        shifter = constant(1.5 * 2.0**info.nmant)
        shifted = builder.fadd(x, shifter)
        fraction = builder.fsub(x, builder.fsub(shifted, shifter))
        value, *rest = map(constant, reversed(_POLYNOMIALS[bits]))
        for coefficient in rest:
            value = builder.call(fused, [value, fraction, coefficient])
        whole = builder.shl(builder.bitcast(shifted, integers), constant(info.nmant, integers))
        value = builder.bitcast(builder.add(builder.bitcast(value, integers), whole), floats)
        is_normal = builder.fcmp_ordered(">", x, constant(info.minexp + 16.0))
        return builder.select(is_normal, value, constant(0.0))

    return vector(vector), emit


@intrinsic
def converted(_: Any, vector: Any, like: Any) -> Any:
    """The vector in the float type of the array `like`."""
    result = Vector(like.dtype, vector.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cast = builder.fpext if like.dtype.bitwidth > vector.dtype.bitwidth else builder.fptrunc
        return args[0] if vector == result else cast(args[0], context.get_value_type(result))

    return result(vector, like), emit


@intrinsic
def transpose(_: Any, source: Any, start: Any, target: Any, end: Any, step: Any, side: Any) -> Any:
    """Copy a square of len(side) rows, `step` apart, from `start` to `end`, transposed."""
    count = len(side)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        held = ir.VectorType(context.get_value_type(source.dtype), count)

        def address(array: int, row: int) -> Any:
            data = context.make_array(signature.args[array])(context, builder, args[array]).data
            offset = builder.add(args[array + 1], builder.mul(args[4], args[4].type(row)))
            return builder.bitcast(builder.gep(data, [offset]), held.as_pointer())

        def interleave(upper: Any, lower: Any, first: int) -> Any:
            lanes = [first + lane // 2 + lane % 2 * count for lane in range(count)]
            order = ir.Constant(ir.VectorType(ir.IntType(32), count), lanes)
            return builder.shuffle_vector(upper, lower, order)

        rows = [builder.load(address(0, row), align=1, typ=held) for row in range(count)]
        half = count // 2
        for _ in range(count.bit_length() - 1):
            rows = [interleave(rows[i], rows[i + half], h) for i in range(half) for h in (0, half)]
        for row, values in enumerate(rows):
            builder.store(values, address(2, row), align=1)

    return types.void(source, types.intp, target, types.intp, types.intp, side), emit
