"""Kernels that are computed on the host, by the user's function, and stored."""

__lazy_modules__ = ["sklearn.metrics.pairwise"]  # slow to import, and seldom needed

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.metrics.pairwise import pairwise_kernels

from ...backends import CPU, Array, Backend, Csr
from ...numerics.sparse import rows_of
from ...operators.dense import DenseGraph
from ..bands import banded_product, require_square
from ..given.weights import ASYMMETRY_NOTE, adopt_graph
from ..recipe import Built, Extension, GraphOptions, Samples
from ..rulers import as_dense
from .refusals import require_some_edge, require_weights


def on_host(backend: Backend, data: Array | Csr) -> Any:
    """A NumPy or SciPy copy, for code outside the package."""
    if not isinstance(data, Csr):
        return backend.to_host(data).copy()
    indptr, indices, values = map(backend.to_host, (data.indptr, data.indices, data.data))
    return CPU.export_sparse(Csr(indptr, indices, values, data.shape))


@dataclass
class HostKernel(Extension):
    """A kernel as `pairwise_kernels` takes it: a name, or a function of two rows."""

    backend: Backend
    kernel: str | Callable[..., Any]
    parameters: dict[str, Any]
    features: Array | Csr = field(repr=False)

    def _on_host(self, data: Array | Csr) -> Any:
        if isinstance(self.kernel, str):  # "chi2" in a model of stored format 1
            data = as_dense(self.backend, data)
        return on_host(self.backend, data)

    def weigher(self) -> Callable[[Array | Csr], Array]:
        nodes = self._on_host(self.features)

        def weigh(data: Array | Csr) -> Array:
            # Given no second argument, scikit-learn calls a function once for each pair.
            sides = (nodes,) if data is self.features else (self._on_host(data), nodes)
            values = pairwise_kernels(*sides, metric=self.kernel, **self.parameters)
            values = self.backend.to_device(values, "float64")
            require_weights(self.backend, values, _described(self.kernel))
            return values

        return weigh

    def multiply(self, data: Array | Csr, block: Array) -> Array:
        return banded_product(self.backend, data, self.weigher(), block)


def _described(kernel: str | Callable[..., Any]) -> str:
    return f"affinity={kernel!r}" if isinstance(kernel, str) else "The affinity function"


def build_pair_function(samples: Samples, options: GraphOptions) -> Built:
    backend, features = samples.backend, rows_of(samples.backend, samples.data, samples.rows)
    require_square(backend, len(samples))
    kernel = HostKernel(backend, options.affinity, dict(options.kernel_params or {}), features)
    graph = DenseGraph.of(backend, kernel.weigher()(features))
    return require_some_edge(Built(graph, kernel), _described(options.affinity))


@dataclass
class MatrixFunction(Extension):
    """A function from all the rows to their graph. New rows are put below the fitted ones."""

    backend: Backend
    function: Callable[..., Any]
    data: Array | Csr = field(repr=False)
    row_of_node: Array = field(repr=False)

    def matrix(self, rows: Any) -> Any:
        matrix, size = self.function(rows), rows.shape[0]
        matrix = sp.csr_array(matrix, copy=True) if sp.issparse(matrix) else np.asarray(matrix)
        if matrix.shape != (size, size):
            raise ValueError(
                f"The affinity function must return a square matrix with a row for each of the "
                f"{size} rows that it is given, but it returned shape {matrix.shape}."
            )
        matrix = matrix.astype("float64", copy=False)
        require_weights(
            CPU, matrix.data if sp.issparse(matrix) else matrix, _described(self.function)
        )
        return matrix

    def multiply(self, data: Array | Csr, block: Array) -> Array:
        backend, count = self.backend, self.data.shape[0]
        fitted, new = on_host(backend, self.data), on_host(backend, data)
        if sp.issparse(fitted):
            rows = sp.vstack([fitted, sp.csr_array(new)], format="csr")
        else:
            rows = np.vstack([fitted, new.toarray() if sp.issparse(new) else new])
        matrix = self.matrix(rows)
        links = (matrix[count:, :count] + matrix[:count, count:].T)[
            :, backend.to_host(self.row_of_node)
        ]
        return backend.to_device(links @ backend.to_host(block))


def build_matrix_function(samples: Samples, options: GraphOptions) -> Built:
    backend, data = samples.backend, samples.data
    assert callable(options.affinity)
    kept = replace(data, data=data.data.copy()) if isinstance(data, Csr) else data.copy()
    function = MatrixFunction(backend, options.affinity, kept, samples.rows)
    matrix = function.matrix(on_host(backend, data))
    if sp.issparse(matrix):
        matrix.sum_duplicates()
        parts = (matrix.indptr, "int64"), (matrix.indices, "int32"), (matrix.data, "float64")
        indptr, indices, values = (backend.to_device(*part) for part in parts)
        graph, was_asymmetric = adopt_graph(backend, Csr(indptr, indices, values, matrix.shape))
    else:
        graph, was_asymmetric = adopt_graph(backend, backend.to_device(matrix))
    if len(samples) < graph.size:
        graph = graph.restrict(samples.rows)
    built = Built(graph, function, notes=(ASYMMETRY_NOTE,) * was_asymmetric)
    return require_some_edge(built, _described(options.affinity))
