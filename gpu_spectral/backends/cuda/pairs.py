"""Primitives over all pairs of rows."""

from typing import Any

import numpy as np

from ..protocol import LEAF_ROWS, Array, DType, KdTree, Norm
from ..protocol.pairs import FORMS, Cells, Form, PairRule
from .blocks import take_rows
from .launch import FLOATS, THREADS, WARP, Instantiation, Kernel, ceil_div
from .runtime import cp
from .search.tree import walk_turns
from .turns import launch_in_turns

# The columns of a block that one pass over the weights can serve, by the size of a value.
_WIDTHS = {4: (1, 8, 16, 32), 8: (1, 16)}
_WARPS = 4
_STEPS_A_SECOND = {4: 5e10, 8: 2e9}  # of one multiprocessor of a modest card

_MULTIPLY = Kernel(
    "pairs_product.cu",
    "multiply_pairs",
    [(f"f{size}", width) for size, widths in _WIDTHS.items() for width in widths],
)
_LOWEST_LINK = Kernel("pairs_product.cu", "lowest_link")
_WRITE_OUT = Kernel("pairs_product.cu", "write_out", FLOATS)
_TABULATE = Kernel("pairs_table.cu", "tabulate", FLOATS)
_TAKE = Kernel("pairs_table.cu", "take_entries", FLOATS)
_TAKE_SQUARE = Kernel("pairs_table.cu", "take_square", FLOATS)
_WITHIN = Kernel("pairs_within.cu", "within")
_SQUARED_DISTANCES = Kernel("pairs_within.cu", "squared_distances")


def _cells(cells: Cells) -> tuple[Array, ...]:
    return cells.points, cells.offsets, cells.low, cells.high, cells.reach


def _rule(rule: PairRule, nodes: Cells) -> tuple[Any, ...]:
    numbers = FORMS.index(rule.form), rule.degree, rule.slope, rule.intercept, rule.cutoff
    is_narrow = nodes.table is not None and nodes.table.itemsize == 4
    tables = (nodes.table, None) if is_narrow else (None, nodes.table)
    return *numbers, *tables, nodes.points.shape[1]


def _weights(rule: PairRule, nodes: Cells) -> tuple[Any, ...]:
    return *_rule(rule, nodes), *_cells(nodes), len(nodes.points)


def _tile_seconds(points: Array, other_steps: int) -> float:
    return LEAF_ROWS**2 * (2 * points.shape[1] + other_steps) / _STEPS_A_SECOND[points.itemsize]


def _in_turns(kernel: Instantiation, blocks: int, seconds: float, *arguments: Any) -> None:
    launch_in_turns(kernel, blocks, _WARPS * WARP, *arguments, block_seconds=seconds, together=6)


def multiply(rule: PairRule, nodes: Cells, block: Array, queries: Cells | None) -> Array:
    targets, columns, widths = queries or nodes, block.shape[1], _WIDTHS[block.itemsize]
    step = next((width for width in widths if width >= columns), widths[-1])
    width = columns + -columns % step
    if width > columns or block.data.ptr % 16:
        padded = cp.zeros((len(block), width), block.dtype)
        padded[:, :columns] = block
        block = padded
    out = cp.empty((len(targets.offsets), width), block.dtype)
    arguments = *_weights(rule, nodes), *_cells(targets), queries is None, block, width, out
    seconds = len(nodes.points) * _tile_seconds(nodes.points, 20 + step)
    _in_turns(
        _MULTIPLY[block.dtype, step], len(targets.points) * width // step, seconds, *arguments
    )
    return cp.ascontiguousarray(out[:, :columns])


def lowest_link(rule: PairRule, nodes: Cells, labels: Array) -> Array:
    out, least = cp.empty_like(labels), labels.reshape(-1, LEAF_ROWS).min(axis=1)
    _LOWEST_LINK(len(least), WARP, *_weights(rule, nodes), labels, least, out)
    return out


def write_out(rule: PairRule, nodes: Cells, size: int) -> Array:
    out, cells = cp.empty((size, size), nodes.points.dtype), len(nodes.points)
    _WRITE_OUT[out.dtype](
        (cells, cells), _WARPS * WARP, *_rule(rule, nodes), nodes.points, nodes.offsets, size, out
    )
    return out


def take_square(matrix: Array, diagonal: Array, rows: Array) -> Array:
    out = cp.empty((len(rows), len(rows)), matrix.dtype)
    _TAKE_SQUARE[out.dtype].over(out.size, matrix, len(matrix), diagonal, rows, len(rows), out)
    return out


def to_cells(points: Array, rows: Array, center: Array, dtype: DType) -> Array:
    by_cell = take_rows(points, rows, center, 1.0, dtype).reshape(-1, LEAF_ROWS, points.shape[1])
    return cp.ascontiguousarray(by_cell.swapaxes(1, 2))


def tabulate(form: Form, slope: float, points: Array) -> Array:
    cells, columns, _ = points.shape
    out = cp.empty((cells * (cells + 1) // 2, LEAF_ROWS, LEAF_ROWS), points.dtype)
    arguments = FORMS.index(form), slope, columns, points, cells, out
    _in_turns(_TABULATE[points.dtype], cells * cells, _tile_seconds(points, 4), *arguments)
    return out


def take(table: Array, rows: Array, columns: Array) -> Array:
    out = cp.empty((len(rows), len(columns)), np.float64)
    _TAKE[table.dtype].over(out.size, table, rows, columns, *out.shape, out)
    return out


def _within(
    tree: KdTree, queries: Array | None, limits: Array, norm: Norm, *outputs: Array
) -> None:
    parts = tree.points, tree.ids, *tree.points.shape, tree.low, tree.high, len(tree.low) // 2
    arguments = *parts, queries, limits, len(limits), norm == "manhattan", *outputs
    blocks = ceil_div(len(limits), THREADS)
    launch_in_turns(_WITHIN[()], blocks, THREADS, *arguments, **walk_turns(tree, THREADS))


def count_within(tree: KdTree, queries: Array | None, limits: Array, norm: Norm) -> Array:
    counts = cp.empty(len(limits), np.int64)
    _within(tree, queries, limits, norm, counts, None, None, None)
    return counts


def list_within(
    tree: KdTree,
    queries: Array | None,
    limits: Array,
    norm: Norm,
    starts: Array,
    ids: Array,
    distances: Array | None,
) -> None:
    _within(tree, queries, limits, norm, None, starts, ids, distances)


def squared_distances(left: Array, right: Array, left_rows: Array, right_rows: Array) -> Array:
    out = cp.empty(len(left_rows), np.float64)
    arguments = left, right, left.shape[1], left_rows, right_rows, len(out), out
    _SQUARED_DISTANCES.over(len(out), *arguments)
    return out
