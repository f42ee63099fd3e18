"""How a graph of all pairs is held: as a matrix, as a table, or as the rows alone.

The choice depends on the input alone, except that a table with no room gives way to the rows.
"""

import numpy as np

from ...backends import Array, DType
from ...operators.base import Affinity
from ...operators.dense import DenseGraph
from ...operators.tiled import PairTable, TiledGraph, Tiling
from ...operators.tiled.table import table_bytes

_SMALL_ROWS = 1024
# So few multiply-adds take no longer in float64 than the calls around them.
_BRIEF_WORK = 2**25
# A table may take this much where it spares this many columns, and falls with their square.
_TABLE_BYTES, _MANY_COLUMNS = 2**31, 128
_TABLES_AT_ONCE = 3  # the whole, its parts in a tree, and the rest of the job
_CHI2_COST = 3  # of a column, beside a difference or a product
# The rows alone take about this much for each value, in their copies by type and order.
_BYTES_PER_VALUE = 32


def is_small(rows: int) -> bool:
    return rows <= _SMALL_ROWS


def measuring_type(points: Array, dtype: DType) -> DType:
    """The type in which to measure the pairs of dense rows that were given in `dtype`."""
    rows, columns = points.shape
    return np.dtype(np.float64 if is_small(rows) and rows**2 * columns <= _BRIEF_WORK else dtype)


def is_worth_tabulating(tiling: Tiling, dtype: DType) -> bool:
    rows, columns = tiling.points.shape
    if is_small(rows):
        return True
    cost = columns * (_CHI2_COST if tiling.rule.form == "chi2" else 1)
    budget = max(
        _TABLE_BYTES * min(1, cost / _MANY_COLUMNS) ** 2, _BYTES_PER_VALUE * rows * columns
    )
    budget = min(budget, tiling.backend.free_bytes() / _TABLES_AT_ONCE)
    return table_bytes(rows, dtype) <= budget and (
        table_bytes(rows, "float64") <= budget or tiling.suits_float32
    )


def tabulated(tiling: Tiling, dtype: DType) -> PairTable:
    return tiling.tabulated(measuring_type(tiling.points, dtype))


def table_graph(table: PairTable, loops: Array, dtype: DType) -> Affinity:
    if is_small(table.size):
        matrix = table.to_dense(table.backend.xp.zeros(table.size), np.float64)
        return DenseGraph(table.backend, matrix, loops)
    return TiledGraph.of(table, loops, dtype)
