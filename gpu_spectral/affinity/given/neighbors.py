"""Nearest neighbours read from a distance matrix."""

from dataclasses import dataclass

from ...backends import Array, Backend, Csr
from ...numerics import sparse
from ...numerics.scaling import power_of_two_scale
from ...operators.sparse import SparseGraph
from ..recipe import Built, GraphOptions, Samples, SparseExtension
from .distances import GivenRuler, given_ruler, nearest_others

_DEFAULT_NEIGHBORS = 10


def _require_all(backend: Backend, distances: Array, rows: Array | None = None) -> None:
    counts = backend.xp.isfinite(distances).sum(axis=1)
    if (fewest := int(counts.min())) < distances.shape[1]:
        row = int(counts.argmin() if rows is None else rows[counts.argmin()])
        raise ValueError(
            f"{distances.shape[1]} neighbours are needed for each row, but row {row} of the "
            f"sparse distance matrix has only {fewest}. Lower n_neighbors, or store more distances."
        )


@dataclass
class GivenFinder:
    """Finds the nodes nearest to new rows, which come as their distances to the fitted rows."""

    ruler: GivenRuler
    scale: float  # a power of two that keeps the squares in range

    @property
    def backend(self) -> Backend:
        return self.ruler.backend

    def nearest(self, data: Array | Csr, k: int) -> tuple[Array, Array]:
        """Squared distances, as a Euclidean search gives, and nodes."""
        distances, nodes = self.ruler.nearest(data, k)
        _require_all(self.backend, distances)
        return (distances * self.scale) ** 2, nodes


def search_distances(samples: Samples, k: int) -> tuple[Array, Array, GivenFinder]:
    """Each sample's k nearest others under metric="precomputed": squared distances and nodes."""
    ruler, data = given_ruler(samples)
    distances, nodes = nearest_others(ruler, data, k)
    _require_all(samples.backend, distances, samples.rows)
    scale = power_of_two_scale(float(samples.backend.xp.sort(distances[:, -1])[len(nodes) // 2]))
    return (distances * scale) ** 2, nodes, GivenFinder(ruler, scale)


@dataclass
class LeastEntries(SparseExtension):
    """A weight of 1 at each row's k least distances."""

    ruler: GivenRuler
    k: int

    def links(self, data: Array | Csr) -> Csr:
        backend = self.ruler.backend
        distances, nodes = self.ruler.nearest(data, self.k)
        _require_all(backend, distances)
        ones = backend.xp.ones(nodes.shape, "float32")
        return sparse.from_lists(backend, nodes, ones, self.ruler.size)


def build_precomputed_nearest_neighbors(samples: Samples, options: GraphOptions) -> Built:
    """scikit-learn's graph, in which a row is its own neighbour only if the matrix says so."""
    backend, asked = samples.backend, options.n_neighbors or _DEFAULT_NEIGHBORS
    ruler, data = given_ruler(samples)
    k = min(asked, len(samples))
    extension = LeastEntries(ruler, k)
    graph = SparseGraph.of(backend, backend.graphs.symmetrize(extension.links(data)))
    if not bool(graph.degrees.any()):
        raise ValueError(
            f"n_neighbors={k} leaves the graph with no edges, because each row is its own nearest "
            "neighbour. Use 2 or more."
        )
    notes = (f"n_neighbors was lowered from {asked} to the {k} rows.",) * (k < asked)
    return Built(graph, extension, facts={"n_neighbors": k}, notes=notes)
