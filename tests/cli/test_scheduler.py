"""Large inputs: a mapped file goes to the estimator as it is, or to a Dask cluster."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import gpu_spectral as gs
from gpu_spectral.cli.datasets import distributed, spool

POINTS, CLASSES = make_blobs(3_000, centers=[[0, 0, 0], [9, 0, 0], [0, 9, 0]], random_state=0)


@pytest.fixture(scope="module")
def address():
    dask = pytest.importorskip("distributed")
    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with dask.LocalCluster(n_workers=1, **options) as cluster:
        yield cluster.scheduler_address


def test_a_npy_reaches_fit_as_the_mapped_file(run, tmp_path, monkeypatch):
    seen, fit = [], gs.SpectralClustering.fit
    monkeypatch.setattr(
        gs.SpectralClustering, "fit", lambda model, X: seen.append(X) or fit(model, X)
    )
    np.save("x.npy", POINTS)
    labels = run("cluster", "x.npy", "-k", 3, "--affinity", "landmarks").labels
    assert adjusted_rand_score(CLASSES, labels) > 0.99
    assert seen[0].filename == tmp_path / "x.npy"


@pytest.mark.parametrize("order", "CF")
def test_mapped_rows_travel_as_a_path(tmp_path, order):
    np.save(tmp_path / "x.npy", np.asarray(POINTS, order=order))
    sent = pickle.dumps(distributed.MappedRows.of(np.load(tmp_path / "x.npy", "r")[:, 1:]))
    assert len(sent) < 1_000
    np.testing.assert_array_equal(pickle.loads(sent)[5:9, :], POINTS[5:9, 1:])


@pytest.mark.parametrize(
    ("name", "mapped"), [("x.parquet", False), ("x.parquet", True), ("x.npy", True)]
)
def test_the_scheduler_does_the_fit(run, address, monkeypatch, name, mapped):
    if mapped:
        monkeypatch.setattr(distributed, "_SENT_BYTES", 0)
        monkeypatch.setattr(spool, "MEMORY_BYTES", 0)
    np.save("x.npy", POINTS)
    pd.DataFrame(POINTS, columns=[*"abc"]).to_parquet("x.parquet")
    plot = () if mapped else ("--plot", "plot.png")
    result = run("cluster", name, "-k", 3, "--scheduler", address, *plot)
    assert adjusted_rand_score(CLASSES, result.labels) > 0.99
    assert "landmarks" in result.err


def test_a_graph_is_not_sent(run, address):
    np.save("edges.npy", np.arange(20).reshape(10, 2))
    result = run("cluster", "edges.npy", "--graph", "--scheduler", address)
    assert result.status == 2
    assert "dense table" in result.err
