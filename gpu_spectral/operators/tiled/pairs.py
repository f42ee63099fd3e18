"""What a tiled graph needs to know about its pairs of rows, however they are measured."""

import math
from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from ...backends import LEAF_ROWS, Array, Backend, Csr, DType
from ...backends.protocol.pairs import Cells, PairRule
from ...numerics.indexing import inverse_permutation

FLOAT32_RANGE = 1e15


def is_moderate(size: float, degree: float = 1) -> bool:
    """Whether float32 has room for products and sums of size^degree."""
    return size > 0 and abs(math.log(size)) * degree < math.log(FLOAT32_RANGE)


def filled_up(backend: Backend, rows: Array) -> Array:
    """The rows, with the last one repeated to the end of its cell."""
    xp, size = backend.xp, len(rows)
    return rows[xp.minimum(xp.arange(size + -size % LEAF_ROWS), size - 1)]


class Pairs(ABC):
    """All that stays the same when a graph is scaled. Subclasses are dataclasses."""

    backend: Backend
    rule: PairRule

    @property
    @abstractmethod
    def order(self) -> Array:
        """The int32 rows, in the order of the cells."""

    @property
    @abstractmethod
    def suits_float32(self) -> bool:
        """Whether products may be computed in float32."""

    @abstractmethod
    def contents(self, dtype: DType) -> tuple[Array, Array | None]:
        """`Cells.points` and `Cells.table`, in the rows' own order."""

    def plain_cells(self, offsets: Array, dtype: DType) -> Cells:
        """In the rows' own order, with nothing out of reach."""
        xp, (points, table) = self.backend.xp, self.contents(dtype)
        box, reach = xp.zeros(points.shape[:2]), xp.zeros(len(points))
        return Cells(points, self.padded(offsets, dtype), box, box, reach, table)

    def cells(self, offsets: Array, dtype: DType, cutoff_only: bool = False) -> Cells:
        """In `order`. A pair is skipped only if it is lost in rounding both rows' degrees."""
        return self.plain_cells(offsets, dtype)

    def product_type(self, dtype: DType) -> DType:
        return np.float32 if dtype == np.float32 and self.suits_float32 else np.float64

    @abstractmethod
    def restrict(self, rows: Array) -> "Pairs":
        """The pairs among these int32 rows."""

    @property
    @abstractmethod
    def is_searchable(self) -> bool:
        """Whether weights decay, and `nearest` can find the greatest."""

    @abstractmethod
    def nearest(self, k: int) -> tuple[Array, Array]:
        """The k least bases from each row to the others, in float64, and their int32 rows."""

    @cached_property
    def row_at(self) -> Array:
        """The row at each place in the cells."""
        return filled_up(self.backend, self.order)

    @cached_property
    def place_of(self) -> Array:
        return inverse_permutation(self.backend, self.order)

    def padded(self, offsets: Array, dtype: DType) -> Array:
        """`Cells.offsets`, from those of the rows in the cells' order."""
        filler = self.backend.xp.full(-len(offsets) % LEAF_ROWS, -math.inf, dtype)
        return self.backend.xp.concatenate([offsets.astype(dtype, copy=False), filler])

    def to_dense(self, offsets: Array, dtype: DType) -> Array:
        """All the weights, with a zero diagonal."""
        cells = self.plain_cells(offsets, self.product_type(dtype))
        matrix = self.backend.pairs.write_out(self.rule, cells, len(offsets))
        return matrix.astype(dtype, copy=False)

    def lowest_links(self, rule: PairRule, labels: Array) -> Array:
        """The least label among each place and those that it has weight to under the rule."""
        cells = self.cells(self.backend.xp.zeros(len(self.order)), np.float64, cutoff_only=True)
        filler = self.backend.xp.zeros(len(self.row_at) - len(labels), "int32")
        padded = self.backend.xp.concatenate([labels, filler])
        return self.backend.pairs.lowest_link(rule, cells, padded)[: len(labels)]

    @cached_property
    def roots(self) -> Array:
        """Each component joins the lowest that it touches, which ends in O(log n) rounds."""
        backend, xp, size = self.backend, self.backend.xp, len(self.order)
        labels = xp.arange(size, dtype="int32")
        for _ in range(size):
            lowest = self.lowest_links(self.rule, labels)
            if not bool((lowest < labels).any()):
                break
            joined = labels.copy()
            xp.minimum.at(joined, labels, lowest)
            joins = Csr(xp.arange(size + 1), joined, xp.ones(size, "float32"), (size, size))
            labels = backend.graphs.components(joins)
        first = xp.full(size, size, "int32")
        xp.minimum.at(first, labels, self.order)
        return first[labels][self.place_of]
