"""Nodes that are all but unlinked, each of which would take an eigenvector and then a cluster."""

from ..backends import Array
from ..numerics.segments import Segments, ratio
from ..operators.base import Affinity

# A light node has fewer close neighbours than this, and less than this share of the mean degree.
_LIGHT_LOOPS, _LIGHT_SHARE, _LOOPLESS_LIGHT_SHARE = 6, 0.2, 0.05
_CLUSTER_COPIES = 10  # a row that is repeated this often may well be a cluster
_ESCAPE_STEPS, _ESCAPE_CHANCE = 6, 0.1
_CAUGHT_SHARE = 0.3


def light_nodes(graph: Affinity, counts: Array, segments: Segments) -> Array:
    """The nodes with far weaker links than their segment's others, of those that count as rows."""
    xp, is_core = graph.backend.xp, counts > 0
    sizes = segments.count(is_core)

    def mean(values: Array) -> Array:
        return segments.spread(ratio(xp, segments.totals(values * is_core), sizes))

    # A loop is the weight of a link at no distance, so it is the unit in which to count links.
    links = ratio(xp, xp.minimum(graph.degrees, 10 * _LIGHT_LOOPS * graph.loops), graph.loops)
    is_light = links < xp.minimum(_LIGHT_LOOPS, _LIGHT_SHARE * mean(links))
    is_light &= graph.loops > 0
    is_light |= graph.degrees < _LOOPLESS_LIGHT_SHARE * mean(graph.degrees) * (graph.loops == 0)
    return is_core & is_light & (counts < _CLUSTER_COPIES)


def trapped_nodes(graph: Affinity, is_light: Array) -> Array:
    """The light nodes from which a short walk hardly ever reaches any other kind."""
    xp, is_trapped = graph.backend.xp, is_light.copy()
    if len(light := xp.flatnonzero(is_light).astype("int32")):
        # Symmetric scaling, so the walk's chances are carried times the roots of the volumes.
        roots = xp.sqrt((graph.degrees + graph.loops)[light])
        walk, staying = graph.restrict(light).scaled(1 / roots, "float64"), roots[:, None]
        for _ in range(_ESCAPE_STEPS):
            staying = walk.multiply(staying, diagonal=walk.loops)
        is_trapped[light] = staying[:, 0] > (1 - _ESCAPE_CHANCE) * roots
    return is_trapped


def is_caught(graph: Affinity, vector: Array, is_light: Array, segments: Segments) -> Array:
    """The segments in which the light nodes hold much of the vector."""
    masses = (graph.degrees + graph.loops) * vector * vector
    return segments.totals(masses * is_light) > _CAUGHT_SHARE * segments.totals(masses)


def placed(graph: Affinity, vector: Array, is_outlier: Array) -> Array:
    """The vector, with each outlier at the mean of the other nodes that it links to."""
    xp, others = graph.backend.xp, (~is_outlier).astype("float64")
    wide = graph.scaled(xp.ones(graph.size), "float64")
    sums = wide.multiply(xp.stack([vector * others, others], axis=1))
    return xp.where(is_outlier, ratio(xp, sums[:, 0], sums[:, 1]), vector)
