"""The CPU backend: NumPy and SciPy, with threaded Numba for the hot loops."""

import platform
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from ..protocol import Array, Backend, Csr, DType
from . import memory, threads


class CpuBackend(Backend):
    name = "cpu"
    package = __name__
    xp = np
    brief_work = 1e10

    def describe(self) -> str:
        return f"{platform.machine()} CPU, {threads.count()} threads"

    def activate(self, n_jobs: int | None = None) -> AbstractContextManager[None]:
        return threads.limited_to(n_jobs)

    def to_device(self, array: Any, dtype: DType = None) -> Array:
        return np.asarray(array, dtype=dtype, order="C")

    def to_host(self, array: Array) -> np.ndarray:
        return np.asarray(array)

    def export_sparse(self, matrix: Csr, is_spare: bool = False) -> Any:
        from .graphs.columns import sort_short_rows  # Numba is slow to import

        if not is_spare:
            matrix = replace(matrix, indices=matrix.indices.copy(), data=matrix.data.copy())
        is_sorted = sort_short_rows(matrix)
        # Many SciPy and scikit-learn routines refuse 64-bit indices that they do not need.
        index = np.int32 if matrix.nnz < 2**31 else np.int64
        parts = matrix.data, matrix.indices.astype(index, copy=False), matrix.indptr.astype(index)
        exported = sp.csr_array(parts, shape=matrix.shape)
        exported.eliminate_zeros()
        exported.has_sorted_indices = is_sorted
        exported.sort_indices()
        return exported

    def free_bytes(self) -> int:
        return memory.available()

    def synchronize(self) -> None:
        pass

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return CpuBackend, ()
