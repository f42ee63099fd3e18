"""The locally optimal block preconditioned conjugate gradient method (Knyazev, 2001)."""

from collections.abc import Callable

import numpy as np

from ..backends import Array
from .problem import Problem, Solution
from .subspace import SearchSpace, Step, iterate

_MOST_PRODUCTS = 5_000


def lobpcg(
    problem: Problem,
    start: Array | None,
    most_products: int = _MOST_PRODUCTS,
    precondition: Callable[[Array], Array] | None = None,
) -> Solution:
    width = problem.width
    previous, inverse = np.empty((0, 0)), None
    if precondition is None and problem.laplacian.has_uneven_diagonal:
        # Jacobi's. It misses smooth error, so unlike `precondition` it cannot judge residuals.
        diagonal = problem.backend.xp.maximum(problem.laplacian.diagonal, problem.noise)
        inverse = (diagonal.min() / diagonal).astype(problem.dtype)[:, None]

    def propose(space: SearchSpace, step: Step) -> Array:
        nonlocal previous
        if space.size > 2 * width:
            # Keep the Ritz vectors of this step and the last; their difference is the direction.
            last = np.zeros((space.size, previous.shape[1]))
            last[: len(previous)] = previous
            space.restart(np.linalg.qr(np.hstack([space.coefficients[:, :width], last]))[0])
        previous = space.coefficients[:, :width]
        return step.corrections if inverse is None else step.corrections * inverse

    return iterate(problem, problem.start_block(start), propose, most_products, precondition)
