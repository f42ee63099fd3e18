"""Taking the user's arrays onto a device, and handing results back where they came from."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..backends import CPU, Array, Backend, Csr, DType, choose_backend, moved
from ..numerics.scaling import value_range, widened_if_tiny, working_type
from ..numerics.sparse import entry_rows, with_dtype
from ..streaming.dask_source import is_dask
from .conversion import as_array

# A row costs about as much as this many stored values, through the graph and the eigenvectors.
_ROW_WORK = 20


@dataclass(frozen=True)
class Destination:
    """Where the input lived, and its float type."""

    backend: Backend
    dtype: DType

    @classmethod
    def of(cls, home: Backend, dtype: DType) -> "Destination":
        """Results for integers are float64, as in NumPy."""
        return cls(home, working_type(dtype) if dtype.kind == "f" else np.dtype(np.float64))

    def within_range(self, coordinates: Array) -> Array:
        """A nearly isolated node lies at 1 / √degree, which float32 may not reach."""
        if coordinates.dtype == self.dtype:
            return coordinates
        limit = float(min(np.finfo(self.dtype).max, np.finfo(coordinates.dtype).max)) / 4
        return coordinates.clip(-limit, limit)

    def deliver(self, value: Array | Csr, source: Backend) -> Any:
        """`source` is active, and a sparse value is the caller's to give away."""
        if is_dask(value):
            return value
        if isinstance(value, Csr):
            value = with_dtype(value, self.dtype)
        elif value.dtype.kind == "f":
            value = value.astype(self.dtype, copy=False)
        with nullcontext() if source is self.backend else self.backend.activate():
            value = moved(value, source, self.backend)
            return self.backend.export_sparse(value, True) if isinstance(value, Csr) else value


@dataclass(frozen=True)
class Input:
    backend: Backend
    data: Array | Csr  # finite float32 or float64; it may share the user's memory
    size: float  # its largest absolute value
    destination: Destination

    def deliver(self, value: Array | Csr) -> Any:
        return self.destination.deliver(value, self.backend)

    def in_output_type(self) -> Array | Csr:
        data, dtype = self.data, self.destination.dtype
        return with_dtype(data, dtype) if isinstance(data, Csr) else data.astype(dtype, copy=False)


def stored_values(matrix: Any) -> int:
    return int(matrix.nnz) if hasattr(type(matrix), "nnz") else math.prod(matrix.shape)


def backend_for(device: str | Backend, given: Any, matrix: Any) -> Backend:
    """Resolve `device` by where the input was given, and by its size as a matrix."""
    if not isinstance(device, str):
        return device
    return choose_backend(device, given, stored_values(matrix) + _ROW_WORK * matrix.shape[0])


@contextmanager
def opened(
    data: Any,
    device: str | Backend,
    n_jobs: int | None = None,
    name: str = "X",
    any_order: bool = False,
) -> Iterator[Input]:
    """Check a matrix and put it on the chosen device, which is active inside.

    Sparse columns ascend, unless `any_order` spares the copy that this may take.
    """
    home, array = as_array(data, name, any_order)
    device = backend_for(device, data, array)
    working, destination = working_type(array.dtype), Destination.of(home, array.dtype)
    with device.activate(n_jobs):
        array = array if home is CPU and device is CPU else moved(array, home, device)
        is_sparse = isinstance(array, Csr)
        array = with_dtype(array, working) if is_sparse else device.to_device(array, working)
        size = finite_size(device, array, name)
        yield Input(device, widened_if_tiny(device, array, size), size, destination)


def finite_size(backend: Backend, data: Array | Csr, name: str) -> float:
    values = data.data if isinstance(data, Csr) else data
    low, high = value_range(backend, values)
    if math.isfinite(low) and math.isfinite(high):
        return max(-low, high)
    xp, cause = backend.xp, "NaN" if math.isnan(low) else "infinity"
    is_bad = (xp.isnan(values) if cause == "NaN" else xp.isinf(values)).reshape(-1)
    first = int(is_bad.argmax())
    if isinstance(data, Csr):
        row, column = int(entry_rows(backend, data)[first]), int(data.indices[first])
    else:
        row, column = divmod(first, data.shape[1])
    raise ValueError(
        f"Input {name} contains {cause} ({int(is_bad.sum()):,} in all, the first at row {row}, "
        f"column {column}). Drop those rows or fill the values in, for example with "
        "sklearn.impute.SimpleImputer."
    )
