"""The self-tuning graph (Zelnik-Manor and Perona, 2004), and the local widths behind it."""

from dataclasses import dataclass, field

from ...backends import Array, Backend, Csr
from ...neighbors.metrics import canonical_metric
from ...numerics import sparse
from ..recipe import Built, GraphOptions, Samples, SparseExtension
from .knn import DEFAULT_NEIGHBORS, NodeFinder, graph_of_lists, search_facts, search_samples

_WIDTH_RANK = 7
# Distinct rows can be at distance zero: parallel ones under the cosine, or after rounding.
_LEAST_WIDTH = 2.0**-60
_FARTHEST = 1e100  # a new row's distances may have overflowed


def is_unsquared(options: GraphOptions) -> bool:
    """Whether a search under these options returns distances rather than their squares."""
    return options.metric != "precomputed" and canonical_metric(options.metric) == "manhattan"


@dataclass(frozen=True)
class WidthRule:
    """A row's width is the root mean square distance to its neighbours of these ranks."""

    first: int
    last: int
    is_unsquared: bool

    def squared(self, distances: Array) -> Array:
        return distances * distances if self.is_unsquared else distances

    def widths(self, backend: Backend, squared: Array) -> Array:
        xp, chosen = backend.xp, squared[:, self.first - 1 : self.last]
        mean = xp.full(chosen.shape[1], 1 / chosen.shape[1], squared.dtype)
        return xp.maximum(xp.sqrt(chosen @ mean), _LEAST_WIDTH)


def exponents(squared: Array, nodes: Array, own_widths: Array, widths: Array) -> Array:
    """−dᵢⱼ² / (σᵢ·σⱼ) for each listed link."""
    result = widths[nodes]
    result *= -own_widths[:, None]
    return squared / result


@dataclass
class LocalExtension(SparseExtension):
    """Self-tuning weights to the nearest nodes, relative to the row's strongest."""

    finder: NodeFinder
    k: int
    rule: WidthRule
    widths: Array = field(repr=False)

    def links(self, data: Array | Csr) -> Csr:
        backend = self.finder.backend
        distances, nodes = self.finder.nearest(data, max(self.k, self.rule.last))
        squared = self.rule.squared(backend.xp.minimum(distances.astype("float64"), _FARTHEST))
        own, nodes = self.rule.widths(backend, squared), nodes[:, : self.k]
        powers = exponents(squared[:, : self.k], nodes, own, self.widths.astype("float64"))
        weights = backend.xp.exp(powers - powers.max(axis=1, keepdims=True))
        return sparse.from_lists(backend, nodes, weights, len(self.widths))


def lowered_note(options: GraphOptions, k: int) -> tuple[str, ...]:
    if options.n_neighbors is None or options.n_neighbors <= k:
        return ()
    return (f"n_neighbors was lowered from {options.n_neighbors} to the {k} other distinct rows.",)


def build_self_tuning(samples: Samples, options: GraphOptions) -> Built:
    backend, others = samples.backend, len(samples) - 1
    k, rank = min(options.n_neighbors or DEFAULT_NEIGHBORS, others), min(_WIDTH_RANK, others)
    found, finder = search_samples(samples, options, max(k, rank))
    rule = WidthRule(rank, rank, is_unsquared(options))
    squared, nodes = rule.squared(found.distances.astype("float64")), found.indices[:, :k]
    widths = rule.widths(backend, squared)
    weights = backend.xp.exp(exponents(squared[:, :k], nodes, widths, widths))
    return Built(
        graph_of_lists(backend, nodes, weights.astype("float32")),
        LocalExtension(finder, k, rule, widths),
        found.order,
        {"n_neighbors": k, **search_facts(found)},
        lowered_note(options, k),
    )
