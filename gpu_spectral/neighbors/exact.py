"""Exact search: a k-d tree in few columns, and a certified scan by dot products in many."""

from dataclasses import dataclass, field
from functools import cached_property

from ..backends import LEAF_ROWS, Array, Backend, KdTree, Norm
from ..numerics.columns import reduce_columns
from ..numerics.indexing import inverse_permutation, sample_rows
from ..numerics.scaling import largest_size, power_of_two_scale, row_dots, typical_row
from .keys import key_distances, key_rows

ALWAYS_TREE = 6  # columns
_NEVER_TREE = 32
_SAMPLE_CELLS = 16
# A pair costs the tree about this many times what it costs a two-sided scan.
TREE_PAIR_COST = 3.0


@dataclass(frozen=True)
class ScanFrame:
    """Centred float32 coordinates, in which dot products cancel as little as they can."""

    center: Array
    scale: float

    def of(self, backend: Backend, points: Array, rows: Array | None = None) -> Array:
        return backend.blocks.take_rows(points, rows, self.center, self.scale, "float32")


@dataclass
class NeighborIndex:
    """Points that can be searched. Results are values of the norm, and int32 rows."""

    backend: Backend
    points: Array = field(repr=False)
    norm: Norm

    @cached_property
    def tree(self) -> KdTree:
        return self.backend.search.build_tree(self.points)

    @cached_property
    def scan_frame(self) -> ScanFrame:
        center = typical_row(self.backend, self.points)
        high = reduce_columns(self.backend, "max", self.points)
        low = reduce_columns(self.backend, "min", self.points)
        reach = self.backend.xp.maximum(high - center, center - low)
        return ScanFrame(center, power_of_two_scale(float(reach.max())))

    @cached_property
    def scan_points(self) -> Array:
        return self.scan_frame.of(self.backend, self.points)

    @cached_property
    def tree_cost(self) -> float:
        """The tree's work as a share of a full scan's, from the cells that a sample visits."""
        rows, columns = self.points.shape
        if self.norm == "manhattan" or columns <= ALWAYS_TREE:
            return 0.0
        if columns > _NEVER_TREE or rows <= 4 * _SAMPLE_CELLS * LEAF_ROWS:
            return TREE_PAIR_COST
        xp, tree = self.backend.xp, self.tree
        cells = sample_rows(self.backend, rows // LEAF_ROWS, _SAMPLE_CELLS, seed=0)
        sample = (cells[:, None] * LEAF_ROWS + xp.arange(LEAF_ROWS)).reshape(-1)
        queries, ids = tree.points[sample], tree.ids[sample]
        _, visited = self.backend.search.search_tree(tree, queries, ids, 10, self.norm)
        # Only about a third of a run's queries need each cell that the run visits.
        return TREE_PAIR_COST * float(visited.mean()) * LEAF_ROWS / rows / 3

    @property
    def uses_tree(self) -> bool:
        return self.tree_cost < 0.8

    def query(self, queries: Array, k: int, exclude: Array | None = None) -> tuple[Array, Array]:
        """The k nearest points to each query, other than point exclude[i]."""
        if exclude is None:
            exclude = self.backend.xp.full(len(queries), -1, "int32")
        if self.uses_tree:
            return self._walk(queries, k, exclude)
        return self._scan(queries, k, exclude, spare=_spare(k))

    def among_themselves(self, k: int) -> tuple[Array, Array]:
        """Each point's k nearest others."""
        rows = self.backend.xp.arange(len(self.points), dtype="int32")
        return self.query(self.points, k, exclude=rows)

    def _walk(self, queries: Array, k: int, exclude: Array) -> tuple[Array, Array]:
        search = self.backend.search
        cells = self.tree if queries is self.points else search.build_tree(queries)
        # Keys round distances to float32, so two more are kept for float64 to put in order.
        keys, _ = search.search_tree(self.tree, cells.points, exclude[cells.ids], k + 2, self.norm)
        candidates = key_rows(keys)[inverse_permutation(self.backend, cells.ids)]
        return search.rerank(self.points, queries, candidates, k, self.norm)

    def _scan(self, queries: Array, k: int, exclude: Array, spare: int) -> tuple[Array, Array]:
        """Nominate by dot products, rank by differences, and redo the rows left in doubt."""
        backend, xp, frame = self.backend, self.backend.xp, self.scan_frame
        is_self = queries is self.points
        scanned = self.scan_points if is_self else frame.of(backend, queries)
        if not is_self and largest_size(backend, scanned) > 2:
            return self._walk(queries, k, exclude)  # outside the range that a scan takes
        keys = backend.search.scan_all(self.scan_points, None if is_self else scanned, k + spare)
        candidates = key_rows(keys)
        candidates = xp.where(candidates == exclude[:, None], xp.int32(-1), candidates)
        distances, rows = backend.search.rerank(self.points, queries, candidates, k, self.norm)

        # A rival to the k-th neighbour lies within `radius` of the query, which bounds its norm
        # and so its error. It would have been nominated if the last nominee is further than that.
        radius = xp.sqrt(distances[:, -1]) * frame.scale
        length = xp.sqrt(row_dots(backend, scanned, scanned).astype("float64"))
        epsilon = backend.search.scan_error(scanned.shape[1]) + 2.0**-21  # with the cast's own
        error = epsilon * (length**2 + (length + radius) ** 2 + 2.0**-14)
        doubtful = xp.flatnonzero(key_distances(keys)[:, -1] <= radius**2 + error)
        if len(doubtful):
            redo = queries[doubtful], k, exclude[doubtful]
            may_widen = spare == _spare(k) and 2 * len(doubtful) <= max(len(queries), 256)
            found = self._scan(*redo, spare=4 * spare + 32) if may_widen else self._walk(*redo)
            distances[doubtful], rows[doubtful] = found
        return distances, rows


def _spare(k: int) -> int:
    """Extra nominees, rounded so that the lists fill whole vectors."""
    least = 7 + k // 16
    return least + -(k + least) % 8
