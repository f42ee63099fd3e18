"""The fused product: distances, weights and sums a tile at a time, with no matrix in memory.

Cells are grouped into bands by their number alone. Among the nodes, a task is a pair of bands and
uses each tile for both of its sides. Round r holds the pairs whose numbers add up to r, modulo the
number of bands. These share no rows, so every sum has one order whatever the number of threads.
"""

from typing import Any

import numpy as np

from ...protocol import LEAF_ROWS, Array
from ...protocol.pairs import Cells, PairRule
from .. import memory, threads
from ..jit import inline, kernel
from ..simd import X32, at, fma, load, lowest_lane, splat, store, zeros
from ..tile import TILE_ROWS, accumulate, spaced
from .vectors import transpose
from .weights import (
    TILE_VALUES,
    aligned,
    load_tile,
    out_of_reach,
    packed_cells,
    packed_rule,
    store_tile,
    weigh,
    widths,
)

_LEAST_BAND_CELLS = 16
_MOST_BAND_CELLS = 256
_BANDS = 96


@inline
def _add_products(tile: Array, block: Array, cell: int, sums: Array, slot: int, width: Any) -> None:
    """sums[slot] += (the cell's rows of the block)ᵀ · tile."""
    columns = block.shape[1]
    first, target = cell * LEAF_ROWS * columns, slot * LEAF_ROWS * columns
    whole = columns - columns % TILE_ROWS
    for column in range(0, whole, TILE_ROWS):
        each = spaced(first + column, 1, TILE_ROWS)
        for lane in range(0, LEAF_ROWS, len(width)):
            start = target + column * LEAF_ROWS + lane
            so_far = load_tile(sums, start, width)
            so_far = accumulate(
                so_far, block, each, columns, tile, lane, LEAF_ROWS, LEAF_ROWS, width
            )
            store_tile(sums, start, so_far)
    for column in range(whole, columns):
        summed = load(sums, target + column * LEAF_ROWS, X32)
        for row in range(LEAF_ROWS):
            value = splat(at(block, first + row * columns + column), X32)
            summed = fma(value, load(tile, row * LEAF_ROWS, X32), summed)
        store(sums, target + column * LEAF_ROWS, summed)


@inline
def _flush(sums: Array, out: Array, first: int, last: int) -> None:
    """Adding a band's sums at once keeps the rounding of a long float32 row small."""
    size = out.shape[1] * LEAF_ROWS
    for offset in range(0, (last - first) * size, LEAF_ROWS):
        target = first * size + offset
        store(out, target, load(out, target, X32) + load(sums, offset, X32))
        store(sums, offset, zeros(sums, X32))


@kernel
def _multiply_bands(
    start: int,
    stop: int,
    pairs: Array,
    band: int,
    is_symmetric: bool,
    rule: Any,
    queries: Any,
    nodes: Any,
    block: Array,
    out: Array,
    width: Any,
    register: Any,
) -> None:
    tile, mirrored = aligned(TILE_VALUES, block), aligned(TILE_VALUES, block)
    size = band * LEAF_ROWS * block.shape[1]
    own_sums, other_sums = aligned(size, block), aligned(size, block)
    for pair in range(start, stop):
        first, other_first = pairs[pair, 0] * band, pairs[pair, 1] * band
        last, other_last = min(first + band, len(out)), min(other_first + band, len(nodes[0]))
        is_used = False
        for a in range(first, last):
            for b in range(other_first, min(a + 1, other_last) if is_symmetric else other_last):
                if out_of_reach(rule[0], queries, a, nodes, b):
                    continue
                is_used = True
                weigh(rule, queries, a, nodes, b, tile, width)
                is_diagonal = is_symmetric and a == b
                if is_diagonal:
                    tile[:: LEAF_ROWS + 1] = 0
                _add_products(tile, block, b, own_sums, a - first, width)
                if is_symmetric and not is_diagonal:
                    for i in range(0, LEAF_ROWS, len(register)):
                        for j in range(0, LEAF_ROWS, len(register)):
                            corner, mirror = i * LEAF_ROWS + j, j * LEAF_ROWS + i
                            transpose(tile, corner, mirrored, mirror, LEAF_ROWS, register)
                    _add_products(mirrored, block, a, other_sums, b - other_first, width)
        if is_used:
            _flush(own_sums, out, first, last)
        if is_used and is_symmetric:
            _flush(other_sums, out, other_first, other_last)


def _tile_work(nodes: Cells, columns: int) -> float:
    return TILE_VALUES * (nodes.points.shape[1] + 16 + 2 * columns) * nodes.points.itemsize / 200


def multiply(rule: PairRule, nodes: Cells, block: Array, queries: Cells | None) -> Array:
    targets, columns = queries or nodes, block.shape[1]
    out = memory.empty((len(targets.points), columns, LEAF_ROWS), block.dtype)
    out[...] = 0
    band = min(max(_LEAST_BAND_CELLS, len(nodes.points) // _BANDS), _MOST_BAND_CELLS)
    own, turns = np.arange(-(-len(out) // band)), -(-len(nodes.points) // band)
    sides = packed_cells(targets), packed_cells(nodes)
    arguments = band, queries is None, packed_rule(rule, block), *sides, block, out, *widths(block)
    work = min(band, len(out)) * min(band, len(nodes.points)) * _tile_work(nodes, columns)
    for turn in range(turns):
        pairs = np.column_stack([own, (turn - own) % turns])
        if queries is None:
            pairs = pairs[pairs[:, 0] >= pairs[:, 1]]
        threads.run(_multiply_bands, len(pairs), len(pairs) * work, pairs, *arguments)
    return out.swapaxes(1, 2).reshape(-1, columns)


@kernel
def _write_out(start: int, stop: int, rule: Any, nodes: Any, width: Any, out: Array) -> None:
    tile, size = aligned(TILE_VALUES, out), len(out)
    for a in range(start, stop):
        first = a * LEAF_ROWS
        count = min(LEAF_ROWS, size - first)
        for b in range(a + 1):
            weigh(rule, nodes, a, nodes, b, tile, width)
            if a == b:
                tile[:: LEAF_ROWS + 1] = 0
            for row in range(count if a == b else LEAF_ROWS):
                target = out[b * LEAF_ROWS + row, first:]
                for lane in range(count):
                    target[lane] = at(tile, row * LEAF_ROWS + lane)
            for lane in range(0 if a == b else count):
                target = out[first + lane, b * LEAF_ROWS :]
                for row in range(LEAF_ROWS):
                    target[row] = at(tile, row * LEAF_ROWS + lane)


def write_out(rule: PairRule, nodes: Cells, size: int) -> Array:
    points = nodes.points
    out, work = memory.empty((size, size), points.dtype), len(points) ** 2 * _tile_work(nodes, 8)
    packed = packed_rule(rule, points), packed_cells(nodes)
    threads.run(_write_out, len(points), work, *packed, widths(points)[0], out)
    return out


@kernel
def _lowest_link(
    start: int,
    stop: int,
    rule: Any,
    nodes: Any,
    labels: Array,
    least: Array,
    out: Array,
    width: Any,
) -> None:
    tile = aligned(TILE_VALUES, nodes[0])
    for a in range(start, stop):
        lowest = out[a * LEAF_ROWS : (a + 1) * LEAF_ROWS]
        worst = lowest.max()
        for b in range(len(least)):
            if least[b] >= worst or out_of_reach(rule[0], nodes, a, nodes, b):
                continue
            weigh(rule, nodes, a, nodes, b, tile, width)
            for row in range(LEAF_ROWS):
                label = at(labels, b * LEAF_ROWS + row)
                lanes = zeros(tile, X32) < load(tile, row * LEAF_ROWS, X32)
                lanes &= splat(label, X32) < load(lowest, 0, X32)
                while lanes:
                    lowest[lowest_lane(lanes)] = label
                    lanes &= lanes - 1
            worst = lowest.max()


def lowest_link(rule: PairRule, nodes: Cells, labels: Array) -> Array:
    out, least = labels.copy(), labels.reshape(-1, LEAF_ROWS).min(axis=1)
    packed = packed_rule(rule, nodes.points), packed_cells(nodes)
    work = len(least) ** 2 * _tile_work(nodes, 0)
    threads.run(
        _lowest_link, len(least), work, *packed, labels, least, out, widths(nodes.points)[0]
    )
    return out
