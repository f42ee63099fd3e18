"""What only the CUDA search has: its check of the tensor cores, its counts, and short memory."""

import numpy as np
import pytest

from gpu_spectral.backends.cuda import turns
from gpu_spectral.backends.cuda.search import scans
from gpu_spectral.backends.protocol import NO_NEIGHBOR
from tests.backends.search_reference import distances, lattice, least_keys, random_cells


@pytest.fixture
def device(cupy):
    return "cuda"


@pytest.fixture
def unchecked():
    scans._tensor_cores_work.cache_clear()
    yield
    scans._tensor_cores_work.cache_clear()


def with_swapped_queries(scan):
    """A kernel that acts as if the tensor cores put their rows in other lanes."""

    def launch(grid, block, points, norms, count, queries, *rest, shared):
        scan(grid, block, points, norms, count, queries[::-1].copy(), *rest, shared=shared)

    return launch


def test_tensor_cores_pass_their_check(backend, unchecked):
    assert scans._tensor_cores_work(0)


def test_wrong_tensor_cores_are_replaced_by_plain_arithmetic(backend, unchecked, monkeypatch):
    kernels = {True: with_swapped_queries(scans._SCAN_PARTS[True]), False: scans._SCAN_PARTS[False]}
    monkeypatch.setattr(scans, "_SCAN_PARTS", kernels)
    monkeypatch.setattr(scans, "_SCAN_ROUND", {False: scans._SCAN_ROUND[False]})
    points = lattice(140, 35)
    table = distances(points, points)
    with pytest.warns(RuntimeWarning, match="tensor cores of cuda:0 failed their check"):
        keys = backend.search.scan_all(backend.to_device(points), None, 7)
    np.testing.assert_array_equal(
        backend.to_host(keys), least_keys(table, 7, ~np.eye(140, dtype=bool))
    )

    starts, probes, allowed = random_cells([70, 40, 30], 2)
    arrays = points, starts, probes, np.full((140, 7), NO_NEIGHBOR)
    keys = backend.search.scan_cells(*map(backend.to_device, arrays))
    np.testing.assert_array_equal(backend.to_host(keys), least_keys(table, 7, allowed))


def test_a_scan_that_is_wrong_either_way_is_refused(backend, unchecked, monkeypatch):
    kernels = {tensor: with_swapped_queries(scans._SCAN_PARTS[tensor]) for tensor in (True, False)}
    monkeypatch.setattr(scans, "_SCAN_PARTS", kernels)
    with pytest.raises(RuntimeError, match="wrong distances on cuda:0"):
        backend.search.scan_all(backend.to_device(lattice(5, 2)), None, 2)


def test_few_queries_fill_a_large_device(backend, monkeypatch):
    limits = scans.device_limits()._replace(multiprocessors=132)
    monkeypatch.setattr(scans, "device_limits", lambda: limits)
    assert 4 * scans._count_parts(10**6, 4 * 128, steps=4, k=16) >= 132


def test_no_tie_is_lost_to_the_rounding_of_the_filter(backend):
    """From far away, unequal scores round to equal distances, and lower rows may come later."""
    points = np.random.default_rng(0).normal(size=(200, 4)).astype(np.float32)
    points[:160] *= 1e-7
    points = backend.to_device(points / 4)
    probes = np.tile(np.int32([1, 0]), (200, 1))
    arrays = map(
        backend.to_device, (np.array([0, 60, 200]), probes, np.full((200, 30), NO_NEIGHBOR))
    )
    found = backend.to_host(backend.search.scan_cells(points, *arrays))
    np.testing.assert_array_equal(found, backend.to_host(backend.search.scan_all(points, None, 30)))


def test_searches_never_wait_for_the_device(backend, emulator):
    search, points = backend.search, backend.to_device(lattice(300, 5))
    starts, probes, _ = random_cells([10] * 30, 3)
    starts, probes = backend.to_device(starts), backend.to_device(probes)
    search.scan_all(points[:1], None, 1)  # checks the tensor cores, once
    emulator.reset_counts()
    tree = search.build_tree(points)
    search.search_tree(tree, tree.points, tree.ids, 4, "manhattan")
    keys = search.scan_cells(points, starts, probes, search.scan_all(points, None, 4))
    search.rerank(points, points, keys.astype(np.int32), 3, "sqeuclidean")
    assert not emulator.counts.waits
    assert emulator.counts.calls.total() < 40


def test_long_searches_are_split_into_launches_with_few_waits(backend, emulator, monkeypatch):
    search, rows = backend.search, lattice(3300, 2)
    tree = search.build_tree(backend.to_device(rows, "float64"))
    points, limits = backend.to_device(rows), backend.xp.full(len(rows), 0.02)
    searches = {
        "scan_parts": lambda: search.scan_all(points[:40], points, 3),
        "walk_tree": lambda: search.search_tree(tree, tree.points, tree.ids, 2, "manhattan")[0],
        "within": lambda: backend.pairs.count_within(tree, None, limits, "manhattan"),
    }
    expected = {name: backend.to_host(run()) for name, run in searches.items()}
    monkeypatch.setattr(turns, "TURN_SECONDS", 0)
    limited = turns.device_limits()._replace(multiprocessors=1)
    monkeypatch.setattr(turns, "device_limits", lambda: limited)
    for (name, run), launches in zip(searches.items(), (13, 3, 2), strict=True):
        emulator.reset_counts()
        found, calls = run(), emulator.counts.calls
        assert sum(calls[call] for call in calls if call.startswith(name)) == launches
        assert emulator.counts.waits.total() == (launches - 1) // 4
        np.testing.assert_array_equal(backend.to_host(found), expected[name])


def test_scan_all_takes_fewer_parts_when_memory_is_short(backend, emulator):
    points, queries = np.split(np.random.default_rng(0).random((4200, 8), np.float32), [4100])
    arrays = backend.to_device(points), backend.to_device(queries)
    expected = backend.to_host(backend.search.scan_all(*arrays, 50))
    assert emulator.counts.calls["merge_parts"] == 1
    emulator.leave_free(4200 * 68 + 100 * 50 * 8 + 4096)  # the halves and the result
    np.testing.assert_array_equal(backend.to_host(backend.search.scan_all(*arrays, 50)), expected)
    emulator.leave_free(100_000)
    with pytest.raises(MemoryError, match=r"neighbour search needs 0\.3 MiB"):
        backend.search.scan_all(*arrays, 50)


def test_scan_cells_takes_fewer_rounds_when_memory_is_short(backend, emulator):
    points = np.random.default_rng(0).random((400, 8), np.float32)
    starts, probes, _ = random_cells([40] * 10, 7)
    arrays = list(map(backend.to_device, (points, starts, probes, np.full((400, 4), NO_NEIGHBOR))))
    expected = backend.to_host(backend.search.scan_cells(*arrays))
    emulator.leave_free(400 * (68 + 4 * 8) + 10_000)  # less than all the rounds' lists
    np.testing.assert_array_equal(backend.to_host(backend.search.scan_cells(*arrays)), expected)


def test_rerank_takes_fewer_warps_when_memory_is_short(backend, emulator):
    points = lattice(60, 4)
    candidates = np.tile(np.arange(60, dtype=np.int32), (60, 1))
    arrays = list(map(backend.to_device, (points, points, candidates)))
    emulator.leave_free(20_000)
    found, _ = backend.search.rerank(*arrays, 3, "sqeuclidean")
    np.testing.assert_array_equal(backend.to_host(found), np.sort(distances(points, points))[:, :3])


def test_results_do_not_depend_on_the_order_of_threads(backend, emulator):
    points = np.random.default_rng(0).random((300, 20), np.float32)
    starts, probes, allowed = random_cells([150, 100, 50], 2)
    earlier = least_keys(distances(points, points), 6, allowed)
    arrays = list(map(backend.to_device, (points, starts, probes, earlier)))
    results = []
    for emulator.backwards in (False, True):
        keys = backend.search.scan_cells(*arrays), backend.search.scan_all(arrays[0], None, 6)
        results.append([backend.to_host(part) for part in keys])
    np.testing.assert_array_equal(*results)
