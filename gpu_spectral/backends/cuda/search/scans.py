"""Scans by half-precision dot products, on tensor cores where those pass a check."""

import math
import warnings
from functools import cache
from typing import NamedTuple

import numpy as np

from ...protocol import NO_NEIGHBOR, Array
from ..launch import Kernel, ceil_div
from ..runtime import cp, device_limits, free_bytes, require_bytes
from ..turns import TURN_SECONDS, launch_in_turns
from .heaps import KEY_BYTES, as_heaps, heap_cache_bytes

_TO_HALVES = Kernel("search_scan.cu", "to_halves")
_SCAN_PARTS = Kernel("search_scan.cu", "scan_parts", (True, False))
_MERGE_PARTS = Kernel("search_scan.cu", "merge_parts")
_GROUP_PROBES = Kernel("search_scan.cu", "group_probes")
_SCAN_ROUND = Kernel("search_scan.cu", "scan_round", (True, False))

_TILE = 128
_STEP_COLUMNS = 32
_BLOCKS_PER_MULTIPROCESSOR = 2
_LEAST_PART_TILES = 8
_THREADS = 256
# Multiply-adds a second on one multiprocessor of a modest card, with tensor cores and without.
_RATES = {True: 5e11, False: 5e10}


class _HalfRows(NamedTuple):
    pairs: Array  # uint32, two halves each
    norms: Array

    @property
    def steps(self) -> int:
        return int(2 * self.pairs.shape[1] // _STEP_COLUMNS)


def scan_error(columns: int) -> float:
    """The terms are shares of S = ‖x‖² + ‖y‖², which is at least twice the sum of |xᵢ·yᵢ|."""
    # Each factor of a product is rounded to 11 bits. The products themselves are exact.
    halves = 2 * 2.0**-11 + 2.0**-22
    # A tensor core aligns its terms with the largest, keeps at least 24 bits of each, and truncates
    # the sum too. It adds at least four products at once: six truncations for four columns.
    sums = 1.5 * ceil_div(columns, _STEP_COLUMNS) * _STEP_COLUMNS * 2.0**-23
    # After scaling, only entries under δ = 2⁻²⁸ are subnormal. Even if they were flushed, the error
    # 2δ·√d·(‖x‖ + ‖y‖) would be under 2⁻²⁰·√d·(S + 2⁻¹⁵), which leaves room for float32's flushes.
    subnormals = 2.0**-20 * math.sqrt(columns)
    # The two norms are rounded once each, and two more roundings join them with the product.
    joining = 5 * 2.0**-24
    # The exponential covers the errors of errors.
    return math.expm1(halves + sums + subnormals + joining)


def scan_all(points: Array, queries: Array | None, k: int) -> Array:
    return _scan_all(points, queries, k, _tensor_cores_work(cp.cuda.runtime.getDevice()))


def scan_cells(points: Array, starts: Array, probes: Array, keys: Array) -> Array:
    """In round r each point visits its r-th cell, so a launch needs no lock and no merge."""
    scan_round = _SCAN_ROUND[_tensor_cores_work(cp.cuda.runtime.getDevice())]
    (count, width), cells, k = probes.shape, len(starts) - 1, keys.shape[1]
    if width == 0:
        return keys.copy()
    round_bytes = 4 * count + 32 * cells
    require_bytes(_half_bytes(points) + keys.nbytes + round_bytes, "The search among cells")
    rows, merged = _to_halves(points), as_heaps(keys)
    shared = heap_cache_bytes(k, _TILE)
    most_tiles = count // _TILE + min(cells, count)
    batch = max(1, free_bytes() // 4 // round_bytes)
    for first in range(0, width, batch):
        rounds = min(batch, width - first)
        groups = _group_probes(probes, cells, first, rounds)
        for turn in range(rounds):
            is_last = first + turn == width - 1
            arguments = *rows, rows.steps, starts, cells, turn, *groups, keys, merged, k
            scan_round(most_tiles, _TILE, *arguments, shared > 0, is_last, shared=shared)
        del groups, arguments
    return merged


def _group_probes(probes: Array, cells: int, first: int, rounds: int) -> tuple[Array, Array, Array]:
    """The points sorted by round and cell, and each such group's end in points and in tiles."""
    grid = ceil_div(len(probes) * rounds, _THREADS)
    counts = cp.zeros(rounds * cells, np.int32)
    arguments = probes, *probes.shape, first, rounds, cells, counts
    _GROUP_PROBES(grid, _THREADS, *arguments, None, None)
    ends = cp.cumsum(counts, dtype=np.int64)
    tile_ends = cp.cumsum((counts + (_TILE - 1)) // _TILE, dtype=np.int64)
    visitors = cp.empty(len(probes) * rounds, np.int32)
    _GROUP_PROBES(grid, _THREADS, *arguments, ends, visitors)
    return visitors, ends, tile_ends


def _half_bytes(rows: Array) -> int:
    return len(rows) * (2 * _STEP_COLUMNS * ceil_div(rows.shape[1], _STEP_COLUMNS) + 4)


def _to_halves(rows: Array) -> _HalfRows:
    count, columns = rows.shape
    steps = ceil_div(columns, _STEP_COLUMNS)
    pairs = cp.empty((count, steps * _STEP_COLUMNS // 2), np.uint32)
    halves = _HalfRows(pairs, cp.empty(count, np.float32))
    _TO_HALVES(ceil_div(32 * count, _THREADS), _THREADS, rows, count, columns, steps, *halves)
    return halves


def _scan_all(points: Array, queries: Array | None, k: int, tensor: bool) -> Array:
    count = len(points if queries is None else queries)
    if count == 0 or len(points) == 0:
        return cp.full((count, k), NO_NEIGHBOR, np.int64)
    half_bytes = _half_bytes(points) + (0 if queries is None else _half_bytes(queries))
    require_bytes(half_bytes + count * k * KEY_BYTES, "The neighbour search")
    keys = cp.full((count, k), NO_NEIGHBOR, np.int64)
    rows = _to_halves(points)
    query_rows = rows if queries is None else _to_halves(queries)
    tile_seconds = _TILE * len(points) * (rows.steps + 1) * _STEP_COLUMNS / _RATES[tensor]
    least_parts = math.ceil(_BLOCKS_PER_MULTIPROCESSOR * tile_seconds / TURN_SECONDS)
    parts = _count_parts(len(points), count, rows.steps, k, least_parts)
    partial = keys if parts == 1 else cp.full((count, parts, k), NO_NEIGHBOR, np.int64)
    shared = heap_cache_bytes(k, _TILE)
    launch_in_turns(
        _SCAN_PARTS[tensor],
        ceil_div(count, _TILE) * parts,
        _TILE,
        *(*rows, len(points), *query_rows, count, rows.steps),
        *(parts, queries is None, partial, k, shared > 0),
        block_seconds=tile_seconds / parts,
        together=_BLOCKS_PER_MULTIPROCESSOR,
        shared=shared,
    )
    if parts > 1:
        grid = ceil_div(partial.size, _THREADS)
        _MERGE_PARTS(grid, _THREADS, partial, partial.size, parts, k, keys)
    return keys


def _count_parts(points: int, queries: int, steps: int, k: int, least: int = 1) -> int:
    """How many blocks share the points for each tile of queries. No result depends on it.

    More parts fill the device, and keep the queries in use within the L2 cache. But each part
    selects k keys from nothing, and stores them. There are `least`, if there is room for them.
    """
    limits = device_limits()
    resident = _BLOCKS_PER_MULTIPROCESSOR * limits.multiprocessors
    point_tiles, query_tiles = ceil_div(points, _TILE), ceil_div(queries, _TILE)
    affordable = free_bytes() // 4 // (queries * k * KEY_BYTES)
    most = max(1, min(point_tiles // _LEAST_PART_TILES, max(resident, least), affordable))
    parts = np.arange(min(least, most), most + 1)
    # Costs are in steps. A tile's filter is worth about one, and a heap insertion half of one.
    insertions = k * (1 + np.log1p(points / parts / k))
    block_cost = np.ceil(point_tiles / parts) * (steps + 1) + insertions / 2
    query_bytes = np.minimum(query_tiles, resident / parts) * _TILE * steps * _STEP_COLUMNS * 2
    misses = np.where(query_bytes > limits.l2_bytes / 3, 1.5, 1)
    return int(parts[np.argmin(np.ceil(query_tiles * parts / resident) * block_cost * misses)])


@cache
def _tensor_cores_work(device: int) -> bool:
    """Whether the current device's tensor cores lay out and sum their products as documented."""
    # Small integers, for which every step of a scan is exact.
    whole = np.random.default_rng(0).integers(-127, 128, (_TILE + 32, 40))
    points, queries = whole[:_TILE] / 64, whole[_TILE:] / 64
    table = ((queries[:, None] - points) ** 2).sum(axis=2).astype(np.float32)
    expected = cp.asarray(np.sort(table.view(np.int32).astype(np.int64) << 32 | np.arange(_TILE)))
    inputs = cp.asarray(points.astype(np.float32)), cp.asarray(queries.astype(np.float32))
    if bool((_scan_all(*inputs, _TILE, True) == expected).all()):
        return True
    if not bool((_scan_all(*inputs, _TILE, False) == expected).all()):
        raise RuntimeError(
            f"The neighbour search gives wrong distances on cuda:{device}, with and without tensor "
            "cores. Pass device='cpu', and please report this with the name of the GPU."
        )
    warnings.warn(
        f"The tensor cores of cuda:{device} failed their check, so the neighbour search uses plain "
        "arithmetic, which is as accurate but slower. Please report this with the name of the GPU.",
        RuntimeWarning,
        stacklevel=2,
    )
    return False
