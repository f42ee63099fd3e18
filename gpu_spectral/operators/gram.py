"""The graph A·Aᵀ of a sparse non-negative factor A, applied as A·(Aᵀ·V) and never formed."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

from ..backends import Array, Backend, Csr, DType
from ..numerics import sparse
from ..numerics.segments import Segments
from .base import Affinity

# The most that a row's link to itself may outweigh its degree and still be subtracted.
GREATEST_CANCELLATION = 8
DOMINANT_SHARE = 0.6  # of its column, above which an entry's square is kept out of the sums
# Above this share of non-zeros, a product of dense matrices is the quicker way to write W out.
_DENSE_FACTOR = 0.05
# Aᵀ·V reads the rows of V at random, so it is summed in panels of rows that stay in the cache.
_PANEL_ROWS = 2**16
_LEAST_PANEL_ENTRIES = 8  # a column, or the partial sums would cost more than they save


@dataclass(frozen=True)
class _Product:
    """The off-diagonal part, as left · fold · right − diag(own)."""

    left: Csr
    fold: Csr | None  # adds up the panels' sums, if there are several
    right: Csr
    own: Array

    def column_sums(self, backend: Backend) -> Array:
        sums = backend.tables.row_totals(self.right)
        return sums if self.fold is None else backend.tables.row_totals(self.fold, sums)

    @cached_property
    def correction(self) -> Array:
        return (-self.own).astype(self.left.dtype)


@dataclass(eq=False)
class GramGraph(Affinity):
    """`loops` may exceed the factor's own, by the squares of columns that one row alone used."""

    backend: Backend
    factor: Csr = field(repr=False)
    loops: Array = field(repr=False)

    is_gram = True

    @classmethod
    def of(cls, backend: Backend, factor: Csr) -> "GramGraph":
        return cls(backend, factor, backend.tables.row_norms(factor, 2))

    @property
    def dtype(self) -> DType:
        return self.factor.dtype

    @property
    def cost(self) -> float:
        return 2 * self.factor.nnz / self.size

    @cached_property
    def transposed(self) -> Csr:
        return self.backend.graphs.transpose(self.factor)

    @cached_property
    def _balanced(self) -> tuple[_Product, Array]:
        """A product whose subtraction cancels little against the degrees, and the degrees."""
        backend, tables = self.backend, self.backend.tables
        product = self._in_panels()
        column_sums = product.column_sums(backend)
        degrees = tables.row_totals(product.left, column_sums) - product.own
        rows = backend.xp.flatnonzero(degrees * GREATEST_CANCELLATION < product.own)
        if len(rows):
            product = _bypass_own_entries(self, product, column_sums, rows.astype("int32"))
            degrees = tables.row_totals(product.left, product.column_sums(backend)) - product.own
        return product, degrees

    def _in_panels(self) -> _Product:
        backend, xp, factor = self.backend, self.backend.xp, self.factor
        own, width = backend.tables.row_norms(factor, 2), factor.shape[1]
        most = min(factor.nnz // _LEAST_PANEL_ENTRIES, 2**30) // width
        if (panels := min(round(self.size / _PANEL_ROWS), most)) < 2:
            return _Product(factor, None, self.transposed, own)
        edges = backend.to_host(factor.indptr[xp.arange(1, panels + 1) * self.size // panels])
        indices = factor.indices.copy()
        for panel, (first, end) in enumerate(pairwise(edges.tolist()), start=1):
            indices[first:end] += panel * width
        spread = Csr(factor.indptr, indices, factor.data, (self.size, panels * width))
        copies = xp.arange(width)[:, None] + width * xp.arange(panels)
        fold = sparse.from_lists(backend, copies, xp.ones(copies.shape, self.dtype), panels * width)
        return _Product(factor, fold, backend.graphs.transpose(spread), own)

    @cached_property
    def _product(self) -> _Product:
        return self._balanced[0]

    @cached_property
    def degrees(self) -> Array:
        return self._balanced[1]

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
        multiply, product = self.backend.graphs.multiply, self._product
        own = product.correction if diagonal is None else product.correction + diagonal
        # A product with no entries fuses the terms that need a square matrix.
        terms: dict[str, Any] = {"shift": shift, "addend": addend, "addend_scale": addend_scale}
        out = multiply(self._no_links, block, diagonal=own, scale=scale, **terms, out=out)
        by_column = multiply(product.right, block)
        if product.fold is not None:
            by_column = multiply(product.fold, by_column)
        return multiply(product.left, by_column, scale=scale, addend=out, out=out)

    @cached_property
    def _no_links(self) -> Csr:
        indptr, factor = self.backend.xp.zeros(self.size + 1, "int64"), self.factor
        return Csr(indptr, factor.indices[:0], factor.data[:0], (self.size, self.size))

    def scaled(self, factors: Array, dtype: DType, gain: float = 1.0) -> "GramGraph":
        backend, scale = self.backend, self.backend.graphs.scale
        factors, product = factors * math.sqrt(gain), self._balanced[0]
        ones = backend.xp.ones(product.right.shape[0])
        left = scale(product.left, factors, ones[: product.left.shape[1]], dtype)
        fold = None if product.fold is None else sparse.with_dtype(product.fold, dtype)
        right = scale(product.right, ones, factors, dtype)
        graph = GramGraph(backend, replace(self.factor, data=left.data), self.loops * factors**2)
        # Normalising keeps the subtraction as safe as it was. The new graph balances itself
        # afresh only if it is asked for degrees, as one with row weights is.
        graph._product = _Product(left, fold, right, product.own * factors**2)
        if right.shape[0] == self.factor.shape[1]:
            graph.transposed = right
        return graph

    def restrict(self, rows: Array) -> "GramGraph":
        return self._among(rows, self.backend.xp.arange(2, dtype="int64") * len(rows))

    def separate(self, rows: Array, segments: Segments) -> "GramGraph":
        return self._among(rows, segments.starts)

    def _among(self, rows: Array, starts: Array) -> "GramGraph":
        factor = self.backend.tables.split_columns(self.factor, rows, starts)
        return GramGraph(self.backend, factor, self.loops[rows])

    def earlier_weights(self, order: Array) -> Array:
        return self.backend.tables.earlier_products(self.factor, order)

    def component_roots(self) -> Array:
        # The graph that joins rows to their columns, with the columns as its first nodes.
        xp, factor, width = self.backend.xp, self.factor, self.factor.shape[1]
        indptr = xp.concatenate([xp.zeros(width, "int64"), factor.indptr])
        both = Csr(indptr, factor.indices, factor.data, (width + self.size,) * 2)
        roots = self.backend.graphs.components(both)[width:]
        lowest_row = xp.full(width + self.size, self.size, "int32")
        xp.minimum.at(lowest_row, roots, xp.arange(self.size, dtype="int32"))
        return lowest_row[roots]

    def to_dense(self) -> Array:
        backend, factor = self.backend, self.factor
        if factor.nnz > _DENSE_FACTOR * math.prod(factor.shape):
            rows = sparse.to_dense(backend, factor)
            dense = backend.blocks.matmul(rows, backend.to_device(rows.T))
        else:
            sides = (sparse.with_dtype(side, "float64") for side in (factor, self.transposed))
            dense = clipped_dots(backend, *sides).astype(self.dtype, copy=False)
        backend.xp.fill_diagonal(dense, 0)
        return dense


def clipped_dots(backend: Backend, left: Csr, right: Csr) -> Array:
    """max(left · right, 0) as an array, for float64 matrices.

    That is the squared distance from −left / 2 to the columns, if all their sizes count as zero.
    """
    zeros, queries = backend.xp.zeros, replace(left, data=left.data / -2)
    sides = queries, zeros(left.shape[0]), right, zeros(right.shape[1])
    return backend.postings.distances(*sides, "sqeuclidean")


def _bypass_own_entries(
    graph: GramGraph, product: _Product, column_sums: Array, rows: Array
) -> _Product:
    """Where one of these rows dominates a column, let it read a copy that leaves its entry out.

    The entries that it still subtracts are then at most 1.5 times the rest of their columns, so
    `own` is at most 1.5 times the degree, and exactly zero for a row that shares nothing.
    """
    backend, left, fold, right = graph.backend, product.left, product.fold, product.right
    xp, tables = backend.xp, backend.tables
    taken = tables.take_rows(left, rows)
    dominates = taken.data > DOMINANT_SHARE * column_sums[taken.indices]
    entries = xp.flatnonzero(dominates)
    owners = sparse.entry_rows(backend, taken)[entries]
    copies = tables.take_rows(graph.transposed, taken.indices[entries])
    others = copies.data * (copies.indices != rows[owners][sparse.entry_rows(backend, copies)])
    width, height = left.shape[1] + len(entries), right.shape[0] + len(entries)
    indices, own = left.indices.copy(), product.own.copy()
    slots = entries + (left.indptr[rows] - taken.indptr[:-1])[owners]
    indices[slots] = xp.arange(left.shape[1], width, dtype="int32")
    own[rows] = tables.row_norms(replace(taken, data=taken.data * ~dominates), 2)
    if fold is not None:
        passed_on = xp.arange(right.shape[0], height, dtype="int32")
        fold = _stacked(backend, fold, sparse.selection(backend, passed_on, height, fold.dtype))
    left = Csr(left.indptr, indices, left.data, (left.shape[0], width))
    return _Product(left, fold, _stacked(backend, right, replace(copies, data=others)), own)


def _stacked(backend: Backend, top: Csr, bottom: Csr) -> Csr:
    join = backend.xp.concatenate
    return Csr(
        join([top.indptr, bottom.indptr[1:] + top.nnz]),
        join([top.indices, bottom.indices]),
        join([top.data, bottom.data]),
        (top.shape[0] + bottom.shape[0], bottom.shape[1]),
    )
