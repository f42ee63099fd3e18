"""Where CuPy's results are not NumPy's, written over NumPy arrays."""

import numpy as np

LEAST_NORMAL = np.finfo(np.float32).tiny


def flushed(value):
    """CuPy compiles its operations so that subnormal float32 values count as zero."""
    if isinstance(value, np.ndarray) and value.dtype == np.float32:
        is_lost = (np.abs(value) < LEAST_NORMAL) & (value != 0)
        if is_lost.any():
            return np.where(is_lost, value * 0, value)
    return value


def elementwise(function):
    """As CuPy computes it: with no subnormal float32 values, and into rows whatever the input."""

    def compute(*operands, out=None, **keywords):
        result = np.asarray(function(*map(flushed, operands), out=out, order="C", **keywords))
        if (kept := flushed(result)) is not result:
            result[...] = kept
        return result

    return compute


def convert(values, dtype, order, copy):
    result = values.astype(dtype, order, copy=copy)
    if result.dtype == values.dtype:
        return result
    result[...] = flushed(flushed(values).astype(dtype))
    return result


def dirty(values):
    values.ravel(order="K").view(np.uint8)[:] = 0xFF
    return values


def cumsum(a, axis=None, dtype=None, out=None):
    result = np.cumsum(a, axis, dtype, out)
    if axis is None and result.dtype.kind == "f":
        raise TypeError("A float cumsum with no axis goes to CUB, and varies from run to run.")
    return result


def stable(function):
    def sort(a, axis=-1, kind=None):
        if kind not in (None, "stable"):
            raise ValueError("CuPy sorts only with kind=None or 'stable'.")
        return function(a, axis, "stable")

    return sort


def partition(a, kth, axis=-1):
    if not isinstance(kth, int):
        raise TypeError("CuPy's partition takes a NumPy integer for a sequence.")
    return np.partition(a, kth, axis)


def lexsort(keys):
    if not isinstance(keys, np.ndarray):
        raise TypeError("CuPy's lexsort takes one stacked array.")
    return np.lexsort(keys)


def by_columns(function):
    """For results that CuPy may lay out by columns, which a kernel must not take as they are."""

    def reordered(*arguments, **keywords):
        result = function(*arguments, **keywords)
        if isinstance(result, tuple):
            return tuple(np.asarray(part, order="F") for part in result)
        return np.asarray(result, order="F")

    return reordered


def argsort(a, axis=-1, kind=None):
    result = stable(np.argsort)(a, axis, kind)
    return result if axis in (None, -1, a.ndim - 1) else np.asfortranarray(result)


# Where CuPy's behaviour is not NumPy's.
DIFFERENT = {
    **{
        f"linalg.{name}": by_columns(getattr(np.linalg, name))
        for name in ("eigh", "inv", "qr", "solve", "svd")
    },
    "argsort": argsort,
    "einsum": by_columns(np.einsum),
    "sort": stable(np.sort),
    "cumsum": cumsum,
    "lexsort": lexsort,
    "partition": partition,
    "empty": lambda shape, dtype=float: dirty(np.empty(shape, dtype)),
    "empty_like": lambda a, dtype=None: dirty(np.empty_like(a, dtype)),
}
