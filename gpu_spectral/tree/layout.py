"""Where the components of a graph of points lie, which its weights do not say."""

from dataclasses import dataclass, replace

from ..backends import Array, Backend
from ..labels.automatic.places import Places
from ..labels.automatic.structure import Positions, Structure
from ..operators.base import Affinity


@dataclass(frozen=True)
class Layout:
    """Groups of components, called places, in a row whose widest gaps single linkage would cut."""

    anchors: Array  # by node: in a small component a near node of a large one, or else itself
    places: Array  # by node
    gaps: Array  # after each place, as shares of the widest

    @classmethod
    def of(
        cls, graph: Affinity, weights: Array | None, positions: Positions, clusters: int
    ) -> "Layout":
        backend, xp = graph.backend, graph.backend.xp
        structure = Structure.of(graph, weights, 1, positions)
        found = Places.of(structure, positions, clusters)
        places, gaps = found.of_node, found.gaps
        anchors = own = xp.arange(graph.size, dtype="int32")
        if (core := structure.core()) is not None:
            anchors = structure.complete(core, 1, 0, weights)
            anchors = xp.where(places[anchors] == places, anchors, own)
        return cls(anchors, places, backend.to_device(gaps / (gaps.max() or 1.0)))

    def among(self, backend: Backend, members: Array) -> "Layout":
        """For these nodes alone. One whose anchor is not among them is its own."""
        xp = backend.xp
        own, found = xp.arange(len(members), dtype="int32"), xp.full(len(self.anchors), -1, "int32")
        found[members] = own
        found = found[self.anchors[members]]
        return replace(self, anchors=xp.where(found < 0, own, found), places=self.places[members])
