"""Landmarks: choosing them from a sample, and linking any row to its nearest few."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from ...backends import Array, Backend, Csr, moved
from ...neighbors import canonical_metric, fit_space
from ...neighbors.finders import finder_of, searchable
from ...numerics import sparse
from ...numerics.indexing import label_totals
from ...numerics.scaling import largest_size, power_of_two_scale
from ...numerics.sparse import rows_of
from ...numerics.tables import UsedColumns, scale_rows
from ...progress import advance
from ..local.knn import NodeFinder
from ..recipe import SparseExtension
from .sketch import SKETCH_COLUMNS, sketch

# Weights are whole multiples of 1 / STEPS, so that sums of their products are exact.
STEPS = 2**12
_SEED_ROUNDS = 4
_LLOYD_STEPS = 4
# A landmark that sits on one or two outliers holds all their weight, and captures an eigenvector.
_LEAST_MEMBERS = 3
_FEW = 32  # landmarks, of which none can be spared
_LEAST_SKETCHED_COLUMNS = 4 * SKETCH_COLUMNS


@dataclass(frozen=True)
class Landmarks(SparseExtension):
    backend: Backend
    rows: Array | Csr = field(repr=False)  # in the data's own units
    metric: str
    size: float  # the largest absolute value in the data
    reach: int  # the links of each row

    def __len__(self) -> int:
        return self.rows.shape[0]

    def on(self, backend: Backend) -> "Landmarks":
        return replace(self, backend=backend, rows=moved(self.rows, self.backend, backend))

    @cached_property
    def finder(self) -> NodeFinder:
        return finder_of(self.backend, self.metric, self.rows, self.size)

    def links(self, data: Array | Csr) -> Csr:
        """The rows of Z: `reach` positive float32 weights each, which add up to exactly 1."""
        backend, reach = self.backend, self.reach
        distances, nearest = self.finder.nearest(data, min(reach + 1, len(self)))
        # The distances of a new row far outside the fitted ones may overflow.
        by_rank = backend.xp.minimum(backend.to_device(distances.T, "float64"), 1e300)
        shares = _rounded_shares(backend, _closeness(backend, by_rank, reach))
        return sparse.from_lists(backend, nearest[:, :reach], shares.T, len(self))


def _closeness(backend: Backend, distances: Array, reach: int) -> Array:
    """The square of how much nearer each link is than the first landmark that is left out.

    This biweight kernel needs no width, and a link fades to nothing before it is dropped. Taking
    a difference removes the part of all distances that is noise, which in many columns is most.
    """
    margins = distances[-1] - distances[:reach]
    return (margins / backend.xp.maximum(margins[0], 1e-300)) ** 2


def _rounded_shares(backend: Backend, weights: Array) -> Array:
    """Each column as positive multiples of 1 / STEPS that add up to 1."""
    weights = weights + 1e-300  # equal shares where all are zero
    steps = backend.xp.floor(weights * ((STEPS - len(weights)) / weights.sum(axis=0))) + 1
    steps[0] += STEPS - steps.sum(axis=0)
    return (steps / STEPS).astype("float32")


def choose_landmarks(
    backend: Backend,
    sample: Array | Csr,
    count: int,
    reach: int,
    metric: str,
    size: float,
    least: int = 0,
) -> Landmarks:
    """A few steps of k-means on a shuffled sample. Dropping outliers leaves over `least` centres.

    Each landmark that is returned is the nearest to some row, so none has degree zero.
    """
    sample = searchable(backend, metric, sample, size)
    everyone = Landmarks(backend, sample, metric, size, reach)
    # A sketch places the landmarks only roughly, and may lose a few.
    can_lose = 2 * max(least, _FEW) <= count <= len(everyone) / 2
    is_long = not isinstance(sample, Csr) and sample.shape[1] > _LEAST_SKETCHED_COLUMNS
    centers = (_centers_by_sketch if can_lose and is_long else _centers)(everyone, count, least)
    return replace(everyone, rows=centers, reach=max(1, min(reach, centers.shape[0] - 1)))


def _centers(sample: Landmarks, count: int, least: int) -> Array | Csr:
    backend, xp, centers = sample.backend, sample.backend.xp, _seeds(sample, count)
    is_ample = len(sample) > _LEAST_MEMBERS * count
    least = max(least, count // 4, _FEW) if is_ample else count
    for step in range(_LLOYD_STEPS + 1):
        nearest, members = _assign(replace(sample, rows=centers), sample.rows)
        is_kept = members >= _LEAST_MEMBERS
        if step < _LLOYD_STEPS:
            centers = _means(sample, nearest, xp.maximum(members, 1))
            # Dropping half at a time lets the rest take over the rows of a small cluster.
            is_kept |= (members > 0) & (xp.arange(len(members)) % 2 == 0)
        if len(kept := xp.flatnonzero(is_kept)) <= least:
            kept = xp.flatnonzero(members)
        centers = rows_of(backend, centers, kept)
        advance((step + 1) / (_LLOYD_STEPS + 1))
    return centers


def _centers_by_sketch(sample: Landmarks, count: int, least: int) -> Array | Csr:
    """The means of the cells that k-means finds in a few columns."""
    backend, xp = sample.backend, sample.backend.xp
    space = fit_space(backend, sample.metric, sample.rows, size=sample.size)
    is_cosine = space.metric == "cosine"
    rows = sketch(backend, space.points(backend, sample.rows) if is_cosine else sample.rows)
    small = Landmarks(backend, rows, "euclidean", largest_size(backend, rows), sample.reach)
    cells = replace(small, rows=_centers(small, count, least))
    nearest, members = _assign(cells, rows)
    centers = _means(sample, nearest, xp.maximum(members, 1))
    # Each cell's most central row is enough to show that its mean is some row's nearest.
    central = rows_of(backend, sample.rows, small.finder.nearest(cells.rows, 1)[1][:, 0])
    kept = xp.flatnonzero(_assign(replace(sample, rows=centers), central)[1])
    return rows_of(backend, centers, kept) if len(kept) > least else _centers(sample, count, least)


def _assign(landmarks: Landmarks, rows: Array | Csr) -> tuple[Array, Array]:
    """Each row's nearest landmark, and each landmark's number of rows."""
    backend, ones = landmarks.backend, landmarks.backend.xp.ones(rows.shape[0], "float32")
    nearest = backend.to_device(landmarks.finder.nearest(rows, 1)[1][:, 0])
    return nearest, label_totals(backend, nearest, ones, len(landmarks))


def _seeds(sample: Landmarks, count: int) -> Array | Csr:
    """The first rows, then batches drawn by their distance from those so far, as in k-means||.

    A uniform draw would leave too few in small clusters, and in the gaps where cuts belong.
    """
    backend, xp, rows = sample.backend, sample.backend.xp, sample.rows
    chosen = latest = xp.arange(-(-count // _SEED_ROUNDS))
    distances = xp.full(len(sample), xp.inf)
    for turn in range(1, _SEED_ROUNDS):
        if len(latest):
            finder = replace(sample, rows=rows_of(backend, rows, latest)).finder
            distances = xp.minimum(distances, finder.nearest(rows, 1)[0][:, 0])
        waits = -xp.log1p(-backend.blocks.random(len(sample), 1, turn, "float64")[:, 0])
        waits /= distances + 1e-300
        waits[chosen] = xp.inf
        wanted = -(-count * (turn + 1) // _SEED_ROUNDS) - len(chosen)
        latest = xp.argsort(waits, kind="stable")[:wanted]
        chosen = xp.concatenate([chosen, latest])
    return rows_of(backend, rows, chosen)


def _means(sample: Landmarks, labels: Array, members: Array) -> Array | Csr:
    backend, rows = sample.backend, sample.rows
    if not isinstance(rows, Csr):
        sums = backend.blocks.segment_sums(labels, rows, len(members))
        return (sums / members[:, None]).astype(rows.dtype)
    xp, graphs, used = backend.xp, backend.graphs, UsedColumns.of(backend, rows)
    table, scale = used.narrow(backend, rows), power_of_two_scale(sample.size)
    table = replace(table, data=table.data.astype("float64") * scale)
    selection = sparse.selection(backend, labels, len(members), "float64")
    sums = graphs.transpose(graphs.matmul(graphs.transpose(table), selection))
    # Sparse rows share few columns, so a plain mean of many is short, and draws in still more.
    power = 1 if canonical_metric(sample.metric) == "manhattan" else 2
    sizes = label_totals(backend, labels, backend.tables.row_norms(table, power), len(members))
    ratios = sizes / members / xp.maximum(backend.tables.row_norms(sums, power), 1e-200)
    columns = sums.indices if used.columns is None else used.columns[sums.indices]
    sums = Csr(sums.indptr, columns, sums.data, (len(members), rows.shape[1]))
    return scale_rows(backend, sums, ratios ** (1 / power) / scale, rows.dtype)
