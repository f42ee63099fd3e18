"""Means over the neighbours of a graph's own nodes, as `Graph.average` gives for new rows."""

from collections.abc import Callable

from ..backends import Array
from ..numerics.columns import reduce_columns
from .base import Affinity

# From a block by node to each row's weighted mean of it.
Average = Callable[[Array], Array]


def node_average(affinity: Affinity) -> Average:
    """One step of the random walk. A node with no links stays where it is.

    Loops count, because a new row beside a fitted one links to that row too.
    """
    backend, xp, volumes = affinity.backend, affinity.backend.xp, affinity.degrees + affinity.loops
    roots = xp.sqrt(xp.where(volumes > 0, volumes, float(volumes.max()) or 1.0))
    walk = affinity.scaled(1 / roots, affinity.dtype)
    stays = xp.where(volumes > 0, walk.loops, 1).astype(affinity.dtype)
    roots = (roots / roots.max())[:, None]

    def average(block: Array) -> Array:
        block = block * roots
        sizes = xp.maximum(reduce_columns(backend, "max", xp.abs(block)), 1e-300)
        block = backend.to_device(block / sizes, affinity.dtype)
        return walk.multiply(block, diagonal=stays) * sizes / roots

    return average
