"""From the text of a CSV, TSV or whitespace table to its columns."""

import re
from dataclasses import dataclass

import pyarrow.compute as pc

from ...errors import InputError
from ..cells import decimal_mark
from ..table import Table
from .body import parse_body
from .counts import check_short_lines, starts_with_counts
from .layout import find_layout
from .records import first_lines
from .rows import real_rows, swallowing_row, with_missing_rows

_ATTRIBUTES = re.compile(
    rb" \{(?:[^\n]*?'weight': (?:np\.\w+\()?([^,})]+))?[^\n]*\}$", re.MULTILINE
)
_CLOSING_COMMENT = re.compile(rb"(?m)^([-+.\d][-+.\deE \t,]*?)[ \t]+# .*$")
_EDGE_COMMENT = re.compile(rb'(?m)^([^\s,;|"]+(?:[ \t]+[^\s,;|"#]+){1,2})[ \t]+# [^,;|\t\n]*$')


@dataclass(frozen=True)
class Dialect:
    """What the user has said about a text file. None leaves it to be worked out."""

    separator: str | None = None
    decimal: str | None = None
    header: bool | None = None


def parse_table(data: bytes, dialect: Dialect, is_graph: bool) -> Table:
    """Every cell stays text, so that ids keep their spelling and a stray word keeps its line."""
    data = _without_endings(data, is_graph)
    lines = first_lines(data)
    layout = find_layout([line.decode() for line in lines], dialect.separator, dialect.header)
    offset = sum(len(line) + 1 for line in lines[: layout.start])
    block = 8 * max(2**19, *map(len, lines))
    if not is_graph:
        data = with_missing_rows(data, offset, layout)
    columns, skipped = parse_body(data, offset, layout, block)

    notes = list(layout.notes)
    kept = real_rows(columns, layout, notes)
    if not len(kept):
        raise InputError("the file has a header but no rows")
    everything = columns
    if len(kept) < len(columns[0]):
        columns = [column.take(kept) for column in columns]

    def locate(row: int) -> str:
        record = int(kept[row])
        line = record + 1
        for number in skipped:
            line += number <= line
        breaks = (pc.count_substring(column[:record], "\n") for column in everything)
        return f"line {layout.start + line + sum(pc.sum(count).as_py() or 0 for count in breaks)}"

    if columns[-1][-1].as_py().endswith("\n"):
        raise InputError(f"{locate(len(kept) - 1)} opens a quote that is never closed")
    spans_lines = b'"' in data and data.count(b"\n", offset) > len(everything[0]) + len(skipped)
    if spans_lines and (swallowing := swallowing_row(columns, layout)) is not None:
        raise InputError(
            f"{locate(swallowing)} opens a quote that runs over the rows below. Close or remove it"
        )
    check_short_lines(layout, columns, is_graph)
    if dialect.header is None and layout.is_bare and starts_with_counts(columns, locate, is_graph):
        notes.append(f"took {locate(0)} for the counts of what follows")
        columns, kept = [column[1:] for column in columns], kept[1:]
    decimal = dialect.decimal or decimal_mark(layout.cells)
    if decimal == ",":
        notes.append("decimal commas")
    elif layout.separator == ",":
        decimal = "."
    names = layout.names or [""] * layout.width
    has_header = True if layout.names else dialect.header
    if not has_header:
        notes.append("no header")
    return Table(names, columns, len(kept), None, locate, decimal, has_header, notes=notes)


def _without_endings(data: bytes, is_graph: bool) -> bytes:
    """A row may end in a comment, and NetworkX ends an edge with a dictionary, with its weight."""
    if is_graph and data.endswith(b"}\n"):
        weighted = b"'weight':" in data
        data = _ATTRIBUTES.sub(lambda found: b" " + (found[1] or b"1") if weighted else b"", data)
    if b"#" in data and (b" # " in data or b"\t# " in data):
        data = _CLOSING_COMMENT.sub(rb"\1", data)
        data = _EDGE_COMMENT.sub(rb"\1", data) if is_graph else data
    return data
