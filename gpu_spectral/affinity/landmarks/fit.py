"""The passes that turn rows into landmarks, and the landmarks into a small graph."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from ...backends import Array, Csr
from ...numerics import sparse
from ...numerics.sparse import rows_of
from ...operators.gram import GramGraph
from ...operators.sparse import SparseGraph
from ...streaming.parts import Part
from ...streaming.source import LocalSource, Source
from ...streaming.survey import survey
from ..recipe import Built, Extension, GraphOptions, Samples
from .choice import STEPS, Landmarks, choose_landmarks
from .sums import sum_links

DEFAULT_LINKS = 5
_USUAL_LANDMARKS = 4096
_LANDMARKS_PER_VECTOR = 16
_SAMPLE_PER_LANDMARK = 16
_LEAST_ROWS_PER_LANDMARK = 8
_FEW_LANDMARKS = 64
_SAMPLE_VALUES = 2**26
_GREATEST_WEIGHT = 1e120
_BYTES_PER_ENTRY = 96  # of the p × p sums, while they are being added


@dataclass(frozen=True)
class LandmarkFit:
    landmarks: Landmarks
    graph: SparseGraph  # Zᵀ·diag(w)·Z
    rows: int
    links: Csr | None  # Z, if it was kept
    notes: tuple[str, ...]

    @property
    def facts(self) -> dict[str, Any]:
        return {"n_landmarks": len(self.landmarks), "n_neighbors": self.landmarks.reach}

    @property
    def masses(self) -> Array:
        """Λ: the weight of the rows that each landmark stands for."""
        return self.graph.degrees + self.graph.loops


def fit_landmarks(
    source: Source,
    options: GraphOptions,
    keep_links: bool = False,
    stages: Callable[[str], AbstractContextManager[Any]] = nullcontext,
) -> LandmarkFit:
    backend, reach = source.backend, options.n_neighbors or DEFAULT_LINKS
    least = _LANDMARKS_PER_VECTOR * options.vectors
    most = options.n_landmarks or max(_USUAL_LANDMARKS, least)
    capacity = max(2 * most, min(_SAMPLE_PER_LANDMARK * most, _SAMPLE_VALUES // source.width))
    _require_room(source, most, capacity, reach)
    with stages("sample"):
        found = survey(source, capacity, options.seed)
    if (distinct := len(found.priorities)) == 0:
        raise ValueError(
            "sample_weight is zero for every row; at least one must be positive."
            if found.rows
            else "X has no rows: all of its chunks are empty."
        )
    if not 1 / _GREATEST_WEIGHT < found.weight < _GREATEST_WEIGHT:
        raise ValueError(
            f"The values of sample_weight add up to {found.weight:.3g}, which is too extreme to "
            "work with. Divide them by the largest."
        )
    if options.n_landmarks is None and distinct < capacity:
        most = min(most, max(distinct // _LEAST_ROWS_PER_LANDMARK, _FEW_LANDMARKS, least))
    with stages("landmarks"):
        count = min(most, distinct)
        landmarks = choose_landmarks(
            backend, found.sample, count, reach, options.metric, found.size, 2 * options.vectors
        )
    rows, weight = found.rows, found.weight
    del found
    with stages("graph"):
        sums = sum_links(source, landmarks, weight, keep_links)
        graph = SparseGraph.of(backend, sums.matrix)
    notes = []
    if distinct < (options.n_landmarks or 0):
        notes.append(f"n_landmarks was lowered from {most} to the {distinct} distinct rows.")
    if landmarks.reach < (options.n_neighbors or 0):
        notes.append(f"n_neighbors was lowered from {reach} to {landmarks.reach}.")
    return LandmarkFit(landmarks, graph, rows, sums.links, tuple(notes))


def _require_room(source: Source, count: int, capacity: int, reach: int) -> None:
    if not 2 <= reach <= STEPS // 16:
        raise ValueError(
            f"With landmarks, n_neighbors is the number that each row links to. It must be from 2, "
            f"which gives the graph edges, to {STEPS // 16}; got {reach}."
        )
    rows = source.shape[0]
    entries = min(count**2, min(rows, 2 * count) * reach**2)
    source.backend.require_bytes(
        4 * min(capacity, rows) * source.width * source.dtype.itemsize + _BYTES_PER_ENTRY * entries,
        f"Choosing and linking {count:,} landmarks of {source.columns:,} columns",
        "Lower n_landmarks or n_neighbors.",
    )


def graph_over_rows(landmarks: Landmarks, links: Csr, masses: Array) -> GramGraph:
    """Z·Λ⁻¹·Zᵀ."""
    backend, xp = landmarks.backend, landmarks.backend.xp
    factor = backend.graphs.scale(links, xp.ones(links.shape[0]), 1 / xp.sqrt(masses), "float64")
    return GramGraph.of(backend, factor)


@dataclass
class ThroughLandmarks(Extension):
    landmarks: Landmarks
    graph: GramGraph
    masses: Array = field(repr=False)

    def multiply(self, data: Array | Csr, block: Array) -> Array:
        backend, links = self.landmarks.backend, self.landmarks.links(data)
        by_landmark = backend.graphs.multiply(self.graph.transposed, block.astype("float64"))
        by_landmark /= backend.xp.sqrt(self.masses)[:, None]
        return backend.graphs.multiply(sparse.with_dtype(links, "float64"), by_landmark)


def build_landmarks(samples: Samples, options: GraphOptions) -> Built:
    """The graph with a node for each row, for those who need more than its eigenvectors."""
    backend = samples.backend
    part = Part(backend, rows_of(backend, samples.data, samples.rows), samples.weights)
    fit = fit_landmarks(LocalSource(backend, part), options, keep_links=True)
    assert fit.links is not None
    graph = graph_over_rows(fit.landmarks, fit.links, fit.masses)
    extension = ThroughLandmarks(fit.landmarks, graph, fit.masses)
    return Built(graph, extension, facts=fit.facts, notes=fit.notes)
