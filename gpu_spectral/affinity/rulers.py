"""Distances from any rows to the nodes, whether these are dense, sparse or given as a matrix."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..backends import Array, Backend, Csr, KdTree
from ..neighbors import NeighborIndex, Space, fit_space
from ..neighbors.density import densified, is_wide
from ..neighbors.sparse import SparseIndex, sparse_index, sparse_points
from ..neighbors.within import require_edges, scan_pays, scan_within, walk_within
from ..numerics import sparse
from ..numerics.sparse import rows_of
from .bands import bands
from .recipe import Samples


class Ruler(ABC):
    """Measures float64 distances from rows of data to the nodes. Subclasses are dataclasses."""

    backend: Backend

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of nodes."""

    @abstractmethod
    def distances(self, data: Array | Csr) -> Array:
        """A new (m, n) array; infinite where a distance is unknown."""

    def nearest(self, data: Array | Csr, k: int) -> tuple[Array, Array]:
        """The k least distances of each row and their int32 nodes, the lowest on a tie."""
        xp = self.backend.xp
        least, nodes = xp.empty((data.shape[0], k)), xp.empty((data.shape[0], k), "int32")
        for rows, band in bands(self.backend, data, self.size):
            distances = self.distances(band)
            # Selecting first is many times faster than sorting whole rows.
            kth = xp.partition(distances, int(k) - 1, axis=1)[:, k - 1 : k]
            close = entries_where(self.backend, distances, distances <= kth)
            least[rows], nodes[rows] = least_entries(self.backend, close, k)
        return least, nodes

    def is_within(self, data: Array | Csr, radius: float) -> Array:
        return self.distances(data) < radius

    def within(self, data: Array | Csr, radius: float) -> Csr:
        """A 1 wherever the distance is strictly less than the radius."""
        backend, xp = self.backend, self.backend.xp
        indptr, pieces, count = xp.zeros(data.shape[0] + 1, "int64"), [], 0
        for rows, band in bands(backend, data, self.size):
            found = xp.flatnonzero(self.is_within(band, radius))
            ends = xp.arange(1, band.shape[0] + 1) * self.size
            indptr[1:][rows] = count + xp.searchsorted(found, ends)
            require_edges(backend, count := count + len(found))
            pieces.append((found % self.size).astype("int32"))
        indices = xp.concatenate(pieces)
        return Csr(indptr, indices, xp.ones(count, "float32"), (data.shape[0], self.size))


def entries_where(backend: Backend, values: Array, keep: Array) -> Csr:
    """The values under a mask, zeros included."""
    pattern = sparse.from_dense(backend, keep)
    return replace(pattern, data=values[sparse.entry_rows(backend, pattern), pattern.indices])


def least_entries(backend: Backend, matrix: Csr, k: int) -> tuple[Array, Array]:
    """The k least stored values of each row and their columns; (inf, 0) where a row runs out.

    Columns must ascend, and the lowest wins a tie.
    """
    xp, starts = backend.xp, matrix.indptr[:-1, None]
    values = xp.concatenate([matrix.data, xp.full(1, math.inf)])
    columns = xp.concatenate([matrix.indices, xp.zeros(1, "int32")])

    def leading(count: int) -> Array:
        slots = starts + xp.arange(count)
        return xp.where(slots < matrix.indptr[1:, None], slots, matrix.nnz)

    longest = max(k, int(xp.diff(matrix.indptr).max()))
    if longest * len(starts) <= 2 * matrix.nnz:  # many short sorts are far quicker than one long
        slots = leading(longest)
        slots = xp.take_along_axis(
            slots, xp.argsort(values[slots], axis=1, kind="stable")[:, :k], 1
        )
    else:
        rows = sparse.entry_rows(backend, matrix).astype("float64")
        order = xp.lexsort(xp.stack([values[:-1], rows]))
        slots = xp.concatenate([order, xp.full(1, matrix.nnz)])[leading(k)]
    return values[slots], columns[slots]


@dataclass
class DenseRuler(Ruler):
    backend: Backend
    space: Space
    points: Array = field(repr=False)  # the nodes, in the space's float64 coordinates

    @property
    def size(self) -> int:
        return len(self.points)

    @cached_property
    def index(self) -> NeighborIndex:
        return NeighborIndex(self.backend, self.points, self.space.norm)

    def coordinates(self, data: Array | Csr) -> Array:
        return self.space.points(self.backend, as_dense(self.backend, data))

    def distances(self, data: Array | Csr) -> Array:
        measured = self.backend.search.pairwise(
            self.coordinates(data), self.points, self.space.norm
        )
        return self.space.distances(self.backend, measured)

    def nearest(self, data: Array | Csr, k: int) -> tuple[Array, Array]:
        measured, nodes = self.index.query(self.coordinates(data), k)
        return self.space.distances(self.backend, measured), nodes

    def in_cell_order(self) -> tuple["DenseRuler", Array]:
        """The ruler with near nodes numbered together, and the node that each of them was."""
        tree = self.index.tree
        ordered = replace(self, points=tree.points)
        ordered.cells = replace(tree, ids=self.backend.xp.arange(self.size, dtype="int32"))
        return ordered, tree.ids

    @cached_property
    def cells(self) -> KdTree:
        return self.index.tree

    def within(self, data: Array | Csr, radius: float) -> Csr:
        queries, limit = self.coordinates(data), self.space.norm_limit(radius)
        if scan_pays(self.index, queries, limit):
            return scan_within(self.index, queries, limit)
        return walk_within(self.backend, self.cells, queries, limit, self.space.norm)

    def pairs_within(self, radius: float) -> tuple["DenseRuler", Array | None, Csr]:
        """A 1 for each pair of nodes within the radius, stored one way.

        The nodes may be renumbered first, so this also gives the results of `in_cell_order`.
        """
        limit = self.space.norm_limit(radius)
        if scan_pays(self.index, self.points, limit):
            return replace(self), None, scan_within(self.index, None, limit)
        ordered, order = self.in_cell_order()
        pairs = walk_within(self.backend, ordered.cells, None, limit, self.space.norm)
        return ordered, order, pairs


@dataclass
class SparseRuler(Ruler):
    """For features too wide to make dense."""

    backend: Backend
    index: SparseIndex

    @property
    def size(self) -> int:
        return self.index.points.shape[0]

    def distances(self, data: Array | Csr) -> Array:
        return self.index.space.distances(self.backend, self._measured(data))

    def is_within(self, data: Array | Csr, radius: float) -> Array:
        return self._measured(data) < self.index.space.norm_limit(radius)

    def _measured(self, data: Array | Csr) -> Array:
        return self.index.distances(sparse_points(self.backend, self.index.space, data))


def as_dense(backend: Backend, data: Array | Csr) -> Array:
    return densified(backend, data).astype("float64", copy=False)


def node_features(samples: Samples) -> Array | Csr:
    """The samples' rows, dense unless they are sparse and wide."""
    data = rows_of(samples.backend, samples.data, samples.rows)
    return data if is_wide(data) else densified(samples.backend, data)


def feature_ruler(backend: Backend, features: Array | Csr, metric: str, size: float) -> Ruler:
    """`size` is the largest absolute value among the features."""
    if isinstance(features, Csr):
        return SparseRuler(backend, sparse_index(backend, metric, features, size))
    if metric == "cosine":  # normalising would round
        features = as_dense(backend, features)
    space = replace(fit_space(backend, metric, features, size=size), dtype=np.dtype("float64"))
    return DenseRuler(backend, space, space.points(backend, features))
