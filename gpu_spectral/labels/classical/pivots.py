"""Rules that pick one typical row for each cluster, and express every row in terms of those.

Each step of the pivoting is one pass over the rows, and only the chosen row goes to the host.
"""

from dataclasses import dataclass

import numpy as np

from ...backends import Array, Backend
from ...numerics.kmeans import use_every_label
from ...numerics.scaling import row_dots

_PANEL = 16
_TIE = 1e-6  # a few roundings of float32


def lu_pivots(backend: Backend, rows: Array, count: int) -> np.ndarray:
    """The `count` rows that LU with partial pivoting would move to the top, in float64.

    Of rows that tie, the longest is taken. A constant first eigenvector ties them all, and
    rounding would otherwise choose.
    """
    xp, width, lengths = backend.xp, rows.shape[1], row_dots(backend, rows, rows)
    eliminated, pivots = np.eye(width), np.empty((count, width))
    for step in range(count):
        # The first `step` pivots are zero in column `step` of rows · eliminated. A panel of such
        # columns is written out at a time, and `within` is the elimination that it has had since.
        if (place := step % _PANEL) == 0:
            panel = backend.blocks.combine([rows], eliminated[:, step : step + _PANEL].copy())
            within = np.eye(panel.shape[1])
        sizes = xp.abs(backend.blocks.combine([panel], within[:, place : place + 1])[:, 0])
        is_tied = sizes >= (1 - _TIE) * sizes.max()
        pivots[step] = _row_at_maximum(backend, rows, xp.where(is_tied, lengths, -1))
        entries = pivots[step] @ eliminated
        if entries[step] != 0:
            ratios = entries[step + 1 :] / entries[step]
            eliminated[:, step + 1 :] -= np.outer(eliminated[:, step], ratios)
            within[:, place + 1 :] -= np.outer(within[:, place], ratios[: len(within) - place - 1])
    return pivots


def qr_pivots(backend: Backend, rows: Array, count: int) -> np.ndarray:
    """`count` float64 rows, each the farthest from the span of those before it."""
    pivots, basis = np.empty((count, rows.shape[1])), np.zeros((rows.shape[1], count))
    remaining = row_dots(backend, rows, rows)
    for step in range(count):
        direction = pivots[step] = _row_at_maximum(backend, rows, remaining)
        for _ in range(2):
            direction = direction - basis @ (direction @ basis)
        basis[:, step] = direction / (np.linalg.norm(direction) or 1.0)
        remaining -= backend.blocks.combine([rows], basis[:, step : step + 1])[:, 0] ** 2
    return pivots


def _row_at_maximum(backend: Backend, rows: Array, scores: Array) -> np.ndarray:
    return backend.to_host(rows[scores.argmax().reshape(1)])[0]


def polar_factor(matrix: np.ndarray) -> np.ndarray:
    """The nearest matrix with orthonormal rows, for one that is no taller than it is wide."""
    left, _, right = np.linalg.svd(matrix, full_matrices=False)
    return left @ right


def unmixed(backend: Backend, rows: Array) -> Array:
    """rows · M⁻¹ in float64, for the square matrix M of LU's pivot rows."""
    rows = rows.astype("float64", copy=False)
    pivots = lu_pivots(backend, rows, rows.shape[1])
    # Neither the columns' units nor the rows' lengths say anything about dependence.
    balanced = pivots / np.maximum(np.abs(pivots).max(axis=0), 1e-300)
    balanced /= np.maximum(np.abs(balanced).max(axis=1, keepdims=True), 1e-300)
    if (rank := np.linalg.matrix_rank(balanced, rtol=1e-12)) < len(pivots):
        raise ValueError(
            f"The {len(pivots)} columns are linearly dependent (their rank is {rank}), so they "
            "cannot be unmixed. Pass independent vectors, such as those of laplacian_eigenpairs."
        )
    return backend.blocks.combine([rows], np.linalg.inv(pivots))


@dataclass(frozen=True)
class Axes:
    """A row goes to the column of rows · mixing in which it is largest."""

    backend: Backend
    mixing: np.ndarray
    ignores_sign: bool

    def scores(self, rows: Array) -> Array:
        scores = self.backend.blocks.combine([self.backend.to_device(rows, "float64")], self.mixing)
        return self.backend.xp.abs(scores) if self.ignores_sign else scores

    def __call__(self, rows: Array) -> Array:
        return self.scores(rows).argmax(axis=1)

    def labels(self, rows: Array) -> Array:
        """The same, with every label used."""
        scores = self.scores(rows)
        labels = scores.argmax(axis=1).astype("int32")
        return use_every_label(self.backend, labels, -scores.max(axis=1), self.mixing.shape[1])


def lu_axes(backend: Backend, rows: Array, k: int) -> Axes:
    """Unmixing. With more than k columns, the memberships are least squares."""
    pivots = lu_pivots(backend, backend.to_device(rows, "float64"), k)
    lengths = np.maximum(np.linalg.norm(pivots, axis=1), 1e-300)
    return Axes(backend, np.linalg.pinv(pivots / lengths[:, None]) / lengths, False)


def qr_axes(backend: Backend, rows: Array, k: int) -> Axes:
    """Damle, Minden and Ying, 2019. The labels do not depend on the basis of the columns."""
    pivots = qr_pivots(backend, backend.to_device(rows, "float64"), k)
    return Axes(backend, polar_factor(pivots).T, True)
