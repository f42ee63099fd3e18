"""Chooses the matrix among a file's variables, and checks it."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import scipy.sparse as sp

from ...errors import InputError, listing, quote

_USUAL_NAMES = ("X", "A", "W", "data", "fea", "features", "embeddings", "Problem.A")


@dataclass
class Stored:
    """A file's matrix, and the vectors stored beside it."""

    matrix: Any
    vectors: dict[str, np.ndarray] = field(default_factory=dict)
    first_id: int = 0  # how the format numbers its rows
    notes: list[str] = field(default_factory=list)


def check_size(shape: tuple[int, int], entries: int) -> None:
    """Every row costs memory, so a shape must be in proportion to what the file holds."""
    if shape[0] > max(2**20, 20 * entries) or shape[1] > max(2**24, 20 * entries):
        raise InputError(
            f"the matrix claims {shape[0]:,} rows and {shape[1]:,} columns for only {entries:,} "
            "entries. Correct its size, or give a graph as an edge list, whose ids may be anything"
        )


def usable(matrix: Any) -> Any:
    if not sp.issparse(matrix):
        return matrix
    check_size(matrix.shape, matrix.nnz)
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)
        # SciPy skips this test if the last pointer is 0, and would then crash.
        if (matrix.indptr[1:] < matrix.indptr[:-1]).any():
            raise ValueError("its index pointers decrease")
    return sp.csr_array(matrix)


def choose(variables: dict[str, Any], name: str | None, first_id: int, notes: list[str]) -> Stored:
    """The matrix that was asked for, else one with a usual name, else the only one."""
    arrays = {
        key: value
        for key, value in variables.items()
        if (sp.issparse(value) or isinstance(value, np.ndarray)) and value.ndim
    }
    numeric = [key for key, value in arrays.items() if value.dtype.kind in "biufc"]
    matrices = [key for key in numeric if arrays[key].ndim > 1 and arrays[key].shape[1] > 1]
    matrices = matrices or numeric
    if not matrices:
        raise InputError("the file holds no array of numbers")
    if name is None:
        name = next((key for key in _USUAL_NAMES if key in matrices), None)
        if name is None and len(matrices) == 1:
            name = matrices[0]
    if name not in numeric or name is None:
        raise InputError(f"choose a matrix with --array. The file has {listing(matrices)}")
    if len(matrices) > 1:
        notes.append(f"took the matrix {quote(name)}")
    vectors = {
        key: value.ravel()
        for key, value in arrays.items()
        if key != name and isinstance(value, np.ndarray) and value.size == len(value)
    }
    return Stored(usable(arrays[name]), vectors, first_id, notes)
