"""Recognises a first line that gives the size of what follows, such as "nodes edges"."""

import re
from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError, quote
from .layout import Layout
from .records import Record

_WHOLE = r"^[0-9]{1,18}$"
_LEAST_ROWS = 3  # under a line, for its agreement with them to mean something
_TELLING_ROWS = 20  # with fewer, a loose agreement is often chance
_SAMPLE_ROWS = 200
_SPARSEST = 10  # nodes in all for each one that has an edge

Columns = list[pa.ChunkedArray]


def check_short_lines(layout: Layout, columns: Columns, is_graph: bool) -> None:
    """Numbers above the rows, but too few or too many for one, are counts or a broken row."""
    for line in layout.short_lines:
        if not _are_sizes(_counts(line), columns, is_graph):
            raise InputError(
                f"line {line.line + 1} has {len(line.cells)} fields, but the rows below have "
                f"{layout.width}. Complete it, or start it with # if it is not a row"
            )


def starts_with_counts(columns: Columns, locate: Callable[[int], str], is_graph: bool) -> bool:
    """Whether the first row counts the others. If it could also be one of them, the user says."""
    if len(columns[0]) <= _LEAST_ROWS or not _counts(_first_row(columns[:4])):
        return False
    first = _first_row(columns)
    counts, rest = _counts(first), [column[1:] for column in columns]
    if first.filled < len(columns):  # a short line, padded by a spreadsheet
        return _are_sizes(counts, rest, is_graph)
    if is_graph:
        is_counts = _counts_a_graph(counts, rest)
    elif not _are_sizes(counts, rest, is_graph) or len(columns) > 2:
        is_counts = False
    else:
        is_chance = len(rest[0]) < _TELLING_ROWS
        is_counts = None if is_chance or all(_all_whole(column) for column in rest) else True
    if is_counts is None:
        item, items = ("an edge", "nodes and edges") if is_graph else ("a row", "rows and columns")
        raise InputError(
            f"{locate(0)}, {quote(' '.join(first.cells))}, could be {item} or the numbers of "
            f"{items}, and {len(rest[0]):,} rows follow it. Pass --header to skip it, or "
            f"--no-header if it is {item}"
        )
    return is_counts


def _first_row(columns: Columns) -> Record:
    return Record(0, 0, [column[0].as_py().strip() for column in columns])


def _counts(line: Record) -> list[int]:
    """Up to three whole numbers, perhaps between blanks whatever the rows use. Else nothing."""
    cells = " ".join(line.cells).split()
    are_counts = len(cells) <= 3 and all(re.match(_WHOLE, cell) for cell in cells)
    return list(map(int, cells)) if are_counts else []


def _are_sizes(counts: list[int], columns: Columns, is_graph: bool) -> bool:
    rows, width = len(columns[0]), len(columns)
    if counts in ([rows], [rows, width], [rows, width - 1]):  # one column may name the rows
        return True
    if not (is_graph and counts):
        return False
    nodes = _nodes(columns)
    exact = [_counts_edges(count, columns) or count in _node_counts(nodes) for count in counts]
    return any(exact) and all(
        is_exact or _has_room(count, nodes) for count, is_exact in zip(counts, exact, strict=True)
    )


def _counts_a_graph(counts: list[int], columns: Columns) -> bool | None:
    """For a line as wide as an edge. None if it makes sense both ways."""
    if len(counts) < 2:
        return False
    is_shape = len(counts) == 3 and counts[0] == counts[1]  # n n m, as in Matrix Market
    pair = counts[is_shape:][:2]
    for n, m in pair, pair[::-1]:
        if _counts_edges(m, columns) and _has_room(n, nodes := _nodes(columns)):
            has_loops = pc.any(pc.equal(columns[0], columns[1])).as_py()
            is_lone_loop = counts[0] == counts[1] and not has_loops
            rows = len(columns[0])
            is_telling = n == len(nodes) or m == rows > _highest(nodes) or rows >= _TELLING_ROWS
            is_telling &= str(m) not in nodes.to_pylist()
            return True if is_lone_loop or is_telling else None
    # With the wrong number of edges, the file may be cut off. The first rows rule out most edges.
    n, m = pair
    if m <= n + 1 or _highest(_nodes([column[:_SAMPLE_ROWS] for column in columns])) > n:
        return False
    nodes = _nodes(columns)
    return None if n - len(nodes) in (0, 1) and n - _highest(nodes) in (0, 1) else False


def _counts_edges(count: int, columns: Columns) -> bool:
    """Either the count or the rows may take each edge in both directions."""
    rows = len(columns[0])
    if 2 * count == rows and len(columns) > 1:
        return columns[0].sort().equals(columns[1].sort())
    return count in (rows, 2 * rows)


def _node_counts(nodes: pa.Array) -> set[float]:
    return {len(nodes), highest := _highest(nodes), highest + 1}


def _has_room(count: int, nodes: pa.Array) -> bool:
    """Whether a graph of this many nodes could have these among them."""
    least = max(len(nodes), _highest(nodes))
    return count == len(nodes) or least <= count <= _SPARSEST * len(nodes)


def _nodes(columns: Columns) -> pa.Array:
    ends = pa.chunked_array([chunk for column in columns[:2] for chunk in column.chunks])
    return pc.unique(pc.utf8_trim_whitespace(ends))


def _highest(nodes: pa.Array) -> float:
    """Of the nodes that are numbered."""
    numbered = nodes.filter(pc.ascii_is_decimal(nodes))
    return pc.max(numbered.cast(pa.float64())).as_py() or 0


def _all_whole(cells: pa.ChunkedArray) -> bool:
    return pc.all(pc.match_substring_regex(pc.utf8_trim_whitespace(cells), _WHOLE)).as_py()
