"""Weights that decay with distance: the Gaussian and Laplacian kernels."""

import math
from dataclasses import dataclass, replace
from functools import partial

from ...backends import Array, Csr
from ...numerics.indexing import sample_rows
from ...operators.base import Affinity
from ...operators.sparse import SparseGraph
from ..bands import banded_product, stored_matrix
from ..given.distances import ONE_WAY_NOTE, GivenRuler, both_ways, nearest_others, ruler_of
from ..given.weights import ASYMMETRY_NOTE, adopt_graph
from ..recipe import Built, Extension, GraphOptions, Samples
from ..rulers import DenseRuler, Ruler, SparseRuler
from .decaying import LAST_HALVING, among_dense_rows, among_sparse_rows, decay_rule
from .holding import is_small

_WIDTH_SAMPLE = 1200
_LAST_EXPONENT = LAST_HALVING * math.log(2)


@dataclass
class Decay(Extension):
    """exp(−(rate · distance)^power). Unlike gamma, the rate is finite at any scale of the data."""

    ruler: Ruler
    rate: float
    power: int

    def of_distances(self, distances: Array, relative: bool = False) -> Array:
        """If `relative`, each row's greatest weight is 1, however far it is from the nodes."""
        xp = self.ruler.backend.xp
        exponents = xp.minimum(distances, min(1e150 / (self.rate or 1), 1e308))
        exponents *= self.rate
        exponents **= self.power
        if relative:
            exponents -= exponents.min(axis=1, keepdims=True)
        is_edge = (exponents < _LAST_EXPONENT) & xp.isfinite(distances)
        exponents *= is_edge  # an exponential that underflows is slow
        weights = xp.exp(xp.negative(exponents, out=exponents), out=exponents)
        weights *= is_edge
        return weights

    def weights(self, data: Array | Csr, relative: bool = False) -> Array:
        return self.of_distances(self.ruler.distances(data), relative)

    def multiply(self, data: Array | Csr, block: Array) -> Array:
        return banded_product(self.ruler.backend, data, partial(self.weights, relative=True), block)


def build_rbf(samples: Samples, options: GraphOptions) -> Built:
    if options.gamma is not None and options.epsilon is not None:
        raise ValueError(
            "gamma and epsilon both set the Gaussian's width, as gamma = 1 / (2 · epsilon²). "
            "Give only one of them."
        )
    return _build(samples, options, options.metric, 2)


def build_laplacian_kernel(samples: Samples, options: GraphOptions) -> Built:
    metric = "precomputed" if options.metric == "precomputed" else "manhattan"
    return _build(samples, replace(options, epsilon=None), metric, 1)


def _build(samples: Samples, options: GraphOptions, metric: str, power: int) -> Built:
    ruler, data = ruler_of(samples, metric)
    if (gamma := options.gamma) is not None:
        rate, setting = float(gamma) ** (1 / power), f"gamma={gamma:g}"
    else:
        width = float(options.epsilon or _width(samples, metric))
        rate, setting = min(power ** (-1 / power) / width, 1e300), f"epsilon={width:g}"
        gamma = math.prod([rate] * power)
    decay = Decay(ruler, rate, power)
    if isinstance(ruler, DenseRuler):
        built = among_dense_rows(samples, ruler, decay_rule(ruler.space, rate, power))
        built = replace(built, extension=decay) if is_small(ruler.size) else built
    elif isinstance(ruler, SparseRuler):
        rule = decay_rule(ruler.index.space, rate, power)
        built = Built(among_sparse_rows(samples, ruler, rule), decay)
    else:
        assert isinstance(ruler, GivenRuler)
        built = _of_given_distances(decay, ruler, data)
    if built.affinity.components[0] == len(samples):
        raise ValueError(
            f"{setting} leaves the graph with no edges: every weight rounds to zero. A width of "
            f"about {_width(samples, metric):.3g} suits these rows. Leave gamma and epsilon unset "
            "to use it, or rescale the features."
        )
    return replace(built, facts={"gamma": gamma})


def _width(samples: Samples, metric: str) -> float:
    """Nearly the distance within which nine rows in ten have a few neighbours.

    It is measured within a sample, so it does not shrink as rows are added: a narrower kernel
    would let pairs of stray rows become clusters.
    """
    backend, xp = samples.backend, samples.backend.xp
    if not (metric == "precomputed" and isinstance(samples.data, Csr)):
        chosen = sample_rows(backend, len(samples), _WIDTH_SAMPLE, seed=0)
        samples = replace(samples, rows=samples.rows[chosen], weights=None)
    k = max(1, min(round(math.log(len(samples))), len(samples) // 4))
    distances = nearest_others(*ruler_of(samples, metric), k)[0]
    reaches = xp.where(xp.isfinite(distances), distances, 0).max(axis=1)
    reaches = xp.sort(reaches[reaches > 0])
    return 0.8 * float(reaches[(len(reaches) - 1) * 9 // 10]) if len(reaches) else 1.0


def _of_given_distances(decay: Decay, ruler: GivenRuler, data: Array | Csr) -> Built:
    backend = ruler.backend
    graph: Affinity
    if isinstance(data, Csr):
        known = ruler.known(data)
        links = replace(known, data=decay.of_distances(known.data))
        is_asymmetric, note = not backend.graphs.is_symmetric(links), ONE_WAY_NOTE
        graph = SparseGraph.of(backend, both_ways(backend, links) if is_asymmetric else links)
    else:
        graph, is_asymmetric = adopt_graph(backend, stored_matrix(backend, data, decay.weights))
        note = ASYMMETRY_NOTE
    graph.loops = backend.xp.ones(graph.size)
    return Built(graph, decay, notes=(note,) * is_asymmetric)
