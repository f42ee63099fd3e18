"""The loop that the iterative solvers share: project, judge the residuals, enlarge the basis."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .. import progress
from ..backends import Array
from ..numerics.columns import reduce_columns
from ..numerics.orthogonal import orthonormalize
from .problem import Problem, Solution

# A random block can look converged when nearly all the eigenvalues are equal.
_LEAST_STEPS = 2
_WIDE = 96  # columns past which a whole Gram matrix costs more than a temporary block
_PATIENCE = 12  # steps without progress before float32 gives up


class SearchSpace:
    """An orthonormal basis V outside the null space, with L·V and the Ritz pairs of Vᵀ·L·V."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.clear()

    def clear(self) -> None:
        self.basis: list[Array] = []
        self.images: list[Array] = []
        self.projection = np.empty((0, 0))

    @property
    def size(self) -> int:
        return len(self.projection)

    def extend(self, block: Array, least: int = 0) -> bool:
        """Add what is new in the block, with full reorthogonalisation. False if nothing is.

        If its columns are so dependent that the basis has fewer than `least`, random ones follow.
        """
        has_grown = self._add(block)
        return self._add(self.problem.start_block()) if self.size < least else has_grown

    def _add(self, block: Array) -> bool:
        problem, backend = self.problem, self.problem.backend
        block = orthonormalize(backend, block, problem.deflated + self.basis)
        if block is None:
            return False
        self.basis.append(block)
        self.images.append(problem.apply(block))
        columns = backend.to_host(backend.blocks.gram(self.basis, self.images[-1]))
        projection = np.zeros((len(columns), len(columns)))
        projection[: self.size, : self.size] = self.projection
        projection[:, self.size :] = columns
        projection[self.size :, : self.size] = columns[: self.size].T
        self._project((projection + projection.T) / 2)
        return True

    def restart(self, coefficients: np.ndarray) -> None:
        """Shrink to these orthonormal combinations of the basis."""
        if not coefficients.size:
            return self.clear()
        combine = self.problem.backend.blocks.combine
        self.basis = [combine(self.basis, coefficients)]
        self.images = [combine(self.images, coefficients)]
        self._project(coefficients.T @ self.projection @ coefficients)

    def _project(self, projection: np.ndarray) -> None:
        self.projection = projection
        self.values, self.coefficients = np.linalg.eigh(projection)

    def vectors(self, columns: slice | np.ndarray) -> Array:
        return self.problem.backend.blocks.combine(self.basis, self.coefficients[:, columns])

    def residuals(self, columns: slice | np.ndarray) -> Array:
        chosen = self.coefficients[:, columns]
        terms = np.vstack([chosen, -chosen * self.values[columns]])
        return self.problem.backend.blocks.combine(self.images + self.basis, terms)


@dataclass(frozen=True)
class Step:
    """What a solver needs to propose the next block."""

    number: int
    active: np.ndarray  # the Ritz pairs that still need work, guards included
    corrections: Array  # their residuals, preconditioned if there is a preconditioner
    excess: np.ndarray  # each wanted pair's error over its target


def _squared_norms(problem: Problem, block: Array) -> Array:
    if block.shape[1] > _WIDE:
        return reduce_columns(problem.backend, "sum", block * block, dtype="float64")
    return problem.backend.blocks.gram([block], block).diagonal()


def column_norms(problem: Problem, block: Array) -> np.ndarray:
    return np.sqrt(problem.backend.to_host(_squared_norms(problem, block)))


def iterate(
    problem: Problem,
    start: Array,
    propose: Callable[[SearchSpace, Step], Array | None],
    most_products: int,
    precondition: Callable[[Array], Array] | None = None,
) -> Solution:
    """`precondition` approximates L⁻¹. `propose` may restart the space, or give up with None."""
    space, wanted = SearchSpace(problem), problem.wanted
    space.extend(start, problem.width)
    del start
    block = slice(min(problem.width, space.size))
    limit = min(problem.products + most_products, problem.most_products)
    least_excess, best_step = math.inf, 0
    for step in range(most_products + 1):
        corrections = space.residuals(block)
        targets = problem.targets(space.values)
        if precondition is None:
            residuals = errors = column_norms(problem, corrections)[:wanted]
        else:
            # Rough error hardly moves a smooth vector, so weigh the residual by L⁻¹.
            plain, corrections = _squared_norms(problem, corrections), precondition(corrections)
            both = problem.backend.xp.stack([plain, _squared_norms(problem, corrections)])
            residuals, weighed = np.sqrt(problem.backend.to_host(both))[:, :wanted]
            weighed *= space.values[block][-1]
            errors = np.where(residuals <= problem.tolerances, weighed, residuals)
            errors = np.minimum(errors, residuals)
        excess = errors / targets
        worst = float(excess.max())
        # A negative Ritz value shows rounding, which may be all that orders the wanted ones.
        is_noise = space.values[0] < -0.1 * problem.beyond(space.values)
        converged = worst <= 1 and not (is_noise and problem.dtype == np.float32)
        progress.advance(1 / (1 + math.log10(max(worst, 1))))
        if worst < 0.9 * least_excess:
            least_excess, best_step = worst, step
        stalled = False
        if problem.dtype == np.float32 and not converged:
            # A preconditioner can still tell smooth error from noise a little further down.
            floor = problem.noise / (1 if precondition is None else 4)
            at_floor = (
                min(residuals[excess > 1].max(initial=0), problem.beyond(space.values) / 2) < floor
            )
            stalled = at_floor or step - best_step > _PATIENCE
        if converged and precondition is not None and step >= _LEAST_STEPS - 1:
            # The last corrections are paid for, and they remove the rough error too.
            space.extend(corrections)
            residuals = column_norms(problem, space.residuals(block))[:wanted]
            break
        if (step >= _LEAST_STEPS and (converged or stalled)) or problem.products >= limit:
            break
        # Pairs that have converged stay in the basis, but are no longer worked on.
        first = 0 if converged else int(np.argmax(excess > 0.5)) // 8 * 8
        if first:
            corrections = problem.backend.to_device(corrections[:, first:])
        proposal = propose(space, Step(step, np.arange(first, block.stop), corrections, excess))
        del corrections
        if proposal is None:
            stalled = False
            break
        if not space.extend(proposal, block.stop):  # an invariant subspace: its pairs are exact
            stalled = problem.dtype == np.float32 and not converged
            break
        del proposal
    return Solution(space.values, space.vectors(block), residuals, converged, stalled)
