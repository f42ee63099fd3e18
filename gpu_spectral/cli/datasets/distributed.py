"""Hands the rows to a Dask cluster."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from .dataset import Dataset

_CHUNK_BYTES = 2**26
_CHUNKS_PER_WORKER = 4
_SENT_BYTES = 2**28  # larger mapped files are opened by the workers themselves


@dataclass(frozen=True)
class MappedRows:
    """A view of a mapped file that travels as a path, and that Dask slices like an array."""

    path: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype
    ndim: int = 2

    @classmethod
    def of(cls, view: np.memmap) -> "MappedRows":
        whole = view
        while isinstance(whole.base, np.memmap):
            whole = whole.base
        offset = whole.offset + view.ctypes.data - whole.ctypes.data
        return cls(str(whole.filename), offset, view.shape, view.strides, view.dtype)

    def __getitem__(self, key: Any) -> np.ndarray:
        mapped = np.memmap(self.path, mode="r")
        return np.array(np.ndarray(self.shape, self.dtype, mapped, self.offset, self.strides)[key])


@contextmanager
def placed(dataset: Dataset, scheduler: str | None) -> Iterator[Any]:
    """The matrix itself, or with a scheduler a Dask array whose client is open inside."""
    matrix = dataset.matrix
    if scheduler is None:
        yield matrix
        return
    if dataset.is_graph or not isinstance(matrix, np.ndarray):
        raise InputError("--scheduler takes a dense table, not a graph or a sparse matrix")
    try:
        import dask.array as da
        from distributed import Client
    except ImportError as error:
        raise InputError(
            '--scheduler needs the dask extra: pip install "dask[array,dataframe,distributed]"'
        ) from error
    try:
        client = Client(scheduler)
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler: cannot connect to {scheduler!r}: {error}") from error
    with client:
        workers = max(1, len(client.nthreads()))
        pieces = max(_CHUNKS_PER_WORKER * workers, matrix.nbytes // _CHUNK_BYTES)
        rows = -(-len(matrix) // pieces)
        if matrix.nbytes > _SENT_BYTES and getattr(matrix, "filename", None):
            source = MappedRows.of(matrix)  # type: ignore[arg-type]
            if not all(client.run(os.path.exists, source.path).values()):
                raise InputError(
                    f"--scheduler: not every worker can see {source.path}. Keep the input and "
                    "TMPDIR on a file system that the workers share"
                )
            yield da.from_array(source, (rows, -1), name=False, meta=np.empty((0, 0), matrix.dtype))
        else:
            # The scheduler keeps these, so it can hand a lost worker's rows to another.
            yield da.from_array(np.asarray(matrix), (rows, -1), name=False)
