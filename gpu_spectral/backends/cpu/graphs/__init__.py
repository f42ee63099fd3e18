"""Sparse matrices on the CPU."""

from .assembly import from_entries, matmul, symmetrize, transpose
from .dense import dense_symmetrize
from .entries import is_symmetric, row_sums, scale, with_leading_diagonal
from .grouping import aggregate, components, dense_components
from .product import multiply, prepare

__all__ = [
    "aggregate",
    "components",
    "dense_components",
    "dense_symmetrize",
    "from_entries",
    "is_symmetric",
    "matmul",
    "multiply",
    "prepare",
    "row_sums",
    "scale",
    "symmetrize",
    "transpose",
    "with_leading_diagonal",
]
