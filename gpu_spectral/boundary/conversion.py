"""Any matrix that a user may pass, as an array or a `Csr` where it lies."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.sparse.linalg import LinearOperator
from sklearn.utils import check_array

from ..backends import CPU, Array, Backend, Csr, DType, cuda, home_of

_MOST_ROWS = 2**31 - 1
_PLAIN = np.ndarray, sp.csr_array, sp.csr_matrix


def host_view(data: Any) -> Any:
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


def require_unmasked(data: Any, name: str) -> None:
    if isinstance(data, np.ma.MaskedArray) and (masked := np.ma.count_masked(data)):
        raise ValueError(f"{name} has {masked:,} masked values. Drop those rows or fill them in.")


def _checked(data: Any, name: str) -> Any:
    require_unmasked(data, name)
    if isinstance(data, LinearOperator):
        raise ValueError(
            f"{name} is a LinearOperator, but an array or a sparse matrix is needed. To use a "
            "graph too large to store, give an estimator the features and the same affinity."
        )
    options = {"accept_sparse": True, "ensure_all_finite": False, "input_name": name}
    try:
        array = check_array(host_view(data), **options)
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
