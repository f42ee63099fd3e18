"""Moving values into float32's comfortable range without rounding them."""

import math
from dataclasses import replace

import numpy as np

from ..backends import Array, Backend, Csr, DType

_CENTER_SAMPLE = 255
# A GPU takes float32 values under 2⁻¹²⁶ for zero, which matters where the largest is near that.
_LEAST_FLOAT32_SIZE = 2.0**-90


def working_type(dtype: DType) -> DType:
    """float32 wherever that holds every value exactly, as it does small integers."""
    is_narrow = dtype.itemsize <= (4 if dtype.kind == "f" else 2)
    return np.dtype(np.float32 if is_narrow else np.float64)


def widened_if_tiny(backend: Backend, data: Array | Csr, size: float) -> Array | Csr:
    """Tiny float32 data as float64, by a primitive, since a GPU's `astype` would give zeros."""
    if data.dtype != np.float32 or not 0 < size < _LEAST_FLOAT32_SIZE:
        return data
    values = data.data[:, None] if isinstance(data, Csr) else data
    values = backend.blocks.take_rows(values, None, None, 1.0, "float64")
    return replace(data, data=values[:, 0]) if isinstance(data, Csr) else values


def value_range(backend: Backend, values: Array) -> tuple[float, float]:
    """The least and greatest value, with one wait. A NaN anywhere makes both NaN."""
    if values.size == 0:
        return 0.0, 0.0
    low, high = backend.to_host(backend.xp.stack([values.min(), values.max()]))
    return float(low), float(high)


def largest_size(backend: Backend, values: Array) -> float:
    low, high = value_range(backend, values)
    return max(-low, high)


def power_of_two_scale(size: float, exponent: int = 0) -> float:
    """The power of two that brings `size` into [2^(exponent - 1), 2^exponent)."""
    return math.ldexp(1.0, max(-1000, min(1000, exponent - math.frexp(size)[1]))) if size else 1.0


def typical_row(backend: Backend, points: Array) -> Array:
    """Column medians of a sample, as float64.

    Unlike a mean, these ignore outliers and are values of the data, so that subtracting them
    from integers is exact.
    """
    sample = points[:: -(-len(points) // _CENTER_SAMPLE)]
    return backend.xp.sort(sample, axis=0)[len(sample) // 2].astype("float64")


def unit_rows(backend: Backend, block: Array) -> Array:
    """Rows scaled to length 1; zero rows stay zero."""
    xp = backend.xp
    lengths = xp.sqrt(row_dots(backend, block, block))
    return block / xp.where(lengths > 0, lengths, 1)[:, None]


def row_dots(backend: Backend, left: Array, right: Array) -> Array:
    return backend.blocks.row_dots(backend.to_device(left), backend.to_device(right, left.dtype))
