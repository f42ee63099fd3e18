"""What a plot is given, on the host."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from ..backends import Csr, cuda, get_backend


def host(data: Any) -> Any:
    """A NumPy array or a SciPy CSR array, from any device."""
    if (index := cuda.device_of(data)) is None:
        return sp.csr_array(data) if sp.issparse(data) else np.asarray(data)
    backend, held = get_backend(f"cuda:{index}"), cuda.adopt(data)
    with backend.activate():
        if not isinstance(held, Csr):
            return backend.to_host(held)
        parts = held.data, held.indices, held.indptr
        return sp.csr_array(tuple(map(backend.to_host, parts)), held.shape)


def host_labels(labels: Any, rows: int) -> np.ndarray:
    values = np.ravel(host(labels))
    if len(values) != rows:
        raise ValueError(f"there are {len(values):,} labels for {rows:,} rows")
    if values.dtype.kind not in "iub" or values.min() < -1 or values.max() >= max(rows, 2**16):
        return np.unique(values, return_inverse=True)[1]
    return values.astype(np.int32, copy=False)
