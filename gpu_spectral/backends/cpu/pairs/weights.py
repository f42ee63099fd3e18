"""The weights between two cells, as a tile with a row for each node and a lane for each query."""

from typing import Any

import numpy as np

from ...protocol import LEAF_ROWS, Array
from ...protocol.pairs import CHI2_FLOOR, FORMS, Cells, PairRule
from ..jit import inline, kernel
from ..simd import (
    TILE,
    X32,
    absolute,
    at,
    fence,
    fma,
    load,
    maximum,
    prefetch,
    splat,
    store,
    where_less,
    zeros,
)
from ..tile import TILE_ROWS, accumulate, blank_tile, spaced
from .vectors import converted, exp2

_SQEUCLIDEAN, _MANHATTAN, _CHI2, _POWER, _TANH = range(len(FORMS))
_TANH_SLOPE = -2 / np.log(2)
TILE_VALUES = LEAF_ROWS * LEAF_ROWS


def widths(like: Array) -> tuple[Any, Any]:
    """The lanes of a register tile, and those of one register."""
    lanes = len(TILE) * 4 // like.itemsize
    return (0,) * lanes, (0,) * (lanes // 2 if len(TILE) == LEAF_ROWS else lanes)


@kernel
def aligned(count: int, like: Array) -> Array:
    raw = np.zeros(count + 16, like.dtype)
    skip = (64 - np.int64(raw.ctypes.data) % 64) % 64 // like.itemsize
    return raw[skip : skip + count]


def packed_rule(rule: PairRule, like: Array) -> tuple[int, int, Array]:
    numbers = rule.slope, rule.intercept, rule.cutoff, 1, _TANH_SLOPE, CHI2_FLOOR
    return FORMS.index(rule.form), rule.degree, np.array(numbers, like.dtype)


def packed_cells(cells: Cells) -> tuple[Array, ...]:
    """A slot for each type of table lets one compiled kernel read either, or none."""
    tables = {size: np.empty(0, f"f{size}") for size in (4, 8)}
    if cells.table is not None:
        tables[cells.table.itemsize] = cells.table.reshape(-1)
    return cells.points, cells.offsets, cells.low, cells.high, cells.reach, *tables.values()


@inline
def tile_start(low_cell: int, high_cell: int) -> int:
    return (high_cell * (high_cell + 1) // 2 + low_cell) * TILE_VALUES


@inline
def out_of_reach(form: int, queries: Any, a: int, nodes: Any, b: int) -> bool:
    if form > _MANHATTAN:
        return False
    low, high, reach = queries[2:5]
    other_low, other_high, other_reach = nodes[2:5]
    apart = 0.0
    for j in range(low.shape[1]):
        gap = max(low[a, j] - other_high[b, j], other_low[b, j] - high[a, j], 0.0)
        apart += gap if form == _MANHATTAN else gap * gap
    return apart > max(reach[a], other_reach[b])


@inline
def _add_gap(
    summed: Any, values: Any, nodes: Array, offset: int, manhattan: bool, width: Any
) -> Any:
    gap = values - splat(at(nodes, offset), width)
    return summed + absolute(gap) if manhattan else fma(gap, gap, summed)


@inline
def _distances(
    queries: Array, lane: int, nodes: Array, row: int, manhattan: bool, width: Any
) -> Any:
    s0, s1, s2, s3, s4, s5, s6, s7 = blank_tile(nodes, width)
    for column in range(nodes.shape[1]):
        along = column * LEAF_ROWS
        values = load(queries, lane + along, width)
        s0 = _add_gap(s0, values, nodes, row + along, manhattan, width)
        s1 = _add_gap(s1, values, nodes, row + along + 1, manhattan, width)
        s2 = _add_gap(s2, values, nodes, row + along + 2, manhattan, width)
        s3 = _add_gap(s3, values, nodes, row + along + 3, manhattan, width)
        s4 = _add_gap(s4, values, nodes, row + along + 4, manhattan, width)
        s5 = _add_gap(s5, values, nodes, row + along + 5, manhattan, width)
        s6 = _add_gap(s6, values, nodes, row + along + 6, manhattan, width)
        s7 = _add_gap(s7, values, nodes, row + along + 7, manhattan, width)
        fence()
    return s0, s1, s2, s3, s4, s5, s6, s7


@inline
def _chi2(
    queries: Array, a: int, nodes: Array, b: int, numbers: Array, tile: Array, width: Any
) -> None:
    """The divider sets the pace, so two sums at a time are enough."""
    size, floor = nodes.shape[1] * LEAF_ROWS, splat(at(numbers, 5), width)
    for lane in range(0, LEAF_ROWS, len(width)):
        for row in range(0, LEAF_ROWS, 2):
            upper = lower = zeros(nodes, width)
            for along in range(0, size, LEAF_ROWS):
                x = load(queries, a * size + along + lane, width)
                y = splat(at(nodes, b * size + along + row), width)
                z = splat(at(nodes, b * size + along + row + 1), width)
                upper = fma(x - y, (x - y) / (x + floor + y), upper)
                lower = fma(x - z, (x - z) / (x + floor + z), lower)
            store(tile, row * LEAF_ROWS + lane, upper)
            store(tile, (row + 1) * LEAF_ROWS + lane, lower)


@inline
def _read(table: Array, a: int, b: int, tile: Array) -> None:
    start = tile_start(min(a, b), max(a, b))
    if b <= a:
        for i in range(0, TILE_VALUES, LEAF_ROWS):
            store(tile, i, converted(load(table, start + i, X32), tile))
        for i in range(TILE_VALUES, 2 * TILE_VALUES, 64 // table.itemsize):
            prefetch(table, start + i)  # the next tile arrives while this one is worked on
    else:
        for i in range(TILE_VALUES):
            tile[i] = at(table, start + i % LEAF_ROWS * LEAF_ROWS + i // LEAF_ROWS)


@inline
def load_tile(array: Array, start: int, width: Any) -> Any:
    return (
        load(array, start, width),
        load(array, start + LEAF_ROWS, width),
        load(array, start + 2 * LEAF_ROWS, width),
        load(array, start + 3 * LEAF_ROWS, width),
        load(array, start + 4 * LEAF_ROWS, width),
        load(array, start + 5 * LEAF_ROWS, width),
        load(array, start + 6 * LEAF_ROWS, width),
        load(array, start + 7 * LEAF_ROWS, width),
    )


@inline
def store_tile(array: Array, start: int, tile: Any) -> None:
    store(array, start, tile[0])
    store(array, start + LEAF_ROWS, tile[1])
    store(array, start + 2 * LEAF_ROWS, tile[2])
    store(array, start + 3 * LEAF_ROWS, tile[3])
    store(array, start + 4 * LEAF_ROWS, tile[4])
    store(array, start + 5 * LEAF_ROWS, tile[5])
    store(array, start + 6 * LEAF_ROWS, tile[6])
    store(array, start + 7 * LEAF_ROWS, tile[7])


@inline
def measure(
    rule: Any, queries: Array, a: int, nodes: Array, b: int, tile: Array, width: Any
) -> None:
    form, columns = rule[0], nodes.shape[1]
    if form == _CHI2:
        _chi2(queries, a, nodes, b, rule[2], tile, width)
        return
    for lane in range(0, LEAF_ROWS, len(width)):
        for row in range(0, LEAF_ROWS, TILE_ROWS):
            lanes, rows = a * columns * LEAF_ROWS + lane, b * columns * LEAF_ROWS + row
            if form == _SQEUCLIDEAN:
                sums = _distances(queries, lanes, nodes, rows, False, width)
            elif form == _MANHATTAN:
                sums = _distances(queries, lanes, nodes, rows, True, width)
            else:
                blank, each = blank_tile(nodes, width), spaced(rows, 1, TILE_ROWS)
                sums = accumulate(
                    blank, nodes, each, LEAF_ROWS, queries, lanes, LEAF_ROWS, columns, width
                )
            store_tile(tile, row * LEAF_ROWS + lane, sums)


@inline
def weigh(rule: Any, queries: Any, a: int, nodes: Any, b: int, tile: Array, width: Any) -> None:
    """Fill the tile for query cell a and node cell b."""
    form, degree, numbers = rule
    if len(nodes[5]):
        _read(nodes[5], a, b, tile)
    elif len(nodes[6]):
        _read(nodes[6], a, b, tile)
    else:
        measure(rule, queries[0], a, nodes[0], b, tile, width)
    slope, intercept = splat(at(numbers, 0), X32), splat(at(numbers, 1), X32)
    cutoff, zero = splat(at(numbers, 2), X32), zeros(tile, X32)
    own, offsets = load(queries[1], a * LEAF_ROWS, X32), nodes[1]
    if form < _POWER and degree == 1:  # the usual case, kept free of branches
        for row in range(LEAF_ROWS):
            t = fma(load(tile, row * LEAF_ROWS, X32), slope, intercept)
            weights = exp2(own + splat(at(offsets, b * LEAF_ROWS + row), X32) - t)
            store(tile, row * LEAF_ROWS, where_less(t, cutoff, weights, zero))
        return
    for row in range(LEAF_ROWS):
        t = base = fma(load(tile, row * LEAF_ROWS, X32), slope, intercept)
        for _ in range(degree - 1):
            t = t * base
        exponent = own + splat(at(offsets, b * LEAF_ROWS + row), X32)
        if form < _POWER:
            weights = where_less(t, cutoff, exp2(exponent - t), zero)
        else:
            t = maximum(t, zero)
            if form == _TANH:
                t = _tanh(t, numbers)
            weights = t * exp2(exponent)
        store(tile, row * LEAF_ROWS, weights)


@inline
def _tanh(t: Any, numbers: Array) -> Any:
    """For t ≥ 0. Near zero the quotient would cancel, so a continued fraction takes over."""
    one = splat(at(numbers, 3), X32)
    small, numerator, denominator = t + t < one, one, one
    if small != (1 << LEAF_ROWS) - 1:
        decay = exp2(t * splat(at(numbers, 4), X32))
        numerator, denominator = one - decay, one + decay
    if small:
        two, square = one + one, t * t
        above = odd = two * two * two * two - one
        below = one
        for _ in range(7):
            odd = odd - two
            above, below = fma(odd, above, square * below), above
        numerator = where_less(t + t, one, t * below, numerator)
        denominator = where_less(t + t, one, above, denominator)
    return numerator / denominator
