"""Tells a row of names from a row of values."""

from itertools import pairwise

from ..cells import is_missing, is_number, words
from .records import Record, split
from .units import is_units

SOURCE_WORDS = frozenset(["source", "src", "from", "start", "head", "origin", "parent"])
TARGET_WORDS = frozenset(["target", "dst", "dest", "to", "end", "tail", "destination", "child"])


def lead(cells: list[str], numeric: list[int]) -> int:
    """Numbers less words, in the columns that hold numbers."""
    present = [cells[column] for column in numeric if not is_missing(cells[column])]
    return 2 * sum(map(is_number, present)) - len(present)


def could_name(row: Record, body: list[Record], numeric: list[int]) -> bool:
    # R leaves out the name of its first column, and some exports end only the header, or only
    # the rows, with a separator.
    width = len(body[0].cells)
    cells = row.cells[:width] if not any(row.cells[width:]) else row.cells
    if len(cells) == width - 1 and width > 2:
        cells = ["", *cells]
    if len(cells) != width or 2 * row.filled < width:
        return False
    if width == 2 and any(_share_a_node(cells, other.cells) for other in body if other is not row):
        return False  # an edge between named nodes, above others that are numbered
    if lead(cells, numeric) < 0:
        return True
    return row.filled > 2 and _counts_up([cells[column] for column in numeric])


def _share_a_node(edge: list[str], other: list[str]) -> bool:
    return bool(edge[0] and edge[0] == other[1]) or edge[1] == other[0]


def _steps(cells: list[str]) -> list[float]:
    try:
        return [high - low for low, high in pairwise(float(cell) for cell in cells if cell)]
    except ValueError:
        return []


def _counts_up(cells: list[str]) -> bool:
    steps = _steps(cells)
    return bool(steps) and steps[0] > 0 and len(set(steps)) == 1


def has_numbered_columns(first: Record, others: list[Record], numeric: list[int]) -> bool:
    """Whether a row of numbers is a header all the same: 0, 1, 2, or years, or wavelengths."""
    labels = [row.cells[0] for row in others]
    if not first.cells[0] and len(labels) > 1 and first.cells[1 : len(labels) + 1] == labels:
        return True  # an adjacency matrix
    cells = [first.cells[column] for column in numeric]
    below = [[row.cells[column] for column in numeric] for row in others]
    labelled = not is_number(first.cells[0]) and (
        not first.cells[0] or 0 in numeric or first.cells[0].lower() in ("id", "name")
    )
    if labelled and 0 in numeric:
        cells, below = cells[1:], [row[1:] for row in below]
    steps = _steps(cells)
    if not steps or min(steps) <= 0 or not below:
        return False
    if not all(cell.isdigit() for cell in cells if cell):
        return len(cells) >= 8 and not any(min(_steps(row), default=0) > 0 for row in below)
    if not _counts_up(cells) or (2 * sum(map(_counts_up, below)) > len(below) and len(cells) > 2):
        return False
    telling = len(cells) >= 6 or (len(cells) >= 4 and (cells[0] == "0" or len(cells[0]) == 4))
    fractions = all(
        2 * sum(not cell.lstrip("-").isdigit() for cell in column) > len(below)
        for column in zip(*below, strict=True)
    )
    return labelled or telling or (fractions and (steps[0] == 1 or len(cells) > 2))


def names_endpoints(cells: list[str]) -> bool:
    """Whether a row among text ids is a header: source and target, or gene1 and gene2."""
    named = [words(cell) for cell in cells if cell]
    found = {word for name in named for word in name}
    if found & SOURCE_WORDS and found & TARGET_WORDS:
        return True
    return len(named) > 1 and named[0][-1:] + named[1][-1:] in (["u", "v"], ["i", "j"])


def commented_names(lines: list[str], separator: str, width: int) -> list[str] | None:
    """NumPy and SNAP put the names in the last comment, unless units follow them."""

    def names_in(line: str) -> list[str] | None:
        texts = [line[1:].lstrip(" "), line] if line.startswith(("#", "%")) else []
        found = (row.cells for text in texts for row in split([text], separator))
        fitting = (cells for cells in found if len(cells) == width)
        return next((cells for cells in fitting if 2 * sum(map(is_number, cells)) < width), None)

    before, last = map(names_in, ["", "", *filter(str.strip, lines)][-2:])
    return before if before and last and is_units(last) else last
