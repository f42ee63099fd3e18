"""Matrices computed a band of rows at a time, so that temporaries stay small."""

from collections.abc import Callable, Iterator

from .. import progress
from ..backends import Array, Backend, Csr
from ..numerics import sparse
from ..operators.dense import DenseGraph

_BAND_VALUES = 2**21

# Maps some rows of data to their (m, n) float64 values against the n nodes.
BandFunction = Callable[[Array | Csr], Array]


def bands(backend: Backend, data: Array | Csr, nodes: int) -> Iterator[tuple[slice, Array | Csr]]:
    count, step = data.shape[0], max(8, _BAND_VALUES // nodes)
    for first in range(0, count, step):
        rows = slice(first, min(first + step, count))
        progress.advance(first / count)
        if isinstance(data, Csr):
            yield (
                rows,
                sparse.take_rows(backend, data, backend.xp.arange(first, rows.stop, dtype="int32")),
            )
        else:
            yield rows, data[rows]


def require_square(backend: Backend, size: int) -> None:
    backend.require_bytes(
        12 * size * size,  # with the solver's scaled copy
        f"Storing this kernel for all pairs of {size:,} rows",
        "Use affinity='auto' or 'landmarks', which need no n × n matrix.",
    )


def stored_matrix(backend: Backend, data: Array | Csr, weigh: BandFunction) -> Array:
    """The weights among the rows of the data."""
    require_square(backend, size := data.shape[0])
    matrix = backend.xp.empty((size, size))
    for rows, band in bands(backend, data, size):
        matrix[rows] = weigh(band)
    return matrix


def stored_graph(backend: Backend, data: Array | Csr, weigh: BandFunction) -> DenseGraph:
    """`stored_matrix` for a symmetric function."""
    return DenseGraph.of(backend, stored_matrix(backend, data, weigh))


def banded_product(backend: Backend, data: Array | Csr, weigh: BandFunction, block: Array) -> Array:
    block = block.astype("float64", copy=False)
    product = backend.xp.empty((data.shape[0], block.shape[1]))
    for rows, band in bands(backend, data, len(block)):
        product[rows] = backend.blocks.matmul(backend.to_device(weigh(band)), block)
    return product
