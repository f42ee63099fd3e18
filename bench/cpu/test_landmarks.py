"""Landmark fits on the CPU: large arrays, a mapped file, dask-ml beside them, and accuracy.

pytest bench/cpu/test_landmarks.py --data FOLDER --benchmark-disable
"""

import numpy as np
import pytest
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_rand_score

import gpu_spectral as gs
from bench import workloads
from bench.cpu.meters import resident_memory, timed
from bench.scores import accuracy

# Huang, Wang, Wu, Lai and Kwoh, "Ultra-Scalable Spectral Clustering and Ensemble Clustering".
U_SPEC_ACCURACY = {"mnist": 0.743, "pendigits": 0.842}


def ours(X, k, seed=0):
    return gs.SpectralClustering(k, affinity="landmarks", device="cpu", random_state=seed).fit(X)


@pytest.fixture(scope="module", autouse=True)
def compiled_kernels():
    ours(workloads.touching_blobs(200_000)[0], 8)


@pytest.fixture
def blobs_file(tmp_path, seed):
    """10⁸ rows on disk, and the true label of every tenth."""
    X, y = workloads.touching_blobs(10**8, seed)
    path, y = tmp_path / "rows.npy", y[::10].astype("int8")
    np.save(path, X)
    del X
    yield path, y
    path.unlink()


def test_ten_million_rows(seed, benchmark, record):
    X, y = workloads.touching_blobs(10**7, seed)
    seconds, model = benchmark.pedantic(timed, (ours, X, 8), rounds=1)
    ari = adjusted_rand_score(y, model.labels_)
    record(seconds=seconds, ari=ari, stages=model.report_.seconds)
    assert ari >= 0.95


def test_hundred_million_rows_from_disk(blobs_file, benchmark, record):
    path, y = blobs_file
    with resident_memory(with_mapped_files=False) as samples:
        X = np.load(path, mmap_mode="r")
        seconds, model = benchmark.pedantic(timed, (ours, X, 8), rounds=1)
    ari = adjusted_rand_score(y, model.labels_[::10])
    peak_gb = max(samples) / 1e9
    record(seconds=seconds, ari=ari, process_gb=peak_gb, labels_gb=model.labels_.nbytes / 1e9)
    record(added_gb=peak_gb - samples[0] / 1e9, stages=model.report_.seconds)
    assert ari >= 0.95 and max(samples) - model.labels_.nbytes < 2e9


def rings(rows, seed):
    X, y = make_circles(rows, noise=0.05, factor=0.5, random_state=seed)
    return X.astype("float32"), y


@pytest.mark.parametrize(
    ("generate", "k", "gammas"),
    [(rings, 2, (1.0, 30.0)), (workloads.touching_blobs, 8, (1.0, 0.1))],
    ids=["rings", "blobs"],
)
def test_beside_dask_ml(generate, k, gammas, seed, benchmark, record):
    """dask-ml gets its default width, and one nearer the data's scale. Both use Dask's threads."""
    peer = pytest.importorskip("dask_ml.cluster").SpectralClustering
    X, y = generate(10**6, seed)
    X = pytest.importorskip("dask.array").from_array(X, (125_000, -1))

    def ours_computed():
        return ours(X, k).labels_.compute()

    def peer_computed(gamma):
        model = peer(k, gamma=gamma, random_state=0, persist_embedding=True)
        return np.asarray(model.fit(X).labels_)

    seconds, labels = benchmark.pedantic(timed, (ours_computed,), rounds=1)
    record(seconds=seconds, ari=f"{(ari := adjusted_rand_score(y, labels)):.4f}")
    peer_aris = []
    for gamma in gammas:
        try:
            peer_seconds, labels = timed(peer_computed, gamma)
        except ValueError as error:  # its approximate degrees can be negative, which gives NaN
            record(**{f"dask_ml_gamma_{gamma}": f"failed: {error}"})
            continue
        peer_aris.append(adjusted_rand_score(y, labels))
        figures = {"seconds": peer_seconds, "ratio": peer_seconds / seconds}
        record(**{f"dask_ml_gamma_{gamma}": {**figures, "ari": f"{peer_aris[-1]:.4f}"}})
    assert ari >= max([0.95, *peer_aris])


@pytest.mark.parametrize("name", U_SPEC_ACCURACY)
def test_accuracy_beside_u_spec(name, data_folder, benchmark, record):
    X, y = workloads.load(data_folder, "points", name)

    def accuracies():
        return [accuracy(y, ours(X, 10, seed).labels_) for seed in range(5)]

    scores = benchmark.pedantic(accuracies, rounds=1)
    record(mean=float(np.mean(scores)), least=float(min(scores)), most=float(max(scores)))
    assert np.mean(scores) >= U_SPEC_ACCURACY[name]
