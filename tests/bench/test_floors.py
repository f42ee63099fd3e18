"""The cost model agrees with the emulated CUDA backend, and with sums done by hand."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from bench.floors.ceilings import CALL_SECONDS, H100, Work
from bench.floors.costs import Costs
from bench.floors.estimate import estimate
from bench.floors.recording import intercepting
from bench.gpu.cases import CASES
from bench.gpu.inputs import to_cupy
from gpu_spectral.backends import CPU, Csr, get_backend
from tests.test_device_counts import EMULATED

PATHS = {**EMULATED, "multilevel": (replace(CASES["blobs-1m"], k=4), 1500, None)}


@pytest.mark.parametrize("name", ["approximate", "gaussian", "table", "multilevel"])
def test_modelled_counts_are_the_emulators(emulator, name):
    case, rows, _ = PATHS[name]
    data, gpu = to_cupy(case.generator(rows, seed=0)[0]), get_backend("cuda:0")
    gpu.search.scan_all(gpu.xp.ones((2, 2), "float32"), None, 1)  # its first call tests the card
    costs, seen, modelled = Costs(gpu, 2**20), Counter(), Counter()

    def compare(group, name, primitive, /, *arguments, **keywords):
        emulator.reset_counts()
        result = primitive(*arguments, **keywords)
        seen[group, name, "calls"] += emulator.counts.calls.total()
        seen[group, name, "waits"] += emulator.counts.waits.total()
        work = costs.of(group, name, result, *arguments, **keywords)
        modelled[group, name, "calls"] += work.calls
        modelled[group, name, "waits"] += work.waits
        return result

    with intercepting(gpu, compare):
        case.fit(data, **({"eigen_solver": "amg"} if name == "multilevel" else {}))
    assert seen.total() > 100
    # A few launches depend on the card's size, or on how the rounds of an aggregation fall.
    wrong = {
        key: (n, modelled[key]) for key, n in seen.items() if abs(modelled[key] - n) > max(1, n / 4)
    }
    assert wrong == {}


def test_the_scarcest_resource_sets_the_time():
    assert H100.seconds(Work(memory=6e12, single=67e12)) == pytest.approx(2)
    assert H100.seconds(Work(memory=6e12, half=2400e12)) == pytest.approx(3)


def test_a_scattered_product_pays_for_its_gathers():
    rows, width = 100_000, 16
    block, ones = np.ones((rows, width), np.float32), np.ones(rows, np.float32)
    own = np.arange(rows, dtype=np.int32)

    def moved(columns):
        matrix = Csr(np.arange(rows + 1), columns, ones, (rows, rows))
        return Costs(CPU, 2**14).of("graphs", "multiply", block, matrix, block).memory

    once = rows * (8 + 4 + 4 + 2 * 4 * width)
    assert moved(own) == pytest.approx(once, rel=1e-4)
    scattered = np.random.default_rng(0).permutation(own)
    assert moved(scattered) == pytest.approx(once + rows * 4 * width, rel=0.01)


def test_a_floor_grows_with_the_rows_that_were_not_run(emulator):
    small, large = (estimate(replace(CASES["planted-10m"], rows=n), 3200) for n in (3200, 32_000))
    assert large.calls == small.calls
    assert large.work.single == pytest.approx(10 * small.work.single)
    launching = small.calls.total() * CALL_SECONDS
    assert large.seconds - launching == pytest.approx(10 * (small.seconds - launching))
    assert small.kernel_seconds["array code"] > 0
