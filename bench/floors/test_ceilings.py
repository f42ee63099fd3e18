"""Each device's copy bandwidth and GEMM rates, and how near the package comes to them."""

import time
from collections import defaultdict
from dataclasses import asdict, replace

import numpy as np
import pytest
import scipy.sparse as sp

from bench import workloads
from bench.floors import ceilings
from bench.floors.costs import Costs, size_of
from bench.floors.recording import intercepting
from bench.gpu.cases import CASES, SMALL_ROWS
from gpu_spectral.affinity.graph import build_graph
from gpu_spectral.affinity.recipe import GraphOptions
from gpu_spectral.backends import CPU

PRODUCT_TARGET = 0.6  # of a GPU's copy bandwidth

# The primitives whose bytes and arithmetic are the same on the CPU as `costs.py` has them.
_ALIKE = ("search.scan_all", "graphs.multiply", "blocks.gram", "blocks.combine", "centers.step")


@pytest.fixture(params=["cpu", "cuda"])
def backend(request):
    return CPU if request.param == "cpu" else request.getfixturevalue("gpu")


def test_ceilings(backend, is_rehearsal, benchmark, record):
    limits = benchmark.pedantic(ceilings.measure, (backend, is_rehearsal), rounds=1)
    rates = {name: rate / 1e9 for name, rate in asdict(limits).items() if name != "cache"}
    record(hardware=backend.describe(), copy_gb_per_second=rates.pop("memory"), gemm_gflops=rates)
    assert limits.memory > 0 and min(rates.values()) > 0


@pytest.mark.parametrize("width", [8, 16, 32])
def test_sparse_product(backend, width, is_rehearsal, seed, benchmark, record):
    """On a neighbour graph in cell order, counting the graph and both blocks once each."""
    rows = SMALL_ROWS if is_rehearsal else 10**6 if backend is CPU else 4 * 10**6
    copying = ceilings.measure(backend, is_rehearsal).memory
    points = workloads.touching_blobs(rows, seed)[0]
    with backend.activate():
        options = GraphOptions(affinity="nearest_neighbors", n_neighbors=10)
        graph = build_graph(backend, backend.to_device(points), float(abs(points).max()), options)
        matrix = graph.affinity.stored()
        block = backend.blocks.random(matrix.shape[0], width, seed, "float32")
        out = backend.xp.empty_like(block)

        def product():
            backend.graphs.multiply(matrix, block, out=out)

        timing = (product, backend.synchronize, *((1, 1) if is_rehearsal else (5, 10)))
        seconds = benchmark.pedantic(ceilings.best_seconds, timing, rounds=1)
    rate = size_of([matrix, block, out]) / seconds
    record(rows=rows, gb_per_second=rate / 1e9, share_of_copy=rate / copying)
    if backend is not CPU:
        record(meets_target=rate / copying >= PRODUCT_TARGET)
    parts = map(backend.to_host, (matrix.data, matrix.indices, matrix.indptr))
    expected = sp.csr_array(tuple(parts), matrix.shape) @ backend.to_host(block[:, -2:])
    np.testing.assert_allclose(backend.to_host(out[:, -2:]), expected, rtol=1e-5)


@pytest.mark.parametrize("name", ["wide-70k", "blobs-1m", "planted-10m"])
def test_cpu_primitives(name, is_rehearsal, seed, benchmark, record):
    """The share of its ceiling that each of the main primitives reaches inside a CPU fit."""
    case = CASES[name]
    rows = SMALL_ROWS if is_rehearsal else 20_000 if name == "wide-70k" else 10**6
    data, truth = case.generator(rows, seed=seed)
    options = {"device": "cpu", **({"neighbors": "exact"} if name == "wide-70k" else {})}
    limits = ceilings.measure(CPU, is_rehearsal)
    labels, _ = benchmark.pedantic(case.fit, (data,), options, rounds=1)
    costs, spent, least = Costs(CPU, float("inf")), defaultdict(float), defaultdict(float)

    def timed(group, primitive_name, primitive, /, *arguments, **keywords):
        started = time.perf_counter()
        result = primitive(*arguments, **keywords)
        if (key := f"{group}.{primitive_name}") in _ALIKE:
            spent[key] += time.perf_counter() - started
            work = costs.of(group, primitive_name, result, *arguments, **keywords)
            if key == "search.scan_all" and arguments[1] is None:  # a tile serves both its sides
                work = replace(work, half=work.half / 2)
            least[key] += limits.seconds(work)
        return result

    with intercepting(CPU, timed):
        case.fit(data, **options)
    record(rows=rows, seconds=dict(spent), share_of_ceiling={k: least[k] / spent[k] for k in spent})
    assert case.score(truth, labels) >= case.least_score
