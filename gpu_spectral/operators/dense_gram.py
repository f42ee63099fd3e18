"""The graph A·Aᵀ of a dense non-negative factor A, applied as A·(Aᵀ·V) and never formed."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..backends import Array, Backend, Csr, DType
from ..numerics import sparse
from ..numerics.segments import Segments
from .base import Affinity, finish_product
from .gram import DOMINANT_SHARE, GREATEST_CANCELLATION, GramGraph

_BAND_VALUES = 2**19
# Up to this width, one sparse factor holds many segments in less than their written-out blocks.
_SPARSELY_SEPARATED_COLUMNS = 256


@dataclass(frozen=True)
class _Split:
    """A = rest + peaks, where no column has two peaks.

    Peaks then add nothing to one another off the diagonal, nor to the rest on it. So the part off
    the diagonal is rest·Aᵀ + peaks·restᵀ − diag(own), and no peak's square is ever subtracted.
    """

    rest: Array
    peaks: Csr | None
    own: Array  # float64: the squared lengths of the rest's rows


@dataclass(eq=False)
class DenseGramGraph(Affinity):
    backend: Backend
    factor: Array = field(repr=False)
    loops: Array = field(repr=False)

    is_gram = True

    @classmethod
    def of(cls, backend: Backend, factor: Array) -> "DenseGramGraph":
        return cls(backend, factor, _squares(backend, factor))

    @property
    def dtype(self) -> DType:
        return self.factor.dtype

    @property
    def cost(self) -> float:
        return 2 * self.factor.shape[1]

    @cached_property
    def _balanced(self) -> tuple[_Split, Array]:
        """A split whose subtraction cancels little against the degrees, and the degrees."""
        backend, factor = self.backend, self.factor
        sums = factor.sum(axis=0, dtype="float64")
        degrees = _totals(backend, factor, sums) - self.loops
        if not bool((degrees * GREATEST_CANCELLATION < self.loops).any()):
            return _Split(factor, None, self.loops), degrees
        is_peak = factor > DOMINANT_SHARE * sums
        rest, peaks = factor * ~is_peak, sparse.from_dense(backend, factor * is_peak)
        own, rest_sums = _squares(backend, rest), rest.sum(axis=0, dtype="float64")
        degrees = _totals(backend, rest, sums) - own + backend.tables.row_totals(peaks, rest_sums)
        return _Split(rest, peaks, own), degrees

    @cached_property
    def _split(self) -> _Split:
        return self._balanced[0]

    @cached_property
    def degrees(self) -> Array:
        return self._balanced[1]

    def multiply(self, block: Array, *, diagonal: Array | None = None, **terms: Any) -> Array:
        backend, split = self.backend, self._split
        by_column = backend.blocks.gram([split.rest], block).astype(self.dtype, copy=False)
        if split.peaks is None:
            product = backend.blocks.matmul(split.rest, by_column)
        else:
            multiply = backend.graphs.multiply
            whole = multiply(backend.graphs.transpose(split.peaks), block, addend=by_column)
            product = backend.blocks.matmul(split.rest, whole)
            multiply(split.peaks, by_column, addend=product, out=product)
        correction = (-split.own if diagonal is None else diagonal - split.own).astype(self.dtype)
        return finish_product(product, block, diagonal=correction, **terms)

    def scaled(self, factors: Array, dtype: DType, gain: float = 1.0) -> "DenseGramGraph":
        backend, factors, split = self.backend, factors * math.sqrt(gain), self._balanced[0]
        rest = factor = _scaled_rows(backend, self.factor, factors, dtype)
        if (peaks := split.peaks) is not None:
            rest = _scaled_rows(backend, split.rest, factors, dtype)
            peaks = backend.graphs.scale(peaks, factors, backend.xp.ones(factor.shape[1]), dtype)
        graph = DenseGramGraph(backend, factor, self.loops * factors**2)
        # As in `GramGraph`, the new graph balances itself only if it is asked for degrees.
        graph._split = _Split(rest, peaks, split.own * factors**2)
        return graph

    def restrict(self, rows: Array) -> "DenseGramGraph":
        return DenseGramGraph(self.backend, self.factor[rows], self.loops[rows])

    def separate(self, rows: Array, segments: Segments) -> Affinity:
        if self.factor.shape[1] > _SPARSELY_SEPARATED_COLUMNS:
            return super().separate(rows, segments)
        table = sparse.from_dense(self.backend, self.factor)
        return GramGraph(self.backend, table, self.loops).separate(rows, segments)

    def earlier_weights(self, order: Array) -> Array:
        backend, xp = self.backend, self.backend.xp
        weights, before = xp.empty(self.size), xp.zeros((1, self.factor.shape[1]))
        for rows in _bands(self.factor):
            band = backend.blocks.take_rows(self.factor, order[rows], None, 1.0, "float64")
            sums = xp.cumsum(xp.concatenate([before, band]), axis=0)
            weights[rows], before = backend.blocks.row_dots(band, sums[:-1]), sums[-1:]
        return weights

    def component_roots(self) -> Array:
        """Most rows are a step or two from the fullest column, and one row can stand for them."""
        backend, xp, pattern = self.backend, self.backend.xp, self.factor > 0
        sample = pattern[:: max(1, self.size // 256)]
        reached = pattern[:, int(sample.sum(axis=0).argmax())]
        if bool(reached.all()):
            return xp.zeros(self.size, "int32")
        reached = (pattern & pattern[reached].any(axis=0)).any(axis=1)
        leader = reached.argmax()
        leaders = xp.where(reached, leader, xp.arange(self.size))
        kept = xp.flatnonzero(leaders == xp.arange(self.size))
        merged = pattern[kept] | (reached[kept, None] & pattern[reached].any(axis=0))
        table = sparse.from_dense(backend, merged.astype("float32"))
        roots = kept[GramGraph.of(backend, table).component_roots()]
        return roots[xp.searchsorted(kept, leaders)].astype("int32")

    def to_dense(self) -> Array:
        dense = self.backend.blocks.matmul(self.factor, self.factor.T)
        self.backend.xp.fill_diagonal(dense, 0)
        return dense


def _bands(factor: Array) -> Iterator[slice]:
    step = max(1, _BAND_VALUES // factor.shape[1], len(factor) // 128)
    return (slice(first, first + step) for first in range(0, len(factor), step))


def _wide_bands(factor: Array) -> Iterator[Array]:
    return (factor[rows].astype("float64", copy=False) for rows in _bands(factor))


def _squares(backend: Backend, factor: Array) -> Array:
    dots = backend.blocks.row_dots
    return backend.xp.concatenate([dots(band, band) for band in _wide_bands(factor)])


def _totals(backend: Backend, factor: Array, vector: Array) -> Array:
    return backend.xp.concatenate([band @ vector for band in _wide_bands(factor)])


def _scaled_rows(backend: Backend, factor: Array, factors: Array, dtype: DType) -> Array:
    out = backend.xp.empty(factor.shape, dtype)
    return backend.xp.multiply(factor, factors[:, None], out=out)
