"""The register tile behind every dense product: eight rows by one vector of columns."""

from typing import Any

from ..protocol import Array
from .jit import inline
from .simd import at, fence, fma, load, splat, zeros

TILE_ROWS = 8


@inline
def spaced(first: int, step: int, count: int) -> tuple[int, ...]:
    """Eight offsets `step` apart; past `count`, the last one repeats."""
    last = count - 1
    return (
        first,
        first + step * min(1, last),
        first + step * min(2, last),
        first + step * min(3, last),
        first + step * min(4, last),
        first + step * min(5, last),
        first + step * min(6, last),
        first + step * min(7, last),
    )


@inline
def blank_tile(like: Array, width: Any) -> Any:
    zero = zeros(like, width)
    return zero, zero, zero, zero, zero, zero, zero, zero


@inline
def accumulate(
    tile: Any,
    left: Array,
    rows: Any,
    left_step: int,
    right: Array,
    start: int,
    right_step: int,
    depth: int,
    width: Any,
) -> Any:
    """tile[r] + Σₜ left[rows[r] + t · left_step] · right[start + t · right_step :][:width]."""
    s0, s1, s2, s3, s4, s5, s6, s7 = tile
    r0, r1, r2, r3, r4, r5, r6, r7 = rows
    for t in range(depth):
        vector = load(right, start + t * right_step, width)
        along = t * left_step
        s0 = fma(splat(at(left, r0 + along), width), vector, s0)
        s1 = fma(splat(at(left, r1 + along), width), vector, s1)
        s2 = fma(splat(at(left, r2 + along), width), vector, s2)
        s3 = fma(splat(at(left, r3 + along), width), vector, s3)
        s4 = fma(splat(at(left, r4 + along), width), vector, s4)
        s5 = fma(splat(at(left, r5 + along), width), vector, s5)
        s6 = fma(splat(at(left, r6 + along), width), vector, s6)
        s7 = fma(splat(at(left, r7 + along), width), vector, s7)
        fence()
    return s0, s1, s2, s3, s4, s5, s6, s7
