"""A graph stored as a dense matrix."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..backends import Array, Backend, DType
from ..numerics.indexing import inverse_permutation
from .base import Affinity, finish_product

_BAND_VALUES, _MOST_BANDS = 2**17, 64


@dataclass(eq=False)
class DenseGraph(Affinity):
    backend: Backend
    matrix: Array = field(repr=False)  # symmetric, with a zero diagonal
    loops: Array = field(repr=False)

    @classmethod
    def of(cls, backend: Backend, matrix: Array) -> "DenseGraph":
        """Take over a symmetric matrix, whose diagonal is cleared in place."""
        loops = matrix.diagonal().astype("float64")
        backend.xp.fill_diagonal(matrix, 0)
        return cls(backend, matrix, loops)

    @property
    def dtype(self) -> DType:
        return self.matrix.dtype

    @property
    def cost(self) -> float:
        return self.size

    @cached_property
    def degrees(self) -> Array:
        return self.matrix.sum(axis=1, dtype="float64")

    def multiply(self, block: Array, **terms: Any) -> Array:
        return finish_product(self.backend.blocks.matmul(self.matrix, block), block, **terms)

    def _bands(self) -> list[slice]:
        step = max(1, _BAND_VALUES // self.size, self.size // _MOST_BANDS)
        return [slice(first, first + step) for first in range(0, self.size, step)]

    def scaled(self, factors: Array, dtype: DType, gain: float = 1.0) -> "DenseGraph":
        xp = self.backend.xp
        matrix = xp.empty(self.matrix.shape, dtype)
        for rows in self._bands():
            part = self.matrix[rows] * (factors[rows, None] * gain)
            xp.multiply(part, factors, out=matrix[rows])
        return DenseGraph(self.backend, matrix, self.loops * gain * factors * factors)

    def restrict(self, rows: Array) -> "DenseGraph":
        backend, zeros = self.backend, self.backend.xp.zeros(self.size, self.dtype)
        matrix = backend.pairs.take_square(self.matrix, zeros, backend.to_device(rows, "int32"))
        return DenseGraph(backend, matrix, self.loops[rows])

    def earlier_weights(self, order: Array) -> Array:
        rank = inverse_permutation(self.backend, order)
        weights = self.backend.xp.empty(self.size)
        for rows in self._bands():
            earlier = self.matrix[rows] * (rank < rank[rows, None])
            weights[rows] = earlier.sum(axis=1, dtype="float64")
        return weights[order]

    def component_roots(self) -> Array:
        return self.backend.graphs.dense_components(self.matrix)

    def to_dense(self) -> Array:
        return self.matrix.copy()
