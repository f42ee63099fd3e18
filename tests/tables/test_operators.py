"""A·Aᵀ, and what the tree asks of every operator, against dense float64 matrices."""

from dataclasses import dataclass

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from gpu_spectral.numerics.segments import Segments
from gpu_spectral.operators import gram
from gpu_spectral.operators.base import Affinity
from gpu_spectral.operators.dense import DenseGraph
from gpu_spectral.operators.dense_gram import DenseGramGraph
from gpu_spectral.operators.gram import GramGraph
from gpu_spectral.operators.sparse import SparseGraph
from gpu_spectral.operators.sweep import least_conductance_cut, sweep
from tests.table_gallery import least_conductance, on_device, random_table


@dataclass(eq=False)
class Implicit(Affinity):
    """Has only the abstract methods, so it runs on the generic defaults."""

    inner: DenseGraph

    def __post_init__(self):
        self.backend, self.loops = self.inner.backend, self.inner.loops

    dtype = property(lambda self: self.inner.dtype)
    cost = property(lambda self: self.inner.cost)

    def multiply(self, block, **terms):
        return self.inner.multiply(block, **terms)

    def scaled(self, factors, dtype, gain=1.0):
        return Implicit(self.inner.scaled(factors, dtype, gain))

    def restrict(self, rows):
        return Implicit(self.inner.restrict(rows))

    def component_roots(self):
        return self.inner.component_roots()


def operator(backend, form, A):
    if form == "gram":
        return GramGraph.of(backend, on_device(backend, A))
    if form == "dense gram":
        return DenseGramGraph.of(backend, backend.to_device(A.toarray()))
    if form == "sparse":
        return SparseGraph.of(backend, on_device(backend, A @ A.T))
    dense = DenseGraph.of(backend, backend.to_device((A @ A.T).toarray()))
    return dense if form == "dense" else Implicit(dense)


GRAMS = ["gram", "dense gram"]
FORMS = [*GRAMS, "sparse", "dense", "implicit"]


def assert_is(backend, graph, W):
    host, rng = backend.to_host, np.random.default_rng(0)
    links = W - np.diag(W.diagonal())
    np.testing.assert_allclose(host(graph.loops), W.diagonal(), rtol=1e-12)
    np.testing.assert_allclose(host(graph.degrees), links.sum(axis=1), rtol=1e-12)
    block = rng.normal(size=(len(W), 3))
    product = host(graph.multiply(backend.to_device(block)))
    np.testing.assert_allclose(product, links @ block, atol=1e-12 * (1 + W.max()))
    np.testing.assert_array_equal(host(graph.components[1]), connected_components(links > 0)[1])
    order = rng.permutation(len(W)).astype(np.int32)
    expected = np.tril(links[np.ix_(order, order)]).sum(axis=1)
    found = host(graph.earlier_weights(backend.to_device(order)))
    np.testing.assert_allclose(found, expected, rtol=1e-12)


@pytest.mark.parametrize("form", FORMS)
def test_separating_twice_keeps_only_the_links_within_segments(backend, form):
    A, rng = random_table(600, 500, 0.004), np.random.default_rng(1)
    graph, W = operator(backend, form, A), (A @ A.T).toarray()
    assert_is(backend, graph, W)
    first = rng.permutation(600)[:580], [3, 270, 1, 6, 300]
    second = np.r_[2, 0, 272:2:-1, 280:570], [2, 260, 10, 200, 90]
    for rows, sizes in first, second:
        numbers = np.repeat(np.arange(len(sizes)), sizes)
        graph = graph.separate(backend.to_device(rows, "int32"), Segments(backend, np.array(sizes)))
        W = W[np.ix_(rows, rows)] * (numbers[:, None] == numbers)
        assert_is(backend, graph, W)
    rows, factors = rng.permutation(len(W))[:50], rng.random(len(W))
    part = graph.scaled(backend.to_device(factors), "float64", 4.0)
    part = part.restrict(backend.to_device(rows, "int32"))
    assert_is(backend, part, (4 * W * np.outer(factors, factors))[np.ix_(rows, rows)])


@pytest.mark.parametrize("density", [0.02, 0.3])
@pytest.mark.parametrize("form", GRAMS)
def test_the_fused_product_and_the_dense_form(backend, form, density):
    A, rng = random_table(40, 60, density), np.random.default_rng(2)
    graph, links = operator(backend, form, A), (A @ A.T).toarray()
    np.fill_diagonal(links, 0)
    (block, addend), diagonal = rng.normal(size=(2, 40, 8)), rng.normal(size=40)
    out = backend.to_device(addend.copy())
    terms = {"scale": -2.0, "shift": 0.5, "addend": out, "addend_scale": 3.0, "out": out}
    graph.multiply(backend.to_device(block), diagonal=backend.to_device(diagonal), **terms)
    expected = -2 * (links + np.diag(diagonal)) @ block + 0.5 * block + 3 * addend
    np.testing.assert_allclose(backend.to_host(out), expected, atol=1e-12)
    np.testing.assert_allclose(backend.to_host(graph.to_dense()), links, rtol=1e-12)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", GRAMS)
def test_float32_keeps_degrees_far_below_the_loops(backend, form, seed):
    rng = np.random.default_rng(seed)
    A = random_table(80, 150, 0.02, seed)
    A.data = 10.0 ** rng.uniform(-9, 3, A.nnz)
    A = sp.block_diag([A, [[0.1, 0.7, 0.3]]], format="csr").astype(np.float32)
    weights = 10.0 ** rng.integers(0, 7, 81)
    links = (A.astype(float) @ A.astype(float).T).toarray() * np.outer(weights, weights)
    np.fill_diagonal(links, 0)
    graph = operator(backend, form, A).scaled(backend.to_device(weights), "float64")
    degrees = backend.to_host(graph.degrees)
    np.testing.assert_allclose(degrees, links.sum(axis=1), rtol=1e-12)
    assert degrees[-1] == 0
    roots = np.sqrt(np.where(degrees > 0, degrees, 1))
    walk = graph.scaled(backend.to_device(1 / roots), "float32")
    image = backend.to_host(walk.multiply(backend.to_device(roots[:, None], "float32")))[:, 0]
    np.testing.assert_allclose(image, roots * (degrees > 0), rtol=1e-5)


def test_a_tall_table_is_summed_in_panels(backend, monkeypatch):
    monkeypatch.setattr(gram, "_PANEL_ROWS", 40)
    A = random_table(130, 9, 0.6).toarray()
    A[5] *= 1e9
    graph = operator(backend, "gram", sp.csr_array(A))
    assert graph._product.fold.nnz > 3 * 9
    assert_is(backend, graph, A @ A.T)
    factors = 1 / np.sqrt((A @ A.T).sum(axis=1))
    scaled = graph.scaled(backend.to_device(factors), "float64")
    assert_is(backend, scaled, A @ A.T * np.outer(factors, factors))


@pytest.mark.parametrize("density", [0.05, 0.5, 1.0])
def test_a_narrow_dense_factor_separates_as_a_sparse_one(backend, density):
    A = random_table(90, 20, density)
    graph, W = operator(backend, "dense gram", A), (A @ A.T).toarray()
    assert_is(backend, graph, W)
    rows, numbers = np.random.default_rng(3).permutation(90), np.arange(90) // 30
    graph = graph.separate(backend.to_device(rows, "int32"), Segments(backend, np.full(3, 30)))
    assert isinstance(graph, GramGraph)
    assert_is(backend, graph, W[np.ix_(rows, rows)] * (numbers[:, None] == numbers))


def test_a_stored_zero_links_nothing(backend):
    A = sp.csr_array(([1.0, 0.0, 2.0, 1.0], [0, 0, 1, 1], [0, 1, 3, 4]))
    assert_is(backend, operator(backend, "gram", A), (A @ A.T).toarray())


@pytest.mark.parametrize("form", FORMS)
def test_the_sweep_matches_brute_force(backend, form):
    for seed in range(8):
        rng = np.random.default_rng(seed)
        A = random_table(int(rng.integers(2, 50)), 12, rng.uniform(0.1, 0.5), seed)
        vector = rng.normal(size=A.shape[0]).round(1)
        mask, found = least_conductance_cut(operator(backend, form, A), backend.to_device(vector))
        W, mask = (A @ A.T).toarray(), backend.to_host(mask)
        order = np.argsort(vector, kind="stable")
        assert found == pytest.approx(least_conductance(W, order), abs=1e-12)
        assert mask[order[: mask.sum()]].all() and 0 < mask.sum() < len(mask)
        lighter = min(W[mask].sum(), W[~mask].sum())
        assert W[mask][:, ~mask].sum() == pytest.approx(found * lighter, abs=1e-9)


def test_faint_sides_and_faint_segments_keep_their_conductance(backend):
    block = random_table(20, 6, 0.7).toarray()
    block[[0, -1]] *= 1e-20
    A = sp.csr_array(sp.block_diag([sp.csr_array(block * 1e10), block * 1e-10]))
    graph, W = operator(backend, "gram", A), block @ block.T
    order, segments = backend.xp.arange(40, dtype="int32"), Segments(backend, np.array([20, 20]))
    costs = backend.to_host(sweep(graph, order, graph.degrees + graph.loops, segments).costs)
    expected = [W[:i, i:].sum() / min(W[:i].sum(), W[i:].sum()) for i in range(1, 20)]
    np.testing.assert_allclose(costs, [*expected, np.inf] * 2, rtol=1e-10)
