"""Memory does not grow from fit to fit, and running out of it is a clear, harmless error."""

import gc
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.base import clone

import gpu_spectral as gs
from tests.graph_gallery import path
from tests.stress.cases import blobs

pytestmark = pytest.mark.filterwarnings("ignore:.*not fully connected")

GRAPHS = [{}, {"gamma": 0.1, "assign_labels": "lu"}, {"epsilon": 5.0, "assign_labels": "kmeans"}]


def test_many_fits_leave_nothing_behind():
    def held_after(rounds):
        for seed in range(rounds):
            X = blobs(400, seed=seed)[0].astype("float32")
            for options in GRAPHS:
                gs.SpectralClustering(3, device="cpu", **options).fit(X).predict(X + 0.1)
        gc.collect()
        arrays = tracemalloc.DomainFilter(True, np.lib.tracemalloc_domain)
        return sum(held.size for held in tracemalloc.take_snapshot().filter_traces([arrays]).traces)

    tracemalloc.start()
    try:
        first, last = held_after(1), held_after(4)
    finally:
        tracemalloc.stop()
    assert last - first < 400 * 4  # one array over the rows


@pytest.mark.parametrize("options", GRAPHS)
def test_the_device_runs_out_at_each_allocation_of_predict(emulator, options):
    X = blobs(30)[0].astype("float32")
    model = gs.SpectralClustering(2, device="cuda", random_state=0, **options).fit(X)
    before, labels = emulator.used_bytes, model.labels_.copy()
    emulator.reset_counts()
    expected = model.predict(X[:3] + 0.1)
    for number in range(emulator.counts.allocations):
        model._fit_cache.clear()
        emulator.fail_allocation(number)
        try:
            model.predict(X[:3] + 0.1)
        except MemoryError as error:
            assert "device='cpu'" in str(error)
        else:
            assert emulator.allocations_until_failure >= 0  # it needed fewer than the first time
    emulator.fail_allocation(None)
    np.testing.assert_array_equal(model.predict(X[:3] + 0.1), expected)
    np.testing.assert_array_equal(model.labels_, labels)
    del model
    gc.collect()
    assert emulator.used_bytes < before


@pytest.mark.parametrize(
    "estimator", [gs.SpectralClustering(3, n_init=1), gs.SpectralEmbedding(gamma=0.1)], ids=repr
)
def test_the_device_runs_out_at_each_allocation_of_a_fit(emulator, cupy, estimator):
    X = cupy.asarray(blobs(20)[0].astype("float32"))
    model = clone(estimator).set_params(random_state=0).fit(X)
    emulator.reset_counts()
    model.fit(X)
    allocations = emulator.counts.allocations
    expected = model.embedding_.tolist()
    gc.collect()
    before = emulator.used_bytes
    for number in range(allocations):
        emulator.fail_allocation(number)
        with pytest.raises(MemoryError, match="device='cpu'"):
            model.fit(X)
        assert model.embedding_.tolist() == expected
    gc.collect()
    assert emulator.used_bytes == before
    assert model.fit(X).embedding_.tolist() == expected


def clustering(X, k=3, **options):
    return gs.SpectralClustering(k, device="cpu", **options).fit(X)


def wide_table(n):
    return sp.csr_array((np.arange(1.0, n + 1), np.arange(n) % 999, np.arange(n + 1)))


OVERSIZED = {
    "distances": lambda n: gs.pairwise_distances(blobs(n)[0], device="cpu"),
    "neighbours": lambda n: gs.nearest_neighbors(blobs(n)[0], n - 1, device="cpu"),
    "neighbour graph": lambda n: clustering(blobs(n)[0], n_neighbors=n // 2),
    "epsilon": lambda n: clustering(blobs(n)[0], epsilon=100.0),
    "callable": lambda n: clustering(blobs(n)[0], affinity=lambda x, y: 1.0),
    "fractional degree": lambda n: clustering(np.abs(blobs(n)[0]), affinity="poly", degree=2.5),
    "wide table": lambda n: clustering(wide_table(n), affinity="rbf"),
    "dense solver": lambda n: clustering(path(n), affinity="precomputed", eigen_solver="dense"),
    "clusters": lambda n: clustering(path(n), n // 2, affinity="precomputed"),
    "components": lambda n: gs.spectral_embedding(path(n), n_components=n // 2, device="cpu"),
}


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces a cap on address space")
@pytest.mark.parametrize("name", OVERSIZED)
def test_oversized_input_is_refused_under_a_memory_cap(name):
    import resource

    OVERSIZED[name](40)  # loads the kernels, and shows that only the size is at fault
    limits = resource.getrlimit(resource.RLIMIT_AS)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + 2**30, limits[1]))
    try:
        with pytest.raises(MemoryError, match=r"needs .*\d [MG]i?B"):
            OVERSIZED[name](20_000)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)
