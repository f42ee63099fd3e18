"""One GPU, through CuPy."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import numpy as np

from ..protocol import Array, Backend, Csr, DType
from . import runtime
from .runtime import cp
from .upload import upload

# `asarray` passes through a pinned copy of the whole array, which CuPy's pool then keeps.
_MOST_STAGED_BYTES = 2**26


class CudaBackend(Backend):
    package = __package__

    def __init__(self, index: int) -> None:
        self.index = index
        self.name = f"cuda:{index}"
        self.xp = cp

    def describe(self) -> str:
        card = cp.cuda.runtime.getDeviceProperties(self.index)
        return f"{card['name'].decode()}, {card['totalGlobalMem'] / 2**30:.0f} GiB"

    @contextmanager
    def activate(self, n_jobs: int | None = None) -> Iterator[None]:
        try:
            with cp.cuda.Device(self.index):
                yield
        except MemoryError as error:
            # CuPy's sorts report a failed allocation in C++'s words.
            is_sort = "bad_alloc" in str(error) or "bad allocation" in str(error)
            if not (is_sort or isinstance(error, cp.cuda.memory.OutOfMemoryError)):
                raise
            raise MemoryError(
                f"{self.name} has too little memory for this job: {str(error).rstrip('.')}. Free "
                "some of its memory, use fewer rows or float32, or pass device='cpu'."
            ) from None

    def to_device(self, array: Any, dtype: DType = None) -> Array:
        with cp.cuda.Device(self.index):
            if isinstance(array, cp.ndarray) and array.device.id != self.index:
                with array.device:
                    array = cp.asarray(array, dtype, "C")
                    cp.cuda.get_current_stream().synchronize()
                array = array.copy()
                # The source may be freed, and reused by its own device, once this returns.
                cp.cuda.get_current_stream().synchronize()
            if isinstance(array, np.ndarray) and array.nbytes > _MOST_STAGED_BYTES:
                target = cp.empty(array.shape, array.dtype if dtype is None else dtype)
                target.set(np.ascontiguousarray(array, dtype))
                return target
            return cp.asarray(array, dtype, "C")

    def upload(self, blocks: Iterable[np.ndarray], dtype: DType) -> Iterator[Array]:
        return upload(self.index, blocks, dtype)

    def to_host(self, array: Array) -> np.ndarray:
        with cp.cuda.Device(self.index):  # the copy goes to the current device's stream
            return cp.asnumpy(array)

    def export_sparse(self, matrix: Csr, is_spare: bool = False) -> Any:
        from .assembly import sort_columns

        with cp.cuda.Device(self.index):
            matrix = sort_columns(matrix)
            index_type = np.int32 if matrix.nnz < 2**31 else np.int64
            indices = matrix.indices.astype(index_type, copy=False)
            return import_module("cupyx.scipy.sparse").csr_matrix(
                (matrix.data, indices, matrix.indptr.astype(index_type)), shape=matrix.shape
            )

    def free_bytes(self) -> int:
        with cp.cuda.Device(self.index):
            return runtime.free_bytes()

    def synchronize(self) -> None:
        with cp.cuda.Device(self.index):
            cp.cuda.get_current_stream().synchronize()


_OPENED: dict[int, CudaBackend] = {}


def open_backend(index: int | None) -> Backend:
    """The backend of a usable GPU, None standing for the current one."""
    index = cp.cuda.runtime.getDevice() if index is None else index
    return _OPENED.setdefault(index, CudaBackend(index))
