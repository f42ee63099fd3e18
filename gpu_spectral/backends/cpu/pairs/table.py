"""Laying rows out in cells, and their pairs in a table or a matrix."""

from typing import Any

import numpy as np

from ...protocol import LEAF_ROWS, Array, DType
from ...protocol.pairs import Form, PairRule
from .. import memory, threads
from ..jit import inline, kernel
from ..simd import at
from .weights import TILE_VALUES, aligned, measure, packed_rule, tile_start, widths


@kernel
def _to_cells(start: int, stop: int, points: Array, rows: Array, center: Array, out: Array) -> None:
    columns = points.shape[1]
    for cell in range(start, stop):
        for j in range(columns):
            for lane in range(LEAF_ROWS):
                source = at(rows, cell * LEAF_ROWS + lane) * columns + j
                slot = np.uint64((cell * columns + j) * LEAF_ROWS + lane)
                out[slot] = at(points, source) - at(center, j)


def to_cells(points: Array, rows: Array, center: Array, dtype: DType) -> Array:
    out = memory.empty((len(rows) // LEAF_ROWS, points.shape[1], LEAF_ROWS), dtype)
    threads.run(_to_cells, len(out), out.size, points, rows, center, out.reshape(-1))
    return out


@kernel
def _tabulate(start: int, stop: int, rule: Any, points: Array, width: Any, out: Array) -> None:
    tile, slope, high = aligned(TILE_VALUES, points), rule[2][0], 0
    for first in range(start * TILE_VALUES, stop * TILE_VALUES, TILE_VALUES):
        while tile_start(0, high + 1) <= first:
            high += 1
        low = (first - tile_start(0, high)) // TILE_VALUES
        measure(rule, points, high, points, low, tile, width)
        target = out[first : first + TILE_VALUES]
        for i in range(TILE_VALUES):
            target[i] = tile[i] * slope


def tabulate(form: Form, slope: float, points: Array) -> Array:
    tiles = len(points) * (len(points) + 1) // 2
    out = memory.empty((tiles, LEAF_ROWS, LEAF_ROWS), points.dtype)
    rule, work = packed_rule(PairRule(form, slope), points), out.size * (1 + points.shape[1] / 16)
    threads.run(_tabulate, tiles, work, rule, points, widths(points)[0], out.reshape(-1))
    return out


@inline
def _column_start(node: int) -> int:
    """The entry of nodes i ≤ j is `LEAF_ROWS` · i places after the start of j's column."""
    return tile_start(0, node // LEAF_ROWS) + node % LEAF_ROWS


@kernel
def _take(start: int, stop: int, table: Array, rows: Array, columns: Array, out: Array) -> None:
    starts = np.empty(len(columns), np.int64)
    for c in range(len(columns)):
        starts[c] = _column_start(columns[c])
    for r in range(start, stop):
        i, own_start, found = np.int64(rows[r]), _column_start(rows[r]), out[r]
        for c in range(len(columns)):
            j = np.int64(columns[c])
            found[c] = at(table, max(own_start, starts[c]) + min(i, j) * LEAF_ROWS)


def take(table: Array, rows: Array, columns: Array) -> Array:
    out = memory.empty((len(rows), len(columns)), np.float64)
    threads.run(_take, len(rows), 2 * out.size, table.reshape(-1), rows, columns, out)
    return out


@kernel
def _take_square(
    start: int, stop: int, matrix: Array, diagonal: Array, rows: Array, out: Array
) -> None:
    for r in range(start, stop):
        i, found = rows[r], out[r]
        first, own = i * len(matrix), diagonal[i]
        for c in range(len(rows)):
            entry = at(matrix, first + at(rows, c))
            found[c] = own if at(rows, c) == i else entry


def take_square(matrix: Array, diagonal: Array, rows: Array) -> Array:
    out = memory.empty((len(rows), len(rows)), matrix.dtype)
    threads.run(_take_square, len(rows), out.size, matrix, diagonal, rows, out)
    return out
