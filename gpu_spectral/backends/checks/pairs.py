"""Cases for the primitives over all pairs of rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .. import CPU
from ..protocol import LEAF_ROWS, DType
from ..protocol.pairs import Cells, PairRule
from .case import FLOATS, Case, whole

_ROWS = 3 * LEAF_ROWS
_GAUSSIAN = PairRule("sqeuclidean", 0.5)


def _cells(rng: np.random.Generator, dtype: DType) -> Cells:
    points = whole(rng, (_ROWS // LEAF_ROWS, 3, LEAF_ROWS), np.float64)
    boxes = points.min(axis=2), points.max(axis=2), np.full(len(points), np.inf)
    return Cells(points.astype(dtype), whole(rng, _ROWS, dtype), *boxes)


def _table_cases(rng: np.random.Generator) -> Iterator[Case]:
    nodes = np.arange(_ROWS, dtype=np.int32)
    for dtype in FLOATS:
        rows, center = whole(rng, (_ROWS, 3), np.float64), whole(rng, 3, np.float64)
        yield Case("to_cells", (rows, rng.permutation(nodes), center, dtype))
        yield Case("write_out", (_GAUSSIAN, _cells(rng, dtype), _ROWS - 5))
        yield Case("take_square", (whole(rng, (9, 9), dtype), whole(rng, 9, dtype), nodes[:20] % 7))
        points = np.abs(_cells(rng, dtype).points)
        yield Case("tabulate", ("chi2", 0.5, points))
        table = CPU.pairs.tabulate("manhattan", 0.5, points)
        yield Case("take", (table, rng.permutation(nodes)[:40], rng.permutation(nodes)))
        block = whole(rng, (_ROWS, 1), np.float32)
        yield Case(
            "multiply", (_GAUSSIAN, replace(_cells(rng, np.float32), table=table), block, None)
        )


def cases(rng: np.random.Generator) -> Iterator[Case]:
    yield from _table_cases(rng)
    for dtype, width, rule in (
        (np.float32, 1, _GAUSSIAN),
        (np.float32, 8, PairRule("manhattan", 0.5, degree=2)),
        (np.float32, 11, PairRule("power", 0.5, 1.0, 3)),
        (np.float32, 40, _GAUSSIAN),
        (np.float64, 1, _GAUSSIAN),
        (np.float64, 20, PairRule("tanh", 0.5)),
    ):
        queries = _cells(rng, dtype) if width > 16 else None
        yield Case(
            "multiply", (rule, _cells(rng, dtype), whole(rng, (_ROWS, width), dtype), queries)
        )
    labels = np.arange(_ROWS, dtype=np.int32)
    yield Case("lowest_link", (PairRule("sqeuclidean", 999.0), _cells(rng, np.float64), labels))
    tree = CPU.search.build_tree(whole(rng, (100, 3), np.float64))
    yield Case("count_within", (tree, tree.points, np.full(100, 2.0), "sqeuclidean"))
    yield Case("count_within", (tree, None, np.full(100, 9.0), "sqeuclidean"))
    pairs = rng.integers(50, size=(2, 300), dtype=np.int32)
    yield Case("squared_distances", (tree.points, tree.points[50:], *pairs))
    within: tuple[Any, ...] = tree, tree.points, np.full(100, 2.0)
    counts = CPU.pairs.count_within(tree, tree.points, within[2], "manhattan")
    slots = np.zeros(counts.sum(), np.int32), np.zeros(counts.sum())
    rows = np.repeat(np.arange(100), counts)

    def by_row(filled: tuple[np.ndarray, ...]) -> tuple[np.ndarray, ...]:
        order = np.lexsort((filled[-2], rows))
        return filled[-2][order], filled[-1][order]

    yield Case(
        "list_within", (*within, "manhattan", np.cumsum(counts) - counts, *slots), view=by_row
    )
