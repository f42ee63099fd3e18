"""Block Lanczos with thick restarts, on a Chebyshev polynomial of the operator.

The next block is the polynomial applied to the current Ritz vectors. Their residuals span the
next block of the three-term recurrence, so this builds the same Krylov space, and it lets the
polynomial tighten as the Ritz values fall.
"""

import math

import numpy as np

from ..backends import Array
from .problem import Problem, Solution
from .subspace import SearchSpace, Step, iterate

_MOST_PRODUCTS = 50_000
# A filter may grow one direction this much more than another before the lesser is lost.
_GREATEST_GAIN = 2e4
_GREATEST_DEGREE = 400
# Above this many multiply-adds for each column of the block, orthogonalising is the cheap part.
_COSTLY = 24
# Orthogonalising grows with the square of the basis, so a block this wide replaces the last one
# rather than joining it, for as many steps as usually suffice.
_WIDE, _FORGETFUL_STEPS = 64, 8
_OVERSHOOT = 8  # a few more products are cheaper than one more such step


def lanczos(problem: Problem, start: Array | None, patience: float = math.inf) -> Solution:
    """Gives up, unconverged, on meeting a filter of a higher degree than `patience`."""
    width = problem.width
    is_costly = problem.laplacian.affinity.cost > _COSTLY * max(width, 16)
    is_wide = width >= max(_WIDE, problem.laplacian.affinity.cost)
    most_columns = width * (12 if is_costly else 4)

    def propose(space: SearchSpace, step: Step) -> Array | None:
        # The filter damps everything above `edge`, which is no less than the eigenvalue there.
        values, bound = space.values, problem.laplacian.bound
        past = [
            ritz[width + 3] for ritz in (values, problem.earlier_values) if len(ritz) > width + 3
        ]
        edge = max(min(past, default=values[-1]), 1.05 * values[problem.wanted - 1])
        edge = min(max(edge, problem.noise), 0.9 * bound)
        forgets = is_wide and step.number < _FORGETFUL_STEPS
        degree = _degree(problem, values, edge, step.excess * (_OVERSHOOT if forgets else 1))
        if degree > patience:
            return None
        if is_costly and (degree < 30 or problem.products < 24):
            degree = 1
        # A low-rank graph's wanted values stay so high that the filter would damp them too.
        if step.number and values[problem.wanted - 1] >= edge:
            degree = 1
        block = step.corrections
        if degree > 1:
            vectors = space.vectors(step.active)
            block = _filter(problem, vectors, block, values[step.active], edge, degree)
        if forgets and degree > 1:
            space.restart(space.coefficients[:, : step.active[0]])
        elif space.size + len(step.active) > most_columns:
            space.restart(space.coefficients[:, : most_columns // 2])
        return block

    return iterate(problem, problem.start_block(start), propose, _MOST_PRODUCTS)


def _degree(problem: Problem, values: np.ndarray, edge: float, excess: np.ndarray) -> int:
    """Enough to finish if that is in reach, and otherwise as much as rounding allows."""
    bound = problem.laplacian.bound
    at = np.maximum(0.0, np.r_[0.0, values[: problem.wanted]])
    rates = np.arccosh(np.maximum((bound + edge - 2 * at) / (bound - edge), 1 + 1e-12))
    enough = (np.arccosh(np.maximum(excess, 1)) / rates[1:]).max()
    return math.ceil(min(max(enough, 2), math.acosh(_GREATEST_GAIN) / rates[0], _GREATEST_DEGREE))


def _filter(
    problem: Problem, vectors: Array, residuals: Array, values: np.ndarray, edge: float, degree: int
) -> Array:
    """T_degree of the operator, mapped so that [edge, bound] becomes [-1, 1], times the vectors."""
    bound = problem.laplacian.bound
    slope, offset = -2 / (bound - edge), (bound + edge) / (bound - edge)
    # The first product is already known: L·x = r + θ·x.
    first = np.vstack([slope * np.eye(len(values)), np.diag(slope * values + offset)])
    before, current = vectors, problem.backend.blocks.combine([residuals, vectors], first)
    for _ in range(degree - 1):
        terms = {"scale": 2 * slope, "shift": 2 * offset, "addend": before, "addend_scale": -1.0}
        before, current = current, problem.apply(current, **terms, out=before)
    return current
