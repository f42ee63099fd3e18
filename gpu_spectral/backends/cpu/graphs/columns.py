"""The order of the columns within each row, where matrices meet SciPy's."""

import numpy as np

from ...protocol import Array, Csr
from ..jit import kernel
from ..simd import at
from .entries import over_rows

_SHORT_ROW = 48  # insertion is the fastest sort up to here


@kernel
def _sort_short_rows(start: int, stop: int, indptr: Array, indices: Array, data: Array) -> bool:
    is_sorted = True
    for row in range(start, stop):
        first, end = indptr[row], indptr[row + 1]
        for entry in range(first + 1, end):
            column, value, slot = at(indices, entry), at(data, entry), entry
            while slot > first and at(indices, slot - 1) > column:
                indices[np.uint64(slot)] = at(indices, slot - 1)
                data[np.uint64(slot)] = at(data, slot - 1)
                slot -= 1
            indices[np.uint64(slot)], data[np.uint64(slot)] = column, value
            if entry - slot > _SHORT_ROW:
                is_sorted = False
                break
    return is_sorted


def sort_short_rows(matrix: Csr) -> bool:
    """Sort in place, leaving rows that are far out of order. True if there was none."""
    return all(over_rows(_sort_short_rows, matrix))


@kernel
def has_distinct_columns(indptr: Array, indices: Array, columns: int) -> bool:
    seen = np.zeros(columns, np.int32)
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            column = np.uint64(at(indices, entry))
            if seen[column] == row + 1:
                return False
            seen[column] = row + 1
    return True
