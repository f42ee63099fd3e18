"""Decides which columns are features, and which name or classify the rows."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import pyarrow as pa

from ...errors import InputError, quote
from ...readers.numbers import Numbers, numeric_column, to_numbers
from ...readers.table import Table
from .ids import best_id, is_id
from .selection import Selection, find_column, find_columns


@dataclass
class Roles:
    features: dict[int, Numbers] = field(default_factory=dict)  # with the numbers of the head
    id: int | None = None
    truth: int | None = None
    left_out: dict[str, list[str]] = field(default_factory=dict)  # titles, by reason


def assign_roles(table: Table, selection: Selection) -> Roles:
    names = table.names
    roles = Roles()
    if selection.id is not None:
        roles.id = find_column(selection.id, names, "--id")
        table.require_single_values(roles.id, "ids")
    if selection.truth is not None:
        roles.truth = find_column(selection.truth, names, "--truth")
        table.require_single_values(roles.truth, "classes")
    ignored = set(find_columns(selection.ignore, names, "--ignore"))
    chosen = find_columns(selection.columns, names, "--columns")
    for position in {roles.id, roles.truth}.intersection(chosen):
        title = quote(table.title(position or 0))
        raise InputError(f"{title} is in --columns, so it cannot also be --id or --truth")

    def convert(position: int) -> Numbers | None:
        read = to_numbers if position in chosen else numeric_column
        return read(table.head[position], table.decimal)

    taken = {roles.id, roles.truth, *ignored}
    free = [position for position in range(len(names)) if position not in taken]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        numbers = dict(zip(free, pool.map(convert, free), strict=True))
    measured = [place for place, found in numbers.items() if found is not None and found.count]

    ids = []
    for position, found in numbers.items():
        reason = None
        if position in chosen:
            pass
        elif found is not None and not found.count and _is_empty(table, position):
            reason = "empty"
        elif is_id(table, position, found, alone=measured == [position]):
            ids.append(position)
            reason = "ids"
        elif found is None:
            reason = "text"
        if reason is None and found is not None and (not chosen or position in chosen):
            roles.features[position] = found
        elif reason and not chosen and (reason != "empty" or names[position]):
            roles.left_out.setdefault(reason, []).append(table.title(position))
    if ignored:
        roles.left_out["ignored"] = [table.title(position) for position in sorted(ignored)]
    if roles.id is None:
        roles.id = best_id(table, ids, [place for place in free if numbers[place] is None])
        for titles in roles.left_out.values():
            if roles.id is not None and table.title(roles.id) in titles:
                titles.remove(table.title(roles.id))
    return roles


def _is_empty(table: Table, position: int) -> bool:
    """A column of a file that streams may only start out empty."""
    columns = (column for (column,) in table.batches([position]))
    return not any(to_numbers(column, table.decimal).count for column in columns)
