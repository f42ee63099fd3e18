"""A graph stored as a sparse matrix."""

from dataclasses import dataclass, field, replace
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
        taken = self._renumbered(rows)
        return self._keeping(rows, taken, taken.indices >= 0)

    def separate(self, rows: Array, segments: Segments) -> "SparseGraph":
        taken, numbers = self._renumbered(rows), segments.numbers.astype("int32")
        is_inside = numbers[taken.indices] == numbers[sparse.entry_rows(self.backend, taken)]
        return self._keeping(rows, taken, is_inside & (taken.indices >= 0))

    def _renumbered(self, rows: Array) -> Csr:
        """These rows, with their positions as columns, and -1 for a link to any other node."""
        position = self.backend.xp.full(self.size, -1, "int32")
        position[rows] = self.backend.xp.arange(len(rows), dtype="int32")
        taken = self.backend.tables.take_rows(self.matrix, rows)
        return Csr(taken.indptr, position[taken.indices], taken.data, (len(rows), len(rows)))

    def _keeping(self, rows: Array, taken: Csr, keep: Array) -> "SparseGraph":
        matrix = sparse.keep_entries(self.backend, taken, keep)
        return SparseGraph(self.backend, matrix, self.loops[rows])

    def earlier_weights(self, order: Array) -> Array:
        backend, matrix = self.backend, self.matrix
        rank = inverse_permutation(backend, order)
        is_earlier = rank[matrix.indices] < rank[sparse.entry_rows(backend, matrix)]
        return backend.tables.row_totals(replace(matrix, data=matrix.data * is_earlier))[order]

    def component_roots(self) -> Array:
        return self.backend.graphs.components(self.matrix)

    def stored(self) -> Csr:
        return self.matrix

    def to_dense(self) -> Array:
        return sparse.to_dense(self.backend, self.matrix)
