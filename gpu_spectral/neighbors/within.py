"""All pairs of float64 rows that are strictly nearer than a limit, by the tree or by dot products.

Both ways give the pairs that `PairPrimitives.count_within` counts, as a matrix of float32 ones.
With no queries the points are searched among themselves, and each pair is stored one way.
"""

import math
from collections.abc import Iterator

import numpy as np

from .. import progress
from ..backends import LEAF_ROWS, Array, Backend, Csr, DType, KdTree, Norm
from ..numerics.indexing import inverse_permutation
from ..numerics.scaling import largest_size, power_of_two_scale, row_dots, typical_row
from .exact import ALWAYS_TREE, NeighborIndex

_BYTES_PER_EDGE = 28
_NEVER_TREE = 256  # columns
_SAMPLED_VISITS = 2048
# The tree wins if a query meets a smaller share of the cells than this, plus what it costs a scan
# to read its products, which is as much as this many columns cost the tree.
_TREE_SHARE, _READING_COLUMNS = 0.16, 4
_LEAST_TILE_ROWS = 256
_BYTES_PER_TILE_VALUE = 128  # if every pair is near
# Measuring a pair by differences costs about this many pairs of a scan.
_MEASURED_PAIR_COST = 64


def require_edges(backend: Backend, count: int) -> None:
    backend.require_bytes(
        count * _BYTES_PER_EDGE,
        f"Storing at least {count:,} ordered pairs of rows within epsilon",
        "Lower epsilon, or use affinity='rbf', which stores no edges.",
    )


def scan_pays(index: NeighborIndex, queries: Array, limit: float) -> bool:
    """Whether dot products beat the tree, from the share of cells that queries come near."""
    backend, xp, (rows, columns) = index.backend, index.backend.xp, index.points.shape
    if index.norm == "manhattan" or columns <= ALWAYS_TREE:
        return False
    if columns > _NEVER_TREE or len(queries) * rows * (columns + 16) < backend.brief_work / 100:
        return True
    draws = backend.blocks.random(2, _SAMPLED_VISITS, 0, "float64")
    asking, tree = queries[(draws[0] * len(queries)).astype("int64")], index.tree
    cells = len(tree.low) // 2 + (draws[1] * rows).astype("int64") // LEAF_ROWS
    gaps = asking - xp.clip(asking, tree.low[cells], tree.high[cells])
    share = float((row_dots(backend, gaps, gaps) < limit).mean())
    return share > _TREE_SHARE + _READING_COLUMNS / columns


def walk_within(
    backend: Backend, tree: KdTree, queries: Array | None, limit: float, norm: Norm
) -> Csr:
    xp, size = backend.xp, len(tree.ids)
    cells = tree if queries is None else backend.search.build_tree(queries)
    rows = len(cells.ids)
    search = tree, None if queries is None else cells.points, xp.full(rows, limit), norm
    counts = backend.pairs.count_within(*search)[inverse_permutation(backend, cells.ids)]
    indptr = xp.concatenate([xp.zeros(1, "int64"), xp.cumsum(counts)])
    count = int(indptr[-1])
    require_edges(backend, 2 * count + size if queries is None else count)
    indices = xp.empty(count, "int32")
    backend.pairs.list_within(*search, indptr[cells.ids], indices, None)
    return Csr(indptr, indices, xp.ones(count, "float32"), (rows, size))


def scan_within(index: NeighborIndex, queries: Array | None, limit: float) -> Csr:
    backend, xp, size = index.backend, index.backend.xp, len(index.points)
    pieces, count = [], 0
    for piece in _scan_tiles(backend, index.points, queries, limit):
        pieces.append(piece)
        count += len(piece[0])
        require_edges(backend, 2 * count + size if queries is None else count)
    rows, columns = map(xp.concatenate, zip(*pieces, strict=True))
    del pieces
    shape = size if queries is None else len(queries), size
    return backend.graphs.from_entries(rows, columns, xp.ones(count, "float32"), shape)


def _tiles(backend: Backend, rows: int, size: int, is_self: bool) -> Iterator[tuple[slice, slice]]:
    """Blocks of the rows × size matrix, or of its upper half, that take milliseconds each."""
    values = min(backend.brief_work / 2500, backend.free_bytes() / _BYTES_PER_TILE_VALUE)
    height = max(_LEAST_TILE_ROWS, min(rows // 8, int(math.sqrt(values))))
    width = max(_LEAST_TILE_ROWS, int(values / height))
    for top in range(0, rows, height):
        progress.advance(1 - (1 - top / rows) ** (1 + is_self))
        for first in range(top if is_self else 0, size, width):
            yield slice(top, min(top + height, rows)), slice(first, min(first + width, size))


def _scan_tiles(
    backend: Backend, points: Array, queries: Array | None, limit: float
) -> Iterator[tuple[Array, Array]]:
    """Each tile's near pairs. float64 takes over if float32 leaves too many in doubt."""
    xp, is_self, columns = backend.xp, queries is None, points.shape[1]
    sides = [points] if queries is None else [queries, points]
    center = typical_row(backend, points)
    scale = power_of_two_scale(max(largest_size(backend, side) for side in sides), -1)
    bound = min(limit * scale * scale, 2.0 * columns)  # which no distance now reaches
    # Exchanges the last two columns, so that each side's term meets the other's 1.
    crossed = backend.to_device(np.r_[:columns, columns + 1, columns])
    tiles = _tiles(backend, len(sides[0]), len(points), is_self)
    tile = next(tiles, None)
    for dtype in np.float32, np.float64:
        extended = [_extended(backend, side, center, scale, bound, dtype) for side in sides]
        (left, left_errors), (right, right_errors) = extended[0], extended[-1]
        while tile is not None:  # each turn takes a tile, or ends this type's
            band, stretch = tile
            margins = backend.blocks.matmul(xp.take(left[band], crossed, axis=1), right[stretch].T)
            flat = xp.flatnonzero(margins > 0)
            width = margins.shape[1]
            rows, others = band.start + flat // width, stretch.start + flat % width
            is_near = others > rows if is_self else xp.ones(len(flat), bool)
            errors = left_errors[rows] + right_errors[others]
            doubtful = xp.flatnonzero(is_near & (margins.reshape(-1)[flat] <= 2 * errors))
            if dtype is np.float32 and len(doubtful) * _MEASURED_PAIR_COST > margins.size:
                break
            rows, others = rows.astype("int32"), others.astype("int32")
            pairs = sides[0], points, rows[doubtful], others[doubtful]
            is_near[doubtful] = backend.pairs.squared_distances(*pairs) < limit
            kept = xp.flatnonzero(is_near)
            yield rows[kept], others[kept]
            tile = next(tiles, None)
        else:
            return
        del extended, left, right


def _extended(
    backend: Backend, points: Array, center: Array, scale: float, bound: float, dtype: DType
) -> tuple[Array, Array]:
    """Centred rows followed by a term and a 1, and each row's share of the error.

    x·y plus the terms of x and y is (bound − ‖x − y‖²) / 2, overestimated by at most twice the sum
    of their errors. A sum of d products errs by d roundings of their total size, as do the norms
    and the sum of differences that it stands for.
    """
    xp, columns, limits = backend.xp, points.shape[1], np.finfo(dtype)
    rows = backend.blocks.take_rows(points, None, center, scale, dtype)
    norms = row_dots(backend, rows, rows).astype("float64")
    errors = (1.5 * columns + 8) * float(limits.eps) * (norms + bound / 4)
    errors += (4 * columns + 8) * float(limits.tiny)
    terms = (bound / 4 - norms / 2 + errors).astype(dtype)[:, None]
    return xp.concatenate([rows, terms, xp.ones_like(terms)], axis=1), errors
