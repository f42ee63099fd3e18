"""A fitted graph as the user's matrix."""

from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator

from ..affinity.export import matrix_over_rows, product_over_rows
from ..affinity.graph import Graph
from ..neighbors.density import densified
from .inputs import Destination, opened


class LazyAffinity(LinearOperator):
    """A graph too large to store. `W @ block` works for host and device arrays."""

    def __init__(self, graph: Graph, dtype: np.dtype) -> None:
        super().__init__(dtype, (len(graph.node_of_row),) * 2)
        self._graph = graph

    def __matmul__(self, block: Any) -> Any:
        if not hasattr(block, "__cuda_array_interface__"):
            return super().__matmul__(block)
        return self._matmat(block.reshape(len(block), -1)).reshape(block.shape)

    def _matmat(self, block: Any) -> Any:
        with opened(block, self._graph.backend, name="block") as given:
            dense = densified(given.backend, given.data)
            return given.deliver(product_over_rows(self._graph, dense))

    def _adjoint(self) -> "LazyAffinity":
        return self


def affinity_matrix(graph: Graph, destination: Destination) -> Any:
    with graph.backend.activate():
        graph = graph.over_rows()
        matrix = matrix_over_rows(graph)
        if matrix is None:
            return LazyAffinity(graph, destination.dtype)
        return destination.deliver(matrix, graph.backend)
