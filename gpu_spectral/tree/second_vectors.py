"""The second eigenvector of every block of a block-diagonal graph, all at once.

One vector holds an iterate for each block, so a product serves them all, and inner products are
sums by segment. Only blocks that are large and slow to converge are solved one by one.

Where a rough vector will do, a block starts from the vector of a coarser graph, found in the
same way. That settles the smooth part of the error, which is what makes an iteration slow.
"""

from dataclasses import dataclass

import numpy as np

from ..backends import Array
from ..eigen import lowest_eigenpairs
from ..numerics.segments import Segments, ratio
from ..operators.base import Affinity
from ..operators.laplacian import Laplacian
from .coarsening import coarsened
from .hierarchy import LEAST_LEAK

_LANCZOS_STEPS = 48
_POWER_STEPS = 512
_LEAST_STEPS = 8  # a random vector can look converged when nearly all the eigenvalues are equal
_STEPS_BETWEEN_CHECKS = 4
_MOST_RESTARTS = 8
# A block this large that one run does not settle needs a method with more memory of the graph.
_LARGE_BLOCK = 4096
_FLOAT32_TOLERANCE = 1e-4
# These solvers take one graph at a time, so they get only the blocks with this share of the rows.
_UNBATCHED = ("amg", "dense", "lobpcg")
_UNBATCHED_SHARE = 1 / 16
_LEAST_COARSENED, _LEAST_COARSE_NODES, _LEAST_SHRINKAGE = 128, 8, 0.7
# Of the mean eigenvalue: the residual below which a coarse start has no rough error left.
_SMOOTH_RESIDUAL = 3e-3


@dataclass
class Solving:
    """The choice of solver, and a tally of its work."""

    solver: str | None
    tolerance: float
    seed: int
    rows: int  # of the whole graph
    may_coarsen: bool = False
    products: int = 0
    converged: bool = True


class _Blocks:
    """The symmetric Laplacian with the loops kept, and each block's null vector."""

    def __init__(
        self,
        graph: Affinity,
        is_core: Array,
        segments: Segments,
        is_started: np.ndarray,
        solving: Solving,
    ) -> None:
        self.segments, self.solving, self.xp = segments, solving, graph.backend.xp
        self.dtype = np.float32 if solving.tolerance >= _FLOAT32_TOLERANCE else np.float64
        self.noise = 8 * float(np.finfo(self.dtype).eps)
        laplacian = Laplacian(graph, "symmetric", self_loops=True)
        self.operator, self.bound = laplacian.operator(self.dtype), laplacian.bound
        self.means = segments.totals(laplacian.diagonal) / self.xp.diff(segments.starts)
        shares = np.where(is_started, _SMOOTH_RESIDUAL, self.noise)
        self.least_residuals = self.means * graph.backend.to_device(shares)
        roots = self.xp.sqrt(laplacian.volumes) * is_core
        self.null = (roots * segments.spread(self.inverse(self.lengths(roots)))).astype(self.dtype)

    def apply(self, vector: Array) -> Array:
        self.solving.products += 1
        return self.operator.apply(vector[:, None])[:, 0]

    def times(self, factors: Array, vector: Array) -> Array:
        return self.segments.spread(factors.astype(self.dtype)) * vector

    def lengths(self, vector: Array) -> Array:
        return self.xp.sqrt(self.segments.totals(vector * vector))

    def inverse(self, values: Array) -> Array:
        return ratio(self.xp, 1.0, values)

    def remove(self, direction: Array, vector: Array) -> Array:
        """Subtract the unit direction's share in place, and return that share."""
        share = self.segments.totals(direction * vector)
        vector -= self.times(share, direction)
        return share

    def unit(self, vector: Array) -> Array:
        """The vector made orthogonal to the null vectors, with length 1 in each block."""
        vector = vector.astype(self.dtype)
        self.remove(self.null, vector)
        return self.times(self.inverse(self.lengths(vector)), vector)

    def is_open(self, values: Array, residuals: Array) -> Array:
        """Eigenvalues crowd around zero or their mean, so the nearer one scales the residual."""
        spread = self.xp.minimum(values, self.xp.abs(self.means - values))
        return residuals > self.xp.maximum(self.solving.tolerance * spread, self.least_residuals)


def _lanczos(blocks: _Blocks, start: Array) -> tuple[Array, Array]:
    """One run, and the blocks that it left open. Lost orthogonality spares the lowest pair."""
    segments, xp = blocks.segments, blocks.xp
    diagonals, couplings = xp.zeros((2, _LANCZOS_STEPS, len(segments)))
    basis, first_check = [blocks.unit(start)], min(_LEAST_STEPS, int(segments.sizes.max()))
    for step in range(_LANCZOS_STEPS):
        image = blocks.apply(basis[-1])
        if step:
            image += blocks.times(couplings[step - 1], basis[-2])
        diagonals[step] = blocks.remove(basis[-1], image)
        blocks.remove(blocks.null, image)
        lengths = blocks.lengths(image)
        # A block that has finished gets a coupling of zero, and zero vectors from then on.
        couplings[step] = lengths * (lengths > xp.maximum(blocks.noise * blocks.means, 1e-18))
        done = step + 1
        if done >= first_check and done % _STEPS_BETWEEN_CHECKS == 0:
            values, weights = segments.backend.segments.lowest_tridiagonal(
                diagonals[:done], couplings[:done]
            )
            is_open = blocks.is_open(values, couplings[step] * weights[step])
            couplings[step] *= is_open
            if done == _LANCZOS_STEPS or not bool(is_open.any()):
                break
        basis.append(blocks.times(-blocks.inverse(couplings[step]), image))
    return sum(blocks.times(weights[i], vector) for i, vector in enumerate(basis)), is_open


def _power(blocks: _Blocks, start: Array) -> tuple[Array, Array]:
    """Powers of I − L / bound, which has no negative eigenvalue to be drawn to."""
    vector = blocks.unit(start)
    for step in range(1, _POWER_STEPS + 1):
        image = blocks.apply(vector)
        following = blocks.unit(vector - image / (1.001 * blocks.bound))
        if step % _LEAST_STEPS == 0:
            is_open = blocks.is_open(blocks.remove(vector, image), blocks.lengths(image))
            if not bool(is_open.any()):
                break
        vector = following
    return vector, is_open


def _solve_alone(graph: Affinity, rows: Array, solving: Solving) -> Array:
    block = graph if len(rows) == graph.size else graph.restrict(rows)
    pairs = lowest_eigenpairs(
        Laplacian(block, "symmetric", self_loops=True),
        2,
        solver=solving.solver,
        tolerance=solving.tolerance,
        seed=solving.seed,
    )
    solving.products += pairs.products
    solving.converged &= pairs.converged
    return pairs.vectors[:, 1]


def _coarse_start(
    graph: Affinity, counts: Array, segments: Segments, wanted: np.ndarray, solving: Solving
) -> tuple[np.ndarray, Array | float]:
    """The wanted segments that are worth coarsening, and about their `second_vectors`."""
    backend, xp = graph.backend, graph.backend.xp
    wanted = wanted & (segments.sizes >= _LEAST_COARSENED) & solving.may_coarsen
    if not wanted.any() or (smaller := coarsened(graph, counts, segments)) is None:
        return np.zeros_like(wanted), 0.0
    coarse, parts = smaller.graph, smaller.segments
    sizes = xp.stack([segments.count(counts > 0), parts.count(smaller.counts > 0)])
    before, after = backend.to_host(sizes)
    wanted &= (after >= _LEAST_COARSE_NODES) & (after < _LEAST_SHRINKAGE * before)
    vector = second_vectors(coarse, smaller.counts, parts, wanted, solving)
    energies = vector * (coarse.degrees * vector - coarse.multiply(vector[:, None])[:, 0])
    masses = (coarse.degrees + coarse.loops) * vector * vector
    quotients = ratio(xp, parts.totals(energies), parts.totals(masses))

    # Every node joins some patch, which would hide a small cluster that has become one node.
    volumes = (graph.degrees + graph.loops) * (counts > 0)
    masses = volumes * (1 - ratio(xp, volumes, segments.spread(segments.totals(volumes))))
    leaks = xp.maximum(ratio(xp, graph.degrees, masses), ratio(xp, LEAST_LEAK, counts))
    leaks = xp.where(masses > 0, leaks, xp.inf)
    loosest = segments.least_positions(leaks)
    is_better = leaks[loosest] < quotients
    vector = backend.tables.row_totals(smaller.shares, vector) * segments.spread(~is_better)
    vector[loosest] += ratio(xp, is_better, xp.sqrt(volumes[loosest]))
    return wanted, vector


def second_vectors(
    graph: Affinity, counts: Array, segments: Segments, wanted: np.ndarray, solving: Solving
) -> Array:
    """D^-½ times the second eigenvector in each wanted segment, and zero elsewhere.

    `counts` is the float64 number of rows that each node stands for. No link joins the nodes
    with a positive count to the others, which get zero.
    """
    backend, xp = graph.backend, graph.backend.xp
    roots, is_core = xp.sqrt(graph.degrees + graph.loops), counts > 0
    alone = wanted & (segments.sizes >= _UNBATCHED_SHARE * solving.rows)
    alone &= solving.solver in _UNBATCHED
    pending, run = wanted & ~alone, _power if solving.solver == "power" else _lanczos
    vector = backend.blocks.random(graph.size, 1, solving.seed, "float64")[:, 0] - 0.5
    is_started, start = _coarse_start(graph, counts, segments, pending, solving)
    vector = xp.where(segments.spread(backend.to_device(is_started)), start * roots, vector)
    vector *= is_core & segments.spread(backend.to_device(pending))

    if pending.any():
        vector, is_open = run(_Blocks(graph, is_core, segments, is_started, solving), vector)
        vector, pending = vector.astype("float64"), pending & backend.to_host(is_open)
        alone |= pending & (segments.sizes >= _LARGE_BLOCK) & (run is _lanczos)
        pending &= ~alone
    for _ in range(_MOST_RESTARTS):
        if not pending.any():
            break
        part, rows = segments.select(pending)
        blocks = _Blocks(
            graph.separate(rows, part), is_core[rows], part, is_started[pending], solving
        )
        vector[rows], is_open = run(blocks, vector[rows])
        pending[pending] = backend.to_host(is_open)
    for segment in np.flatnonzero(alone | pending):
        first, end = segments.bounds[segment : segment + 2].tolist()
        rows = (first + xp.flatnonzero(is_core[first:end])).astype("int32")
        vector[rows] = _solve_alone(graph, rows, solving)
    return ratio(xp, vector, roots)
