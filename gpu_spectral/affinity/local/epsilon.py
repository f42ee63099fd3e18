"""The graph that links rows less than ε apart."""

from dataclasses import dataclass

from ...backends import Array, Csr
from ...numerics import sparse
from ...numerics.sparse import rows_of
from ...operators.sparse import SparseGraph
from ..given.distances import ONE_WAY_NOTE, both_ways, nearest_others, ruler_of
from ..given.weights import ASYMMETRY_NOTE
from ..recipe import Built, GraphOptions, Samples, SparseExtension
from ..rulers import DenseRuler, Ruler


@dataclass
class EpsilonExtension(SparseExtension):
    """A weight of 1 to the nodes within ε, or to the nearest node if there are none."""

    ruler: Ruler
    epsilon: float

    def links(self, data: Array | Csr) -> Csr:
        backend, xp = self.ruler.backend, self.ruler.backend.xp
        links = self.ruler.within(data, self.epsilon)
        if not len(lonely := xp.flatnonzero(xp.diff(links.indptr) == 0).astype("int32")):
            return links
        distances, nodes = self.ruler.nearest(rows_of(backend, data, lonely), 1)
        return backend.graphs.from_entries(
            xp.concatenate([sparse.entry_rows(backend, links), lonely]),
            xp.concatenate([links.indices, nodes[:, 0]]),
            xp.concatenate([links.data, xp.isfinite(distances[:, 0]).astype("float32")]),
            links.shape,
        )


def build_epsilon(samples: Samples, options: GraphOptions) -> Built:
    if options.epsilon is None:
        raise ValueError(
            "affinity='epsilon' needs epsilon, the distance below which two rows are linked. "
            "Give one, or use affinity='auto', which needs no scale."
        )
    backend, xp, epsilon = samples.backend, samples.backend.xp, float(options.epsilon)
    ruler, data = ruler_of(samples, options.metric)
    order, notes = None, []
    if isinstance(ruler, DenseRuler):
        ruler, order, links = ruler.pairs_within(epsilon)
        links.data[:] = 2  # each is about to be averaged with zero
        links = backend.graphs.symmetrize(links)
    elif not backend.graphs.is_symmetric(links := ruler.within(data, epsilon)):
        is_partial = isinstance(data, Csr)
        links = both_ways(backend, links) if is_partial else backend.graphs.symmetrize(links)
        notes.append(ONE_WAY_NOTE if is_partial else ASYMMETRY_NOTE)
    graph = SparseGraph.of(backend, links)
    graph.loops = xp.ones(graph.size)
    if not (edges := float(graph.degrees.sum()) / 2):
        data = data if order is None else rows_of(backend, data, order)
        closest = float(nearest_others(ruler, data, 1)[0].min())
        raise ValueError(
            f"epsilon={epsilon:g} leaves the graph with no edges: the closest distinct rows are "
            f"{closest:.3g} apart. Raise epsilon, or use affinity='auto', which needs no scale."
        )
    facts = {"epsilon": epsilon, "edges": round(edges)}
    return Built(graph, EpsilonExtension(ruler, epsilon), order, facts, tuple(notes))
