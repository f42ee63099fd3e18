"""Graphs that come as dense matrices."""

import numpy as np

from ...protocol import Array
from .. import threads
from ..jit import kernel

_TILE = 32


@kernel
def _average(start: int, stop: int, matrix: Array, tolerance: float, out: Array) -> bool:
    size, differs = len(matrix), False
    for top in range(start * _TILE, stop * _TILE, _TILE):
        for left in range(0, size, _TILE):
            for row in range(top, min(top + _TILE, size)):
                i = np.uint64(row)
                for column in range(left, min(left + _TILE, size)):
                    j = np.uint64(column)
                    given, mirrored = matrix[i, j], matrix[j, i]
                    differs |= abs(given - mirrored) > tolerance * given
                    out[i, j] = given if given == mirrored else given * 0.5 + mirrored * 0.5
    return differs


def dense_symmetrize(matrix: Array, tolerance: float) -> tuple[Array, bool]:
    out = np.empty_like(matrix)
    parts = threads.run(_average, -(-len(out) // _TILE), out.size, matrix, float(tolerance), out)
    return out, any(parts)
