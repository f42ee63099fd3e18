"""A smoothed-aggregation hierarchy of a sparse Laplacian (Vaněk, Mandel and Brezina, 1996).

Every level is scaled to a unit diagonal, which makes each step of a cycle one fused product.
"""

from dataclasses import dataclass, replace

import numpy as np

from ..backends import Array, Backend, Csr
from ..numerics import sparse
from ..numerics.indexing import label_totals, number_roots
from ..operators.laplacian import Operator

# The coarsest level is solved densely, and has to resolve a block of eigenvectors.
_COARSEST_NODES = 256, 1200
_COARSEST_NODES_PER_VECTOR = 10
_MOST_LEVELS = 40
_DAMPING = 0.8  # of Jacobi's method
_STRENGTH = 0.25
_LOOSE_MARGIN = 2
_FAINT_MASS = 1e-6
# Smoothing is skipped if it would multiply the work more than this, as it does on expanders.
_GREATEST_FILL = 20


@dataclass(frozen=True)
class _Level:
    links: Csr  # the level's matrix is I − links
    prolong: Csr  # from the next level
    restrict: Csr
    inertia: Array  # float64; its reciprocal is the eigenvalue of a node taken alone


class Hierarchy:
    def __init__(self, backend: Backend, operator: Operator, mass: Array, width: int) -> None:
        self.backend, xp = backend, backend.xp
        links, self.dtype = operator.links.stored(), operator.diagonal.dtype
        assert links is not None
        self._noise = 4 * float(np.finfo(self.dtype).eps)
        # Each level carries the image of the constant vector, and of the identity's diagonal.
        smooth, inertia = xp.sqrt(mass), xp.ones(len(mass))
        self._entry_scale = None
        figures = xp.stack([xp.abs(operator.diagonal - 1).max().astype("float64"), mass.min()])
        unevenness, least_mass = backend.to_host(figures)
        self._has_faint_nodes = least_mass < _FAINT_MASS
        if unevenness > self._noise:
            factors = self._unit_factors(operator.diagonal.astype("float64"), inertia)
            links = backend.graphs.scale(links, factors, factors, self.dtype)
            smooth, inertia = smooth / factors, factors * factors
            self._entry_scale = factors.astype(self.dtype)[:, None]
        self._finest_entries = links.nnz
        self.levels: list[_Level] = []
        coarsest = np.clip(_COARSEST_NODES_PER_VECTOR * width, *_COARSEST_NODES)
        while links.shape[0] > coarsest and len(self.levels) < _MOST_LEVELS:
            links, smooth, inertia = self._coarsen(links, smooth, inertia)
        self._coarsest = links, inertia
        backend.graphs.prepare(
            [part for level in self.levels for part in (level.links, level.prolong, level.restrict)]
        )

    def _unit_factors(self, diagonal: Array, inertia: Array) -> Array:
        # A whole component that has become one node has nothing left on its diagonal.
        return 1 / self.backend.xp.sqrt(self.backend.xp.maximum(diagonal, self._noise * inertia))

    def _patches(self, links: Csr, smooth: Array) -> tuple[int, Array]:
        if self._has_faint_nodes:  # normalising makes their links to heavy nodes look weak
            links = self.backend.graphs.scale(links, smooth, smooth, "float64")
        for strength in (_STRENGTH, 0.0):
            count, labels = number_roots(
                self.backend, self.backend.graphs.aggregate(links, strength)
            )
            if count < 0.7 * links.shape[0]:
                return count, labels
        # Only separate components are left, and any grouping of those is harmless.
        return (links.shape[0] + 1) // 2, self.backend.xp.arange(len(labels), dtype="int32") // 2

    def _coarsen(self, links: Csr, smooth: Array, inertia: Array) -> tuple[Csr, Array, Array]:
        backend, xp, graphs = self.backend, self.backend.xp, self.backend.graphs
        count, patches = self._patches(links, smooth)
        coarse_smooth = xp.sqrt(label_totals(backend, patches, smooth * smooth, count))
        shares = smooth / coarse_smooth[patches]
        coarse_inertia = label_totals(backend, patches, inertia * shares * shares, count)
        prolong = sparse.from_lists(backend, patches, shares.astype(self.dtype), count)

        matrix = graphs.with_leading_diagonal(links)
        own = matrix.indptr[:-1]
        matrix.data[own] = (1 - _DAMPING) / _DAMPING
        smoothed = graphs.matmul(matrix, prolong)
        reach = xp.diff(smoothed.indptr).astype("float64")
        work = (reach * (xp.diff(matrix.indptr) + reach * reach)).sum()  # of Pᵀ·(L·P), roughly
        if float(work) <= _GREATEST_FILL * max(matrix.nnz, self._finest_entries / 4):
            prolong = replace(smoothed, data=smoothed.data * _DAMPING)
        del smoothed
        matrix.data[own] = -1
        restrict = graphs.transpose(prolong)
        negated = graphs.matmul(restrict, graphs.matmul(matrix, prolong))

        factors = self._unit_factors(-graphs.row_sums(negated)[1], coarse_inertia)
        ones = xp.ones(len(patches))
        prolong = graphs.scale(prolong, ones, factors, self.dtype)
        self.levels.append(
            _Level(links, prolong, graphs.scale(restrict, factors, ones, self.dtype), inertia)
        )
        coarse = graphs.scale(negated, factors, factors, self.dtype, keep_diagonal=False)
        return coarse, coarse_smooth / factors, coarse_inertia * factors * factors

    def solve_coarsest(self, skip: int, count: int, seed: int) -> Array | None:
        """Prepare `cycle`, and interpolate up to `count` eigenvectors after the first `skip`."""
        backend = self.backend
        links, inertia = self._coarsest
        factors = 1 / np.sqrt(backend.to_host(inertia))
        matrix = np.eye(len(factors)) - backend.to_host(sparse.to_dense(backend, links))
        values, vectors = np.linalg.eigh(matrix * np.outer(factors, factors))
        vectors *= factors[:, None]
        # Inverting the wanted eigenvalues in full would only magnify what the basis already has.
        floor = max(values[min(skip + count // 2, len(values) // 2)], self._noise)
        self._inverse = backend.to_device(
            vectors / np.maximum(values, floor) @ vectors.T, self.dtype
        )
        # Rounding hides which of the least eigenvalues are the null vectors', so mix them all.
        least = int(np.count_nonzero(values < _LOOSE_MARGIN * self._noise))
        if least > (skip := min(skip, least)) > 0:
            mixing = np.linalg.qr(np.random.default_rng(seed).normal(size=(least, least)))[0]
            vectors[:, :least] = vectors[:, :least] @ mixing
        count = min(count, len(values) - skip)
        if count < 1:
            return None
        block = backend.to_device(vectors[:, skip : skip + count], self.dtype)
        for level in reversed(self.levels):
            block = backend.graphs.multiply(level.prolong, block)
            block = backend.graphs.multiply(level.links, block, scale=_DAMPING, shift=1 - _DAMPING)
            if level is not self.levels[0] or self._entry_scale is not None:
                self._stir_in_loose_nodes(block, level, values[skip + count - 1], seed)
        return block if self._entry_scale is None else block * self._entry_scale

    def _stir_in_loose_nodes(self, block: Array, level: _Level, highest: float, seed: int) -> None:
        """Add noise at nodes that are nearly eigenvectors, with eigenvalues up to `highest`.

        Such a node may have joined a patch all the same. Coarser levels then lack its vector,
        and a solver that started without it would converge without it.
        """
        xp = self.backend.xp
        is_loose = level.inertia * (_LOOSE_MARGIN * max(float(highest), self._noise)) > 1
        sizes = is_loose / xp.sqrt(level.inertia * xp.maximum(is_loose.sum(), 1))
        noise = self.backend.blocks.random(len(block), block.shape[1], seed, self.dtype)
        noise -= 0.5
        noise *= sizes.astype(self.dtype)[:, None]
        block += noise

    def cycle(self, residuals: Array) -> Array:
        """About L⁻¹ · residuals."""
        if self._entry_scale is None:
            return self._cycle(residuals, 0)
        return self._cycle(residuals * self._entry_scale, 0) * self._entry_scale

    def _cycle(self, right: Array, depth: int) -> Array:
        if depth == len(self.levels):
            return self._inverse @ right
        level, multiply = self.levels[depth], self.backend.graphs.multiply
        jacobi = {"scale": _DAMPING, "shift": 1 - _DAMPING}
        left_over = multiply(level.links, right, **jacobi)
        coarse = self._cycle(multiply(level.restrict, left_over), depth + 1)
        guess = multiply(level.prolong, coarse, addend=right, addend_scale=_DAMPING, out=left_over)
        return multiply(level.links, guess, addend=right, addend_scale=_DAMPING, **jacobi)
