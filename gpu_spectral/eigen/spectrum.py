"""Eigenpairs together with their Laplacian, read as coordinates."""

from dataclasses import dataclass

from ..backends import Array, Backend
from ..operators.laplacian import Laplacian
from .solve import Eigenpairs


@dataclass(eq=False)
class Spectrum:
    laplacian: Laplacian
    pairs: Eigenpairs

    @property
    def backend(self) -> Backend:
        return self.laplacian.backend

    def coordinates(self, count: int | None = None) -> Array:
        """The first eigenvectors of the Laplacian's own kind, up to one common factor."""
        vectors = self.backend.to_device(self.pairs.vectors[:, :count])
        if self.laplacian.kind == "symmetric":
            # A node's entry is shared among the rows that it stands for.
            weights = self.laplacian.node_weights
            return vectors if weights is None else vectors * (weights**-0.5)[:, None]
        return self.laplacian.walk_vectors(self.pairs.values[:count], vectors)

    def embedding(self, count: int | None = None) -> Array:
        """`coordinates` at scikit-learn's scale, each with its largest entry positive."""
        xp, vectors = self.backend.xp, self.coordinates(count)
        unit = 1.0 if self.laplacian.kind == "symmetric" else self.laplacian.walk_unit
        if not 2.0**-40 < unit < 2.0**40:
            vectors = vectors.astype("float64")
        # CuPy searches along contiguous rows with many more threads than down columns.
        rows = self.backend.to_device(xp.abs(vectors).T).argmax(axis=1)
        largest = vectors[rows, xp.arange(vectors.shape[1])]
        return vectors * xp.where(largest < 0, -unit, unit).astype(vectors.dtype)
