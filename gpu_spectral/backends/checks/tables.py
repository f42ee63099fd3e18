"""Cases for the primitives on sparse tables."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from ..protocol import Csr
from .case import FLOATS, Case, as_csr, whole

_ROWS, _COLUMNS = 300, 120


def cases(rng: np.random.Generator) -> Iterator[Case]:
    # The first columns are in nearly every row.
    dense = whole(rng, (_ROWS, _COLUMNS)) * (rng.random((_ROWS, _COLUMNS)) < 1 / np.arange(1, 121))
    order = rng.permutation(_ROWS).astype(np.int32)
    starts = np.array([0, 1, 4, 40, 250])
    for dtype in FLOATS:
        table = as_csr(dense, dtype)
        yield Case("row_hashes", (table, 0.25))
        yield Case("take_rows", (table, order[:50]))
        yield Case("row_totals", (table,))
        yield Case("row_totals", (table, whole(rng, _COLUMNS, np.float64)))
        yield Case("row_norms", (table, 1))
        yield Case("row_norms", (table, 2))
        yield Case("earlier_products", (table, order))
        yield Case("split_columns", (table, order[:250], starts), view=_row_products)
        links = as_csr(np.tile(dense, 3)[:, :_ROWS], dtype)
        yield Case("earlier_sums", (links, order))
        yield Case("take_blocks", (links, order[:250], starts))


def _row_products(table: Csr) -> np.ndarray:
    rows = sp.csr_array((table.data, table.indices, table.indptr), table.shape)
    return (rows @ rows.T).toarray()
