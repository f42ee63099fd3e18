"""From an edge list to an undirected graph."""

import numpy as np
import scipy.sparse as sp

from ...errors import InputError, counted, quote
from ...readers.numbers import checked, to_numbers
from ...readers.table import Table
from ..columns.selection import Selection
from ..dataset import Dataset, given
from .edge_columns import edge_columns
from .first_line import names_its_columns
from .nodes import lookalikes, number_nodes


def edge_graph(table: Table, selection: Selection) -> Dataset:
    """Nodes are numbered as they first appear, so an id's size costs nothing."""
    if selection.id is not None or selection.truth is not None:
        raise InputError("--id and --truth name a column of nodes, and an edge list has none")
    source, target, weight = edge_columns(table, selection)
    for end in source, target:
        table.require_single_values(end, "nodes")
    ends, nodes = number_nodes(table, source, target)
    facts = {"edges": f"{table.title(source)} to {table.title(target)}, "}
    if weight is None:
        weights = np.ones(table.rows, np.float32)
        facts["edges"] += "unweighted"
    else:
        weights = _weights(table, weight)
        facts["edges"] += f"weighted by {table.title(weight)}"
    if table.has_header is None and names_its_columns(nodes, ends):
        facts["edges"] += f"; took {quote(nodes[0])} and {quote(nodes[1])} for a header"
        ends, nodes, weights = ends[1:] - 2, nodes[2:], weights[1:]

    if twins := lookalikes(nodes):
        facts["ids"] = f"{twins} differ only in case or punctuation, and are kept apart"

    shape = len(nodes), len(nodes)
    directed = sp.csr_array((weights, (ends[:, 0], ends[:, 1])), shape=shape)
    if repeats := len(ends) - directed.nnz:
        treatment = "counted once" if weight is None else "added up"
        facts["repeats"] = f"{counted(repeats, 'repeated edge')}, {treatment}"
        if weight is None:
            directed.data[:] = 1
    # An edge is the same whether it is listed in one direction or in both.
    return Dataset(directed.maximum(directed.T), given(nodes), is_graph=True, facts=facts)


def _weights(table: Table, position: int) -> np.ndarray:
    column = table.column(position)
    weights = checked(to_numbers(column, table.decimal), column, table, position)
    if len(bad := np.flatnonzero(~(weights >= 0))):
        row = int(bad[0])
        fault = "no weight" if np.isnan(weights[row]) else f"the negative weight {weights[row]:g}"
        raise InputError(
            f"{table.locate(row)} has {fault}. Weights are similarities, from 0 up; "
            f"--ignore {position + 1} makes every edge count the same"
        )
    return weights
