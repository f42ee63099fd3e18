"""Narrow kernels as sparse graphs, on which the multilevel solver can work.

A weight is dropped if it is lost in rounding beside the greatest of both its rows.
"""

import math
from dataclasses import dataclass

import numpy as np

from ...backends import Array, Backend, Csr, DType
from ...backends.protocol.pairs import PairRule
from ...numerics.indexing import sample_rows
from ...operators.sparse import SparseGraph
from ...operators.tiled import PairTable
from ..bands import bands
from ..rulers import DenseRuler

_SAMPLE_ROWS = 256
# The graph is stored sparse if its rows are no fuller than this share, and it has no more than
# the greater of these numbers of entries.
_SPARSE_SHARE = 1 / 8
_SPARSE_ENTRIES = 12_000_000
_SPARSE_ENTRIES_PER_ROW = 200
_BYTES_PER_ENTRY = 64


@dataclass
class _Thinning:
    backend: Backend
    rule: PairRule
    size: int
    margin: float  # the halvings below a row's greatest weight that still count

    @classmethod
    def of(
        cls, backend: Backend, rule: PairRule, size: int, weight_ratio: float, dtype: DType
    ) -> "_Thinning":
        return cls(backend, rule, size, math.log2(weight_ratio / np.finfo(dtype).eps))

    @property
    def budget(self) -> float:
        entries = max(_SPARSE_ENTRIES, _SPARSE_ENTRIES_PER_ROW * self.size)
        return min(self.size**2 * _SPARSE_SHARE, entries)

    def sample(self) -> Array:
        return sample_rows(self.backend, self.size, _SAMPLE_ROWS, seed=0)

    def limits(self, nearest: Array) -> Array:
        """What each row's pairs must measure less than, given the least that one does."""
        xp, rule = self.backend.xp, self.rule
        halvings = xp.minimum(nearest * rule.slope, rule.cutoff) ** rule.degree + self.margin
        return xp.minimum(halvings, rule.cutoff) ** (1 / rule.degree) / rule.slope

    def admits(self, count: int) -> bool:
        """For the true count, which may somewhat pass the sample's estimate."""
        if count > 1.25 * self.budget:
            return False
        self.backend.require_bytes(
            count * _BYTES_PER_ENTRY,
            f"Storing the {count:,} weights of this narrow kernel",
            "Use affinity='auto' or 'landmarks'.",
        )
        return True

    def matrix(self, indptr: Array, nodes: Array, values: Array, limits: Array) -> Csr:
        """From each row's pairs under its limit. What they measure is overwritten."""
        xp = self.backend.xp
        # A pair that only one of its ends lists is about to be averaged with zero.
        is_one_sided = values >= limits[nodes]
        values *= self.rule.slope
        values **= self.rule.degree
        xp.exp2(xp.subtract(is_one_sided, values, out=values), out=values)
        return self.backend.graphs.symmetrize(Csr(indptr, nodes, values, (self.size, self.size)))


def narrow_from_rows(
    ruler: DenseRuler, rule: PairRule, weight_ratio: float, dtype: DType
) -> SparseGraph | None:
    """None if too many weights count. The ruler's nodes are in cell order."""
    backend, xp, points, norm = ruler.backend, ruler.backend.xp, ruler.points, ruler.space.norm
    thinning = _Thinning.of(backend, rule, ruler.size, weight_ratio, dtype)
    rows = thinning.sample()
    limits = thinning.limits(ruler.index.query(points[rows], 1, rows)[0][:, 0])
    counts = backend.pairs.count_within(ruler.cells, points[rows], limits, norm)
    if float(counts.mean()) * ruler.size > thinning.budget:
        return None
    limits = thinning.limits(ruler.index.among_themselves(1)[0][:, 0])
    counts = backend.pairs.count_within(ruler.cells, points, limits, norm)
    indptr = xp.concatenate([xp.zeros(1, "int64"), xp.cumsum(counts)])
    if not thinning.admits(count := int(indptr[-1])):
        return None
    nodes, values = xp.empty(count, "int32"), xp.empty(count)
    backend.pairs.list_within(ruler.cells, points, limits, norm, indptr[:-1], nodes, values)
    matrix = thinning.matrix(indptr, nodes, values, limits)
    del nodes, values
    return SparseGraph.of(backend, matrix)


def narrow_from_table(table: PairTable, weight_ratio: float, dtype: DType) -> SparseGraph | None:
    """None if too many weights count."""
    backend, xp, size = table.backend, table.backend.xp, table.size
    thinning = _Thinning.of(backend, table.rule, size, weight_ratio, dtype)

    def measured(rows: Array) -> tuple[Array, Array]:
        entries = table.to_others(rows)
        limits = thinning.limits(entries.min(axis=1))
        entries[xp.arange(len(rows)), rows] = 0  # the loops
        return entries, limits

    entries, limits = measured(thinning.sample())
    if float((entries < limits[:, None]).mean()) * size**2 > thinning.budget:
        return None
    limits, places, values = xp.empty(size), [], []
    for rows, band in bands(backend, table.order, size):
        entries, limits[rows] = measured(band)
        kept = xp.flatnonzero(entries < limits[rows, None])
        places.append(kept + rows.start * size)
        values.append(entries.reshape(-1)[kept])
        if not thinning.admits(sum(map(len, places))):
            return None
    flat = xp.concatenate(places)
    indptr = xp.searchsorted(flat, xp.arange(size + 1) * size).astype("int64")
    nodes = (flat % size).astype("int32")
    return SparseGraph.of(backend, thinning.matrix(indptr, nodes, xp.concatenate(values), limits))
