"""Each path of a like-for-like fit keeps to its counts of device calls and waits.

test_device_fit.py has the emulated fits by tree search, exact scan, multilevel and given graph.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.linalg import eigvalsh
from scipy.sparse.csgraph import laplacian

import gpu_spectral as gs
from bench import workloads
from bench.floors.estimate import estimate
from bench.gpu.cases import CASES
from bench.gpu.inputs import to_cupy
from bench.workloads import NEIGHBORS
from gpu_spectral.backends import get_backend
from tests.test_device_fit import MOST_CALLS, MOST_WAITS, blobs, communities


def shrunk(name, generator, **graph):
    case = CASES[name]
    return replace(case, generator=generator, k=min(case.k, 4), graph=case.graph | graph)


def _points(columns):
    return lambda rows, seed: blobs(rows, columns)


# A case, its rows, and a kernel that only this path launches.
EMULATED = {
    "approximate": (shrunk("wide-70k", _points(40), neighbors="approximate"), 1200, "scan_round"),
    "gaussian": (shrunk("gaussian-100k", _points(2)), 1100, "multiply_pairs"),
    "table": (shrunk("table", lambda rows, seed: communities(rows)), 1000, "entry_terms"),
    "embedding": (shrunk("embed-50k", _points(2)), 1000, "walk_tree"),
}


@pytest.mark.parametrize("name", EMULATED)
def test_an_emulated_fit_keeps_to_its_counts(emulator, name):
    case, rows, kernel = EMULATED[name]
    data, truth = case.generator(rows, seed=0)
    data = to_cupy(data)
    get_backend("cuda:0")
    emulator.reset_counts()
    result, report = case.fit(data)
    counts = emulator.counts
    assert any(call.startswith(kernel) for call in counts.calls)
    assert report.components == 1 and report.converged
    assert counts.calls.total() <= MOST_CALLS, counts.calls
    assert counts.waits.total() <= MOST_WAITS, counts.waits
    assert counts.longest_side_to_host <= 768 < rows  # the sample that plans an approximate search
    assert case.score(truth, result.get()) > 0.7


_FEW_COLUMNS = partial(workloads.embeddings, dim=40, k=10)

# A case, its rows, and a primitive that only this path calls.
LARGER = {
    "tree, multilevel": (CASES["blobs-1m"], 200_000, "graphs.aggregate"),
    "scan": (replace(CASES["wide-70k"], generator=_FEW_COLUMNS), 8000, "search.scan_all"),
    "approximate": (
        replace(CASES["embeddings-1m"], graph=NEIGHBORS | {"neighbors": "approximate"}),
        12_000,
        "search.scan_cells",
    ),
    "graph, lanczos": (CASES["planted-10m"], 48_000, "graphs.is_symmetric"),
    "gaussian": (CASES["gaussian-100k"], 6000, "pairs.multiply"),
    "table": (CASES["table"], 58_000, "tables.row_totals"),
}


@pytest.mark.parametrize("name", LARGER)
def test_a_larger_fit_keeps_to_its_counts(emulator, name):
    """Too large to emulate, so the CPU's primitives run and the kernels' calls are modelled."""
    case, rows, primitive = LARGER[name]
    floor = estimate(case, rows)
    assert floor.calls[primitive] > 0
    assert floor.calls.total() <= MOST_CALLS, floor.calls
    assert floor.waits.total() <= MOST_WAITS, floor.waits
    assert floor.longest_side_to_host <= 768
    assert floor.score >= case.least_score


def test_more_tight_groups_than_a_block_holds_need_no_hierarchy():
    """float64 takes over from float32 here, and must not forget where the gap is."""
    rng, groups, rows = np.random.default_rng(0), 10, 2000
    sources = np.repeat(np.arange(rows), 8)
    targets = rng.integers(rows // groups, size=len(sources)) * groups + sources % groups
    weights = np.ones(len(sources))
    targets[::50], weights[::50] = rng.integers(rows, size=len(targets[::50])), 0.005
    links = sp.csr_array((weights * (sources != targets), (sources, targets)), (rows, rows))
    model = gs.SpectralEmbedding(2, affinity="precomputed", device="cpu", random_state=0)
    model.fit(graph := links + links.T)
    assert model.report_.solver == "lanczos"
    expected = eigvalsh(laplacian(graph, normed=True).toarray(), subset_by_index=(1, 2))
    np.testing.assert_allclose(model.eigenvalues_, expected, rtol=1e-6)
