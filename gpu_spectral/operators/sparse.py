"""A graph stored as a sparse matrix."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..backends import Array, Backend, Csr, DType
from ..numerics import sparse
from ..numerics.indexing import inverse_permutation
from ..numerics.segments import Segments
from .base import Affinity


@dataclass(eq=False)
class SparseGraph(Affinity):
    backend: Backend
    matrix: Csr = field(repr=False)  # symmetric; anything stored on its diagonal is zero
    loops: Array = field(repr=False)

    @classmethod
    def of(cls, backend: Backend, matrix: Csr) -> "SparseGraph":
        """Take a symmetric matrix with whatever diagonal it has."""
        degrees, loops = backend.graphs.row_sums(matrix)
        if bool(loops.any()):
            ones = backend.xp.ones(len(loops))
            matrix = backend.graphs.scale(matrix, ones, ones, matrix.dtype, keep_diagonal=False)
        graph = cls(backend, matrix, loops)
        graph.degrees = degrees
        return graph

    @property
    def dtype(self) -> DType:
        return self.matrix.dtype

    @property
    def cost(self) -> float:
        return self.matrix.nnz / self.size

    @cached_property
    def degrees(self) -> Array:
        return self.backend.graphs.row_sums(self.matrix)[0]

    def multiply(self, block: Array, **terms: Any) -> Array:
        return self.backend.graphs.multiply(self.matrix, block, **terms)

    def scaled(self, factors: Array, dtype: DType, gain: float = 1.0) -> "SparseGraph":
        matrix = self.backend.graphs.scale(self.matrix, factors * gain, factors, dtype)
        return SparseGraph(self.backend, matrix, self.loops * gain * factors * factors)

    def restrict(self, rows: Array) -> "SparseGraph":
        return self._among(rows, self.backend.xp.arange(2, dtype="int64") * len(rows))

    def separate(self, rows: Array, segments: Segments) -> "SparseGraph":
        return self._among(rows, segments.starts)

    def _among(self, rows: Array, starts: Array) -> "SparseGraph":
        matrix = self.backend.tables.take_blocks(self.matrix, rows, starts)
        return SparseGraph(self.backend, matrix, self.loops[rows])

    def earlier_weights(self, order: Array) -> Array:
        ranks = inverse_permutation(self.backend, order)
        return self.backend.tables.earlier_sums(self.matrix, ranks)[order]

    def component_roots(self) -> Array:
        return self.backend.graphs.components(self.matrix)

    def stored(self) -> Csr:
        return self.matrix

    def to_dense(self) -> Array:
        return sparse.to_dense(self.backend, self.matrix)
