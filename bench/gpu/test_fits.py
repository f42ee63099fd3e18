"""Warm fits on a GPU, from data on the device to results on the device, and the peers' fits.

A wrong answer fails. A missed target is only recorded, since the targets are for one H100.
"""

import gc
import time
from contextlib import contextmanager
from importlib.util import find_spec

import pytest

from bench import workloads
from bench.floors import ceilings
from bench.floors.costs import Costs
from bench.floors.recording import Recording
from bench.gpu.cases import CASES, SMALL_ROWS, Case
from bench.gpu.inputs import read_input, stored_input, to_cupy
from bench.gpu.peers.process import PEERS, PeerProcess
from bench.workloads import NEIGHBORS
from gpu_spectral.backends.cuda.runtime import device_limits

SCORE_SLACK = 0.02


@pytest.fixture(scope="session")
def ours():
    """(seconds, score) by case, for the peers to be compared with."""
    return {}


@pytest.fixture
def input_path(name, request, is_rehearsal, seed, tmp_path_factory):
    folder = request.config.getoption("--inputs") or tmp_path_factory.getbasetemp()
    return stored_input(folder, name, SMALL_ROWS if is_rehearsal else CASES[name].rows, seed)


@contextmanager
def peak_memory(cupy):
    """Gives an object whose `most` is the most bytes in use at once, beyond those at the start."""

    class Peak(cupy.cuda.MemoryHook):
        name = "Peak"
        used = most = 0

        def malloc_postprocess(self, *, mem_size, **_):
            self.used += mem_size
            self.most = max(self.most, self.used)

        def free_postprocess(self, *, mem_size, **_):
            self.used -= mem_size

    gc.collect()
    with Peak() as peak:
        yield peak


def timed_fit(gpu, case, data, **options):
    gpu.synchronize()
    started = time.perf_counter()
    result, report = case.fit(data, **options)
    gpu.synchronize()
    return time.perf_counter() - started, result, report


@pytest.mark.parametrize("name", CASES)
def test_fit(name, gpu, cupy, input_path, is_rehearsal, ours, benchmark, record):
    case, limits = CASES[name], ceilings.measure(gpu, is_rehearsal)
    data, truth = read_input(input_path)
    data, runs = to_cupy(data), []
    with Recording(Costs(gpu, device_limits().l2_bytes)).watching(gpu) as recording:
        case.fit(data)  # which also compiles the kernels
    least = recording.seconds_by("stage", limits)
    del recording

    def fit():
        seconds, result, report = timed_fit(gpu, case, data)
        runs.append((seconds, report))
        return result

    with peak_memory(cupy) as peak:
        first = case.fit(data)[0].get()
    result = benchmark.pedantic(fit, rounds=1 if is_rehearsal else 5).get()
    seconds, report = min(runs, key=lambda run: run[0])
    stages = {"input": seconds - sum(report.seconds.values()), **report.seconds}
    score = case.score(truth, result)
    record(
        seconds=seconds,
        target_seconds=case.target_seconds,
        meets_target=seconds <= case.target_seconds and peak.most <= 1e9 * case.target_gb,
        score=score,
        peak_gb=peak.most / 1e9,
        stages=stages,
        share_of_ceiling={stage: least.get(stage, 0) / stages[stage] for stage in report.seconds},
        solver=report.solver,
        products=report.products,
        recall=report.recall,
    )
    assert report.device == gpu.name and report.converged
    assert result.tobytes() == first.tobytes()
    # A rehearsal has too few rows to show the groups, so the CPU's answer is its standard.
    expected = case.least_score
    if is_rehearsal:
        expected = case.score(truth, case.fit(data, device="cpu")[0].get()) - 5 * SCORE_SLACK
    assert score >= expected
    ours[name] = seconds, score


_BLOBS, _PLANTED = CASES["blobs-1m"], CASES["planted-10m"]
SWITCHES = {
    "blobs": (_BLOBS, (1000, 2000, 4000, 8000, 16_000, 32_000, 64_000, 128_000)),
    "embeddings": (
        Case(lambda rows, seed: workloads.embeddings(rows, k=4, seed=seed), 0, 4, 0, 0, NEIGHBORS),
        (250, 500, 1000, 2000, 4000, 8000, 16_000, 32_000),
    ),
    "planted": (_PLANTED, (800, 1600, 3200, 6400, 12_800, 25_600, 51_200, 102_400)),
}


@pytest.mark.parametrize("name", SWITCHES)
def test_where_auto_should_switch(name, gpu, is_rehearsal, seed, benchmark, record):
    """From host data to host labels by n, with the device that "auto" takes and the faster one."""
    case, sizes = SWITCHES[name]

    def compare(rows):
        data, truth = case.generator(rows, seed=seed)
        seconds, scores = {}, {}
        for device in ("cpu", "cuda"):
            runs = [timed_fit(gpu, case, data, device=device) for _ in range(4 - 3 * is_rehearsal)]
            seconds[device] = min(run[0] for run in runs)
            scores[device] = case.score(truth, runs[0][1])
        assert scores["cuda"] == pytest.approx(scores["cpu"], abs=5 * SCORE_SLACK)
        chosen = case.fit(data)[1].device.split(":")[0]
        return {**seconds, "faster": min(seconds, key=seconds.get), "auto": chosen}

    def table():
        return {str(rows): compare(rows) for rows in (sizes[:1] if is_rehearsal else sizes)}

    record(by_rows=benchmark.pedantic(table, rounds=1))


@pytest.fixture(scope="module", params=PEERS)
def peer(request):
    is_rehearsal = request.config.getoption("--rehearse")
    if is_rehearsal and request.param == "cuml":
        pytest.skip("cuML has no rehearsal")
    if find_spec(request.param) is None:
        pytest.skip(f"{request.param} is not installed")
    process = PeerProcess(request.param, "cpu" if is_rehearsal else "cuda")
    yield process
    process.stop()


@pytest.mark.parametrize("name", CASES)
def test_peer(peer, name, gpu, cupy, input_path, ours, request, benchmark, record):
    if name not in ours:
        pytest.skip("There is no right answer of our own to compare with")
    case, (seconds, score) = CASES[name], ours[name]
    gc.collect()
    cupy.get_default_memory_pool().free_all_blocks()
    # A peer that is stopped has then still shown whether the target ratio is met.
    cap = max(request.config.getoption("--peer-seconds"), case.target_ratio * seconds)
    least_score = min(case.least_score, score - SCORE_SLACK)
    figures = benchmark.pedantic(peer.measure, (name, input_path, least_score, cap), rounds=1)
    record(**figures, target_ratio=case.target_ratio)
    if "over_seconds" in figures:
        record(least_ratio=cap / seconds)
    elif figures.get("right"):
        record(ratio=figures["seconds"] / seconds)
        assert score >= min(case.least_score, figures["score"] - SCORE_SLACK)
