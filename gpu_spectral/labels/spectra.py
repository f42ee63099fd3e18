"""The eigenpairs of one graph, extended on demand, and what they show about it."""

from dataclasses import dataclass, replace

import numpy as np

from ..eigen import Spectrum, lowest_eigenpairs
from ..operators.laplacian import Laplacian
from ..progress import Stages

# Labels need the span of the first k vectors to about a hundredth, and the others only roughly.
_TOLERANCE, _EXTRA_TOLERANCE = 1e-2, 1.0
_CLEAR_RATIO, _CLEAR_LEAD = 3, 1.4
_NOISE = 1e-12  # eigenvalues this far below the mean are rounding


@dataclass(frozen=True)
class Solver:
    name: str | None
    tolerance: float | None  # None leaves it to the purpose
    seed: int

    def solve(
        self, laplacian: Laplacian, count: int, exact: int, stages: Stages, known: Spectrum | None
    ) -> Spectrum:
        """`count` or more pairs, the first `exact` accurately. `known` is reused if it can be."""
        count = min(count, laplacian.size)
        if known is not None and known.laplacian is not laplacian:
            known = None
        if known is not None and len(known.pairs.values) >= count:
            return known
        loose = np.where(np.arange(count) < exact, _TOLERANCE, _EXTRA_TOLERANCE)
        with stages("eigenpairs"):
            pairs = lowest_eigenpairs(
                laplacian,
                count,
                solver=self.name,
                tolerance=loose if self.tolerance is None else self.tolerance,
                seed=self.seed,
                start=None if known is None else known.pairs.vectors,
            )
        return Spectrum(laplacian, pairs)


def leading(spectrum: Spectrum, count: int) -> Spectrum:
    pairs = spectrum.pairs
    if count >= len(pairs.values):
        return spectrum
    kept = replace(
        pairs,
        values=pairs.values[:count],
        vectors=spectrum.backend.to_device(pairs.vectors[:, :count]),
        residuals=pairs.residuals[:count],
        next_value=float(pairs.values[count]),
    )
    return Spectrum(spectrum.laplacian, kept)


def relative_values(spectrum: Spectrum) -> np.ndarray:
    """Eigenvalues above the first, as shares of the mean eigenvalue."""
    values, laplacian = spectrum.pairs.values, spectrum.laplacian
    return (values - values[0]) / (laplacian.mean_eigenvalue * laplacian.unit or 1.0)


def gap_ratio(spectrum: Spectrum) -> float:
    """The next eigenvalue over the last, against a path's, whose eigenvalues grow as (k − 1)²."""
    pairs, laplacian = spectrum.pairs, spectrum.laplacian
    k, first, last = len(pairs.values), pairs.values[0], pairs.values[-1]
    noise = _NOISE * (laplacian.mean_eigenvalue * laplacian.unit or 1.0)
    return float((pairs.next_value - first) / max(last - first, noise) * ((k - 1) / k) ** 2)


def has_clear_gap(spectrum: Spectrum) -> bool:
    """Whether the vectors are so far ahead of the next that more of them would add nothing.

    A network's noise keeps all eigenvalues large, so there they are measured from their mean.
    """
    pairs, mean = spectrum.pairs, spectrum.laplacian.mean_eigenvalue * spectrum.laplacian.unit
    stands_out = 0 < _CLEAR_LEAD * (mean - pairs.next_value) < mean - pairs.values[-1]
    return bool(stands_out or gap_ratio(spectrum) > _CLEAR_RATIO)
