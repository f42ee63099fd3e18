"""Sparse matrices on the GPU."""

from .aggregation import aggregate
from .assembly import (
    dense_symmetrize,
    from_entries,
    is_symmetric,
    matmul,
    row_sums,
    scale,
    symmetrize,
    transpose,
    with_leading_diagonal,
)
from .components import components, dense_components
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
