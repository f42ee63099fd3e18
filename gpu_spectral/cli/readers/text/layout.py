"""Works out where a text table's header and first row are."""

import re
from collections import Counter
from dataclasses import dataclass

from ...errors import counted
from ..cells import is_missing, is_number
from .header import commented_names, could_name, has_numbered_columns, lead, names_endpoints
from .records import Record, usual_width
from .separator import best_split, refuse_lone_column
from .units import is_rule, is_units


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str] | None
    width: int
    start: int  # how many lines lie above the first row
    cells: list[str]  # a sample
    notes: list[str]  # on the lines that were passed over
    is_bare: bool  # whether no header stands above the rows, except in a comment
    short_lines: list[Record]  # above the rows, of numbers, and of another width


def find_layout(lines: list[str], separator: str | None, header: bool | None) -> Layout:
    is_guess = separator is None
    separator, rows = best_split(lines, separator)
    filled = [row for row in rows if row.filled]
    width = usual_width(filled)
    body = [row for row in filled if len(row.cells) == width]
    numeric = [column for column in range(width) if _is_numeric(body[len(body) > 1 :], column)]
    rowlike = (row for row in body if (lead(row.cells, numeric) > 0 if numeric else row.filled > 1))
    first = next(rowlike, body[0])
    above = [row for row in filled if row.line < first.line]
    units = [row for row in above if header is not False and _is_units(row, width, numeric)]

    if header is False:
        named = []
    elif not numeric:
        uses = Counter(cell for row in filled for cell in row.cells)
        named = [row for row in filled[:10] if names_endpoints(row.cells)]
        named = [row for row in named if uses[row.cells[0]] == 1]
    else:
        named = [row for row in above if could_name(row, body, numeric)]
        if not named and has_numbered_columns(first, body[1:], numeric):
            named = [first]
    if header and not named:
        named = [body[0]]

    names, short_lines = None, []
    if named:
        top = _fullest(named, rows, units, lower_wins=len(numeric) > 1)
        names, start = _padded(top, body, width), top.end
        for row in above:
            if row.line >= start:
                if row not in units:
                    break
                start = row.end
    else:
        start = min(row.line for row in body if row.line >= _block_start(rows, first))
        if header is not False:
            names = commented_names(lines[:start], separator, width)
        short_lines = [row for row in above if row.line < start and numeric and _is_numbers(row)]
        if is_guess and separator == "," and width == 2:
            refuse_lone_column(above, first, body)
    if names and re.match(r"[#%]\w", names[0]):
        names = [names[0][1:], *names[1:]]
    passed = Counter(
        "units row" if row in units else "count line" if row in short_lines else "title line"
        for row in filled
        if row.line < start and not (named and row is top)
    )
    notes = [f"skipped {counted(count, kind)}" for kind, count in passed.items()]
    cells = [cell for row in body if row.line >= start for cell in row.cells]
    return Layout(separator, names, width, start, cells, notes, not named, short_lines)


def _fullest(
    named: list[Record], rows: list[Record], units: list[Record], lower_wins: bool
) -> Record:
    """Blank lines set a title apart. Below the last of them, the fullest row has the names.

    A tie goes to the lower, unless that could be a row with one stray word.
    """
    block = _block_start(rows, named[-1])
    named = [row for row in named if row.line >= block]
    # Names may look like units, as t and m do, so the upper row is the last to be ruled out.
    plain = [row for row in named if row not in units or (row is named[0] and not lower_wins)]
    return max(plain[:: -1 if lower_wins else 1] or named[:1], key=_distinct_cells)


def _is_units(row: Record, width: int, numeric: list[int]) -> bool:
    if is_rule(row.cells, has_text=len(numeric) < width):
        return True
    return is_units([row.cells[at] for at in numeric] if len(row.cells) == width else row.cells)


def _is_numbers(row: Record) -> bool:
    return 2 * sum(map(is_number, row.cells)) > row.filled


def _is_numeric(rows: list[Record], column: int) -> bool:
    cells = [row.cells[column] for row in rows if not is_missing(row.cells[column])]
    return bool(cells) and 2 * sum(map(is_number, cells)) >= len(cells)


def _padded(header: Record, body: list[Record], width: int) -> list[str]:
    if len(header.cells) >= width:
        return header.cells[:width]
    return ["", *header.cells] if any(row.cells[-1] for row in body) else [*header.cells, ""]


def _distinct_cells(row: Record) -> int:
    return len(set(filter(None, row.cells)))


def _block_start(rows: list[Record], row: Record) -> int:
    return max(
        (blank.end for blank in rows if blank.line < row.line and not blank.filled), default=0
    )
