"""Weights that decay with the distance between rows of features."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from ...backends import Array, Csr
from ...backends.protocol.pairs import PairRule
from ...neighbors import Space
from ...numerics.scaling import value_range
from ...numerics.sparse import take_rows
from ...operators.base import Affinity
from ...operators.tiled import PairTable, StoredTable, TiledGraph, Tiling
from ..recipe import Built, Extension, Samples
from ..rulers import DenseRuler, SparseRuler
from .holding import is_small, is_worth_tabulating, table_graph, tabulated
from .narrow import narrow_from_rows, narrow_from_table

# A weight below 2⁻¹⁰⁰⁰ is no edge, which keeps the reciprocal of every degree finite.
LAST_HALVING = 1000.0
_STEEPEST = 1e100  # leaves no edges, and does not overflow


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


def decay_rule(space: Space, rate: float, power: int) -> PairRule:
    """exp(−(rate · distance)^power), for rows in the space's coordinates."""
    unit, norm_power = space.norm_unit
    degree = power // norm_power
    slope = min(rate / unit, _STEEPEST) ** norm_power / math.log(2) ** (1 / degree)
    return PairRule(space.norm, slope, 0.0, degree, LAST_HALVING)


def weight_ratio(samples: Samples) -> float:
    if samples.weights is None:
        return 1.0
    least, most = value_range(samples.backend, samples.weights)
    return most / least


def decaying_graph(samples: Samples, table: PairTable) -> Affinity:
    dtype = samples.data.dtype
    narrow = (
        None if is_small(table.size) else narrow_from_table(table, weight_ratio(samples), dtype)
    )
    return narrow or table_graph(table, samples.backend.xp.ones(table.size), dtype)


def among_dense_rows(samples: Samples, ruler: DenseRuler, rule: PairRule) -> Built:
    backend, dtype, ratio = samples.backend, samples.data.dtype, weight_ratio(samples)
    tiling = Tiling(backend, rule, ruler.points, ratio)
    if is_worth_tabulating(tiling, dtype):
        return Built(decaying_graph(samples, tabulated(tiling, dtype)), TiledDecay(ruler, tiling))
    ruler, order = ruler.in_cell_order()
    tiling = replace(tiling, points=ruler.points)
    tiling.tree = ruler.cells
    graph = narrow_from_rows(ruler, rule, ratio, dtype) if rule.slope > 0 else None
    loops = backend.xp.ones(ruler.size)
    return Built(graph or TiledGraph.of(tiling, loops, dtype), TiledDecay(ruler, tiling), order)


def among_sparse_rows(samples: Samples, ruler: SparseRuler, rule: PairRule) -> Affinity:
    backend, index = samples.backend, ruler.index

    def against(columns: Array) -> Callable[[Array], Array]:
        part = replace(index, points=take_rows(backend, index.points, columns))
        return lambda rows: part.distances(take_rows(backend, index.points, rows))

    dtype = "float64" if is_small(ruler.size) else samples.data.dtype
    return decaying_graph(samples, StoredTable.of(backend, rule, ruler.size, dtype, against))
