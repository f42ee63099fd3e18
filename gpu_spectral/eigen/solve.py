"""The choice of solver and of precision."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from ..backends import Array
from ..operators.laplacian import Laplacian
from .dense import dense
from .lanczos import lanczos
from .lobpcg import lobpcg
from .multilevel import has_wide_clusters, multilevel
from .power import power
from .problem import Problem, Solution

SOLVERS = ("auto", "lanczos", "amg", "lobpcg", "power", "dense", "arpack")

_ITERATIVE: dict[str, Callable[[Problem, Array | None], Solution]] = {
    "lanczos": lanczos,
    "amg": multilevel,
    "lobpcg": lobpcg,
    "power": power,
}

_FREE = ("auto", None, "arpack", "amg")  # these leave the last resort to us
_DENSE_NODES, _MOST_DENSE_NODES = 256, 4096
# A dense solve takes about as long as n / this products with a full graph and a narrow block.
_NODES_PER_PRODUCT = 6
# A filter of a higher degree means eigenvalues small enough for a hierarchy to be cheaper.
_LANCZOS_PATIENCE = 45
_PATIENCE_IF_OUTLINED = 15  # an outline's hierarchy costs little beside a full product
_FLOAT32_TOLERANCE = 1e-6
_BLOCKS_IN_MEMORY = 12


@dataclass(frozen=True)
class Eigenpairs:
    values: np.ndarray  # (k,) ascending float64, on the host
    vectors: Array = field(repr=False)  # (n, k) orthonormal, of the symmetric operator
    residuals: np.ndarray  # ‖L·v − λ·v‖
    next_value: float  # an estimate from above of the eigenvalue after these; NaN if unknown
    solver: str
    products: int
    converged: bool


def lowest_eigenpairs(
    laplacian: Laplacian,
    count: int,
    *,
    solver: str | None = "auto",
    tolerance: float | np.ndarray = 1e-2,
    seed: int = 0,
    start: Array | None = None,
) -> Eigenpairs:
    """The `count` lowest pairs, null vectors first.

    `tolerance` bounds each residual over its gap to the next eigenvalue, and may differ from pair
    to pair. `start` is the vectors of an earlier answer for the same Laplacian.
    """
    backend, nullity, count = laplacian.backend, laplacian.nullity, int(count)
    backend.require_bytes(
        4 * laplacian.size * (count + 8) * (_BLOCKS_IN_MEMORY if count > nullity else 2),
        f"Finding {count:,} eigenvectors of {laplacian.size:,} nodes",
        "Ask for fewer clusters or components, or use affinity='landmarks'.",
    )
    if nullity >= count:
        zeros, vectors = np.zeros(count), laplacian.null_vectors(count, "float64")
        following = 0.0 if nullity > count else np.nan
        return Eigenpairs(zeros, vectors, zeros, following, "components", 0, True)

    tolerances = np.broadcast_to(tolerance, count)[nullity:]
    problem = Problem(laplacian, tolerances, np.float64, seed)
    plan = _plan(problem, solver)
    problem.most_products = _products_worth_a_dense_solve(problem, solver)
    if plan[0] != "dense" and tolerances.min() >= _FLOAT32_TOLERANCE:
        problem = replace(problem, dtype=np.float32)
    if start is not None:
        start = start[:, nullity:] if start.shape[1] > nullity else None
    name, solution = _run(problem, plan, start)
    if solution.stalled:
        problem = replace(problem, dtype=np.float64, earlier_values=solution.values.tolist())
        name, solution = _run(problem, plan[plan.index(name) :], solution.vectors)
    if not solution.converged and math.isfinite(problem.most_products):
        problem = replace(problem, dtype=np.float64)
        name, solution = _run(problem, ["dense"], None)
    if not solution.converged:
        warnings.warn(
            f"The {name} eigensolver did not converge in {problem.products:,} products: the "
            f"largest residual is {solution.residuals.max() * laplacian.unit:.2g}. The result may "
            "be wrong. Use eigen_solver='auto', a larger eigen_tol, or a better connected graph.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return _assemble(problem, name, solution)


def _plan(problem: Problem, solver: str | None) -> list[str]:
    """The solvers to try, in order."""
    graph = problem.laplacian.affinity
    is_stored = graph.stored() is not None
    if solver == "dense" or graph.size - problem.laplacian.nullity <= problem.width:
        return ["dense"]
    if solver in _FREE and graph.size <= max(_DENSE_NODES, 12 * problem.width):
        return ["dense"]
    if solver in ("lobpcg", "power", "lanczos"):
        return [solver]
    if not is_stored:
        first = "lobpcg" if problem.laplacian.has_uneven_diagonal else "lanczos"
        if not graph.has_outline:
            return ["lanczos"] if first == "lanczos" else [first, "lanczos"]
        return ["amg", "lanczos"] if solver == "amg" else [first, "amg", "lanczos"]
    count = problem.wanted + problem.laplacian.nullity
    if solver == "amg" or has_wide_clusters(graph, count, problem.basis_cost):
        return ["amg", "lanczos"]
    # Bottlenecks and uneven weights can make the eigenvalues tiny however few the hops.
    return ["lanczos", "amg", "lanczos"]


def _products_worth_a_dense_solve(problem: Problem, solver: str | None) -> float:
    """When to stop iterating on a graph that has no hierarchy to deal with tiny eigenvalues."""
    graph = problem.laplacian.affinity
    if solver not in _FREE or graph.stored() is not None or graph.size > _MOST_DENSE_NODES:
        return math.inf
    return graph.size**2 / (_NODES_PER_PRODUCT * max(graph.cost, problem.width))


def _run(problem: Problem, plan: list[str], start: Array | None) -> tuple[str, Solution]:
    for position, name in enumerate(plan):
        if name == "dense":
            solution = dense(problem)
        elif name == "lanczos" and position < len(plan) - 1:
            is_stored = problem.laplacian.affinity.stored() is not None
            patience = _LANCZOS_PATIENCE if is_stored else _PATIENCE_IF_OUTLINED
            solution = lanczos(problem, start, patience * problem.basis_cost)
        else:
            solution = _ITERATIVE[name](problem, start)
        if solution.converged or solution.stalled:
            break
        start = solution.vectors
    return name, solution


def _assemble(problem: Problem, name: str, solution: Solution) -> Eigenpairs:
    laplacian, backend, wanted = problem.laplacian, problem.backend, problem.wanted
    values, residuals = solution.values[:wanted], solution.residuals
    order = np.arange(wanted)
    # A vector good to ε gives its eigenvalue to ε², which float32 may be too coarse to hold.
    if problem.dtype == np.float32 and values[0] * problem.tolerances.min() ** 2 < problem.noise:
        del problem.operator
        values = _rayleigh_quotients(laplacian, solution.vectors)[:wanted]
        order = np.argsort(values, kind="stable")
    zeros = np.zeros(laplacian.nullity)
    columns = np.r_[np.arange(len(zeros)), len(zeros) + order]
    choice = np.eye(len(zeros) + solution.vectors.shape[1])[:, columns]
    following = solution.values[wanted] if len(solution.values) > wanted else np.nan
    return Eigenpairs(
        values=np.r_[zeros, np.maximum(values[order], 0)] * laplacian.unit,
        vectors=backend.blocks.combine([*problem.deflated, solution.vectors], choice),
        residuals=np.r_[zeros, residuals[order]] * laplacian.unit,
        next_value=float(following) * laplacian.unit,
        solver=name,
        products=problem.products,
        converged=solution.converged,
    )


def _rayleigh_quotients(laplacian: Laplacian, vectors: Array) -> np.ndarray:
    backend, block = laplacian.backend, vectors.astype("float64")
    images = laplacian.operator(np.float64).apply(block)
    lengths, energies = np.split(backend.to_host(backend.blocks.gram([block, images], block)), 2)
    return energies.diagonal() / lengths.diagonal()
