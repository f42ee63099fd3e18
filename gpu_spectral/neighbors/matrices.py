"""The matrix of all distances between the rows of two tables."""

from dataclasses import replace

from ..backends import Array, Backend, Csr, DType
from .density import densified, is_wide
from .metrics import Space, fit_space, require_resolvable, sized_space
from .sparse import BAND_VALUES, SparseIndex, sparse_points

# Data whose largest value is within these needs no scaling, nor do its distances afterwards.
_UNSCALED = 1, 2.0**30


def distance_matrix(
    backend: Backend, metric: str, left: Array | Csr, right: Array | Csr, size: float, dtype: DType
) -> Array:
    """`size` is the largest absolute value on either side."""
    backend.require_bytes(
        left.shape[0] * right.shape[0] * dtype.itemsize,
        f"A {left.shape[0]:,} × {right.shape[0]:,} distance matrix",
        "Pass fewer rows at a time, or use nearest_neighbors.",
    )
    if is_wide(left) or is_wide(right):
        space = _unscaled(sized_space(metric, size, "float64"), size)
        return _between_sparse(backend, space, left, right, dtype)
    sides = [densified(backend, side) for side in ([left] if right is left else [left, right])]
    space = _unscaled(fit_space(backend, metric, *sides, size=size), size)
    space = replace(space, dtype=max(space.dtype, dtype))
    require_resolvable(backend, metric, max(sides, key=len), size, space.dtype)
    if space.metric == "cosine" or space.scale != 1:
        sides = [space.points(backend, side) for side in sides]
    sides = [side.astype(space.dtype, copy=False) for side in sides]
    return space.distances(backend, backend.search.pairwise(sides[0], sides[-1], space.norm))


def _unscaled(space: Space, size: float) -> Space:
    return replace(space, scale=1.0) if _UNSCALED[0] <= size <= _UNSCALED[1] else space


def _between_sparse(
    backend: Backend, space: Space, left: Array | Csr, right: Array | Csr, dtype: DType
) -> Array:
    xp, rows, count = backend.xp, left.shape[0], right.shape[0]
    index = SparseIndex(backend, sparse_points(backend, space, right), space)

    def measure(band: Array | None) -> Array:
        return space.distances(backend, index.distances(sparse_points(backend, space, left, band)))

    # A float64 result needs no copy if there is room to redo every pair beside it.
    if rows * count <= BAND_VALUES or (
        dtype == "float64" and 64 * rows * count < backend.free_bytes()
    ):
        return measure(None)
    out, step = xp.empty((rows, count), dtype), max(1, BAND_VALUES // count, rows // 32)
    for first in range(0, rows, step):
        out[first : first + step] = measure(
            xp.arange(first, min(first + step, rows), dtype="int32")
        )
    return out
