"""Works out a text table's separator."""

import re
from collections import Counter
from itertools import compress

from ...errors import InputError, quote
from ..cells import is_number
from .records import Record, is_comment, split, usual_width

_SEPARATORS = ("\t", ";", ",", "|", " ")  # the earlier wins a tie; " " is any run of blanks


def best_split(lines: list[str], separator: str | None) -> tuple[str, list[Record]]:
    """The separator, and the records with the comments left blank."""
    # A marker that runs into a word may belong to an id, such as a hashtag or a colour.
    doubtful = {at for at, line in enumerate(lines) if re.match(r"[#%]\w", line)}
    content = ["" if is_comment(line) else line for line in lines]
    if sum(bool(line.strip()) for line in content) < 2:
        content = [lines[at] if at in doubtful else line for at, line in enumerate(content)]
    if separator is None:
        separator = max(_SEPARATORS, key=lambda mark: _merit(split(content, mark)))
        if separator == " " and _is_tabbed(split(content, "\t")):
            separator = "\t"
    filled = [row for row in split(content, separator) if row.filled]
    if not filled:
        raise InputError("the file has no rows, only blank lines and comments")
    width = usual_width(filled)
    for at in doubtful:
        if [len(row.cells) for row in split([lines[at]], separator)] == [width]:
            content[at] = lines[at]
    rows = split(content, separator)
    if separator == "\t" and _has_doubled_tabs(rows):
        rows = [Record(row.line, row.end, [cell for cell in row.cells if cell]) for row in rows]
    return separator, rows


def _has_doubled_tabs(rows: list[Record]) -> bool:
    """Whether rows agree better on their filled cells than on their fields."""
    rows = [row for row in rows if row.filled]
    fields = Counter(len(row.cells) for row in rows)
    filled = Counter(row.filled for row in rows)
    return max(filled.values(), default=0) > max(fields.values(), default=0)


def _is_tabbed(rows: list[Record]) -> bool:
    """Whether tabs give even rows in which any spaces are inside text, as in "Sample 1"."""
    rows = [row for row in rows if row.filled]
    width = usual_width(rows)
    even = [row for row in rows if len(row.cells) == width]
    spaced = (cell for row in even for cell in row.cells if " " in cell)
    numbers = any(all(map(is_number, cell.split())) for cell in spaced)
    return width > 1 and len(even) > 0.9 * len(rows) and not numbers


def _merit(rows: list[Record]) -> float:
    """A separator is right if it gives rows of one width, and better if it leaves numbers whole."""
    rows = [row for row in rows if row.filled]
    if not rows:
        return 0.0
    width = usual_width(rows)
    cells = [cell for row in rows if len(row.cells) == width for cell in row.cells[:50]]
    digits = [sum(map(str.isdigit, cell)) for cell in cells]
    numbers = sum(compress(digits, map(is_number, cells))) / max(1, sum(digits))
    if width == 1:
        return 0.3 * numbers
    if 2 * sum(cell.endswith((",", ";")) for cell in cells) > len(rows):
        return 0.0  # these are the blanks after another separator
    agreement = sum(len(row.cells) == width for row in rows) / len(rows)
    return agreement * (0.5 + numbers)


def refuse_lone_column(above: list[Record], first: Record, body: list[Record]) -> None:
    """Two columns of whole numbers could be one column with decimal commas."""
    lines = [",".join(row.cells) for row in body]
    if not all(re.fullmatch(r"-?\d+,\d+(e[-+]\d+)?", line) for line in lines):
        return
    if above and above[-1].end == first.line and len(above[-1].cells) == 1:
        sign = f"line {above[-1].line + 1} has one name above two fields"
    elif odd := [line for line in lines if re.search(r"^-0,|,0\d|e", line)]:
        sign = f"{quote(odd[0])} looks like one number"
    else:
        return
    raise InputError(
        f"{sign}. Pass --sep ';' if this is one column with decimal commas, or else --sep ,"
    )
