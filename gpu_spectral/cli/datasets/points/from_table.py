"""From a table to rows of features."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from ...errors import InputError, listing
from ...readers.numbers import checked, is_text, to_numbers
from ...readers.table import Table
from ..columns.roles import Roles, assign_roles
from ..columns.selection import Selection
from ..dataset import Dataset, Ids, numbered
from ..spool import allocate, float_type
from .complete import gather
from .truth import set_truth


def table_points(table: Table, selection: Selection, scratch: Path) -> Dataset:
    roles = assign_roles(table, selection)
    left_out = "; ".join(
        f"{listing(titles)} ({reason})" for reason, titles in roles.left_out.items() if titles
    )
    if not roles.features:
        besides = f", only {left_out}" if left_out else ""
        raise InputError(
            f"there is no column of numbers to cluster{besides}. Pass --graph for an edge list, "
            "or name the columns with --columns"
        )
    names = []
    for position, numbers in roles.features.items():
        title, shape = table.title(position), numbers.values.shape
        names += [title] if len(shape) == 1 else [f"{title}[{at}]" for at in range(shape[1])]
    dtype = float_type(*(numbers.values.dtype for numbers in roles.features.values()))
    dataset = Dataset(None, _table_ids(table, roles.id), names=names)
    dataset.facts["features"] = listing([table.title(position) for position in roles.features])
    if left_out:
        dataset.facts["left out"] = left_out
    if roles.id is not None:
        dataset.facts["ids"] = table.title(roles.id)
    blocks = _table_blocks(table, roles, len(names))
    gather(dataset, blocks, allocate((table.rows, len(names)), dtype, scratch))
    if roles.truth is not None:
        set_truth(dataset, table.column(roles.truth))
    return dataset


def _table_ids(table: Table, position: int | None) -> Ids:
    if position is None:
        return numbered(table.rows)
    return lambda: (
        pc.utf8_trim_whitespace(column) if is_text(column) else column
        for (column,) in table.batches([position])
    )


def _table_blocks(table: Table, roles: Roles, width: int) -> Iterator[list[np.ndarray]]:
    offset = 0
    for batch in table.batches(list(roles.features)):
        columns = []
        for (position, numbers), column in zip(roles.features.items(), batch, strict=True):
            if table.stream is not None:
                numbers = to_numbers(column, table.decimal)
            values = checked(numbers, column, table, position, offset)
            columns.append(values.reshape(len(values), -1))
        if sum(values.shape[1] for values in columns) != width:
            raise InputError(f"the lists from {table.locate(offset)} on have another length")
        yield columns
        offset += len(batch[0])
