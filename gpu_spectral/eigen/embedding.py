"""Eigenvectors as a map of the rows: a basis that shows every component, and new rows' places."""

import math
import warnings
from dataclasses import dataclass, replace
from functools import partial

from ..affinity.graph import Graph
from ..backends import Array, Csr
from ..numerics.columns import reduce_columns
from ..numerics.indexing import inverse_permutation, label_totals
from ..operators.averaging import Average, node_average
from ..operators.base import Affinity
from ..operators.laplacian import Laplacian
from .solve import Eigenpairs

# Where a step of the walk leaves less than this share of a vector, it leaves only rounding error.
_LEAST_REMAINDER = 1e-6
_GREATEST_OVERSHOOT = 2.0


def spread_components(laplacian: Laplacian, pairs: Eigenpairs) -> Eigenpairs:
    """Change the null vectors to the trivial one, then cosines over the components by mass.

    Indicators would put every component that has no column of its own at one point.
    """
    if laplacian.nullity < 2:
        return pairs
    backend, xp = laplacian.backend, laplacian.backend.xp
    total, labels = laplacian.affinity.components
    width = min(total, len(pairs.values))
    masses = label_totals(backend, labels, laplacian.mass, total)
    order = xp.argsort(-masses, kind="stable")
    angles = (xp.arange(total) + 0.5) * (math.pi / total)
    waves = xp.cos(angles[:, None] * xp.arange(width)) * xp.sqrt(masses[order])[:, None]
    basis = xp.linalg.qr(waves)[0][inverse_permutation(backend, order)]
    vectors = pairs.vectors.copy()
    vectors[:, :width] = basis[labels] * xp.sqrt(laplacian.mass / masses[labels])[:, None]
    return replace(pairs, vectors=vectors)


def row_scales(laplacian: Laplacian) -> Array:
    """Each node's coordinates over those of the random walk, up to one common factor."""
    xp, weights = laplacian.backend.xp, laplacian.node_weights
    if laplacian.kind != "symmetric":
        return xp.ones(laplacian.size)
    return xp.sqrt(laplacian.mass if weights is None else laplacian.mass / weights)


@dataclass(frozen=True)
class Nystrom:
    """Places a new row at its neighbours' mean, undoing the shrinkage that averaging causes."""

    graph: Graph
    block: Array  # by node: the walk's vectors times their gains, and last the rows' own scale
    limits: Array  # by column

    @classmethod
    def of(cls, graph: Graph, embedding: Array, scales: Array) -> "Nystrom":
        """`embedding` is any columns of a spectrum's, and `scales` its `row_scales`."""
        xp = graph.backend.xp
        vectors = embedding / scales[:, None]
        vectors *= _gains(graph.affinity, vectors, node_average(graph.affinity)(vectors))
        block = xp.concatenate([vectors, scales[:, None]], axis=1)
        sizes = reduce_columns(graph.backend, "max", xp.abs(embedding))
        return cls(graph, block, _GREATEST_OVERSHOOT * sizes)

    def coordinates(self, average: Average) -> tuple[Array, Array]:
        """The rows' places, and whether each has any links."""
        xp, means = self.graph.backend.xp, average(self.block)
        places = xp.maximum(xp.minimum(means[:, :-1] * means[:, -1:], self.limits), -self.limits)
        return places, means[:, -1] > 0

    def place(self, data: Array | Csr) -> Array:
        places, is_linked = self.coordinates(partial(self.graph.average, data))
        if unlinked := int(self.graph.backend.xp.count_nonzero(~is_linked)):
            warnings.warn(
                f"{unlinked:,} of {len(places):,} rows have no link to the fitted graph, so they "
                "were placed at the origin. Fit on rows like them to place them properly.",
                stacklevel=2,
            )
        return places


def _gains(affinity: Affinity, vectors: Array, averages: Array) -> Array:
    """The factor that best restores each column from its `node_average`.

    This is 1 / (1 − λ) for a normalised Laplacian that counts loops, and least squares otherwise.
    """
    xp, volumes = affinity.backend.xp, affinity.degrees + affinity.loops
    greatest = float(volumes.max()) or 1.0
    roots = xp.sqrt(xp.where(volumes > 0, volumes / greatest, 1))[:, None]
    reduce = partial(reduce_columns, affinity.backend)
    sizes = xp.maximum(reduce("max", xp.abs(vectors * roots)), 1e-300)
    vectors, averages = vectors * roots / sizes, averages * roots / sizes
    before, after = reduce("sum", vectors**2), reduce("sum", averages**2)
    is_left = after > _LEAST_REMAINDER**2 * before
    return reduce("sum", vectors * averages) / xp.where(is_left, after, xp.inf)
