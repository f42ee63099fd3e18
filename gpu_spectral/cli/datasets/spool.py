"""Matrices that are built a run of rows at a time, on disk once they are large."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..errors import InputError

MEMORY_BYTES = 2**28
CHUNK_VALUES = 2**22


def chunks(matrix: np.ndarray) -> Iterator[slice]:
    step = max(1, CHUNK_VALUES // max(1, matrix.shape[1]))
    return (slice(start, start + step) for start in range(0, len(matrix), step))


def allocate(shape: tuple[int, int], dtype: np.dtype, scratch: Path) -> np.ndarray:
    """An empty matrix, mapped to a file in `scratch` if it is large."""
    size = shape[0] * shape[1] * dtype.itemsize
    if size <= MEMORY_BYTES:
        return np.empty(shape, dtype)
    # A mapped file that outgrows its disk kills the process, so refuse first.
    if size > (free := shutil.disk_usage(scratch).free):
        raise InputError(
            f"the prepared rows need {size / 2**20:,.0f} MiB in {scratch.parent}, which has "
            f"{free / 2**20:,.0f} MiB free. Set TMPDIR to a folder with more room"
        )
    with tempfile.NamedTemporaryFile(dir=scratch, suffix=".rows", delete=False) as file:
        return np.memmap(file.name, dtype, "w+", shape=shape)


def float_type(*dtypes: np.dtype) -> np.dtype:
    """float32 if that loses nothing."""
    return np.result_type(np.float32, *dtypes)
