"""What a solver is asked, when it may stop, and what it answers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..backends import Array, Backend, DType
from ..operators.laplacian import Laplacian, Operator

# Eigenvalues closer than this share of their size are not told apart.
_LEAST_GAP = 0.1
_NARROW = 32
_GUARDS_IF_UNEVEN = 4


@dataclass(frozen=True)
class Solution:
    values: np.ndarray  # ascending Ritz values of the operator, more than were wanted if known
    vectors: Array  # the wanted ones first, and then any guard vectors
    residuals: np.ndarray
    converged: bool
    stalled: bool = False  # float32 can get no closer


@dataclass
class Problem:
    """The lowest eigenpairs outside the null space, in one float type."""

    laplacian: Laplacian
    tolerances: np.ndarray  # one for each wanted pair
    dtype: DType
    seed: int
    products: int = 0  # with a block, so far
    most_products: float = math.inf  # for all solvers together
    earlier_values: Sequence[float] = ()  # Ritz values in float32, which also bound from above

    @property
    def backend(self) -> Backend:
        return self.laplacian.backend

    @property
    def wanted(self) -> int:
        return len(self.tolerances)

    @property
    def width(self) -> int:
        """Columns of a block: no fewer than wanted, or copies of an eigenvalue could be missed."""
        # Light nodes have eigenvectors of their own, which one guard is too likely to miss.
        guards = _GUARDS_IF_UNEVEN if self.laplacian.has_uneven_diagonal else 1
        least = self.wanted + max(guards, self.wanted // 8)
        return min(least + -least % 8, self.laplacian.size - self.laplacian.nullity)

    @property
    def basis_cost(self) -> float:
        """How much more a step's dense work weighs against its products than for a narrow block."""
        return max(1.0, self.width / _NARROW)

    @cached_property
    def operator(self) -> Operator:
        return self.laplacian.operator(self.dtype)

    @cached_property
    def deflated(self) -> list[Array]:
        nullity = self.laplacian.nullity
        return [self.laplacian.null_vectors(nullity, self.dtype)] if nullity else []

    @property
    def noise(self) -> float:
        """The residual that rounding alone can leave."""
        return self.laplacian.bound * (5e-7 if self.dtype == np.float32 else 2e-14)

    def apply(self, block: Array, **terms: Any) -> Array:
        self.products += 1
        return self.operator.apply(block, **terms)

    def start_block(self, known: Array | None = None) -> Array:
        """`known` columns, filled up to a block with random ones."""
        backend, missing = self.backend, self.width - (0 if known is None else known.shape[1])
        parts = [] if known is None else [known[:, : self.width].astype(self.dtype)]
        if missing > 0:
            parts.append(backend.blocks.random(self.laplacian.size, missing, self.seed, self.dtype))
            parts[-1] -= 0.5
        return backend.to_device(backend.xp.hstack(parts) if len(parts) > 1 else parts[0])

    def beyond(self, values: np.ndarray) -> float:
        """The first unwanted Ritz value."""
        return float(values[min(self.wanted, len(values) - 1)])

    def targets(self, values: np.ndarray) -> np.ndarray:
        """The residuals to reach, given the Ritz values.

        A residual over the gap to the first unwanted eigenvalue bounds a vector's error, whereas
        a fixed threshold would accept noise where all the eigenvalues are tiny.
        """
        beyond = self.beyond(values)
        # Low-rank graphs crowd their eigenvalues around the mean, as meshes do around zero.
        from_mean = abs(self.laplacian.mean_eigenvalue - values[0])
        spread = min(beyond, max(from_mean, self.laplacian.loop_scatter))
        gaps = np.maximum(beyond - values[: self.wanted], _LEAST_GAP * spread)
        targets = self.tolerances * gaps
        # float32 never settles for its own noise: it stalls, and float64 takes over.
        return np.maximum(targets, 1e-30 if self.dtype == np.float32 else self.noise)
