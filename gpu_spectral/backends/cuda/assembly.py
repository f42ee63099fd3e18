"""Builds sparse matrices by sorting entries, and rescales them."""

from dataclasses import replace
from itertools import pairwise, product

import numpy as np

from ..protocol import Array, Csr, DType
from .launch import FLOATS, Kernel, ceil_div
from .runtime import cp, free_bytes, require_bytes
from .spans import find_starts, stable_order, sum_spans

_ENTRY_ROWS = Kernel("assembly.cu", "entry_rows")
_MAKE_KEYS = Kernel("assembly.cu", "make_keys")
_MIRROR_HALVES = Kernel("assembly.cu", "mirror_halves", FLOATS)
_LEAD_WITH_DIAGONAL = Kernel("assembly.cu", "lead_with_diagonal", FLOATS)
_MARK_RUNS = Kernel("assembly.cu", "mark_runs")
_COLUMNS_OF_RUNS = Kernel("assembly.cu", "columns_of_runs")
_COUNT_PRODUCTS = Kernel("assembly.cu", "count_products")
_EXPAND_PRODUCTS = Kernel("assembly.cu", "expand_products", FLOATS)
_SCALE_ENTRIES = Kernel("assembly.cu", "scale_entries", product(FLOATS, FLOATS))
_SPLIT_DIAGONAL = Kernel("assembly.cu", "split_diagonal", FLOATS)
_CHECKSUM_ASYMMETRY = Kernel("assembly.cu", "checksum_asymmetry", FLOATS)
_CHECK_STRUCTURE = Kernel("assembly.cu", "check_structure")

# A key, a value, their order, and the sort's own copies of keys and order.
_BYTES_TO_MERGE_ENTRY = 56
_MOST_TERMS_AT_ONCE = 2**28
_LEAST_BAND_ROWS = 256


def entries_of(matrix: Csr) -> tuple[Array, Array, Array, int, int]:
    """The first arguments of a kernel that gives each entry a thread."""
    return matrix.indptr, matrix.indices, matrix.data, matrix.shape[0], matrix.nnz


def entry_rows(matrix: Csr) -> Array:
    rows = cp.empty(matrix.nnz, np.int32)
    _ENTRY_ROWS.over(matrix.nnz, matrix.indptr, matrix.shape[0], matrix.nnz, rows)
    return rows


def _make_keys(rows: Array, columns: Array) -> Array:
    keys = cp.empty(len(rows), np.int64)
    _MAKE_KEYS.over(len(rows), rows, columns, len(rows), keys)
    return keys


def _merge(keys: Array, values: Array, shape: tuple[int, int]) -> Csr:
    """The matrix of these entries. Repeats are summed in the order given. This waits once."""
    count = len(keys)
    if count == 0:
        return Csr(cp.zeros(shape[0] + 1, np.int64), cp.empty(0, np.int32), values, shape)
    order = stable_order(keys)
    keys = keys[order]
    marks = cp.empty(count + 1, np.bool_)
    _MARK_RUNS.over(count + 1, keys, count, marks)
    starts = cp.flatnonzero(marks)
    runs = len(starts) - 1
    indices = cp.empty(runs, np.int32)
    _COLUMNS_OF_RUNS.over(runs, keys, starts, runs, indices)
    indptr = find_starts(keys, starts[:runs], shape[0], step=2**32)
    del keys, marks
    return Csr(indptr, indices, sum_spans(values, order, starts, values.dtype), shape)


def from_entries(rows: Array, columns: Array, values: Array, shape: tuple[int, int]) -> Csr:
    return _merge(_make_keys(rows, columns), values, shape)


def adopt_csr(matrix: Csr) -> Csr:
    """A user's matrix, checked, and rebuilt only if it may have repeated entries."""
    rows, columns = matrix.shape
    broken, unsorted = len(matrix.indptr) != rows + 1 or len(matrix.data) != matrix.nnz, False
    if not broken:
        faults = cp.zeros(2, np.int32)
        _CHECK_STRUCTURE.over(
            max(rows, matrix.nnz), matrix.indptr, matrix.indices, rows, columns, matrix.nnz, faults
        )
        broken, unsorted = faults.get()
    if broken:
        raise ValueError(
            f"The sparse input's indptr, indices and data do not form a {rows} × {columns} CSR "
            "matrix. Build it again from its entries."
        )
    if unsorted:
        return from_entries(entry_rows(matrix), matrix.indices, matrix.data, matrix.shape)
    return matrix


def sort_columns(matrix: Csr) -> Csr:
    order = stable_order(_make_keys(entry_rows(matrix), matrix.indices))
    return replace(matrix, indices=matrix.indices[order], data=matrix.data[order])


def transpose(matrix: Csr) -> Csr:
    rows, columns = matrix.shape
    order = stable_order(matrix.indices)
    indptr = find_starts(matrix.indices, order, columns)
    return Csr(indptr, entry_rows(matrix)[order], matrix.data[order], (columns, rows))


def symmetrize(matrix: Csr) -> Csr:
    keys, values = cp.empty(2 * matrix.nnz, np.int64), cp.empty(2 * matrix.nnz, matrix.dtype)
    _MIRROR_HALVES[matrix.dtype].over(matrix.nnz, *entries_of(matrix), keys, values)
    return _merge(keys, values, matrix.shape)


def dense_symmetrize(matrix: Array, tolerance: float) -> tuple[Array, bool]:
    averaged, differs = cp.empty_like(matrix), cp.zeros((), bool)
    step = max(_LEAST_BAND_ROWS, len(matrix) // 16)  # bands keep the temporaries small
    for row in range(0, len(matrix), step):
        rows = slice(row, row + step)
        given, mirrored = matrix[rows], matrix[:, rows].T.copy()
        differs |= (cp.abs(given - mirrored) > tolerance * given).any()
        averaged[rows] = cp.where(given == mirrored, given, given * 0.5 + mirrored * 0.5)
    return averaged, bool(differs)


def with_leading_diagonal(matrix: Csr) -> Csr:
    count = matrix.nnz + matrix.shape[0]
    indices, data = cp.empty(count, np.int32), cp.empty(count, matrix.dtype)
    _LEAD_WITH_DIAGONAL[matrix.dtype].over(count, *entries_of(matrix), indices, data)
    return Csr(matrix.indptr + cp.arange(matrix.shape[0] + 1), indices, data, matrix.shape)


def is_symmetric(matrix: Csr) -> bool:
    if matrix.shape[0] != matrix.shape[1]:
        return False
    checksum = cp.zeros(1, np.uint64)
    _CHECKSUM_ASYMMETRY[matrix.dtype].over(matrix.nnz, *entries_of(matrix), checksum)
    return checksum.item() == 0


def scale(
    matrix: Csr, rows: Array, columns: Array, dtype: DType, keep_diagonal: bool = True
) -> Csr:
    data = cp.empty(matrix.nnz, dtype)
    _SCALE_ENTRIES[matrix.dtype, dtype].over(
        matrix.nnz, *entries_of(matrix), rows, columns, keep_diagonal, data
    )
    return replace(matrix, data=data)


def row_sums(matrix: Csr) -> tuple[Array, Array]:
    rest, diagonal = cp.empty(matrix.nnz, matrix.dtype), cp.zeros(matrix.shape[0], np.float64)
    _SPLIT_DIAGONAL[matrix.dtype].over(matrix.nnz, *entries_of(matrix), rest, diagonal)
    return sum_spans(rest, None, matrix.indptr, np.float64), diagonal


def _bands(indptr: Array, offsets: Array) -> list[tuple[int, int]]:
    """The first row and first term of bands of rows whose terms fit in memory, and the end."""
    rows, terms = len(indptr) - 1, int(offsets[-1])
    at_once = min(_MOST_TERMS_AT_ONCE, max(2**12, free_bytes() // (4 * _BYTES_TO_MERGE_ENTRY)))
    if terms <= at_once:
        return [(0, 0), (rows, terms)]
    first_terms = offsets[indptr]
    cuts = cp.searchsorted(first_terms, cp.arange(1, ceil_div(terms, at_once)) * at_once)
    inner = map(tuple, cp.stack([cuts, first_terms[cuts]], axis=1).tolist())
    return sorted({(0, 0), *inner, (rows, terms)})


def matmul(left: Csr, right: Csr) -> Csr:
    """Lists every term, and merges them, a band of rows at a time."""
    lengths = cp.empty(left.nnz + 1, np.int64)
    _COUNT_PRODUCTS.over(left.nnz + 1, left.indices, left.nnz, right.indptr, lengths)
    offsets = cp.cumsum(lengths)
    del lengths
    bands = []
    for (top, first), (bottom, end) in pairwise(_bands(left.indptr, offsets)):
        count = end - first
        require_bytes(count * _BYTES_TO_MERGE_ENTRY, "A product of sparse matrices")
        keys, values = cp.empty(count, np.int64), cp.empty(count, left.dtype)
        _EXPAND_PRODUCTS[left.dtype].over(
            count,
            *entries_of(left),
            *(right.indptr, right.indices, right.data),
            *(offsets, first, count, top, keys, values),
        )
        bands.append(_merge(keys, values, (bottom - top, right.shape[1])))
        del keys, values
    if len(bands) == 1:
        return bands[0]
    before = np.cumsum([0] + [band.nnz for band in bands[:-1]]).tolist()
    ends = [band.indptr[1:] + count for band, count in zip(bands, before, strict=True)]
    return Csr(
        cp.concatenate([bands[0].indptr[:1], *ends]),
        cp.concatenate([band.indices for band in bands]),
        cp.concatenate([band.data for band in bands]),
        (left.shape[0], right.shape[1]),
    )
