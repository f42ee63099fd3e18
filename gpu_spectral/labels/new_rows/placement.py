"""Labels for rows that were not in the fit.

Where each row links to a few others, they vote. Where links reach across clusters, a vote drifts
to the largest, so the fitted nodes are tried as new rows and the rule that best gives back their
labels is used.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ...affinity.graph import Graph
from ...backends import Array, Backend, Csr
from ...eigen import Spectrum
from ...eigen.embedding import Nystrom, row_scales
from ...numerics.indexing import label_totals
from ...numerics.scaling import unit_rows
from ...operators.averaging import Average, node_average
from ..classical.pivots import Axes, lu_axes, qr_axes
from .voting import Tally, sparse_tally

_FEW_LINKS = 32  # for each node
_VOTING_MARGIN = 0.005  # the share of nodes by which another rule must beat the vote

# From a way of averaging to each row's label, and whether the row has any links.
Rule = Callable[[Average], tuple[Array, Array]]


@dataclass(frozen=True)
class Centers:
    """A row goes to the nearest of the clusters' means."""

    backend: Backend
    centers: Array
    is_unit: bool  # only the rows' directions count

    @classmethod
    def of(cls, graph: Graph, rows: Array, labels: Array, count: int, is_unit: bool) -> "Centers":
        backend, weights = graph.backend, _shares(graph)
        rows = unit_rows(backend, rows) if is_unit else rows
        sums = backend.blocks.segment_sums(labels, rows * weights[:, None], count)
        centers = sums / label_totals(backend, labels, weights, count)[:, None]
        return cls(backend, backend.to_device(centers, "float32"), is_unit)

    def __call__(self, rows: Array) -> Array:
        backend = self.backend
        rows = unit_rows(backend, rows) if self.is_unit else rows
        return backend.centers.nearest(backend.to_device(rows, "float32"), self.centers)[0]


@dataclass(frozen=True)
class ByCoordinates:
    """Labels a row by its place among the eigenvectors."""

    nystrom: Nystrom
    label: Axes | Centers

    def __call__(self, average: Average) -> tuple[Array, Array]:
        places, is_linked = self.nystrom.coordinates(average)
        return self.label(places), is_linked


@dataclass(frozen=True)
class Placer:
    graph: Graph
    labels: Array  # int32, by node
    count: int
    rule: Rule

    @classmethod
    def of(
        cls, graph: Graph, labels: Array, count: int, spectrum: Spectrum | None = None
    ) -> "Placer":
        """`spectrum` is that of all the nodes, if the labels came from one."""
        backend, affinity = graph.backend, graph.affinity
        vote = Tally(backend, labels, count, affinity.dtype)
        if (stored := affinity.stored()) is not None and stored.nnz <= _FEW_LINKS * affinity.size:
            return cls(graph, labels, count, vote)
        average, weights = node_average(affinity), _shares(graph)

        def agreement(rule: Rule) -> float:
            return float((weights * (rule(average)[0] == labels)).sum())

        if (voted := agreement(vote) + _VOTING_MARGIN) >= 1:
            return cls(graph, labels, count, vote)
        rules: list[Rule] = [vote]
        rules.append(vote.by_normalized_cut(average, affinity.degrees + affinity.loops))
        if spectrum is not None:
            rules += _spectral_rules(graph, labels, count, spectrum)
        scores = [voted, *map(agreement, rules[1:])]
        return cls(graph, labels, count, rules[scores.index(max(scores))])

    def __call__(self, data: Array | Csr) -> Array:
        """A row with no links goes to the largest cluster, the likeliest with no evidence."""
        graph, backend, xp = self.graph, self.graph.backend, self.graph.backend.xp
        is_vote = isinstance(self.rule, Tally) and self.rule.gains is None
        if is_vote and (links := graph.links(data)) is not None:
            winners, is_linked = sparse_tally(backend, links, self.labels, self.count)
        else:
            winners, is_linked = self.rule(partial(graph.average, data))
        if unlinked := int(xp.count_nonzero(~is_linked)):
            warnings.warn(
                f"{unlinked:,} of {len(winners):,} rows have no link to the fitted graph, so they "
                "were given the largest cluster. Fit on rows like them to place them properly.",
                stacklevel=2,
            )
            largest = label_totals(backend, self.labels, _shares(graph), self.count).argmax()
            winners = xp.where(is_linked, winners, largest)
        return winners.astype("int32", copy=False)


def _shares(graph: Graph) -> Array:
    weights = graph.backend.xp.ones(graph.affinity.size) if graph.weights is None else graph.weights
    return weights / weights.sum()


def _spectral_rules(graph: Graph, labels: Array, count: int, spectrum: Spectrum) -> list[Rule]:
    backend, rows = graph.backend, spectrum.coordinates().astype("float64")
    rows /= backend.xp.abs(rows).max()
    nystrom = Nystrom.of(graph, rows, row_scales(spectrum.laplacian))
    ways: list[Axes | Centers]
    ways = [Centers.of(graph, rows, labels, count, is_unit) for is_unit in (False, True)]
    if count <= rows.shape[1]:
        ways += [lu_axes(backend, rows, count), qr_axes(backend, rows, count)]
    return [ByCoordinates(nystrom, way) for way in ways]
