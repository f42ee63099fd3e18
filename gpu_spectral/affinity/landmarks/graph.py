"""The landmark graph W = Z·Λ⁻¹·Zᵀ, with the landmarks as its nodes in place of the rows.

Zᵀ·Z has the degrees Λ, loops included, and its random walk has the non-zero eigenvalues of W.
If v is an eigenvector of that walk with eigenvalue σ², then Z·v / σ is W's.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from ...backends import Array, Backend, Csr, DType, home_of, moved
from ...numerics import sparse
from ...operators.base import Affinity
from ...streaming.parts import Part
from ...streaming.source import LocalSource, Source
from ..graph import Graph
from .choice import STEPS, Landmarks
from .fit import LandmarkFit, graph_over_rows

# rule(backend, links, values by landmark) gives each row of the links a result.
Rule = Callable[[Backend, Csr, Array], Array]

# A vector that one step of the walk shrinks this much is rounding error by the time it is a row's.
_LEAST_GAIN = 1e-10
_BYTES_PER_LINK = 64  # of Z, and of the operator that is made from it


@dataclass(frozen=True)
class _ByLinks:
    """A rule as a function of rows, or of their links if there are no landmarks to search."""

    backend: Backend
    landmarks: Landmarks | None
    rule: Rule
    values: Array

    def on(self, backend: Backend) -> "_ByLinks":
        landmarks = None if self.landmarks is None else self.landmarks.on(backend)
        return _ByLinks(backend, landmarks, self.rule, moved(self.values, self.backend, backend))

    def __call__(self, data: Any) -> Array:
        links = data if self.landmarks is None else self.landmarks.links(data)
        return self.rule(self.backend, links, self.values)


@dataclass(eq=False)
class LandmarkGraph(Graph):
    """No row has a node. `weights` is Λ, and is already part of the affinity."""

    extension: Landmarks = field(repr=False)
    weights: Array = field(repr=False)
    rows: int
    row_links: Csr | None = field(repr=False)  # Z, if there was room for it
    # The fitted rows, if their links were not kept. It is no argument, so it is not pickled.
    source: Source | None = field(default=None, init=False, repr=False)

    keeps_loops = True

    @classmethod
    def of(cls, fit: LandmarkFit, source: Source) -> "LandmarkGraph":
        no_rows = source.backend.xp.empty(0, "int32")
        graph = cls(
            kind="landmarks",
            unweighted=fit.graph,
            weights=fit.masses,
            node_of_row=no_rows,
            extension=fit.landmarks,
            row_index=None,
            node_of_distinct=no_rows,
            has_unplaced_rows=False,
            facts=fit.facts,
            notes=fit.notes,
            rows=fit.rows,
            row_links=fit.links,
        )
        graph.source = source if fit.links is None else None
        return graph

    @property
    def affinity(self) -> Affinity:
        return self.unweighted

    @property
    def row_count(self) -> int:
        return self.rows

    def fitted_nodes(self, data: Array | Csr) -> Array:
        return self.node_of_row

    def by_row(self, source: Source | None, rule: Rule, values: Array, dtype: DType) -> Any:
        """The rule's result for each row of the source, or else for each fitted row."""
        return self._map(source, rule, values, values.shape[1:], dtype)

    def coordinates(self, source: Source | None, vectors: Array, dtype: DType) -> Any:
        """W's eigenvectors, from the landmarks' own. They keep their scale."""
        xp, graph = self.backend.xp, self.unweighted
        vectors = self.backend.to_device(vectors, "float64")
        energies = (vectors * graph.multiply(vectors, diagonal=graph.loops)).sum(axis=0)
        gains = energies / (vectors * vectors * self.weights[:, None]).sum(axis=0)
        vectors = vectors / xp.sqrt(xp.where(gains > _LEAST_GAIN, gains, xp.inf))
        return self.by_row(source, _average, vectors, dtype)

    def over_rows(self) -> Graph:
        """W itself, with a node for each fitted row."""
        backend, xp, reach = self.backend, self.backend.xp, self.extension.reach
        if self.rows >= 2**31:
            raise ValueError(f"A matrix is limited to 2³¹ − 1 rows, and there are {self.rows:,}.")
        backend.require_bytes(
            self.rows * reach * _BYTES_PER_LINK,
            f"The graph over {self.rows:,} rows",
            "Fit on fewer rows to see it.",
        )
        if (links := self.row_links) is None:
            packed = self._map(None, _pack, self.weights, (reach,), "int64")
            packed = packed.compute() if hasattr(packed, "compute") else packed
            packed = moved(packed, home_of(packed), backend)
            links = sparse.from_lists(
                backend, packed // STEPS, (packed % STEPS + 1) / STEPS, len(self.extension)
            )
        nodes = xp.arange(self.rows, dtype="int32")
        affinity = graph_over_rows(self.extension, links, self.weights)
        return Graph(self.kind, affinity, None, nodes, None, None, nodes, False, self.facts, ())

    def _map(
        self, source: Source | None, rule: Rule, values: Array, shape: tuple[int, ...], dtype: DType
    ) -> Any:
        function = _ByLinks(self.backend, self.extension, rule, values)
        if source is None and self.row_links is not None:
            source = LocalSource(self.backend, Part(self.backend, self.row_links))
            function = replace(function, landmarks=None)
        if (source := source or self.source) is None:
            raise ValueError(
                "This model was fitted on streamed rows, which a pickle leaves out. Pass them to "
                "predict or transform, or fit again."
            )
        return source.map(function, shape, dtype)


def _average(backend: Backend, links: Csr, vectors: Array) -> Array:
    return backend.graphs.multiply(sparse.with_dtype(links, vectors.dtype), vectors)


def _pack(backend: Backend, links: Csr, _: Array) -> Array:
    """Each link's landmark and weight as one integer."""
    packed = links.indices.astype("int64") * STEPS + (links.data * STEPS).astype("int64") - 1
    return packed.reshape(links.shape[0], -1)
