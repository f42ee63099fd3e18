"""Noticing that a table's columns are in different units, and putting them on one scale."""

from dataclasses import dataclass, field, replace

import numpy as np

from ...backends import Array, Backend, Csr
from ...neighbors.density import densified, is_wide
from ...numerics import sparse
from ...numerics.scaling import largest_size, power_of_two_scale
from ..recipe import Samples
from .knn import NodeFinder

_SAMPLE_ROWS = 1024
_LEAST_ROWS = 30
_COLUMNS = range(4, 257)
# A column this much narrower than the widest holds a 900th of its share of a squared distance.
_DROWNED = 30
_TAIL = 0.005  # the share at each end that a column's spread leaves out


@dataclass(frozen=True)
class ColumnUnits:
    origin: Array = field(repr=False)
    spreads: Array = field(repr=False)

    def standardized(self, backend: Backend, data: Array | Csr) -> Array:
        data = densified(backend, data)
        return backend.to_device((data - self.origin) / self.spreads, data.dtype)


@dataclass
class StandardizedFinder:
    finder: NodeFinder
    units: ColumnUnits

    @property
    def backend(self) -> Backend:
        return self.finder.backend

    def nearest(self, data: Array | Csr, k: int) -> tuple[Array, Array]:
        return self.finder.nearest(self.units.standardized(self.backend, data), k)


def mixed_units(samples: Samples) -> ColumnUnits | None:
    """The columns' units, if most columns are drowned by the widest and yet are not noise.

    Drowned columns that vary independently are padding, or principal components, and are better
    left small. Measurements of different things in different units are correlated.
    """
    backend, data = samples.backend, samples.data
    if len(samples) < _LEAST_ROWS or data.shape[1] not in _COLUMNS or is_wide(data):
        return None
    xp, rows = backend.xp, backend.to_device(samples.rows[:_SAMPLE_ROWS])  # the order is a hash's
    sample = sparse.rows_of(backend, data, rows)
    scale = power_of_two_scale(samples.size)
    sample = backend.blocks.take_rows(densified(backend, sample), None, None, scale, "float64")
    ordered, tail = xp.sort(sample, axis=0), int(_TAIL * len(sample))
    low, high = ordered[tail], ordered[-1 - tail]
    spreads = backend.to_host(high - low)
    is_drowned = (spreads > 0) & (spreads * _DROWNED < spreads.max())
    if is_drowned.sum() < max(3, np.count_nonzero(spreads) / 2):
        return None
    drowned = xp.clip(sample, low, high)[:, backend.to_device(np.flatnonzero(is_drowned))]
    if not _are_correlated(backend, drowned):
        return None
    spreads = np.where(spreads > 0, spreads, spreads.max())
    return ColumnUnits(ordered[len(sample) // 2] / scale, backend.to_device(spreads / scale))


def _are_correlated(backend: Backend, sample: Array) -> bool:
    """Whether the top eigenvalue of the correlations is well past the Marchenko–Pastur edge."""
    centered = backend.to_device(sample - sample.mean(axis=0))
    covariance = backend.to_host(backend.blocks.gram([centered], centered))
    deviations = np.sqrt(covariance.diagonal())
    largest = np.linalg.eigvalsh(covariance / np.outer(deviations, deviations))[-1]
    return bool(largest > 1.5 * (1 + np.sqrt(sample.shape[1] / len(sample))) ** 2)


def in_units(samples: Samples, units: ColumnUnits) -> Samples:
    data = units.standardized(samples.backend, samples.data)
    return replace(samples, data=data, size=largest_size(samples.backend, data))
