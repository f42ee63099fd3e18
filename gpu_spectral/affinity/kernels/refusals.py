"""Kernels that give no graph."""

import math

from ...backends import Array, Backend
from ...numerics.scaling import value_range
from ..recipe import Built


def require_weights(backend: Backend, values: Array, kernel: str) -> None:
    least, most = value_range(backend, values)
    if not (math.isfinite(least) and math.isfinite(most)):
        raise ValueError(
            f"{kernel} gives NaN or infinite weights on this data. Rescale the features, or "
            "change the kernel's parameters."
        )
    if least < 0:
        raise negative_weights(kernel)


def negative_weights(kernel: str) -> ValueError:
    return ValueError(
        f"{kernel} gives negative weights on this data, and a graph cannot have them. Use a "
        "kernel that is never negative, such as 'rbf', or 'cosine', which is clipped at zero."
    )


def require_some_edge(built: Built, kernel: str) -> Built:
    if built.affinity.components[0] == built.affinity.size:
        raise ValueError(
            f"{kernel} leaves the graph with no edges: it is zero for every pair of distinct "
            "rows. Change its parameters, such as gamma, or use affinity='auto'."
        )
    return built
