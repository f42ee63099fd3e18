"""The chi-squared kernels, for histograms."""

import math
from dataclasses import dataclass

from ...backends import Array, Backend, Csr
from ...backends.protocol.pairs import PairRule
from ...neighbors.density import densified
from ...numerics.scaling import power_of_two_scale
from ...numerics.sparse import rows_of
from ...operators.base import Affinity
from ...operators.tiled import TiledGraph, Tiling
from ..recipe import Built, Extension, GraphOptions, Samples
from .decaying import LAST_HALVING, decaying_graph
from .holding import is_worth_tabulating, tabulated
from .linear import least_value
from .refusals import negative_weights, require_some_edge


@dataclass
class ChiSquared(Extension):
    tiling: Tiling
    scale: float  # from the data to the tiling's points

    def multiply(self, data: Array | Csr, block: Array) -> Array:
        tiling = self.tiling
        queries, xp = _points(tiling.backend, data, self.scale), tiling.backend.xp
        return tiling.product_from(queries, xp.zeros(len(queries)), block, tiling.rule)


def _points(backend: Backend, data: Array | Csr, scale: float) -> Array:
    if (least := least_value(backend, data)) < 0:
        raise ValueError(
            f"Negative values in data (the least is {least:.3g}) have no chi-squared distance, "
            "which compares counts. Use affinity='rbf' or 'laplacian'."
        )
    return backend.blocks.take_rows(densified(backend, data), None, None, scale, "float64")


def build_chi2(samples: Samples, options: GraphOptions) -> Built:
    """exp(−gamma · Σ (x − y)² / (x + y))."""
    backend, dtype = samples.backend, samples.data.dtype
    gamma = 1.0 if options.gamma is None else options.gamma
    # With gamma in the rows, the floor under x + y is negligible whatever their unit.
    scale = min(1 / power_of_two_scale(gamma), power_of_two_scale(samples.size, 1000))
    points = _points(backend, rows_of(backend, samples.data, samples.rows), scale)
    rule = PairRule("chi2", gamma / scale / math.log(2), cutoff=LAST_HALVING)
    tiling = Tiling(backend, rule, points)
    graph: Affinity
    if is_worth_tabulating(tiling, dtype):
        graph = decaying_graph(samples, tabulated(tiling, dtype))
    else:
        graph = TiledGraph.of(tiling, backend.xp.ones(len(points)), dtype)
    built = Built(graph, ChiSquared(tiling, scale), facts={"gamma": gamma})
    return require_some_edge(built, "affinity='chi2'")


def build_additive_chi2(samples: Samples, options: GraphOptions) -> Built:
    """−Σ (x − y)² / (x + y) is negative between any two rows that differ, as samples do."""
    raise negative_weights("affinity='additive_chi2'")
