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


def multilevel(problem: Problem, start: Array | None) -> Solution:
    laplacian = problem.laplacian
    is_stored = laplacian.affinity.stored() is not None
    operator = problem.operator if is_stored else laplacian.outline_operator(problem.dtype)
    hierarchy = Hierarchy(problem.backend, operator, laplacian.mass, problem.width)
    interpolated = hierarchy.solve_coarsest(laplacian.nullity, problem.width, problem.seed)
    if start is None or start.shape[1] < problem.wanted:
        start = interpolated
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
