"""Vectors with a value for each row, such as sample weights."""

from typing import Any

import numpy as np

from ..backends import CPU, Array, Backend, cuda, home_of, moved
from ..numerics.scaling import value_range
from .conversion import host_view, require_unmasked
from .inputs import finite_size

# Between them, these keep the product of any two weights within float64.
_GREATEST_WEIGHT = 1e100
_NEGLIGIBLE_WEIGHT = 1e-50  # as a share of the largest; it counts as zero


def vector_on(backend: Backend, values: Any, length: int, name: str) -> Array:
    """One finite float64 value for each row."""
    home = home_of(values)
    require_unmasked(values, name)
    vector: Array = np.asarray(host_view(values)) if home is CPU else cuda.adopt(values)
    if vector.dtype.kind not in "biufO":
        raise ValueError(f"{name} must hold real numbers, not values of type {vector.dtype}.")
    if home is CPU:
        vector = vector.astype("float64", copy=False)
    if vector.shape != (length,):
        raise ValueError(
            f"{name} must have shape ({length},), one value a row, not {vector.shape}."
        )
    vector = backend.to_device(moved(vector, home, backend), "float64")
    finite_size(backend, vector[:, None], name)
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
