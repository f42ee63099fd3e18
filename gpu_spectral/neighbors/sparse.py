"""Exact distances among sparse rows, which cost only the columns that two rows share.

That sum can cancel. It therefore nominates, and differences decide wherever it may have.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

from .. import progress
from ..backends import Array, Backend, Csr
from ..numerics.tables import UsedColumns, as_table, unit_rows
from .keys import key_distances, key_rows
from .metrics import Space, sized_space

_SPARE = 3  # nominees beyond k: the query itself, and two for float64 to put in order
BAND_VALUES = 2**22
# Renumbering an entry's column takes as long as listing this many empty columns.
_COLUMNS_PER_ENTRY = 32
# Distances below this share of the rows' sizes have lost too many digits.
_CANCELLED = 2.0**-12


def sparse_index(
    backend: Backend, metric: str, data: Array | Csr, size: float, rows: Array | None = None
) -> "SparseIndex":
    """`size` is the largest absolute value in the data and in its queries."""
    space = sized_space(metric, size, "float64")
    return SparseIndex(backend, sparse_points(backend, space, data, rows), space)


def sparse_points(
    backend: Backend, space: Space, data: Array | Csr, rows: Array | None = None
) -> Csr:
    """`Space.points` as a float64 table. The data's columns ascend, as checked input's do."""
    xp, table = backend.xp, as_table(backend, data, rows)
    if space.metric != "cosine":
        return replace(table, data=table.data.astype("float64", copy=False) * space.scale)
    table = unit_rows(backend, table, "float64")
    is_zero = backend.tables.row_norms(table, 2) == 0
    shape = table.shape[0], table.shape[1] + 1
    if not bool(is_zero.any()):
        return replace(table, shape=shape)
    # An axis of their own puts zero rows at distance 1 from the rest.
    indptr = table.indptr + xp.concatenate([xp.zeros(1, "int64"), xp.cumsum(is_zero)])
    is_given = xp.ones(int(indptr[-1]), bool)
    is_given[indptr[1:][is_zero] - 1] = False
    indices, values = xp.full(len(is_given), table.shape[1], "int32"), xp.ones(len(is_given))
    indices[is_given], values[is_given] = table.indices, table.data
    return Csr(indptr, indices, values, shape)


@dataclass
class SparseIndex:
    """`sparse_points` that can be searched. Results are values of the norm, and int32 rows."""

    backend: Backend
    points: Csr = field(repr=False)
    space: Space

    @cached_property
    def _postings(self) -> tuple[UsedColumns, Csr, Array]:
        backend, points = self.backend, self.points
        is_vast = points.shape[1] > _COLUMNS_PER_ENTRY * points.nnz
        used = UsedColumns.of(backend, points) if is_vast else UsedColumns(None)
        postings = backend.graphs.transpose(used.narrow(backend, points))
        return used, postings, self._sizes(points)

    def _sizes(self, table: Csr) -> Array:
        if self.space.metric == "cosine":
            return self.backend.xp.ones(table.shape[0])
        return self.backend.tables.row_norms(table, 1 if self.space.norm == "manhattan" else 2)

    def _sides(self, queries: Csr) -> tuple[Csr, Array, Csr, Array]:
        used, postings, sizes = self._postings
        return used.narrow(self.backend, queries), self._sizes(queries), postings, sizes

    def _differences(self, queries: Csr, rows: Array, points: Array) -> Array:
        pairs = rows.astype("int32"), points.astype("int32")
        return self.backend.postings.differences(queries, self.points, *pairs, self.space.norm)

    def distances(self, queries: Csr) -> Array:
        """All (m, n) float64 values of the norm."""
        sides, count = self._sides(queries), self.points.shape[0]
        found = self.backend.postings.distances(*sides, self.space.norm)
        # A row that is this near has about the query's own size.
        pairs = self.backend.xp.flatnonzero(found < _CANCELLED * sides[1][:, None])
        found.reshape(-1)[pairs] = self._differences(queries, pairs // count, pairs % count)
        return found

    def among_themselves(self, k: int) -> tuple[Array, Array]:
        """Each point's k nearest others."""
        rows = self.backend.xp.arange(self.points.shape[0], dtype="int32")
        return self.query(self.points, k, exclude=rows)

    def query(self, queries: Csr, k: int, exclude: Array | None = None) -> tuple[Array, Array]:
        """The k nearest points to each query, other than point exclude[i]."""
        backend, xp, count = self.backend, self.backend.xp, self.points.shape[0]
        exclude = xp.full(queries.shape[0], -1, "int32") if exclude is None else exclude
        sides = self._sides(queries)
        keys = backend.postings.nearest(*sides, min(k + _SPARE, count), self.space.norm)
        nominees = xp.sort(key_rows(keys), axis=1)
        owners = xp.arange(nominees.size) // nominees.shape[1]
        exact = self._differences(queries, owners, nominees.reshape(-1)).reshape(nominees.shape)
        distances, slots = _least(backend, exact, nominees == exclude[:, None], k)
        rows = xp.take_along_axis(nominees, slots, axis=1)

        # Rounding matters only where it is coarser than a key, and could have hidden a rival.
        error, radius = 2.0**-49 * (xp.diff(queries.indptr) + 4) * sides[1], distances[:, -1]
        is_close = key_distances(keys)[:, -1] <= radius * (1 + 2.0**-22) + error
        doubtful = xp.flatnonzero(is_close & (error > 2.0**-23 * radius) & (radius > 0))
        step = max(1, BAND_VALUES // count)
        for first in range(0, len(doubtful), step):
            redo = doubtful[first : first + step].astype("int32")
            exact = self.distances(backend.tables.take_rows(queries, redo))
            is_excluded = xp.arange(count) == exclude[redo, None]
            distances[redo], rows[redo] = _least(backend, exact, is_excluded, k)
            progress.advance(first / len(doubtful))
        return distances, rows


def _least(backend: Backend, distances: Array, is_excluded: Array, k: int) -> tuple[Array, Array]:
    xp = backend.xp
    distances = xp.where(is_excluded, xp.inf, distances)
    slots = xp.argsort(distances, axis=1, kind="stable")[:, :k]
    return backend.to_device(xp.take_along_axis(distances, slots, axis=1)), slots
