"""Separate graphs side by side, which is how an implicit graph falls apart under the tree."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from ..backends import Array, Backend, Csr, DType
from ..numerics.segments import Segments
from .base import Affinity, finish_product
from .sparse import SparseGraph

# Blocks up to this size are written out, so that many small ones take one sparse product.
_SMALL_BLOCK = 256


@dataclass(eq=False)
class BlockDiagonal(Affinity):
    backend: Backend
    parts: list[Affinity] = field(repr=False)
    members: list[Array] = field(repr=False)  # each part's int32 nodes, ascending

    def __post_init__(self) -> None:
        self.loops = self._gathered([part.loops for part in self.parts])

    @classmethod
    def of(cls, graph: Affinity, rows: Array, segments: Segments) -> Affinity:
        """`Affinity.separate`, from `restrict` and `to_dense` alone."""
        xp, is_small = graph.backend.xp, segments.sizes <= _SMALL_BLOCK
        bounds = zip(segments.bounds[:-1][~is_small], segments.bounds[1:][~is_small], strict=True)
        members = [xp.arange(int(first), int(end), dtype="int32") for first, end in bounds]
        parts = [graph.restrict(rows[nodes]) for nodes in members]
        if is_small.any():
            small, nodes = segments.select(is_small)
            parts.append(_written_out(graph, rows[nodes], small))
            members.append(nodes)
        return _joined(graph.backend, parts, members)

    def _gathered(self, by_part: list[Array]) -> Array:
        rows = sum(map(len, by_part))
        out = self.backend.xp.empty((rows, *by_part[0].shape[1:]), by_part[0].dtype)
        for nodes, values in zip(self.members, by_part, strict=True):
            out[nodes] = values
        return out

    def _places(self, rows: Array) -> list[tuple[Affinity, Array, Array]]:
        """Each part that holds some of the rows, their positions, and their nodes in it."""
        xp = self.backend.xp
        owners = self._gathered([xp.full(len(nodes), i) for i, nodes in enumerate(self.members)])
        inside = self._gathered([xp.arange(len(nodes), dtype="int32") for nodes in self.members])
        positions = xp.argsort(owners[rows], kind="stable").astype("int32")
        counts = self.backend.to_host(xp.bincount(owners[rows], minlength=len(self.parts)))
        nodes, spans = inside[rows[positions]], pairwise(accumulate(counts.tolist(), initial=0))
        return [
            (part, positions[first:end], nodes[first:end])
            for part, (first, end) in zip(self.parts, spans, strict=True)
            if first < end
        ]

    @property
    def dtype(self) -> DType:
        return self.parts[0].dtype

    @property
    def cost(self) -> float:
        return sum(part.cost * part.size for part in self.parts) / self.size

    @cached_property
    def degrees(self) -> Array:
        return self._gathered([part.degrees for part in self.parts])

    def multiply(self, block: Array, **terms: Any) -> Array:
        pairs = zip(self.parts, self.members, strict=True)
        product = self._gathered([part.multiply(block[nodes]) for part, nodes in pairs])
        return finish_product(product, block, **terms)

    def scaled(self, factors: Array, dtype: DType, gain: float = 1.0) -> "BlockDiagonal":
        pairs = zip(self.parts, self.members, strict=True)
        parts = [part.scaled(factors[nodes], dtype, gain) for part, nodes in pairs]
        return BlockDiagonal(self.backend, parts, self.members)

    def restrict(self, rows: Array) -> Affinity:
        places = self._places(rows)
        parts = [part.restrict(nodes) for part, _, nodes in places]
        return _joined(self.backend, parts, [positions for _, positions, _ in places])

    def separate(self, rows: Array, segments: Segments) -> Affinity:
        backend, parts, members = self.backend, [], []
        for part, positions, nodes in self._places(rows):
            sizes = backend.to_host(backend.xp.bincount(segments.numbers[positions]))
            parts.append(part.separate(nodes, Segments(backend, sizes[sizes > 0])))
            members.append(positions)
        return _joined(backend, parts, members)

    def earlier_weights(self, order: Array) -> Array:
        out = self.backend.xp.empty(len(order))
        for part, positions, nodes in self._places(order):
            out[positions] = part.earlier_weights(nodes)
        return out

    def component_roots(self) -> Array:
        pairs = zip(self.parts, self.members, strict=True)
        return self._gathered([nodes[part.component_roots()] for part, nodes in pairs])


def _joined(backend: Backend, parts: list[Affinity], members: list[Array]) -> Affinity:
    if len(parts) == 1:
        return parts[0]
    flat: list[tuple[Affinity, Array]] = []
    for part, nodes in zip(parts, members, strict=True):
        if isinstance(part, BlockDiagonal):
            flat += zip(part.parts, [nodes[inner] for inner in part.members], strict=True)
        else:
            flat.append((part, nodes))
    return BlockDiagonal(backend, [part for part, _ in flat], [nodes for _, nodes in flat])


def _written_out(graph: Affinity, rows: Array, segments: Segments) -> SparseGraph:
    """The small blocks as one sparse graph, evaluated a band of blocks at a time."""
    backend, xp = graph.backend, graph.backend.xp
    lengths = backend.to_device(segments.sizes)[segments.numbers]
    indptr = xp.concatenate([xp.zeros(1, "int64"), xp.cumsum(lengths)])
    backend.require_bytes(
        24 * float(np.square(segments.sizes).sum()),
        "Storing the small nodes of the tree",
        "Set n_clusters, or use affinity='nearest_neighbors'.",
    )
    firsts = np.unique(segments.bounds[:-1] // _SMALL_BLOCK, return_index=True)[1]
    indices, data = [], []
    for first, end in pairwise(segments.bounds[np.r_[firsts, len(segments)]].tolist()):
        dense = graph.restrict(rows[first:end]).to_dense()
        numbers = segments.numbers[first:end]
        entries = xp.flatnonzero(numbers[:, None] == numbers)
        indices.append((entries % (end - first) + first).astype("int32"))
        data.append(dense.reshape(-1)[entries])
    matrix = Csr(indptr, xp.concatenate(indices), xp.concatenate(data), (len(rows), len(rows)))
    return SparseGraph(backend, matrix, graph.loops[rows])
