"""A few columns that stand in for very many while landmarks are placed."""

from ...backends import Array, Backend
from ...numerics.orthogonal import orthonormalize
from ...numerics.scaling import largest_size, power_of_two_scale, row_dots, typical_row

SKETCH_COLUMNS = 64


def sketch(backend: Backend, points: Array) -> Array:
    """Rows along their main directions, and a last column for the length of what those leave out.

    The directions are random mixtures of the rows, sharpened by a step of the power method (Halko,
    Martinsson and Tropp, 2011). The last column keeps apart a small group that they miss.
    """
    xp, blocks, dtype = backend.xp, backend.blocks, points.dtype
    scale = power_of_two_scale(largest_size(backend, points), 30)
    points = blocks.take_rows(points, None, typical_row(backend, points), scale, dtype)
    # Each row counts as if it had length 1, so that outliers take no more than their share.
    squares = xp.maximum(row_dots(backend, points, points), float(xp.finfo(dtype).tiny))[:, None]
    along = blocks.random(len(points), SKETCH_COLUMNS - 1, 0, dtype) - 0.5
    for sizes in xp.sqrt(squares), squares:
        basis: Array = orthonormalize(backend, blocks.matmul(points.T, along / sizes))
        if basis is None:
            return xp.zeros((len(points), 1), dtype)  # the rows are all equal
        along = blocks.matmul(points, basis)
    points -= blocks.matmul(along, basis.T)
    return xp.concatenate([along, xp.sqrt(row_dots(backend, points, points))[:, None]], axis=1)
