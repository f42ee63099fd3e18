"""The GPU benchmarks' peers get the right answers, on the GPU if there is one."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from bench import workloads
from bench.gpu.cases import CASES
from bench.gpu.inputs import stored_input
from bench.gpu.peers.process import PeerProcess, pipeline_of
from tests.conftest import has_gpu

_NARROW = partial(workloads.embeddings, dim=40, k=3)
SMALL = {
    "tree": replace(CASES["blobs-1m"], generator=workloads.touching_blobs),
    "scan": replace(CASES["wide-70k"], generator=_NARROW, k=3),
    "embedding": replace(CASES["embed-50k"], generator=_NARROW),
    "graph": CASES["planted-10m"],
    "gaussian": CASES["gaussian-100k"],
    "table": replace(
        CASES["table"], generator=partial(workloads.item_attributes, m=6000, k=4), k=4
    ),
}


@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("name", SMALL)
@pytest.mark.parametrize("peer", ["cupy", "torch"])
def test_a_peer_agrees_with_the_package(peer, name):
    on_gpu = has_gpu()
    if peer == "torch":
        on_gpu &= pytest.importorskip("torch").cuda.is_available()
    case, pipeline = SMALL[name], pipeline_of(peer, "cuda" if on_gpu else "cpu")
    data, _ = case.generator(640, seed=0)
    theirs = pipeline.download(pipeline.fit(case, pipeline.upload(data), 1e-4))
    ours, _ = case.fit(data, device="cpu")
    if case.is_embedding:
        assert (abs(np.corrcoef(theirs.T, ours.T)[:2, 2:].diagonal()) > 0.98).all()
    else:
        assert adjusted_rand_score(theirs, ours) > 0.93


def test_the_score_of_an_embedding_is_that_of_its_worst_column():
    truth = np.array([0, 0, 1, 1])
    embedding = np.array([[1, 2], [1, 0], [5, 0], [5, -2]], np.float32)
    assert CASES["embed-50k"].score(truth, embedding) == pytest.approx(0.5)


def test_a_peer_is_timed_judged_and_capped(tmp_path):
    process = PeerProcess("cupy", "cpu")
    path = stored_input(tmp_path, "blobs-1m", 3000, 0)
    try:
        wrong = process.measure("blobs-1m", path, 1.0, cap=60)
        assert (wrong["right"], wrong["tolerance"]) == (False, 1e-6)
        right = process.measure("blobs-1m", path, 0.5, cap=60)
        assert (right["right"], right["tolerance"]) == (True, 1e-3)
        assert process.measure("blobs-1m", path, 0.5, cap=0) == {"over_seconds": 0}
    finally:
        process.stop()
