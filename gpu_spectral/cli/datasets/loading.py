"""From a file name and the user's options to a dataset."""

import math
from dataclasses import replace
from pathlib import Path

import scipy.sparse as sp

from ..errors import InputError, counted
from ..options.groups import Input
from ..readers.arrays.stored import Stored
from ..readers.formats import read_file
from ..readers.source import plain_file
from ..readers.table import Table, as_table
from .columns.selection import Selection
from .dataset import Dataset
from .graphs.adjacency import as_graph, is_adjacency, match_names
from .graphs.edges import edge_graph
from .points.from_matrix import matrix_points
from .points.from_table import table_points


def load(source: Input, scratch: Path) -> Dataset:
    found = read_file(source, plain_file(source.file, scratch))
    selection = Selection(source.columns or (), source.ignore or (), source.id, source.truth)
    if isinstance(found, Table):
        dataset = _from_table(found, source, selection, scratch)
    else:
        dataset = _from_matrix(found, source, selection, scratch)

    rows, columns = dataset.rows, dataset.matrix.shape[1]
    size = f"{counted(rows, 'row')}, {counted(columns, 'feature')}"
    if dataset.is_graph:
        links = dataset.matrix != 0
        edges = int(links.sum() + links.diagonal().sum()) // 2
        size = f"a graph of {counted(rows, 'node')} and {counted(edges, 'edge')}"
    name = "standard input" if source.file == "-" else source.file
    dataset.facts = {"input": "; ".join([f"{name}: {size}", *found.notes]), **dataset.facts}
    return dataset


def _from_table(table: Table, source: Input, selection: Selection, scratch: Path) -> Dataset:
    if not source.graph:
        return table_points(table, selection, scratch)
    if not is_adjacency(table):
        return edge_graph(table, selection)
    if not selection.columns and len(table.head) == table.rows:
        selection = replace(selection, columns=[f"1-{table.rows}"])
    dataset = table_points(table, selection, scratch)
    if table.has_header:
        match_names(dataset)
    return as_graph(dataset)


def _from_matrix(stored: Stored, source: Input, selection: Selection, scratch: Path) -> Dataset:
    matrix = stored.matrix
    if source.graph and matrix.dtype.kind in "SU" and matrix.shape[1:] in ((2,), (3,)):
        return edge_graph(as_table([""] * matrix.shape[1], list(matrix.T)), selection)
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"the matrix holds {matrix.dtype.name} values, and clustering needs reals")
    if not matrix.ndim or not math.prod(matrix.shape):
        raise InputError(f"the matrix has shape {matrix.shape}, so there are no rows to cluster")
    if matrix.ndim > 2:
        stored.notes.append(f"flattened each row of shape {matrix.shape[1:]}")
    if matrix.ndim != 2:
        stored.matrix = matrix = matrix.reshape(matrix.shape[0], -1)

    rows, columns = matrix.shape
    is_graph = source.graph
    if is_graph is None:
        is_graph = sp.issparse(matrix) and rows == columns and not source.tfidf
    if (
        is_graph
        and rows != columns
        and not sp.issparse(matrix)
        and (rows == 2 or columns in (2, 3))
    ):
        edges = list(matrix.T if columns in (2, 3) else matrix)
        return edge_graph(as_table([""] * len(edges), edges), selection)
    dataset = matrix_points(stored, selection, is_graph, scratch)
    return as_graph(dataset) if is_graph else dataset
