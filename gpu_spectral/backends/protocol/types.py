"""The values that cross the backend boundary."""

from dataclasses import dataclass
from typing import Any, Literal

# A NumPy or CuPy array. Primitives take and return C-contiguous arrays on their own device.
type Array = Any
type DType = Any
type Norm = Literal["sqeuclidean", "manhattan"]

LEAF_ROWS = 32

# A neighbour key is an int64: the bits of a non-negative float32 distance above a 32-bit row
# number. Keys therefore sort by distance and then by row, the same way on every backend.
NO_NEIGHBOR = (0x7F800000 << 32) | 0xFFFFFFFF  # distance inf, row -1


@dataclass(frozen=True)
class Csr:
    """A sparse matrix by rows. Columns within a row are distinct, and need not be sorted."""

    indptr: Array  # int64, so that more than 2³¹ entries fit
    indices: Array  # int32
    data: Array  # float32 or float64; stored zeros are allowed and are not edges
    shape: tuple[int, int]

    @property
    def nnz(self) -> int:
        return int(self.indices.shape[0])

    @property
    def dtype(self) -> DType:
        return self.data.dtype


@dataclass(frozen=True)
class KdTree:
    """Rows sorted into cells of `LEAF_ROWS`, under a complete binary tree of bounding boxes.

    With P the number of cells rounded up to a power of two, node 1 is the root, node i has
    children 2i and 2i + 1, and node P + c is cell c. A node with no rows has low = inf,
    high = -inf and first = 2³¹ - 1.
    """

    points: Array  # (n, d) float32 or float64, in cell order
    ids: Array  # (n,) int32, the row that each point was
    low: Array  # (2P, d)
    high: Array  # (2P, d)
    first: Array  # (2P,) int32, the least id below each node, which prunes ties
