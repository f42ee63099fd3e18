"""Distances that the user supplies as a matrix. In a sparse one, a stored zero is a distance."""

import math
from dataclasses import dataclass, field, replace

from ...backends import Array, Backend, Csr
from ...numerics import sparse
from ...numerics.scaling import value_range
from ...numerics.sparse import rows_of
from ..recipe import Samples
from ..rulers import Ruler, feature_ruler, least_entries, node_features
from .weights import node_columns

ONE_WAY_NOTE = "The distances were asymmetric, so each was symmetrised: it counts both ways."


@dataclass
class GivenRuler(Ruler):
    """A row of data is its distances to every row of the fit."""

    backend: Backend
    row_of_node: Array = field(repr=False)

    @property
    def size(self) -> int:
        return len(self.row_of_node)

    def known(self, data: Csr) -> Csr:
        """The stored distances to nodes."""
        return node_columns(self.backend, data, self.row_of_node)

    def distances(self, data: Array | Csr) -> Array:
        if not isinstance(data, Csr):
            return self.backend.to_device(data[:, self.row_of_node], "float64")
        known = self.known(data)
        distances = self.backend.xp.full(known.shape, math.inf)
        distances[sparse.entry_rows(self.backend, known), known.indices] = known.data
        return distances

    def nearest(self, data: Array | Csr, k: int) -> tuple[Array, Array]:
        if isinstance(data, Csr):
            return least_entries(self.backend, self.known(data), k)
        return super().nearest(data, k)

    def within(self, data: Array | Csr, radius: float) -> Csr:
        if not isinstance(data, Csr):
            return super().within(data, radius)
        known = self.known(data)
        close = sparse.keep_entries(self.backend, known, known.data < radius)
        return replace(close, data=self.backend.xp.ones(close.nnz, "float32"))


def given_ruler(samples: Samples) -> tuple[GivenRuler, Array | Csr]:
    """The ruler for a distance matrix, and the samples' rows of it."""
    backend, matrix = samples.backend, samples.data
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(
            f"A precomputed distance matrix must be square, but its shape is {matrix.shape}. If "
            "these are features, choose a metric and an affinity that are not precomputed."
        )
    least, _ = value_range(backend, matrix.data if isinstance(matrix, Csr) else matrix)
    if least < 0:
        raise ValueError(
            f"The distance matrix has negative entries (the least is {least:.3g}). Negative "
            "values in data cannot be distances: clip them at zero if they come from rounding."
        )
    if len(samples) < matrix.shape[0]:
        matrix = rows_of(backend, matrix, samples.rows)
    return GivenRuler(backend, samples.rows), matrix


def ruler_of(samples: Samples, metric: str) -> tuple[Ruler, Array | Csr]:
    """The ruler for any metric, and the nodes as rows of data for it."""
    if metric == "precomputed":
        return given_ruler(samples)
    features = node_features(samples)
    return feature_ruler(samples.backend, features, metric, samples.size), features


def both_ways(backend: Backend, matrix: Csr) -> Csr:
    """A pair stored one way is taken both ways, and one stored both ways is averaged."""
    xp, rows = backend.xp, sparse.entry_rows(backend, matrix)
    ends = xp.concatenate([rows, matrix.indices]), xp.concatenate([matrix.indices, rows])
    values = xp.concatenate([matrix.data, matrix.data])
    sums = backend.graphs.from_entries(*ends, values, matrix.shape)
    counts = backend.graphs.from_entries(*ends, xp.ones_like(values), matrix.shape)
    return replace(sums, data=sums.data / counts.data)


def nearest_others(ruler: Ruler, data: Array | Csr, k: int) -> tuple[Array, Array]:
    """`Ruler.nearest` for the nodes' own data, leaving out each node itself."""
    xp = ruler.backend.xp
    distances, nodes = ruler.nearest(data, k + 1)
    is_self = (nodes == xp.arange(ruler.size)[:, None]) & xp.isfinite(distances)
    columns = xp.arange(k) + (xp.cumsum(is_self, axis=1)[:, :k] > 0)
    return xp.take_along_axis(distances, columns, 1), xp.take_along_axis(nodes, columns, 1)
