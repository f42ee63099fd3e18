"""Kernels of the dot product: signed cosine, polynomial and sigmoid."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...backends import Array, Backend, Csr, DType
from ...backends.protocol.pairs import Form, PairRule
from ...neighbors import Space
from ...numerics import sparse, tables
from ...numerics.scaling import row_dots, value_range
from ...operators.base import Affinity
from ...operators.dense import DenseGraph
from ...operators.gram import clipped_dots
from ...operators.tiled import PairTable, StoredTable, TiledGraph, Tiling
from ...operators.tiled.pairs import is_moderate
from ..bands import banded_product, stored_graph
from ..recipe import Built, Extension, GraphOptions, Samples
from ..rulers import as_dense, node_features
from .holding import is_small, is_worth_tabulating, measuring_type, table_graph, tabulated
from .refusals import negative_weights, require_some_edge, require_weights

_GREATEST_DEGREE = 64  # of a polynomial in the fused product, which multiplies it out
_UNPRUNED_COLUMNS = 2**16  # so few empty lists cost less than finding the others


def directions(backend: Backend, rows: Array) -> Array:
    """Dense rows at unit length, or zero."""
    return Space("cosine", 1.0, rows.dtype).points(backend, rows)


def own_dots(backend: Backend, rows: Array) -> Array:
    """rows · rowsᵀ as float64, for a few dense rows."""
    if measuring_type(rows, rows.dtype) == np.float32:
        with np.errstate(all="ignore"):
            dots = rows @ rows.T
        if all(map(is_moderate, value_range(backend, dots.diagonal()))):
            return dots.astype("float64")
    rows = rows.astype("float64", copy=False)
    return rows @ rows.T


def _dots_with(backend: Backend, nodes: Array | Csr) -> Callable[[Any], Array]:
    """The function from float64 rows of the nodes' kind to their dot products with the nodes."""
    if not isinstance(nodes, Csr):
        return lambda rows: backend.blocks.matmul(rows, nodes.T)
    is_narrow = nodes.shape[1] <= _UNPRUNED_COLUMNS
    used = tables.UsedColumns(None) if is_narrow else tables.UsedColumns.of(backend, nodes)
    postings = backend.graphs.transpose(used.narrow(backend, nodes))
    are_nodes_signed = value_range(backend, nodes.data)[0] < 0

    def dots(rows: Csr) -> Array:
        rows = used.narrow(backend, rows)
        found = clipped_dots(backend, rows, postings)
        if are_nodes_signed or value_range(backend, rows.data)[0] < 0:
            found -= clipped_dots(backend, replace(rows, data=-rows.data), postings)
        return found

    return dots


@dataclass
class DotKernel(Extension):
    """(gamma · x·y + coef0) raised to `degree`, or its tanh if that is None. Never below zero."""

    backend: Backend
    gamma: float
    coef0: float
    degree: float | None
    is_cosine: bool  # rows are scaled to unit length
    features: Array | Csr = field(repr=False)

    def prepared(self, data: Array | Csr) -> Array | Csr:
        backend = self.backend
        if isinstance(self.features, Csr):
            table = sparse.with_dtype(tables.as_table(backend, data), "float64")
            return tables.unit_rows(backend, table, "float64") if self.is_cosine else table
        data = as_dense(backend, data)
        return directions(backend, data) if self.is_cosine else data

    @cached_property
    def nodes(self) -> Any:
        return self.prepared(self.features)

    @cached_property
    def _dots(self) -> Callable[[Any], Array]:
        return _dots_with(self.backend, self.nodes)

    @property
    def rule(self) -> PairRule | None:
        """None if the fused product cannot take the degree."""
        degree = 1 if self.degree is None else self.degree
        if degree != int(degree) or not 1 <= degree <= _GREATEST_DEGREE:
            return None
        form: Form = "tanh" if self.degree is None else "power"
        return PairRule(form, self.gamma, self.coef0, int(degree))

    def weights(self, data: Array | Csr) -> Array:
        return self.of_dots(self._dots(self.prepared(data)))

    def of_dots(self, dots: Array) -> Array:
        """Negative only where that is to be refused. It overwrites the dot products."""
        with np.errstate(all="ignore"):  # the caller refuses what is not finite
            dots *= self.gamma
            dots += self.coef0
        return self.of_bases(dots)

    def of_bases(self, bases: Array) -> Array:
        xp = self.backend.xp
        if self.is_cosine:
            return xp.maximum(bases, 0.0, out=bases)
        if self.degree is None:
            return xp.tanh(bases, out=bases)
        with np.errstate(all="ignore"):
            # The usual cube is several times faster multiplied out.
            return bases * bases * bases if self.degree == 3 else bases**self.degree

    def multiply(self, data: Array | Csr, block: Array) -> Array:
        fmax = self.backend.xp.fmax
        return banded_product(self.backend, data, lambda band: fmax(self.weights(band), 0.0), block)


def build_clipped_cosine(samples: Samples, options: GraphOptions) -> Built:
    """max(cos, 0), for features of either sign."""
    return _build(samples, "cosine", 1.0, 0.0, 1)


def build_polynomial(samples: Samples, options: GraphOptions) -> Built:
    gamma = 1.0 if options.gamma is None else options.gamma
    built = _build(samples, "poly", gamma, options.coef0, options.degree)
    return replace(built, facts={"gamma": gamma})


def build_sigmoid(samples: Samples, options: GraphOptions) -> Built:
    gamma = 1.0 if options.gamma is None else options.gamma
    return replace(_build(samples, "sigmoid", gamma, options.coef0, None), facts={"gamma": gamma})


def _build(samples: Samples, name: str, gamma: float, coef0: float, degree: float | None) -> Built:
    backend, features, described = samples.backend, node_features(samples), f"affinity={name!r}"
    kernel = DotKernel(backend, float(gamma), float(coef0), degree, name == "cosine", features)
    rule, dtype = kernel.rule, samples.data.dtype
    # Where dot products are nearly all the work, a matrix product needs the fewest copies.
    is_broad = not isinstance(features, Csr) and features.shape[1] >= len(features)
    if rule is None or (is_broad and is_small(len(samples))):
        built = Built(_stored(kernel, described), kernel)
    elif isinstance(features, Csr):
        built = Built(_among_sparse_rows(kernel, rule, dtype, described), kernel)
    else:
        built = _among_dense_rows(kernel, rule, dtype, described)
    return require_some_edge(built, described)


def _stored(kernel: DotKernel, described: str) -> DenseGraph:
    backend, features = kernel.backend, kernel.features
    if isinstance(features, Csr) or not is_small(len(features)):
        graph = stored_graph(backend, features, kernel.weights)
    else:
        rows = kernel.nodes if kernel.is_cosine else features
        graph = DenseGraph.of(backend, kernel.of_dots(own_dots(backend, rows)))
    require_weights(backend, graph.matrix, described)
    require_weights(backend, graph.loops, described)
    return graph


def _require_table(kernel: DotKernel, table: PairTable, described: str) -> None:
    extremes = kernel.backend.to_device(np.array(table.base_range))
    require_weights(kernel.backend, kernel.of_bases(extremes), described)


def _among_sparse_rows(kernel: DotKernel, rule: PairRule, dtype: DType, described: str) -> Affinity:
    backend, nodes = kernel.backend, kernel.nodes

    def against(columns: Array) -> Callable[[Array], Array]:
        dots = _dots_with(backend, sparse.take_rows(backend, nodes, columns))
        return lambda rows: dots(sparse.take_rows(backend, nodes, rows))

    squares = backend.tables.row_norms(nodes, 2)
    is_narrow = not is_small(len(squares)) and is_moderate(rule.slope * float(squares.max()))
    stored_type = dtype if is_narrow else "float64"
    table = StoredTable.of(backend, rule, nodes.shape[0], stored_type, against)
    _require_table(kernel, table, described)
    return table_graph(table, kernel.of_dots(squares), dtype)


@dataclass
class TiledDotKernel(Extension):
    kernel: DotKernel
    tiling: Tiling

    def multiply(self, data: Array | Csr, block: Array) -> Array:
        queries, xp = self.kernel.prepared(data), self.kernel.backend.xp
        return self.tiling.product_from(queries, xp.zeros(data.shape[0]), block, self.tiling.rule)


def _among_dense_rows(kernel: DotKernel, rule: PairRule, dtype: DType, described: str) -> Built:
    backend, xp, points = kernel.backend, kernel.backend.xp, kernel.nodes
    tiling, loops = Tiling(backend, rule, points), kernel.of_dots(row_dots(backend, points, points))
    require_weights(backend, loops, described)
    extension = TiledDotKernel(kernel, tiling)
    if is_worth_tabulating(tiling, dtype):
        _require_table(kernel, table := tabulated(tiling, dtype), described)
        return Built(table_graph(table, loops, dtype), extension)
    is_surely_positive = rule.degree % 2 == 0 or (rule.intercept >= 0 and float(points.min()) >= 0)
    if not (kernel.is_cosine or is_surely_positive):
        # A link under the opposite rule is a negative weight.
        places = xp.arange(len(loops), dtype="int32")
        opposite = PairRule("power", -rule.slope, -rule.intercept)
        if bool((tiling.lowest_links(opposite, places) < places).any()):
            raise negative_weights(described)
    return Built(TiledGraph.of(tiling, loops, dtype), extension)
