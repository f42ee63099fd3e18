"""Decaying weights among many dense rows: sparse if they are narrow, and otherwise tiled."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ...backends import Array, Csr, DType
from ...backends.protocol.pairs import PairRule
from ...numerics.indexing import sample_rows
from ...numerics.scaling import value_range
from ...operators.sparse import SparseGraph
from ...operators.tiled import TiledGraph, Tiling
from ..recipe import Built, Extension, Samples
from ..rulers import DenseRuler

# A weight below 2⁻¹⁰⁰⁰ is no edge, which keeps the reciprocal of every degree finite.
LAST_HALVING = 1000.0
_STEEPEST = 1e100  # leaves no edges, and does not overflow
_SAMPLE_ROWS = 256
# The graph is stored sparse if its rows are no fuller than this share, and it has no more than
# the greater of these numbers of entries.
_SPARSE_SHARE = 1 / 8
_SPARSE_ENTRIES = 12_000_000
_SPARSE_ENTRIES_PER_ROW = 200
_BYTES_PER_ENTRY = 64


@dataclass
class TiledDecay(Extension):
    """Each new row's weights are relative to its greatest, so that they cannot all vanish."""

    ruler: DenseRuler
    tiling: Tiling

    def multiply(self, data: Array | Csr, block: Array) -> Array:
        xp, rule = self.ruler.backend.xp, self.tiling.rule
        queries = self.ruler.coordinates(data)
        measured, nodes = self.ruler.index.query(queries, 1)
        halvings = xp.minimum(measured[:, 0] * rule.slope, 2.0**41) ** rule.degree
        # So far out, the exponents' rounding is too coarse to compare them.
        is_remote = halvings > 2.0**40
        offsets = xp.where(is_remote, 0, halvings)
        product = self.tiling.product_from(queries, offsets, block, replace(rule, cutoff=2.0**41))
        return xp.where(is_remote[:, None], block[nodes[:, 0]], product)


def build_unstored(samples: Samples, ruler: DenseRuler, rate: float, power: int) -> Built:
    """The graph of exp(−(rate · distance)^power)."""
    backend, dtype = samples.backend, samples.data.dtype
    unit, norm_power = ruler.norm_unit
    degree = power // norm_power
    slope = min(rate / unit, _STEEPEST) ** norm_power / math.log(2) ** (1 / degree)
    rule = PairRule(ruler.space.norm, slope, 0.0, degree, LAST_HALVING)
    least, most = (1, 1) if samples.weights is None else value_range(backend, samples.weights)
    ruler, order = ruler.in_cell_order()
    tiling = Tiling(backend, rule, ruler.points, most / least)
    tiling.tree = ruler.cells
    graph = _narrow_graph(ruler, tiling, dtype) if rule.slope > 0 else None
    loops = backend.xp.ones(ruler.size)
    return Built(graph or TiledGraph.of(tiling, loops, dtype), TiledDecay(ruler, tiling), order)


def _narrow_graph(ruler: DenseRuler, tiling: Tiling, dtype: DType) -> SparseGraph | None:
    """The weights that are not lost in rounding beside their row's greatest, if they are few."""
    backend, xp, rule, size = ruler.backend, ruler.backend.xp, tiling.rule, ruler.size
    points, norm = ruler.points, ruler.space.norm
    margin = math.log2(tiling.weight_ratio / np.finfo(dtype).eps)
    budget = min(size * size * _SPARSE_SHARE, max(_SPARSE_ENTRIES, _SPARSE_ENTRIES_PER_ROW * size))

    def limits_of(nearest: Array) -> Array:
        halvings = xp.minimum(nearest * rule.slope, rule.cutoff) ** rule.degree + margin
        return xp.minimum(halvings, rule.cutoff) ** (1 / rule.degree) / rule.slope

    rows = sample_rows(backend, size, _SAMPLE_ROWS, seed=0)
    limits = limits_of(ruler.index.query(points[rows], 1, rows)[0][:, 0])
    counts = backend.pairs.count_within(ruler.cells, points[rows], limits, norm)
    if float(counts.mean()) * size > budget:
        return None
    limits = limits_of(ruler.index.among_themselves(1)[0][:, 0])
    counts = backend.pairs.count_within(ruler.cells, points, limits, norm)
    indptr = xp.concatenate([xp.zeros(1, "int64"), xp.cumsum(counts)])
    if (count := int(indptr[-1])) > 1.25 * budget:
        return None
    backend.require_bytes(
        count * _BYTES_PER_ENTRY,
        f"Storing the {count:,} weights of this narrow kernel",
        "Use affinity='auto' or 'landmarks'.",
    )
    nodes, values = xp.empty(count, "int32"), xp.empty(count)
    backend.pairs.list_within(ruler.cells, points, limits, norm, indptr[:-1], nodes, values)
    # A pair that only one of its ends lists is about to be averaged with zero.
    is_one_sided = values >= limits[nodes]
    values *= rule.slope
    values **= rule.degree
    xp.exp2(xp.subtract(is_one_sided, values, out=values), out=values)
    matrix = backend.graphs.symmetrize(Csr(indptr, nodes, values, (size, size)))
    del nodes, values, is_one_sided
    return SparseGraph.of(backend, matrix)
