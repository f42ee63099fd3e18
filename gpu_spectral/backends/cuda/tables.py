"""Sparse tables on the GPU."""

import numpy as np

from ..protocol import Array, Csr
from .assembly import entry_rows
from .launch import FLOATS, WARP, Kernel, floor_power_of_two
from .runtime import cp
from .segments import running_sums
from .spans import stable_order, sum_spans

_HASH_ROWS = Kernel("tables.cu", "hash_sparse_rows", FLOATS)
_COPY_ROWS = Kernel("tables.cu", "copy_rows", FLOATS)
_ENTRY_TERMS = Kernel("tables.cu", "entry_terms", FLOATS)
_EARLIER_TERMS = Kernel("tables.cu", "earlier_terms")


def row_hashes(table: Csr, scale: float) -> Array:
    rows = table.shape[0]
    out, lanes = cp.empty(rows, np.int64), min(WARP, floor_power_of_two(table.nnz / rows / 2))
    _HASH_ROWS[table.dtype].over(
        rows * lanes, table.indptr, table.indices, table.data, rows, scale, lanes, out
    )
    return out


def take_rows(table: Csr, rows: Array) -> Csr:
    firsts, indptr = table.indptr[rows], cp.zeros(len(rows) + 1, np.int64)
    indptr[1:] = cp.cumsum(table.indptr[1:][rows] - firsts)
    count = int(indptr[-1])
    indices, data = cp.empty(count, np.int32), cp.empty(count, table.dtype)
    _COPY_ROWS[table.dtype].over(
        count, firsts, table.indices, table.data, indptr, len(rows), count, indices, data
    )
    return Csr(indptr, indices, data, (len(rows), table.shape[1]))


def _sum_terms(table: Csr, factors: Array | None, power: int) -> Array:
    terms = cp.empty(table.nnz, np.float64)
    _ENTRY_TERMS[table.dtype].over(
        table.nnz, table.indices, table.data, table.nnz, factors, power, terms
    )
    return sum_spans(terms, None, table.indptr, np.float64)


def row_totals(table: Csr, vector: Array | None = None) -> Array:
    if vector is None:
        return sum_spans(table.data, None, table.indptr, np.float64)
    return _sum_terms(table, vector, 1)


def row_norms(table: Csr, power: int) -> Array:
    return _sum_terms(table, None, power)


def earlier_products(table: Csr, order: Array) -> Array:
    """A running sum down each column, and then a sum along each row."""
    table = take_rows(table, order)
    sources = stable_order(table.indices)
    columns, values = table.indices[sources], table.data[sources].astype(np.float64, copy=False)
    terms = cp.empty(table.nnz, np.float64)
    running = running_sums(values, columns)
    _EARLIER_TERMS.over(table.nnz, columns, values, running, sources, table.nnz, terms)
    return sum_spans(terms, None, table.indptr, np.float64)


def split_columns(table: Csr, rows: Array, starts: Array) -> Csr:
    table = take_rows(table, rows)
    groups = cp.searchsorted(starts, cp.arange(len(rows)), side="right")[entry_rows(table)]
    # Groups already ascend, so a stable sort by column brings each pair's entries together.
    sources = stable_order(table.indices)
    columns, groups = table.indices[sources], groups[sources]
    continues = cp.zeros(table.nnz + 1, np.bool_)
    continues[1:-1] = (columns[1:] == columns[:-1]) & (groups[1:] == groups[:-1])
    opens = continues[1:] & ~continues[:-1]
    numbers = cp.empty(table.nnz, np.int32)
    numbers[sources] = cp.cumsum(opens, dtype=np.int32) * (continues[1:] | continues[:-1]) - 1
    return _renumbered(table, numbers, numbers >= 0, max(int(opens.sum()), 1))


def _renumbered(table: Csr, columns: Array, is_kept: Array, width: int) -> Csr:
    kept = cp.flatnonzero(is_kept)
    indptr = cp.searchsorted(kept, table.indptr).astype(np.int64, copy=False)
    return Csr(indptr, columns[kept], table.data[kept], (table.shape[0], width))


def earlier_sums(links: Csr, ranks: Array) -> Array:
    terms = links.data * (ranks[links.indices] < ranks[entry_rows(links)])
    return sum_spans(terms, None, links.indptr, np.float64)


def take_blocks(links: Csr, rows: Array, starts: Array) -> Csr:
    positions, groups = cp.empty(links.shape[0], np.int32), cp.zeros(links.shape[0], np.int32)
    positions[rows] = own = cp.arange(len(rows), dtype=np.int32)
    groups[rows] = cp.searchsorted(starts, own, side="right")
    taken = take_rows(links, rows)
    is_inside = groups[taken.indices] == groups[rows][entry_rows(taken)]
    return _renumbered(taken, positions[taken.indices], is_inside, len(rows))
