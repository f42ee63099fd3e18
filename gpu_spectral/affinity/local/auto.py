"""The default graph: one recipe for points, and one for sparse tables of counts."""

from dataclasses import dataclass, replace

from ...backends import Array, Backend, Csr
from ...numerics import sparse
from ...numerics.indexing import label_totals
from ...operators.sparse import SparseGraph
from ..kernels.linear import build_cosine, least_value
from ..recipe import Built, GraphOptions, Samples, SparseExtension
from .knn import NodeFinder, graph_of_lists, search_facts, search_samples
from .self_tuning import LocalExtension, WidthRule, exponents, is_unsquared, lowered_note
from .units import StandardizedFinder, in_units, mixed_units

_NEIGHBORS = 20
_WIDTH_NEIGHBORS = 10
# In few dimensions the later links are faint, and with many rows they have little noise to calm.
_FEW_COLUMNS, _MANY_ROWS = 4, 50_000
_LINE_NEIGHBORS = 48  # on a line, there is no way around a chance gap
_CURVE_WIDTH_NEIGHBORS = 3
# A small input has at least this many rows for each neighbour, and for each one behind a width.
_ROWS_PER_NEIGHBOR, _ROWS_PER_WIDTH_NEIGHBOR = 5, 10
_LINE_ROWS_PER_NEIGHBOR, _LINE_ROWS_PER_WIDTH_NEIGHBOR = 2, 6
_EVEN_RATIO, _EVEN_SHARE = 1.5, 0.82  # random points on a line reach a share of 0.74
_FAINTEST_LINK = 1e-6  # keeps a stray row attached to its nearest cluster
_DENSE_SHARE = 0.2  # of the rows, which keep their full weight
_LEAST_STRENGTH = 1 / 8
_QUANTILE_SAMPLE = 4096

_TABLE_COLUMNS, _TABLE_DENSITY = 256, 1 / 8
_MOST_TABLE_WORK = 2**31  # multiply-adds and comparisons of an exact search
_UNRELATED = 2 - 1e-6  # the squared distance between unit rows that share no column


def build_auto(samples: Samples, options: GraphOptions) -> Built:
    if options.metric in ("euclidean", "cosine") and _is_count_table(samples):
        return _table_graph(samples, options)
    units = mixed_units(samples) if options.metric == "euclidean" else None
    if units is None:
        return _point_graph(samples, options)
    built = _point_graph(in_units(samples, units), options)
    assert isinstance(built.extension, LocalExtension)
    built.extension.finder = StandardizedFinder(built.extension.finder, units)
    note = (
        "The columns seem to be in different units, so each was divided by its spread. "
        "metric='l2' keeps them as they are."
    )
    return replace(built, notes=(note, *built.notes))


def _neighbor_count(samples: Samples, options: GraphOptions) -> int:
    rows = len(samples)
    is_large_and_flat = rows > _MANY_ROWS and samples.data.shape[1] <= _FEW_COLUMNS
    default = _WIDTH_NEIGHBORS if is_large_and_flat else _NEIGHBORS
    default = min(default, max(rows // _ROWS_PER_NEIGHBOR, min(rows // 3, 5), 3))
    if samples.data.shape[1] == 1:
        default = min(_LINE_NEIGHBORS, max(rows // _LINE_ROWS_PER_NEIGHBOR, 3))
    if options.metric == "precomputed" and isinstance(samples.data, Csr):
        default = min(default, max(_fewest_stored(samples.backend, samples.data), 1))
    return min(options.n_neighbors or default, rows - 1)


def _width_neighbor_count(samples: Samples, k: int) -> int:
    """A width from one neighbour would cut off every chance pair of rows."""
    rows, is_line = len(samples), samples.data.shape[1] == 1
    affordable = rows // (_LINE_ROWS_PER_WIDTH_NEIGHBOR if is_line else _ROWS_PER_WIDTH_NEIGHBOR)
    return min(k, max(k // 2, _WIDTH_NEIGHBORS), max(affordable, min(rows // 4, 2 + is_line), 1))


def _fewest_stored(backend: Backend, distances: Csr) -> int:
    """The least number of distances to other rows that any row has."""
    rows = sparse.entry_rows(backend, distances)
    is_other = (rows != distances.indices).astype("float32")
    return int(label_totals(backend, rows, is_other, distances.shape[0]).min())


def _graph(backend: Backend, nodes: Array, weights: Array) -> SparseGraph:
    # A loop of 1 would make a row with faint links a cluster of its own wherever loops count.
    return replace(graph_of_lists(backend, nodes, weights), loops=weights[:, 0].astype("float64"))


def _point_graph(samples: Samples, options: GraphOptions) -> Built:
    """Self-tuning weights, lowered where circles of neighbours differ and where rows are sparse.

    Self-tuning alone removes all trace of density, though thin regions are the place to cut.
    """
    backend, xp, k = samples.backend, samples.backend.xp, _neighbor_count(samples, options)
    found, finder = search_samples(samples, options, k)
    reach = _width_neighbor_count(samples, k)
    rule = WidthRule(1, reach, is_unsquared(options))
    squared, nodes = rule.squared(found.distances), backend.to_device(found.indices)
    if samples.data.shape[1] > 1 and _lies_evenly_on_curves(backend, squared):
        rule = replace(rule, last=min(reach, _CURVE_WIDTH_NEIGHBORS))
    widths = rule.widths(backend, squared)
    weights = exponents(squared, nodes, widths, widths).astype("float32", copy=False)
    order, facts = found.order, {"n_neighbors": k, **search_facts(found)}
    del found, squared

    xp.exp(weights, out=weights)
    weights += _FAINTEST_LINK
    overlaps = backend.lists.overlaps(nodes, min(k, _NEIGHBORS))
    weights *= xp.sqrt(xp.sqrt(overlaps, out=overlaps), out=overlaps)
    del overlaps
    sample = xp.sort(widths[:: -(-len(widths) // _QUANTILE_SAMPLE)])
    strengths = xp.clip(sample[int(_DENSE_SHARE * len(sample))] / widths, _LEAST_STRENGTH, 1)
    graph = _graph(backend, nodes, weights).scaled(strengths.astype("float64"), "float32")
    extension = LocalExtension(finder, k, rule, widths)
    return Built(graph, extension, order, facts, lowered_note(options, k))


def _lies_evenly_on_curves(backend: Backend, squared: Array) -> bool:
    """Whether most rows' fourth neighbour is nearly twice as far as their second.

    Such curves have no chance gaps to bridge, and a wide kernel only reaches the next curve.
    """
    if squared.shape[1] < 4:
        return False
    sample = squared[:: -(-len(squared) // _QUANTILE_SAMPLE)]
    is_even = sample[:, 3] > _EVEN_RATIO**2 * sample[:, 1]
    return int(backend.xp.count_nonzero(is_even)) > _EVEN_SHARE * len(sample)


def _is_count_table(samples: Samples) -> bool:
    data, (rows, columns) = samples.data, samples.data.shape
    return (
        isinstance(data, Csr)
        and columns >= _TABLE_COLUMNS
        and data.nnz < _TABLE_DENSITY * rows * columns
        and least_value(samples.backend, data) >= 0
    )


def _search_work(backend: Backend, table: Csr) -> float:
    if table.shape[1] > table.nnz:  # hashed columns: count only those in use
        counts = backend.xp.unique(table.indices, return_counts=True)[1].astype("float64")
    else:
        ones = backend.xp.ones(table.nnz, "float32")
        counts = label_totals(backend, table.indices, ones, table.shape[1])
    return float((counts * counts).sum()) + table.shape[0] ** 2


def _table_graph(samples: Samples, options: GraphOptions) -> Built:
    """Neighbours by cosine. Distances say more about a row's length than about density here."""
    backend = samples.backend
    note = "The input is a sparse non-negative table, so rows were compared by their cosine"
    asks_for_search = options.n_neighbors is not None or options.neighbors != "auto"
    if not asks_for_search and _search_work(backend, samples.data) > _MOST_TABLE_WORK:
        note += ", over all pairs as it is large. Set n_neighbors for a neighbour graph."
        return replace(build_cosine(samples, options), notes=(note,))
    k = _neighbor_count(samples, options)
    found, finder = search_samples(samples, replace(options, metric="cosine"), k)
    return Built(
        _graph(backend, found.indices, _rank_weights(backend, found.distances)),
        TableExtension(finder, k, len(samples)),
        found.order,
        {"n_neighbors": k, "metric": "cosine", **search_facts(found)},
        (f"{note}. metric='l2' compares them by distance.", *lowered_note(options, k)),
    )


def _rank_weights(backend: Backend, squared: Array) -> Array:
    """1 for the nearest row, falling by e over the mean further distance (as in UMAP)."""
    xp, distances = backend.xp, backend.xp.sqrt(squared)
    excess = distances - distances[:, :1]
    weights = xp.exp(-excess / xp.maximum(excess.mean(axis=1, keepdims=True), 1e-6))
    return (weights * (squared < _UNRELATED)).astype("float32")


@dataclass
class TableExtension(SparseExtension):
    finder: NodeFinder
    k: int
    size: int  # of the graph

    def links(self, data: Array | Csr) -> Csr:
        backend = self.finder.backend
        squared, nodes = self.finder.nearest(data, self.k)
        return sparse.from_lists(backend, nodes, _rank_weights(backend, squared), self.size)
