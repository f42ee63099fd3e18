"""Searching rows of data under a metric, whether they are dense or sparse."""

from dataclasses import dataclass

from ..backends import Array, Backend, Csr
from ..numerics.indexing import inverse_permutation
from .density import densified, is_wide
from .exact import NeighborIndex
from .metrics import Space, fit_space, require_resolvable
from .search import Neighbors, find_neighbors, require_room
from .sparse import SparseIndex, sparse_index, sparse_points


@dataclass
class DenseFinder:
    space: Space
    index: NeighborIndex

    @property
    def backend(self) -> Backend:
        return self.index.backend

    def nearest(self, data: Array | Csr, k: int) -> tuple[Array, Array]:
        return self.index.query(self.space.points(self.backend, densified(self.backend, data)), k)

    def neighbors(self, k: int, method: str, seed: int) -> tuple[Neighbors, "DenseFinder"]:
        """Each point's k nearest others, and a finder that numbers the points as they do."""
        found, index = find_neighbors(self.index, k, method, seed)
        return found, DenseFinder(self.space, index)


@dataclass
class SparseFinder:
    index: SparseIndex

    @property
    def backend(self) -> Backend:
        return self.index.backend

    @property
    def space(self) -> Space:
        return self.index.space

    def nearest(self, data: Array | Csr, k: int) -> tuple[Array, Array]:
        return self.index.query(sparse_points(self.backend, self.space, data), k)

    def neighbors(self, k: int, method: str, seed: int) -> tuple[Neighbors, "SparseFinder"]:
        return Neighbors(None, *self.index.among_themselves(k)), self


def finder_of(
    backend: Backend, metric: str, data: Array | Csr, size: float, rows: Array | None = None
) -> DenseFinder | SparseFinder:
    """For the chosen rows. `size` is the largest absolute value in the data."""
    if isinstance(data, Csr):
        return SparseFinder(sparse_index(backend, metric, data, size, rows))
    space = fit_space(backend, metric, data, size=size)
    return DenseFinder(space, NeighborIndex(backend, space.points(backend, data, rows), space.norm))


def searchable(backend: Backend, metric: str, data: Array | Csr, size: float) -> Array | Csr:
    """The data in the form that is searched fastest, unless rounding would hide its distances."""
    require_resolvable(backend, metric, data, size)
    return data if is_wide(data) else densified(backend, data)


def nearest_rows(
    backend: Backend, metric: str, data: Array | Csr, size: float, k: int, method: str, seed: int
) -> tuple[Array, Array]:
    """Each row's k nearest others, in the data's own order and units."""
    require_room(backend, data.shape[0], k)
    finder = finder_of(backend, metric, searchable(backend, metric, data, size), size)
    if method == "exact":  # with float64 distances, and ties to the lower row
        distances, rows = finder.index.among_themselves(k)
    else:
        found, finder = finder.neighbors(k, method, seed)
        distances, rows = found.distances.astype("float64", copy=False), found.indices
        if found.order is not None:
            position = inverse_permutation(backend, found.order)
            distances, rows = distances[position], found.order[rows[position]]
    return finder.space.distances(backend, distances), rows
