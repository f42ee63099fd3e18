"""LOBPCG, started from and preconditioned by a hierarchy of coarser graphs.

On meshes, images and points in few dimensions it takes a few steps whatever the size, where
Lanczos needs as many products as the clusters are wide.
"""

import math

from ..backends import Array
from ..numerics import sparse
from ..numerics.indexing import sample_rows
from ..operators.base import Affinity
from .hierarchy import Hierarchy
from .lobpcg import lobpcg
from .problem import Problem, Solution

_MOST_PRODUCTS = 400
_SAMPLE_NODES = 16
# Clusters count as wide sooner in few dimensions, where a hierarchy stays sparse.
_WIDE_HOPS, _WIDE_HOPS_IF_FLAT, _FLAT_DIMENSION = 7, 2.5, 3
# Coarse graphs hold only the smooth vectors. Past this share of the mean eigenvalue, a start from
# them can lack a whole eigenvector, and still converge.
_SMOOTH_SHARE = 0.2
_EMPTY_SHARE = 1e-10  # of the mean squared length of a row


def multilevel(problem: Problem, start: Array | None) -> Solution:
    laplacian = problem.laplacian
    hierarchy = Hierarchy(problem.backend, problem.operator, laplacian.mass, problem.width)
    interpolated = hierarchy.solve_coarsest(laplacian.nullity, problem.width)
    if start is None or start.shape[1] < problem.wanted:
        start = interpolated
        if start is not None and laplacian.affinity.components[0] > 1:
            _seed_empty_rows(problem, start)
    is_interpolated = start is interpolated
    del interpolated

    def precondition(residuals: Array) -> Array:
        problem.products += 2
        return hierarchy.cycle(residuals)

    solution = lobpcg(problem, start, _MOST_PRODUCTS, precondition)
    lowest = 0.0 if laplacian.nullity else solution.values[0]
    rise = solution.values[problem.wanted - 1] - lowest
    if is_interpolated and rise > _SMOOTH_SHARE * (laplacian.mean_eigenvalue - lowest):
        return lobpcg(problem, None, _MOST_PRODUCTS, precondition)
    return solution


def _seed_empty_rows(problem: Problem, start: Array) -> None:
    """Add noise where the start is zero, as no step would ever enter such a component.

    A small component is one node of the coarsest graph, yet it may have a tiny eigenvalue.
    """
    backend, squares = problem.backend, (start * start).sum(axis=1)
    mean = squares.mean()
    sizes = (squares < _EMPTY_SHARE * mean) * backend.xp.sqrt(mean / start.shape[1])
    noise = backend.blocks.random(len(start), start.shape[1], problem.seed, problem.dtype)
    noise -= 0.5
    noise *= sizes.astype(problem.dtype)[:, None]
    start += noise


def has_wide_clusters(graph: Affinity, count: int, leeway: float = 1.0) -> bool:
    """Whether a 1/count share of the graph spans many hops, judged by how balls grow.

    `leeway` multiplies the hops that count as many.
    """
    matrix, backend = graph.stored(), graph.backend
    assert matrix is not None
    share = graph.size / count
    balls = sparse.take_rows(backend, matrix, sample_rows(backend, graph.size, _SAMPLE_NODES, 0))
    sizes = [1 + balls.nnz / balls.shape[0]]
    for _ in range(2):
        if sizes[-1] * _WIDE_HOPS_IF_FLAT / 3 > share:
            return False
        balls = backend.graphs.matmul(balls, matrix)
        sizes.append(1 + balls.nnz / balls.shape[0])
    dimension = max(1.0, math.log(sizes[2] / sizes[1]) / math.log(3 / 2))
    hops = 3 * (share / sizes[2]) ** (1 / dimension)
    # A ball that has filled a tight group grows slowly too, but only after a fast start.
    is_flat = max(dimension, math.log2(sizes[1] / sizes[0])) < _FLAT_DIMENSION
    return hops > leeway * (_WIDE_HOPS_IF_FLAT if is_flat else _WIDE_HOPS)
