"""From an adjacency matrix to an undirected graph."""

from typing import Any

import numpy as np
import pyarrow as pa

from ...errors import InputError, counted, quote
from ...readers.numbers import numeric_column
from ...readers.table import Table
from ..dataset import Dataset, given


def is_adjacency(table: Table) -> bool:
    """Whether a table has a column for each row, besides a few that name or classify them."""
    if not 0 <= len(table.head) - table.rows <= 3:
        return False
    found = [numeric_column(column, table.decimal) for column in table.head]
    columns = [numbers.values for numbers in found if numbers is not None and numbers.count]
    if len(columns) < table.rows or table.rows < 2:
        return False
    square = np.column_stack(columns[-table.rows :])
    if len(columns) > 4 or set(square.flat) <= {0, 1}:
        return True
    # So few columns could also be a short edge list.
    is_whole = not (square % 1).any()
    return np.array_equal(square, square.T) and not (is_whole and square.diagonal().any())


def match_names(dataset: Dataset) -> None:
    """An adjacency matrix's header names its nodes, perhaps in another order than its rows."""
    names = dataset.names or []
    if len(names) != dataset.rows or len(set(names)) < len(names):
        return
    if "ids" not in dataset.facts:
        dataset.ids, dataset.facts["ids"] = given(pa.array(names)), "the header"
        return
    rows = [str(value) for run in dataset.ids() for value in run.to_pylist()]
    place = {name: at for at, name in enumerate(names)}
    shared = [(at, name) for at, name in enumerate(rows) if name in place]
    misplaced = [name for at, name in shared if place[name] != at]
    if misplaced and set(rows) != set(names):
        raise InputError(
            f"the rows and the columns name different nodes, and {quote(misplaced[0])} is not in "
            "the same place in both. Give each node a row and a column, or --ignore the rows' names"
        )
    if misplaced:
        dataset.matrix = dataset.matrix[:, [place[name] for name in rows]]


def as_graph(dataset: Dataset) -> Dataset:
    """Check that a dataset's matrix is an adjacency matrix, and make it symmetric."""
    matrix = dataset.matrix
    if dataset.complete is not None:
        row = int(np.argmin(dataset.complete)) + 1
        raise InputError(
            f"row {row} of the adjacency matrix has a missing value. Use 0 for no edge"
        )
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"an adjacency matrix is square, but this has {matrix.shape[0]:,} rows and "
            f"{matrix.shape[1]:,} columns. Without --graph its rows are clustered as points"
        )
    if matrix.dtype.kind != "f":
        matrix = matrix.astype(np.float64)
    if matrix.min() < 0:
        rows, columns = (matrix < 0).nonzero()
        raise InputError(
            f"the graph has {counted(len(rows), 'negative weight')}, the first in row {rows[0] + 1}"
            f", column {columns[0] + 1}. Weights are similarities and cannot be negative; --table "
            "clusters the rows as points instead"
        )
    dataset.facts.pop("features", None)
    if not is_symmetric(matrix):
        matrix = (matrix + matrix.T) / 2
        dataset.facts["direction"] = "ignored: each weight is averaged with its mirror image"
    dataset.matrix, dataset.is_graph, dataset.names = matrix, True, None
    return dataset


def is_symmetric(matrix: Any) -> bool:
    return not (matrix != matrix.T).sum()
