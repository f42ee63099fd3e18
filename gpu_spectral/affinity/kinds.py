"""The kinds of graph, by name."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from .given.neighbors import build_precomputed_nearest_neighbors
from .given.weights import build_precomputed
from .kernels.chi2 import build_additive_chi2, build_chi2
from .kernels.dot import build_polynomial, build_sigmoid
from .kernels.gaussian import build_laplacian_kernel, build_rbf
from .kernels.host import build_matrix_function, build_pair_function
from .kernels.linear import build_cosine, build_linear
from .landmarks.fit import build_landmarks
from .local.auto import build_auto
from .local.epsilon import build_epsilon
from .local.knn import build_nearest_neighbors
from .local.self_tuning import build_self_tuning
from .recipe import Built, GraphOptions, Samples


@dataclass(frozen=True)
class Kind:
    build: Callable[[Samples, GraphOptions], Built]
    uses: tuple[str, ...] = ()  # the options that it reads
    is_pairwise: bool = False  # the input has a column for each of its rows
    takes_distances: bool = False  # under metric="precomputed"


_SEARCH = ("metric", "n_neighbors", "neighbors")
_POLYNOMIAL = Kind(build_polynomial, ("gamma", "degree", "coef0"))

KINDS = {
    "auto": Kind(build_auto, _SEARCH, takes_distances=True),
    "self_tuning": Kind(build_self_tuning, _SEARCH, takes_distances=True),
    "nearest_neighbors": Kind(build_nearest_neighbors, _SEARCH, takes_distances=True),
    "epsilon": Kind(build_epsilon, ("metric", "epsilon"), takes_distances=True),
    "rbf": Kind(build_rbf, ("metric", "gamma", "epsilon"), takes_distances=True),
    "laplacian": Kind(build_laplacian_kernel, ("gamma",), takes_distances=True),
    "linear": Kind(build_linear),
    "cosine": Kind(build_cosine),
    "landmarks": Kind(build_landmarks, ("metric", "n_neighbors", "n_landmarks")),
    "poly": _POLYNOMIAL,
    "polynomial": _POLYNOMIAL,
    "sigmoid": Kind(build_sigmoid, ("gamma", "coef0")),
    "chi2": Kind(build_chi2, ("gamma",)),
    "additive_chi2": Kind(build_additive_chi2),
    "precomputed": Kind(build_precomputed, is_pairwise=True),
    "precomputed_nearest_neighbors": Kind(
        build_precomputed_nearest_neighbors,
        ("n_neighbors",),
        is_pairwise=True,
        takes_distances=True,
    ),
}

_PAIR_FUNCTION = Kind(build_pair_function, ("kernel_params",))
_MATRIX_FUNCTION = Kind(build_matrix_function, is_pairwise=True)


def kind_of(options: GraphOptions) -> tuple[str, Kind]:
    if callable(options.affinity):
        name, kind = "callable", _MATRIX_FUNCTION if options.matrix_callable else _PAIR_FUNCTION
    else:
        name = _implied(options) if options.affinity == "auto" else options.affinity
        kind = KINDS[name]
    if options.metric != "precomputed":
        return name, kind
    if not kind.takes_distances:
        raise ValueError(
            f"metric='precomputed' says that the input holds distances, which affinity={name!r} "
            "cannot use. For distances, use affinity='auto', 'rbf', 'epsilon' or a neighbour "
            "graph. Otherwise leave metric unset."
        )
    uses = ("metric", *(option for option in kind.uses if option not in ("metric", "neighbors")))
    return name, replace(kind, uses=uses, is_pairwise=True)


def _implied(options: GraphOptions) -> str:
    if options.gamma is not None and options.epsilon is not None:
        raise ValueError(
            "gamma asks for the Gaussian graph and epsilon for the ε graph. Give only one of them."
        )
    if options.gamma is not None:
        return "rbf"
    if options.epsilon is not None:
        return "epsilon"
    return "auto" if options.n_landmarks is None else "landmarks"
