"""Short vectors for Numba kernels, as portable LLVM vector operations.

The loop vectoriser cannot keep a tile of sums in registers or turn a comparison into a bit mask.
A width is given as a tuple of that length (`X16`), because a tuple's length is part of its type.
Offsets are flat positions in a C-contiguous array, and are not checked. Vectors support
+, -, *, / and the comparisons, which give a bit mask with lane 0 lowest.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

X1, X4, X8, X16, X32 = ((0,) * lanes for lanes in (1, 4, 8, 16, 32))


def _has_wide_registers() -> bool:
    if config.CPU_FEATURES is not None:
        return "+avx512f" in config.CPU_FEATURES
    return bool(binding.get_host_cpu_features().get("avx512f"))


# Eight float32 vectors of this width fill half of the register file.
TILE = X32 if _has_wide_registers() else X8

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")

    @property
    def is_float(self) -> bool:
        return isinstance(self.dtype, types.Float)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    offset = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [offset]), pointee.as_pointer())


def _shuffle(builder: Any, low: Any, high: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(low, high, ir.Constant(ir.VectorType(_INT32, len(lanes)), lanes))


def _call(builder: Any, name: str, vector: Vector, args: Any) -> Any:
    suffix = f"v{vector.lanes}{'f' if vector.is_float else 'i'}{vector.dtype.bitwidth}"
    shape = ir.FunctionType(args[0].type, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, shape, f"llvm.{name}.{suffix}")
    return builder.call(function, args)


def _compare(builder: Any, symbol: str, vector: Vector, left: Any, right: Any) -> Any:
    return (builder.fcmp_ordered if vector.is_float else builder.icmp_signed)(symbol, left, right)


@intrinsic
def load(_: Any, array: Any, offset: Any, width: Any) -> Any:
    vector = Vector(array.dtype, len(width))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        held = context.get_value_type(vector)
        return builder.load(_address(context, builder, signature, args, held), align=1, typ=held)

    return vector(array, offset, width), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, args[2].type), align=1)

    return (types.void(array, offset, vector), emit) if array.dtype == vector.dtype else None


@intrinsic
def at(_: Any, array: Any, offset: Any) -> Any:
    """One element, without the test for a negative index that indexing makes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        held = context.get_value_type(array.dtype)
        return builder.load(_address(context, builder, signature, args, held), typ=held)

    return array.dtype(array, offset), emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, ir.IntType(8))
        shape = ir.FunctionType(ir.VoidType(), [address.type, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(function, [address, _INT32(0), _INT32(3), _INT32(1)])

    return types.void(array, offset), emit


@intrinsic
def fence(_: Any) -> Any:
    """No instruction, but where registers are narrow no load moves across it.

    Between the steps of an unrolled loop it stops LLVM from loading the next step's values early,
    which with 16 registers pushes a running sum out to memory and halves the speed.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        if TILE == X8:
            builder.asm(ir.FunctionType(ir.VoidType(), []), "", "~{memory}", [], side_effect=True)

    return types.void(), emit


@intrinsic
def splat(_: Any, value: Any, width: Any) -> Any:
    vector = Vector(types.unliteral(value), len(width))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        blank = ir.Constant(context.get_value_type(vector), ir.Undefined)
        first = builder.insert_element(blank, args[0], _INT32(0))
        return _shuffle(builder, first, blank, [0] * vector.lanes)

    return vector(vector.dtype, width), emit


@intrinsic
def zeros(_: Any, like: Any, width: Any) -> Any:
    """Zeros of the array `like`'s type."""
    vector = Vector(like.dtype, len(width))
    return vector(like, width), lambda context, *_: context.get_constant_null(vector)


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a · b + c, fused wherever the processor can."""
    return a(a, a, a), lambda _, builder, __, args: _call(builder, "fmuladd", a, args)


@intrinsic
def absolute(_: Any, a: Any) -> Any:
    return a(a), lambda _, builder, __, args: _call(builder, "fabs", a, args)


@intrinsic
def where_less(_: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(_compare(builder, "<", a, *args[:2]), *args[2:])

    return then(a, a, then, then), emit


def _extreme(symbol: str) -> Any:
    def typer(_: Any, a: Any, b: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.select(_compare(builder, symbol, a, *args), *args)

        return a(a, a), emit

    return intrinsic(typer)


minimum, maximum = _extreme("<"), _extreme(">")


@intrinsic
def shift_in(_: Any, before: Any, vector: Any) -> Any:
    """`vector` moved up a lane, with the last lane of `before` entering at lane 0."""
    lanes = list(range(vector.lanes - 1, 2 * vector.lanes - 1))
    return vector(vector, vector), lambda _, builder, __, args: _shuffle(
        builder, args[0], args[1], lanes
    )


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of a float vector's lanes, by halves."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value, half = args[0], vector.lanes // 2
        while half:
            low = _shuffle(builder, value, value, list(range(half)))
            high = _shuffle(builder, value, value, list(range(half, 2 * half)))
            value, half = builder.fadd(low, high), half // 2
        return builder.extract_element(value, _INT32(0))

    return vector.dtype(vector), emit


@intrinsic
def to_float32(_: Any, vector: Any) -> Any:
    narrow = Vector(types.float32, vector.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        if vector == narrow:
            return args[0]
        return builder.fptrunc(args[0], context.get_value_type(narrow))

    return narrow(vector), emit


@intrinsic
def bits_of(_: Any, value: Any) -> Any:
    """A float's bits as a uint64."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(value.bitwidth)), _INT64)

    return types.uint64(value), emit


@intrinsic
def float32_from_bits(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(builder.trunc(args[0], _INT32), ir.FloatType())

    return types.float32(types.int64), emit


@intrinsic
def lowest_lane(_: Any, mask: Any) -> Any:
    """The position of a non-zero mask's lowest bit."""
    return mask(mask), lambda _, builder, __, args: builder.cttz(args[0], ir.IntType(1)(1))


def _define(function: Callable[..., Any], result: Any, emit: Callable[..., Any]) -> None:
    """Give vectors an operator whose result has type `result`, or their own if that is None."""

    @intrinsic
    def apply(_: Any, a: Any, b: Any) -> Any:
        return (result or a)(a, a), lambda _, builder, __, args: emit(builder, a, *args)

    @overload(function, jit_options={"forceinline": True, "no_cpython_wrapper": True})
    def dispatch(a, b):  # type: ignore[no-untyped-def]  # Numba compares the annotations
        return (lambda a, b: apply(a, b)) if isinstance(a, Vector) and a == b else None


def _arithmetic(name: str) -> Callable[..., Any]:
    return lambda builder, vector, a, b: getattr(builder, "f" * vector.is_float + name)(a, b)


def _mask(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, vector: Vector, a: Any, b: Any) -> Any:
        lanes = _compare(builder, symbol, vector, a, b)
        return builder.zext(builder.bitcast(lanes, ir.IntType(vector.lanes)), _INT64)

    return emit


_define(operator.add, None, _arithmetic("add"))
_define(operator.sub, None, _arithmetic("sub"))
_define(operator.mul, None, _arithmetic("mul"))
_define(operator.truediv, None, _arithmetic("div"))
_define(operator.lt, types.int64, _mask("<"))
_define(operator.le, types.int64, _mask("<="))
_define(operator.eq, types.int64, _mask("=="))
