"""Whether sparse rows stay sparse, and the dense copy of those that do not."""

from ..backends import Array, Backend, Csr
from ..numerics import sparse

# A table this narrow or this full is searched faster as an array, which is then not much larger.
_NARROW = 32
_FULL = 1 / 16


def is_wide(data: Array | Csr) -> bool:
    """Whether to keep the rows sparse."""
    rows, columns = data.shape
    return isinstance(data, Csr) and columns > _NARROW and data.nnz < _FULL * rows * columns


def densified(backend: Backend, data: Array | Csr) -> Array:
    if not isinstance(data, Csr):
        return data
    backend.require_bytes(
        data.shape[0] * data.shape[1] * data.dtype.itemsize,
        f"A dense copy of {data.shape[0]:,} × {data.shape[1]:,} sparse rows",
        "Pass fewer rows at a time.",
    )
    return sparse.to_dense(backend, data)
