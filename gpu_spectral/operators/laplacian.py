"""The three Laplacians, as one symmetric operator.

Each is the pencil (D + τI − W) u = λ M u for a diagonal mass M: the degrees for the two
normalised kinds, and the rows' weights for the unnormalised one. Solvers see
M^-½ (D + τI − W) M^-½, scaled by a power of two so that its spectrum lies in [0, 2].
"""

import math
from dataclasses import dataclass, field
from functools import cached_property

from ..backends import Array, Backend, DType
from ..numerics.indexing import indicators, label_totals
from ..numerics.scaling import power_of_two_scale
from .base import Affinity

KINDS = ("unnormalized", "symmetric", "random_walk")

# A node this much lighter than the heaviest holds too little of a unit vector to be solved for.
_FAINT_MASS = 1e-5
_UNDERFLOWING_MASS = 1e-50  # its square root is near the end of float32's range
_UNEVEN = 20


@dataclass(eq=False)
class Operator:
    """diag(diagonal) − links, in one float type."""

    links: Affinity
    diagonal: Array

    def apply(
        self,
        block: Array,
        *,
        scale: float = 1.0,
        shift: float = 0.0,
        addend: Array | None = None,
        addend_scale: float = 1.0,
        out: Array | None = None,
    ) -> Array:
        """scale · L · block + shift · block + addend_scale · addend."""
        return self.links.multiply(
            block,
            diagonal=self._negated,
            scale=-scale,
            shift=shift,
            addend=addend,
            addend_scale=addend_scale,
            out=out,
        )

    def __post_init__(self) -> None:
        self._negated = -self.diagonal


@dataclass(eq=False)
class Laplacian:
    affinity: Affinity
    kind: str = "symmetric"
    self_loops: bool = False
    regularization: float = 0.0  # τ, in the units of the weights
    node_weights: Array | None = field(default=None, repr=False)

    @property
    def backend(self) -> Backend:
        return self.affinity.backend

    @property
    def size(self) -> int:
        return self.affinity.size

    @cached_property
    def volumes(self) -> Array:
        stiffness = self.affinity.degrees + self.regularization
        return stiffness + self.affinity.loops if self.self_loops else stiffness

    @cached_property
    def _scaled_mass(self) -> tuple[Array, float]:
        # Only powers of two are taken out, so weights scaled by one give the very same operator.
        xp = self.backend.xp
        if self.kind != "unnormalized":
            mass = self.volumes
        else:
            mass = xp.ones(self.size) if self.node_weights is None else self.node_weights
        scale = power_of_two_scale(float(mass.max()))
        return xp.where(mass > 0, mass * scale, 1.0), scale

    @property
    def mass(self) -> Array:
        """M's diagonal, scaled so that the largest entry is about 1."""
        return self._scaled_mass[0]

    @cached_property
    def _gain(self) -> float:
        if self.kind != "unnormalized":
            return self._scaled_mass[1]
        stiffness = self.affinity.degrees + self.regularization
        return power_of_two_scale(float((stiffness / self.mass).max()))

    @cached_property
    def diagonal(self) -> Array:
        return (self.affinity.degrees + self.regularization) * self._gain / self.mass

    @property
    def unit(self) -> float:
        """True eigenvalues are the operator's times this."""
        return self._scaled_mass[1] / self._gain

    @cached_property
    def _summary(self) -> list[float]:
        graph = self.affinity
        # Gershgorin's discs; if W is positive semi-definite, only its loops add to the diagonal.
        radii = [graph.degrees, graph.loops] if graph.is_gram else [graph.degrees]
        bounds = [(self.diagonal + radius * self._gain / self.mass).max() for radius in radii]
        scatter = self.backend.xp.minimum(graph.loops * self._gain / self.mass, 1).mean()
        figures = self.backend.xp.stack([self.diagonal.mean(), self.mass.min(), scatter, *bounds])
        return self.backend.to_host(figures).tolist()

    @property
    def mean_eigenvalue(self) -> float:
        return self._summary[0]

    @property
    def loop_scatter(self) -> float:
        """How far apart a low-rank graph's equal eigenvalues move when its loops are left out."""
        return 0.0 if self.self_loops or not self.affinity.is_gram else self._summary[2]

    @property
    def bound(self) -> float:
        """No eigenvalue of the operator is larger."""
        return min(self._summary[3:]) or 1.0

    @cached_property
    def has_uneven_diagonal(self) -> bool:
        """Whether a few heavy nodes stretch the spectrum far past the light ones' eigenvalues."""
        if self.kind != "unnormalized":
            return False
        diagonal = self.backend.xp.sort(self.diagonal)
        return float(diagonal[len(diagonal) // 10]) * _UNEVEN < self.bound

    def operator(self, dtype: DType) -> Operator:
        links = self.affinity.scaled(1 / self.backend.xp.sqrt(self.mass), dtype, self._gain)
        return Operator(links, self.diagonal.astype(dtype))

    def outline_operator(self, dtype: DType) -> Operator:
        """`operator` for the graph's outline, with the same masses and null vectors."""
        outline = self.affinity.outline()
        links = outline.scaled(1 / self.backend.xp.sqrt(self.mass), dtype, self._gain)
        diagonal = (outline.degrees + self.regularization) * self._gain / self.mass
        return Operator(links, diagonal.astype(dtype))

    @property
    def nullity(self) -> int:
        """How many eigenvalues are exactly zero."""
        return 0 if self.regularization else self.affinity.components[0]

    def null_vectors(self, count: int, dtype: DType) -> Array:
        """Orthonormal null vectors of the `count` components of greatest volume."""
        backend, xp = self.backend, self.backend.xp
        total, labels = self.affinity.components
        masses = label_totals(backend, labels, self.mass, total)
        values = xp.sqrt(self.mass / masses[labels]).astype(dtype)
        if total == 1:
            return values[:, None]
        order = xp.argsort(-label_totals(backend, labels, self.volumes, total), kind="stable")
        return indicators(backend, xp.argsort(order).astype("int32")[labels], count, values)

    def walk_vectors(self, values: Array, vectors: Array) -> Array:
        """M^-½ · vectors, up to the factor `walk_unit`, for eigenpairs with these true values."""
        xp, least_mass = self.backend.xp, self._summary[1]
        if least_mass < _UNDERFLOWING_MASS:
            vectors = vectors.astype("float64", copy=False)
        dtype = vectors.dtype
        if least_mass < _FAINT_MASS:
            # Solve each faint node's own equation from its neighbours, which are accurate.
            pulled = self.operator(dtype).links.multiply(vectors)
            gaps = self.diagonal[:, None] - self.backend.to_device(values / self.unit)
            usable = (self.mass[:, None] < _FAINT_MASS) & (gaps > 0.1)
            vectors = xp.where(usable, pulled / xp.where(usable, gaps, 1), vectors)
            return vectors / xp.sqrt(self.mass)[:, None]
        return vectors * (1 / xp.sqrt(self.mass)).astype(dtype)[:, None]

    @property
    def walk_unit(self) -> float:
        return math.sqrt(self._scaled_mass[1])
