"""The fused product and the operator over it, against dense float64."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import additive_chi2_kernel

from gpu_spectral.backends import CPU
from gpu_spectral.backends.cpu.pairs import product
from gpu_spectral.backends.protocol.pairs import PairRule
from gpu_spectral.operators.tiled import TiledGraph, Tiling
from gpu_spectral.operators.tiled import table as tables

GAUSSIAN = PairRule("sqeuclidean", 0.7)
RULES = [
    GAUSSIAN,
    PairRule("manhattan", 0.7),
    PairRule("manhattan", 0.4, degree=2),
    PairRule("chi2", 0.7),
    PairRule("power", 0.5, 0.2, 3),
    PairRule("power", 0.5, -0.2, 2),
    PairRule("tanh", 0.4, 0.1),
]


def reference(rule, left, right=None):
    others = left if right is None else right
    if rule.decays:
        metric = "cityblock" if rule.form == "manhattan" else rule.form
        apart = (
            -additive_chi2_kernel(left, others) if metric == "chi2" else cdist(left, others, metric)
        )
        t = (rule.slope * apart) ** rule.degree
        weights = np.where(t < rule.cutoff, 2.0**-t, 0)
    else:
        t = (rule.slope * left @ others.T + rule.intercept) ** rule.degree
        weights = np.maximum(np.tanh(t) if rule.form == "tanh" else t, 0)
    if right is None:
        np.fill_diagonal(weights, 0)
    return weights


def tiled(backend, rule, points, dtype="float64", table=None):
    """`table` is the type in which to tabulate the pairs."""
    tiling = Tiling(backend, rule, backend.to_device(points))
    pairs = tiling if table is None else tiling.tabulated(np.dtype(table))
    return TiledGraph.of(pairs, backend.xp.ones(len(points)), dtype)


def times(graph, block):
    backend = graph.backend
    return backend.to_host(graph.multiply(backend.to_device(block, graph.dtype)))


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 3e-6), ("float64", 2e-14)])
@pytest.mark.parametrize("rule", RULES, ids=lambda rule: f"{rule.form}{rule.degree}")
@pytest.mark.parametrize("table", [None, "float64"])
def test_scaled_products_match_the_matrix(backend, table, rule, dtype, tolerance):
    rng = np.random.default_rng(0)
    points, factors = rng.normal(size=(75, 3)), rng.uniform(0.5, 2, 75)
    points = np.maximum(points, 0) if rule.form == "chi2" else points
    graph = tiled(backend, rule, points, table=table)
    graph = graph.scaled(backend.to_device(factors), dtype, 0.25)
    matrix = 0.25 * factors[:, None] * reference(rule, points) * factors
    np.testing.assert_allclose(backend.to_host(graph.to_dense()), matrix, tolerance, tolerance)
    for width in (1, 11, 40) if rule is GAUSSIAN else (8,):
        block = rng.uniform(size=(75, width))
        expected = matrix @ block
        np.testing.assert_allclose(times(graph, block), expected, atol=tolerance * expected.max())


@pytest.mark.parametrize("rows", [1, 2, 32, 33])
@pytest.mark.parametrize("table", [None, "float64"])
def test_restriction_keeps_the_order_and_the_scaling(backend, table, rows):
    rng = np.random.default_rng(1)
    points, factors = rng.normal(size=(50, 2)), rng.uniform(0.5, 2, 50)
    chosen = rng.permutation(50)[:rows].astype("int32")
    graph = tiled(backend, GAUSSIAN, points, table=table)
    graph = graph.scaled(backend.to_device(factors), "float64")
    part = graph.restrict(backend.to_device(chosen))
    matrix = (factors[:, None] * reference(GAUSSIAN, points) * factors)[np.ix_(chosen, chosen)]
    np.testing.assert_allclose(backend.to_host(part.degrees), matrix.sum(axis=1), 1e-13)
    assert part.components[0] == 1


@pytest.mark.parametrize("offset", [0, 1.8e12])
def test_outliers_keep_their_relative_accuracy(backend, offset):
    rng = np.random.default_rng(2)
    points = np.vstack([rng.normal(size=(126, 2)), [[14, 0], [0, -19], [-17, 17]]]) + offset
    graph, matrix = tiled(backend, GAUSSIAN, points), reference(GAUSSIAN, points)
    degrees = matrix.sum(axis=1)
    assert degrees[-3:].max() < 1e-25
    np.testing.assert_allclose(backend.to_host(graph.degrees), degrees, 1e-12)
    normalised = graph.scaled(backend.to_device(degrees**-0.5), "float32")
    found = times(normalised, degrees[:, None] ** 0.5)[:, 0]
    np.testing.assert_allclose(found[:-2], degrees[:-2] ** 0.5, 1e-4)


def test_a_float32_table_keeps_weights_far_below_its_range(backend):
    rng = np.random.default_rng(2)
    points = np.vstack([rng.normal(size=(70, 2)), [[30, 0]]]).astype("float32").astype("float64")
    graph = tiled(backend, GAUSSIAN, points, "float32", table="float32")
    degrees = reference(GAUSSIAN, points).sum(axis=1)
    assert graph.tiling.tiles.dtype == np.float32 and degrees[-1] < 1e-150
    np.testing.assert_allclose(backend.to_host(graph.degrees), degrees, 1e-4)
    assert graph.components[0] == 1


def test_a_table_is_filled_in_stripes(backend, monkeypatch):
    monkeypatch.setattr(tables, "_LEAST_STRIPE_CELLS", 3)
    monkeypatch.setattr(tables, "_BLOCK_VALUES", 1)
    rng = np.random.default_rng(7)
    points, rows = rng.normal(size=(340, 2)), rng.permutation(340)[:330].astype("int32")
    part = tiled(backend, GAUSSIAN, points, table="float64").restrict(backend.to_device(rows))
    matrix, block = reference(GAUSSIAN, points[rows]), rng.uniform(size=(330, 1))
    np.testing.assert_allclose(backend.to_host(part.to_dense()), matrix, 1e-13)
    np.testing.assert_allclose(times(part, block), matrix @ block, 1e-13)


@pytest.mark.parametrize("table", [None, "float32"])
def test_groups_too_far_apart_for_float32_coordinates(backend, table):
    rng = np.random.default_rng(3)
    points = rng.normal(size=(96, 2)) + 1e9 * (np.arange(96) % 3)[:, None]
    block = rng.uniform(size=(96, 8))
    found = times(tiled(backend, GAUSSIAN, points, "float32", table), block)
    np.testing.assert_allclose(found, reference(GAUSSIAN, points) @ block, 2e-6)


def test_distant_cells_are_skipped_without_changing_the_product(backend):
    rng = np.random.default_rng(4)
    points = np.sort(rng.uniform(0, 25, (320, 1)), axis=0)
    graph, block = tiled(backend, GAUSSIAN, points), rng.uniform(size=(320, 1))
    matrix = reference(GAUSSIAN, points)
    np.testing.assert_allclose(times(graph, block), matrix @ block, 1e-14)
    assert matrix[0, -1] > 0
    assert times(graph, np.eye(320)[:, -1:])[0, 0] == 0


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("table", [None, "float64"])
def test_components(backend, table, seed):
    points = np.random.default_rng(seed).uniform(0, 13, (200, 2))
    rule = PairRule("sqeuclidean", 1000.0)
    count, labels = tiled(backend, rule, points, table=table).components
    expected = connected_components(reference(rule, points) > 0)
    assert count == expected[0] > 3
    np.testing.assert_array_equal(backend.to_host(labels), expected[1])


def test_every_pair_of_bands_is_summed_once_whatever_the_threads(monkeypatch):
    monkeypatch.setattr(product.threads, "_LEAST_TASK", 1)
    rng = np.random.default_rng(5)
    points, block = rng.normal(size=(2100, 2)), rng.normal(size=(2100, 9))
    found = []
    for jobs in (1, 2):
        with CPU.activate(jobs):
            found.append(times(tiled(CPU, GAUSSIAN, points, "float32"), block))
    np.testing.assert_array_equal(*found)
    np.testing.assert_allclose(found[0], reference(GAUSSIAN, points) @ block, atol=1e-4)


def test_long_work_is_launched_in_turns(emulator, monkeypatch):
    from gpu_spectral.backends import get_backend
    from gpu_spectral.backends.cuda import turns

    monkeypatch.setattr(turns, "TURN_SECONDS", 0)
    monkeypatch.setattr(turns, "device_limits", lambda: SimpleNamespace(multiprocessors=1))
    backend, rng = get_backend("cuda"), np.random.default_rng(8)
    points, block = rng.normal(size=(130, 2)), rng.uniform(size=(130, 20))
    with backend.activate():
        found = times(tiled(backend, GAUSSIAN, points, table="float64"), block)
    np.testing.assert_allclose(found, reference(GAUSSIAN, points) @ block, 1e-13)


def test_many_cells_to_a_warp(emulator):
    from gpu_spectral.backends import get_backend

    backend, rng = get_backend("cuda"), np.random.default_rng(6)
    points, queries = rng.uniform(0, 400, (4500, 1)), np.array([[1.0], [200.0], [399.0]])
    block = rng.uniform(size=(4500, 1))
    with backend.activate():
        tiling = Tiling(backend, GAUSSIAN, backend.to_device(points))
        sides = backend.to_device(queries), backend.xp.zeros(3), backend.to_device(block)
        found = backend.to_host(tiling.product_from(*sides, GAUSSIAN))
    np.testing.assert_allclose(found, reference(GAUSSIAN, queries, points) @ block, 1e-13)
