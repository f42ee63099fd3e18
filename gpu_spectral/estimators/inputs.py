"""Taking the user's arrays onto a device, and handing results back where they came from."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator
from sklearn.utils import check_array

from ..backends import CPU, Array, Backend, Csr, DType, choose_backend, cuda, home_of, moved
from ..numerics.scaling import value_range, widened_if_tiny, working_type
from ..numerics.sparse import entry_rows, with_dtype
from ..streaming.dask_source import is_dask

_MOST_ROWS = 2**31 - 1
_PLAIN = np.ndarray, sp.csr_array, sp.csr_matrix
# A row costs about as much as this many stored values, through the graph and the eigenvectors.
_ROW_WORK = 20
# Between them, these keep the product of any two weights within float64.
_GREATEST_WEIGHT = 1e100
_NEGLIGIBLE_WEIGHT = 1e-50  # as a share of the largest; it counts as zero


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
    rows = array.shape[0]
    if isinstance(device, str):
        values = array.nnz if isinstance(array, Csr) else array.size
        device = choose_backend(device, data, work=values + _ROW_WORK * rows)
    working, destination = working_type(array.dtype), Destination.of(home, array.dtype)
    with device.activate(n_jobs):
        array = array if home is CPU and device is CPU else moved(array, home, device)
        is_sparse = isinstance(array, Csr)
        array = with_dtype(array, working) if is_sparse else device.to_device(array, working)
        size = _finite_size(device, array, name)
        yield Input(device, widened_if_tiny(device, array, size), size, destination)


def _host_view(data: Any) -> Any:
    """Tensors on the host are read through DLPack, which NumPy's own conversion does not try."""
    if isinstance(data, np.ndarray) or not hasattr(data, "__dlpack__"):
        return data
    return np.from_dlpack(data.detach() if hasattr(data, "detach") else data)


def as_array(data: Any, name: str, any_order: bool = False) -> tuple[Backend, Array | Csr]:
    home = home_of(data)
    if home is not CPU:
        with home.activate():
            array = cuda.adopt(data)
        if len(array.shape) != 2 or 0 in array.shape or array.dtype.kind not in "biuf":
            raise ValueError(
                f"{name} must be a 2-D array of real numbers with at least one row and column, "
                f"but it has shape {array.shape} and type {array.dtype}."
            )
    else:
        array = data if _is_plain(data) else _checked(data, name)
    if max(array.shape) > _MOST_ROWS:
        raise ValueError(f"{name} has shape {array.shape}; the limit is {_MOST_ROWS:,} each way.")
    return home, _from_scipy(array, any_order) if sp.issparse(array) else array


def _is_plain(data: Any) -> bool:
    """Whether scikit-learn's checks, which are slow beside a small job, would change nothing."""
    return type(data) in _PLAIN and data.ndim == 2 and all(data.shape) and _is_native(data.dtype)


def _is_native(dtype: DType) -> bool:
    """Whether every device can hold this type of real number."""
    return dtype.kind in "biuf" and dtype.isnative and dtype.itemsize <= 8


def _require_unmasked(data: Any, name: str) -> None:
    if isinstance(data, np.ma.MaskedArray) and (masked := np.ma.count_masked(data)):
        raise ValueError(f"{name} has {masked:,} masked values. Drop those rows or fill them in.")


def _checked(data: Any, name: str) -> Any:
    _require_unmasked(data, name)
    if isinstance(data, LinearOperator):
        raise ValueError(
            f"{name} is a LinearOperator, but an array or a sparse matrix is needed. To use a "
            "graph too large to store, give an estimator the features and the same affinity."
        )
    options = {"accept_sparse": True, "ensure_all_finite": False, "input_name": name}
    try:
        array = check_array(_host_view(data), **options)
        if _is_native(array.dtype):
            return array
        is_single = array.dtype.kind == "f" and array.dtype.itemsize <= 4
        return check_array(array, dtype="float32" if is_single else "float64", **options)
    except (TypeError, ValueError) as error:
        if not (columns := _other_columns(data)):
            raise
        listed = ", ".join(map(repr, columns[:5])) + ", ..." * (len(columns) > 5)
        raise ValueError(
            f"{name} has columns that are not numbers: {listed}. Drop them, or encode them with "
            "sklearn.compose.ColumnTransformer."
        ) from error


def _other_columns(data: Any) -> list[Any]:
    """The columns of a pandas frame whose type is not numeric."""
    is_frame = hasattr(data, "select_dtypes") and hasattr(data, "columns")
    return [name for name, kind in data.dtypes.items() if kind.kind in "OUSMm"] if is_frame else []


def _from_scipy(matrix: Any, any_order: bool) -> Csr:
    CPU.require_bytes(
        16 * matrix.shape[0], f"A matrix of {matrix.shape[0]:,} rows", "Renumber its rows from 0."
    )
    if matrix.dtype.kind in "iu" and not getattr(matrix, "has_canonical_format", True):
        matrix = matrix.copy()
        matrix.data = matrix.data.astype(np.float64)  # summing repeated entries could overflow
    csr = sp.csr_array(matrix)
    used = slice(csr.indptr[-1])
    if csr.nnz and not 0 <= csr.indices[used].min() <= csr.indices[used].max() < csr.shape[1]:
        raise ValueError("The sparse matrix is corrupt: it has column indices outside its shape.")
    if not (csr.has_canonical_format or (any_order and _has_distinct_columns(csr))):
        csr = csr.copy()
        csr.sum_duplicates()
        used = slice(csr.nnz)
    indices, data = CPU.to_device(csr.indices[used], "int32"), CPU.to_device(csr.data[used])
    return Csr(csr.indptr.astype("int64"), indices, data, (int(csr.shape[0]), int(csr.shape[1])))


def _has_distinct_columns(csr: Any) -> bool:
    from ..backends.cpu.graphs.columns import has_distinct_columns  # Numba is slow to import

    rows, columns = csr.shape
    return columns <= rows and has_distinct_columns(csr.indptr, csr.indices, columns)


def _finite_size(backend: Backend, data: Array | Csr, name: str) -> float:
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


def vector_on(backend: Backend, values: Any, length: int, name: str) -> Array:
    """One finite float64 value for each row."""
    home = home_of(values)
    _require_unmasked(values, name)
    vector: Array = np.asarray(_host_view(values)) if home is CPU else cuda.adopt(values)
    if vector.dtype.kind not in "biufO":
        raise ValueError(f"{name} must hold real numbers, not values of type {vector.dtype}.")
    if home is CPU:
        vector = vector.astype("float64", copy=False)
    if vector.shape != (length,):
        raise ValueError(
            f"{name} must have shape ({length},), one value a row, not {vector.shape}."
        )
    vector = backend.to_device(moved(vector, home, backend), "float64")
    _finite_size(backend, vector[:, None], name)
    return vector


def weights_on(backend: Backend, sample_weight: Any, rows: int) -> Array | None:
    if sample_weight is None:
        return None
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    weights = vector_on(backend, sample_weight, rows, "sample_weight")
    least, most = value_range(backend, weights)
    if least < 0:
        raise ValueError(f"sample_weight has negative values (the least is {least:.3g}).")
    if most == 0:
        raise ValueError("sample_weight is zero for every row; at least one must be positive.")
    if not 1 / _GREATEST_WEIGHT <= most <= _GREATEST_WEIGHT:
        raise ValueError(
            f"The largest sample_weight is {most:.3g}, too extreme to multiply in pairs. Divide "
            "the weights by it."
        )
    return weights * (weights >= most * _NEGLIGIBLE_WEIGHT)
