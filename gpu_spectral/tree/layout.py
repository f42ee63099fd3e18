"""Where the components of a graph of points lie, which its weights do not say."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.cluster.hierarchy import cophenet, leaves_list
from scipy.spatial.distance import squareform

from ..backends import Array, Backend
from ..labels.automatic.structure import Positions, Structure
from ..operators.base import Affinity


@dataclass(frozen=True)
class Layout:
    """The large components in a row, such that single linkage cuts it at the widest gaps."""

    anchors: Array  # by node: in a small component a near node of a large one, or else itself
    places: Array  # by node: that of its anchor's component in the row
    gaps: Array  # after each place, as shares of the widest

    @classmethod
    def of(cls, graph: Affinity, weights: Array | None, positions: Positions) -> "Layout":
        backend, structure = graph.backend, Structure.of(graph, weights, 1, positions)
        anchors = backend.xp.arange(graph.size, dtype="int32")
        if (core := structure.core()) is not None:
            anchors = structure.complete(core, 1, 0, weights)
        row, gaps = np.zeros(1, "int64"), np.zeros(structure.real)
        if structure.real > 1:
            merges = structure.single_linkage(positions)
            row = leaves_list(merges)
            gaps[:-1] = squareform(cophenet(merges))[row[:-1], row[1:]]
        places = backend.to_device(np.argsort(row), "int32")[structure.ranks[anchors]]
        return cls(anchors, places, backend.to_device(gaps / (gaps.max() or 1.0)))

    def among(self, backend: Backend, members: Array) -> "Layout":
        """For these nodes alone. One whose anchor is not among them is its own."""
        xp = backend.xp
        own, found = xp.arange(len(members), dtype="int32"), xp.full(len(self.anchors), -1, "int32")
        found[members] = own
        found = found[self.anchors[members]]
        return replace(self, anchors=xp.where(found < 0, own, found), places=self.places[members])
