"""The operator that solvers, label rules and the tree see in place of a matrix."""

from abc import ABC, abstractmethod
from functools import cached_property
from itertools import pairwise
from typing import Self

from ..backends import Array, Backend, Csr, DType
from ..numerics.indexing import inverse_permutation, number_roots
from ..numerics.segments import Segments

# `earlier_weights` writes out an implicit graph up to this size, and cuts a larger one in parts.
_WRITTEN_NODES = 256
_MOST_PARTS = 8


class Affinity(ABC):
    """A symmetric non-negative matrix W, held as its off-diagonal part and its `loops`.

    Loops cancel in D − W and in every cut, so only volumes ever include them. Subclasses are
    dataclasses, which lets a fitted model be moved between devices field by field.
    """

    backend: Backend
    loops: Array  # (n,) float64, the diagonal of W

    # True if W, loops included, is positive semi-definite; that halves the spectrum to filter.
    is_gram = False

    @property
    def size(self) -> int:
        return len(self.loops)

    @property
    @abstractmethod
    def dtype(self) -> DType:
        """The float type of the blocks that `multiply` takes."""

    @property
    @abstractmethod
    def cost(self) -> float:
        """Multiply-adds for one entry of a product. A costly operator is applied sparingly."""

    @cached_property
    def degrees(self) -> Array:
        """(n,) float64 row sums, without the loops."""
        ones = self.backend.xp.ones(self.size)
        return self.scaled(ones, "float64").multiply(ones[:, None])[:, 0]

    @abstractmethod
    def multiply(
        self,
        block: Array,
        *,
        diagonal: Array | None = None,
        scale: float = 1.0,
        shift: float = 0.0,
        addend: Array | None = None,
        addend_scale: float = 1.0,
        out: Array | None = None,
    ) -> Array:
        """`GraphPrimitives.multiply` with the off-diagonal part as the matrix."""

    @abstractmethod
    def scaled(self, factors: Array, dtype: DType, gain: float = 1.0) -> Self:
        """gain · diag(factors) · W · diag(factors), scaled in float64 and then held as `dtype`."""

    @abstractmethod
    def restrict(self, rows: Array) -> "Affinity":
        """The graph among these distinct int32 rows, in their order."""

    def separate(self, rows: Array, segments: Segments) -> "Affinity":
        """`restrict`, without the links between different segments of the rows."""
        from .block_diagonal import BlockDiagonal  # a subclass, so it cannot be imported first

        return BlockDiagonal.of(self, rows, segments)

    def earlier_weights(self, order: Array) -> Array:
        """Entry p is the float64 weight between node order[p] and the nodes order[:p].

        `order` is an int32 permutation. The cut after p grows by the degree less twice this.
        """
        xp, size = self.backend.xp, self.size
        rank = inverse_permutation(self.backend, order)
        if size <= _WRITTEN_NODES:
            return (self.to_dense() * (rank < rank[:, None])).sum(axis=1, dtype="float64")[order]
        parts = min(_MOST_PARTS, -(-size // _WRITTEN_NODES))
        step = -(-size // parts)
        part, wide = rank // step, self.scaled(xp.ones(size), "float64")
        to_earlier_parts = wide.multiply((part[:, None] < xp.arange(parts)).astype("float64"))
        weights = to_earlier_parts[order, part[order]]
        for first, end in pairwise([*range(0, size, step), size]):
            inside = xp.arange(end - first, dtype="int32")
            weights[first:end] += wide.restrict(order[first:end]).earlier_weights(inside)
        return weights

    @abstractmethod
    def component_roots(self) -> Array:
        """(n,) int32: the lowest node of each node's connected component."""

    @cached_property
    def components(self) -> tuple[int, Array]:
        """The number of components, and int32 labels in order of first appearance."""
        return number_roots(self.backend, self.component_roots())

    def stored(self) -> Csr | None:
        """The off-diagonal part, if it is held as a sparse matrix."""
        return None

    @property
    def has_outline(self) -> bool:
        return self.stored() is not None

    def outline(self) -> "Affinity":
        """If `has_outline`, a stored sparse graph with about the same degrees and weak cuts."""
        return self

    def to_dense(self) -> Array:
        """The off-diagonal part as a new n × n array."""
        return self.multiply(self.backend.xp.eye(self.size, dtype=self.dtype))


def finish_product(
    product: Array,
    block: Array,
    *,
    diagonal: Array | None = None,
    scale: float = 1.0,
    shift: float = 0.0,
    addend: Array | None = None,
    addend_scale: float = 1.0,
    out: Array | None = None,
) -> Array:
    """The rest of `Affinity.multiply` for an operator that cannot fuse it. Reuses `product`."""
    if diagonal is not None:
        product += diagonal[:, None] * block
    if scale != 1:
        product *= float(scale)
    if shift:
        product += float(shift) * block
    if addend is not None:
        product += float(addend_scale) * addend
    if out is None:
        return product
    out[...] = product
    return out
