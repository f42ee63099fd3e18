"""Distances from differences, which do not cancel."""

from typing import Any

import numpy as np

from ...protocol import LEAF_ROWS, Array, Csr, Norm
from .. import memory, threads
from ..jit import inline, kernel, reordering_kernel
from ..simd import (
    TILE,
    X16,
    X32,
    absolute,
    at,
    fence,
    fma,
    load,
    prefetch,
    splat,
    store,
    total,
    zeros,
)
from .keys import insert, key_of, padded_lists

_BAND_ROWS = 128
_PACKED_BYTES = 2**18


def by_cells(points: Array) -> Array:
    """(cells, d, `LEAF_ROWS`): each cell transposed, the last one filled up with its last row."""
    rows, columns = points.shape
    whole = rows // LEAF_ROWS
    cells = memory.empty((-(-rows // LEAF_ROWS), columns, LEAF_ROWS), points.dtype)
    cells[:whole] = points[: whole * LEAF_ROWS].reshape(whole, LEAF_ROWS, columns).swapaxes(1, 2)
    if whole < len(cells):
        cells[whole] = points[np.minimum(whole * LEAF_ROWS + np.arange(LEAF_ROWS), rows - 1)].T
    return cells


@inline
def add_gap(gap: Any, summed: Any, manhattan: bool) -> Any:
    return summed + absolute(gap) if manhattan else fma(gap, gap, summed)


@inline
def to_cell(queries: Array, a: int, b: int, cells: Array, cell: int, manhattan: bool) -> Any:
    """The distances from two queries to the rows of a cell; one alone leaves the units idle."""
    columns = queries.shape[1]
    from_a = from_b = zeros(cells, X32)
    for j in range(columns):
        values = load(cells, (cell * columns + j) * LEAF_ROWS, X32)
        from_a = add_gap(values - splat(at(queries, a * columns + j), X32), from_a, manhattan)
        from_b = add_gap(values - splat(at(queries, b * columns + j), X32), from_b, manhattan)
        fence()
    return from_a, from_b


@inline
def _four_to_cell(queries: Array, rows: Any, cells: Array, cell: int, manhattan: bool) -> Any:
    if len(TILE) < LEAF_ROWS:  # narrow registers hold only two rows' sums
        upper = to_cell(queries, rows[0], rows[1], cells, cell, manhattan)
        return upper + to_cell(queries, rows[2], rows[3], cells, cell, manhattan)
    columns = queries.shape[1]
    a = b = c = d = zeros(cells, X32)
    for j in range(columns):
        values = load(cells, (cell * columns + j) * LEAF_ROWS, X32)
        a = add_gap(values - splat(at(queries, rows[0] * columns + j), X32), a, manhattan)
        b = add_gap(values - splat(at(queries, rows[1] * columns + j), X32), b, manhattan)
        c = add_gap(values - splat(at(queries, rows[2] * columns + j), X32), c, manhattan)
        d = add_gap(values - splat(at(queries, rows[3] * columns + j), X32), d, manhattan)
    return a, b, c, d


@kernel
def _pairwise(
    start: int, stop: int, left: Array, right: Array, stretch: int, manhattan: bool, out: Array
) -> None:
    """Each item is a band of `left` against a stretch of `right`, transposed into the cache."""
    width, columns = right.shape
    bands = (len(left) + _BAND_ROWS - 1) // _BAND_ROWS
    cells = np.zeros((stretch // LEAF_ROWS, columns, LEAF_ROWS), out.dtype)
    spill = np.empty(LEAF_ROWS, out.dtype)
    for item in range(start, stop):
        origin, top = item // bands * stretch, item % bands * _BAND_ROWS
        count, last = min(stretch, width - origin), min(top + _BAND_ROWS, len(left)) - 1
        for i in range(count if top == 0 or item == start else 0):
            cell, lane = np.uint64(i // LEAF_ROWS), np.uint64(i % LEAF_ROWS)
            for j in range(columns):
                cells[cell, j, lane] = at(right, (origin + i) * columns + j)
        for row in range(top, last + 1, 4):
            rows = row, min(row + 1, last), min(row + 2, last), min(row + 3, last)
            for done in range(0, count, LEAF_ROWS):
                found = _four_to_cell(left, rows, cells, done // LEAF_ROWS, manhattan)
                for r in range(4):
                    if done + LEAF_ROWS <= count:
                        store(out, rows[r] * width + origin + done, found[r])
                    else:
                        store(spill, 0, found[r])
                        for j in range(count - done):
                            out[rows[r], origin + done + j] = spill[j]


def pairwise(left: Array, right: Array, norm: Norm) -> Array:
    out = np.empty((len(left), len(right)), left.dtype)
    stretch = LEAF_ROWS * max(
        1, min(64, _PACKED_BYTES // (LEAF_ROWS * right.shape[1] * right.itemsize))
    )
    items = -(-len(left) // _BAND_ROWS) * -(-len(right) // stretch)
    work = out.size * (1 + left.shape[1] / 32)
    threads.run(_pairwise, items, work, left, right, stretch, norm == "manhattan", out)
    return out


@inline
def _request_row(points: Array, row: int) -> None:
    columns = points.shape[1]
    for j in range(0, min(columns, 128), 16):
        prefetch(points, row * columns + j)


@reordering_kernel
def _rerank(
    start: int,
    stop: int,
    points: Array,
    queries: Array,
    candidates: Array,
    manhattan: bool,
    distances: Array,
    rows: Array,
) -> None:
    k = rows.shape[1]
    for i in range(start, stop):
        query, kept = queries[i], 0
        for c in range(candidates.shape[1]):
            _request_row(points, max(0, candidates[min(i + 1, stop - 1), c]))
            row = candidates[i, c]
            if row < 0:
                continue
            point, distance = points[row], 0.0
            for j in range(len(point)):
                gap = np.float64(point[j]) - np.float64(query[j])
                distance += abs(gap) if manhattan else gap * gap
            slot = kept
            while slot > 0 and (
                distances[i, slot - 1] > distance
                or (distances[i, slot - 1] == distance and rows[i, slot - 1] > row)
            ):
                if slot < k:
                    distances[i, slot], rows[i, slot] = distances[i, slot - 1], rows[i, slot - 1]
                slot -= 1
            if slot < k:
                distances[i, slot], rows[i, slot] = distance, row
            kept = min(kept + 1, k)


def rerank(
    points: Array, queries: Array, candidates: Array, k: int, norm: Norm
) -> tuple[Array, Array]:
    distances = np.full((len(queries), k), np.inf)
    rows = np.full((len(queries), k), -1, np.int32)
    work = candidates.size * (10 + points.shape[1] / 4)
    arguments = points, queries, candidates, norm == "manhattan", distances, rows
    threads.run(_rerank, len(queries), work, *arguments)
    return distances, rows


@inline
def _squared_distance(points: Array, a: int, b: int) -> float:
    columns = points.shape[1]
    whole = columns - columns % 16
    summed = zeros(points, X16)
    for j in range(0, whole, 16):
        gap = load(points, a * columns + j, X16) - load(points, b * columns + j, X16)
        summed = fma(gap, gap, summed)
    distance = total(summed)
    for j in range(whole, columns):
        rest = at(points, a * columns + j) - at(points, b * columns + j)
        distance += rest * rest
    return distance


@kernel
def _explore(
    start: int,
    stop: int,
    points: Array,
    indptr: Array,
    indices: Array,
    width: int,
    k: int,
    lists: Array,
) -> None:
    seen = np.zeros(len(points), np.int32)
    fresh = np.empty(width * (width + 1) + 1, np.int32)
    for i in range(start, stop):
        seen[i] = i + 1
        for slot in range(k):
            known = lists[i, slot] & 0xFFFFFFFF
            if known < len(points):
                seen[known] = i + 1
        count = 0
        links = min(indptr[i + 1] - indptr[i], width)
        for hop in range(-1, links):
            via = i if hop < 0 else at(indices, indptr[i] + hop)
            for entry in range(at(indptr, via), min(at(indptr, via + 1), at(indptr, via) + width)):
                row = np.uint64(at(indices, entry))
                fresh[np.uint64(count)] = row
                count += seen[row] != i + 1
                seen[row] = i + 1
        for c in range(count):
            _request_row(points, at(fresh, min(c + 6, count - 1)))
            key = key_of(_squared_distance(points, i, at(fresh, c)), at(fresh, c))
            if key < lists[i, k - 1]:
                insert(lists, i, key)


def explore(points: Array, keys: Array, links: Csr, width: int) -> Array:
    lists, k = padded_lists(keys), keys.shape[1]
    work = len(points) * width * width * (2 + points.shape[1] / 16)
    threads.run(_explore, len(points), work, points, links.indptr, links.indices, width, k, lists)
    return np.ascontiguousarray(lists[:, :k])
