"""Each metric as a change of coordinates, after which one of two norms measures it."""

import math
from dataclasses import dataclass

import numpy as np

from ..backends import Array, Backend, Csr, DType, Norm
from ..numerics.indexing import sample_rows
from ..numerics.scaling import largest_size, power_of_two_scale, row_dots

METRICS = ("euclidean", "sqeuclidean", "cosine", "manhattan")
_ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}

# The largest coordinate is put near 2³⁰. Squared distances then cannot overflow float32, and
# gaps 10²⁷ times smaller still do not vanish.
_EXPONENT = 30
# By a float's bytes, how far the largest value may pass the typical distance between rows. It
# leaves room for neighbours that are much closer than that.
_GREATEST_RANGE = {4: 1e23, 8: 1e150}
_LEAST_FILL_VALUE = 1e15  # data with nothing larger is spared the check
_RANGE_SAMPLE = 128


def canonical_metric(metric: str) -> str:
    name = _ALIASES.get(metric, metric) if isinstance(metric, str) else metric
    if name not in METRICS:
        raise ValueError(f"metric must be one of {', '.join(map(repr, METRICS))}, not {metric!r}.")
    return name


@dataclass(frozen=True)
class Space:
    metric: str
    scale: float  # a power of two, so that scaling rounds nothing
    dtype: DType
    marks_zero_rows: bool = False

    @property
    def norm(self) -> Norm:
        return "manhattan" if self.metric == "manhattan" else "sqeuclidean"

    @property
    def norm_unit(self) -> tuple[float, int]:
        """(unit, power) such that the norm is (unit · distance)^power."""
        scale = self.scale
        if self.metric == "euclidean":
            return scale, 2
        return {"cosine": 2.0, "sqeuclidean": scale * scale, "manhattan": scale}[self.metric], 1

    def norm_limit(self, radius: float) -> float:
        """The least value of the norm whose distance is not less than the radius."""
        unit, power = self.norm_unit
        scaled = unit * radius
        if power == 1:
            return scaled
        square = scaled * scaled
        nearby = math.nextafter(square, 0), square, math.nextafter(square, math.inf)
        return next((limit for limit in nearby if math.sqrt(limit) >= scaled), square)

    def points(self, backend: Backend, data: Array, rows: Array | None = None) -> Array:
        """The chosen rows of dense data, in this space's coordinates."""
        if self.metric != "cosine":
            return backend.blocks.take_rows(data, rows, None, self.scale, self.dtype)
        xp = backend.xp
        data = data if rows is None else data[rows]
        data = data.astype(np.promote_types(data.dtype, self.dtype), copy=False)
        sizes = xp.maximum(data.max(axis=1), -data.min(axis=1))[:, None]
        points = data / xp.where(sizes > 0, sizes, 1)
        points /= xp.sqrt(xp.maximum(row_dots(backend, points, points), 1))[:, None]
        if self.marks_zero_rows:  # an axis of their own puts them at distance 1 from the rest
            points = xp.concatenate([points, (sizes == 0).astype(points.dtype)], axis=1)
        return backend.to_device(points, self.dtype)

    def distances(self, backend: Backend, measured: Array) -> Array:
        """Turn values of the norm into the metric's, in the data's units. Works in place."""
        if self.metric == "euclidean":
            backend.xp.sqrt(measured, out=measured)
        if self.metric == "cosine":
            measured *= 0.5
        elif self.scale != 1:
            power = 2 if self.metric == "sqeuclidean" else 1
            exponent = -power * round(math.log2(self.scale))
            if abs(exponent) < np.finfo(measured.dtype).maxexp - 2:
                measured *= 2.0**exponent  # much faster than ldexp
            else:
                backend.xp.ldexp(measured, exponent, out=measured)
        return measured


def fit_space(backend: Backend, metric: str, *datasets: Array, size: float | None = None) -> Space:
    """`size` is the largest absolute value in the data, if that is already known."""
    metric = canonical_metric(metric)
    dtype = max((data.dtype for data in datasets), key=lambda dtype: dtype.itemsize)
    if metric == "cosine":
        return Space(metric, 1.0, dtype, any(map(_has_zero_rows, datasets)))
    if size is None:
        size = max(largest_size(backend, data) for data in datasets)
    return sized_space(metric, size, dtype)


def _has_zero_rows(data: Array) -> bool:
    """One column usually shows that there are none."""
    return not bool(data[:, 0].all()) and not bool(data.any(axis=1).all())


def sized_space(metric: str, size: float, dtype: DType) -> Space:
    metric = canonical_metric(metric)
    return Space(metric, 1.0 if metric == "cosine" else power_of_two_scale(size, _EXPONENT), dtype)


def require_resolvable(
    backend: Backend, metric: str, data: Array | Csr, size: float, dtype: DType = "float32"
) -> None:
    """Refuse data in which one huge value would round the other rows' distances to zero."""
    if size < _LEAST_FILL_VALUE or metric == "cosine":
        return
    rows = data.data[:, None] if isinstance(data, Csr) else data
    sample = rows[sample_rows(backend, len(rows), _RANGE_SAMPLE, 0)].astype("float64") / 2
    if isinstance(data, Csr):  # rows mostly differ by a value that only one of them has
        sample[::2] = 0
    gaps = backend.to_host(backend.xp.abs(sample[1:] - sample[:-1]).max(axis=1))
    if not len(gaps := np.sort(gaps[gaps > 0])):
        return
    gap = 2 * float(gaps[len(gaps) // 4])
    if size / _GREATEST_RANGE[np.dtype(dtype).itemsize] > gap:
        raise ValueError(
            f"The data has a value of size {size:.3g}, beside which the distances between other "
            f"rows (about {gap:.3g}) are lost to rounding. If it marks missing data, drop those "
            "rows or fill the values in. Otherwise clip it, or take logarithms."
        )
