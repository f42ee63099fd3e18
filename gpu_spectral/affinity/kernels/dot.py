"""Kernels of the dot product: signed cosine, polynomial and sigmoid."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...backends import Array, Backend, Csr, DType
from ...backends.protocol.pairs import Form, PairRule
from ...numerics import sparse, tables
from ...numerics.scaling import row_dots, unit_rows, value_range
from ...operators.tiled import TiledGraph, Tiling, is_worth_storing
from ..bands import banded_product, stored_graph
from ..recipe import Built, Extension, GraphOptions, Samples
from ..rulers import as_dense, node_features

_GREATEST_DEGREE = 64  # of a polynomial in the fused product, which multiplies it out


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
        backend, xp = self.backend, self.backend.xp
        if isinstance(self.features, Csr):
            table = sparse.with_dtype(tables.as_table(backend, data), "float64")
            return tables.unit_rows(backend, table, "float64") if self.is_cosine else table
        data = as_dense(backend, data)
        if not self.is_cosine:
            return data
        sizes = xp.abs(data).max(axis=1, keepdims=True)
        return unit_rows(backend, data / xp.where(sizes > 0, sizes, 1))

    @cached_property
    def nodes(self) -> Any:
        return self.prepared(self.features)

    @cached_property
    def _columns(self) -> tuple[tables.UsedColumns, Csr]:
        used = tables.UsedColumns.of(self.backend, self.nodes)
        return used, self.backend.graphs.transpose(used.narrow(self.backend, self.nodes))

    def signed(self, data: Array | Csr) -> Array:
        backend, data = self.backend, self.prepared(data)
        if not isinstance(data, Csr):
            return self.of_dots(data @ self.nodes.T)
        used, columns = self._columns
        dots = backend.graphs.matmul(used.narrow(backend, data), columns)
        return self.of_dots(sparse.to_dense(backend, dots))

    def of_dots(self, dots: Array) -> Array:
        values = dots * self.gamma + self.coef0
        with np.errstate(all="ignore"):  # the caller refuses what is not finite
            return self.backend.xp.tanh(values) if self.degree is None else values**self.degree

    def clipped(self, data: Array | Csr) -> Array:
        return self.backend.xp.fmax(self.signed(data), 0.0)

    def multiply(self, data: Array | Csr, block: Array) -> Array:
        return banded_product(self.backend, data, self.clipped, block)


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
    is_pointwise = degree is None or (degree == int(degree) and 1 <= degree <= _GREATEST_DEGREE)
    if is_pointwise and not isinstance(features, Csr) and not is_worth_storing(*features.shape):
        return require_some_edge(_tiled(kernel, samples.data.dtype, described), described)
    graph = stored_graph(backend, features, kernel.clipped if kernel.is_cosine else kernel.signed)
    require_weights(backend, graph.matrix, described)
    require_weights(backend, graph.loops, described)
    return require_some_edge(Built(graph, kernel), described)


@dataclass
class TiledDotKernel(Extension):
    kernel: DotKernel
    tiling: Tiling

    def multiply(self, data: Array | Csr, block: Array) -> Array:
        queries, xp = self.kernel.prepared(data), self.kernel.backend.xp
        return self.tiling.product_from(queries, xp.zeros(data.shape[0]), block, self.tiling.rule)


def _tiled(kernel: DotKernel, dtype: DType, described: str) -> Built:
    backend, xp, points = kernel.backend, kernel.backend.xp, kernel.nodes
    form: Form = "tanh" if kernel.degree is None else "power"
    rule = PairRule(form, kernel.gamma, kernel.coef0, int(kernel.degree or 1))
    tiling, loops = Tiling(backend, rule, points), kernel.of_dots(row_dots(backend, points, points))
    require_weights(backend, loops, described)
    is_surely_positive = rule.degree % 2 == 0 or (rule.intercept >= 0 and float(points.min()) >= 0)
    if not (kernel.is_cosine or is_surely_positive):
        # A link under the opposite rule is a negative weight.
        places = xp.arange(len(loops), dtype="int32")
        opposite = PairRule("power", -rule.slope, -rule.intercept)
        if bool((tiling.lowest_links(opposite, places) < places).any()):
            raise negative_weights(described)
    return Built(TiledGraph.of(tiling, loops, dtype), TiledDotKernel(kernel, tiling))
