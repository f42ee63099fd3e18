"""The cut of least conductance among the prefixes of an order."""

from dataclasses import dataclass

import numpy as np

from ..backends import Array
from ..numerics.segments import Segments
from .base import Affinity

# Stands in for 0 / 0, so that a side of no volume is chosen only if nothing else can be.
_UNDEFINED = 2.0


@dataclass(frozen=True)
class Sweep:
    """By position in the order: the cut that falls after it, within its segment."""

    cuts: Array
    before: Array  # the volume up to and including the position
    after: Array
    costs: Array  # the conductance; above 1 where it is undefined, and inf at a segment's end


def sweep(graph: Affinity, order: Array, volumes: Array, segments: Segments) -> Sweep:
    """No link may join two segments of the int32 `order`. `volumes` is float64, by node."""
    xp, volumes = graph.backend.xp, volumes[order]
    steps = graph.degrees[order] - 2 * graph.earlier_weights(order)
    before, after = segments.sums_through(volumes), segments.sums_after(volumes)
    # Summed from the lighter side, a cut's rounding is small beside the volume that divides it.
    cuts = xp.where(before <= after, segments.sums_through(steps), -segments.sums_after(steps))
    cuts, lighter = xp.maximum(cuts, 0), xp.minimum(before, after)
    costs = xp.where(lighter > 0, cuts / xp.where(lighter > 0, lighter, 1), _UNDEFINED)
    costs[segments.starts[1:] - 1] = xp.inf
    return Sweep(cuts, before, after, costs)


def least_conductance_cut(
    graph: Affinity, vector: Array, volumes: Array | None = None
) -> tuple[Array, float]:
    """A mask of the nodes with the lowest values, and the conductance of that cut.

    Equal values keep the nodes' order, and `volumes` defaults
    to the degrees with the loops. If every cut has a side of no volume, the conductance is 0.
    """
    if graph.size < 2:
        raise ValueError("A graph of one node has no cut.")
    backend, xp = graph.backend, graph.backend.xp
    order = xp.argsort(vector, kind="stable").astype("int32")
    volumes = graph.degrees + graph.loops if volumes is None else volumes
    costs = sweep(graph, order, volumes, Segments(backend, np.array([graph.size]))).costs
    mask = xp.empty(graph.size, bool)
    mask[order] = xp.arange(graph.size) <= costs.argmin()
    return mask, float(conductances(costs.min()))


def conductances(costs: Array) -> Array:
    """`Sweep.costs` for people to read: a side of no volume has nothing to cut."""
    return costs * (costs < _UNDEFINED)
