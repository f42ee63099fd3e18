"""Tells a text table's rows from its spacers, comments and totals."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import counted
from ..cells import is_missing, is_number
from .layout import Layout

_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


def swallowing_row(columns: list[pa.ChunkedArray], layout: Layout) -> int | None:
    """Two stray quotes make one cell of the rows between them, with their separators."""
    if layout.width < 2 or layout.separator == " ":
        return None
    for column in columns:
        rows = np.flatnonzero(pc.match_substring(column, "\n").to_numpy())
        for row, cell in zip(rows[:999], column.take(rows[:999]).to_pylist(), strict=True):
            gaps = cell.count("\n") * (layout.width - 1)
            fields = re.split(f"[{re.escape(layout.separator)}\n]", cell)
            if cell.count(layout.separator) == gaps and any(map(is_number, fields[1:-1])):
                return int(row)
    return None


def with_missing_rows(data: bytes, offset: int, layout: Layout) -> bytes:
    """In a table of numbers with no ids, a line of bare separators is a row with no values.

    Dropping it would shift the rows below. Where rows have ids or text, it is only a spacer.
    """
    first = layout.cells[:: layout.width]
    bare = b"\n" + (layout.separator.encode() * (layout.width - 1) or b'""') + b"\n"
    if layout.separator == " " or not all(is_number(c) or is_missing(c) for c in layout.cells):
        return data
    if (len(set(first)) == len(first) and all(map(str.isdigit, first))) or bare not in data:
        return data
    body = b"\n" + data[offset:].rstrip(bare) + b"\n"
    closing = data[offset + len(body) - 2 :].split(b"\n")[0]  # the last row's empty cells
    marked = bare.replace(b'""', b"").replace(b"\n", b"\nNA", 1)
    return data[:offset] + body.replace(bare, marked).replace(bare, marked)[1:-1] + closing + b"\n"


def real_rows(columns: list[pa.ChunkedArray], layout: Layout, notes: list[str]) -> np.ndarray:
    """The records that are not blank, comments or a closing row of totals."""
    first = columns[0]
    blank = np.flatnonzero(_is_blank(first))
    for column in columns[1:]:
        if len(blank):
            blank = blank[_is_blank(column.take(blank))]
    keep = np.ones(len(first), bool)
    keep[blank] = False

    numeric = 2 * sum(map(is_number, layout.cells[:: layout.width])) * layout.width > len(
        layout.cells
    )
    starts = pc.or_(pc.starts_with(first, "#"), pc.starts_with(first, "%"))
    starts = pc.or_(starts, pc.starts_with(first, "```"))
    marked = np.flatnonzero(starts.to_numpy())
    if len(marked):
        # Among numbers any # starts a comment, unless it is a spreadsheet's #N/A or #REF!.
        comment = "^(?:[#%](?:[ #%]|$)|```)"
        if numeric:
            comment += "|^[#%](?:[^A-Z]|.[^A-Z/])"
        keep[marked[pc.match_substring_regex(first.take(marked), comment).to_numpy()]] = False

    kept = np.flatnonzero(keep)
    if len(kept) > 2 and layout.names and _TOTAL.fullmatch(first[int(kept[-1])].as_py().strip()):
        above = pc.equal(first, first[int(kept[-1])])
        if pc.sum(above).as_py() == 1:
            notes.append("skipped the closing row of totals")
            kept = kept[:-1]
    if len(kept) and (inside := np.count_nonzero(blank < kept[-1])):
        notes.append(f"skipped {counted(int(inside), 'empty row')}")
    return kept


def _is_blank(column: pa.ChunkedArray) -> np.ndarray:
    return pc.or_(pc.equal(column, ""), pc.ascii_is_space(column)).to_numpy()
