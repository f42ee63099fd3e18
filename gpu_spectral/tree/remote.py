"""Small groups that lie apart. Under a narrow kernel they are as light as outliers."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ..backends import Array
from ..numerics.segments import Segments
from ..operators.base import Affinity
from .outliers import light_nodes

_MOST_NODES = 1024
_STRONGEST_LINKS = 6
_LEAST_NODES = 10


def remote_groups(graph: Affinity, weights: Array, whole: Segments) -> Array | None:
    """Each node's group, from 1, or 0 for none. They are sought among the nodes of least degree.

    The strongest links of a group's nodes all stay in it, however faint they are. Those of
    scattered outliers lead from one to the next, and in the end to a cluster.
    """
    backend, xp, degrees = graph.backend, graph.backend.xp, graph.degrees
    if int(light_nodes(graph, weights, whole).sum()) < _LEAST_NODES:
        return None
    nodes = xp.flatnonzero((degrees > 0) & (degrees < degrees.mean()))
    nodes = nodes[xp.argsort(degrees[nodes], kind="stable")[:_MOST_NODES]].astype("int32")
    if (count := len(nodes)) < _LEAST_NODES:
        return None
    wide, others = graph.scaled(xp.ones(graph.size), "float64"), xp.ones((graph.size, 1))
    others[nodes] = 0
    # All the other nodes stand as one, which is last and has no links of its own.
    links = xp.concatenate([wide.restrict(nodes).to_dense(), wide.multiply(others)[nodes]], axis=1)
    place = count + 1 - _STRONGEST_LINKS
    least = xp.partition(links, place, axis=1)[:, place : place + 1]
    starts, ends = backend.to_host(xp.stack(xp.nonzero((links >= least) & (links > 0))))
    strong = coo_array((np.ones(len(starts)), (starts, ends)), shape=(count + 1, count + 1))
    parts = connected_components(strong, connection="strong")[1]
    is_group = np.bincount(parts) >= _LEAST_NODES
    is_group[parts[starts[parts[starts] != parts[ends]]]] = False
    if not is_group.any():
        return None
    groups = xp.zeros(graph.size)
    groups[nodes] = backend.to_device((np.cumsum(is_group) * is_group)[parts[:-1]])
    return groups
