"""The search among sparse rows on the CPU."""

from typing import Any

import numpy as np

from ..protocol import Array, Csr, Norm
from . import threads
from .jit import inline, kernel
from .search.keys import blank_lists, distance_of, insert, key_of
from .simd import X8, at, load, lowest_lane, splat, store, zeros

# A query that meets fewer than this share of the points revisits them, and does not scan all.
_FEW = 1 / 16


def _parts(matrix: Csr) -> tuple[Array, Array, Array]:
    return matrix.indptr, matrix.indices, matrix.data


def _terms(queries: Csr, postings: Csr) -> float:
    return float((postings.indptr[1:][queries.indices] - postings.indptr[queries.indices]).sum())


@inline
def _correct(row: int, queries: Any, postings: Any, manhattan: bool, sums: Array) -> int:
    """Add a query's corrections to `sums`, and count them."""
    indptr, columns, values = queries
    starts, points, theirs = postings
    terms = 0
    for entry in range(indptr[row], indptr[row + 1]):
        first, end = at(starts, at(columns, entry)), at(starts, at(columns, entry) + 1)
        value = at(values, entry)
        terms += end - first
        if manhattan:
            for slot in range(first, end):
                other = at(theirs, slot)
                sums[np.uint64(at(points, slot))] += abs(value - other) - abs(value) - abs(other)
        else:
            for slot in range(first, end):
                sums[np.uint64(at(points, slot))] -= 2 * value * at(theirs, slot)
    return terms


@kernel
def _fill(start: int, stop: int, sides: Any, manhattan: bool, out: Array) -> None:
    queries, query_sizes, postings, sizes = sides
    for row in range(start, stop):
        sums = out[row]
        _correct(row, queries, postings, manhattan, sums)
        for point in range(len(sizes)):
            sums[point] = max(sums[point] + sizes[point] + query_sizes[row], 0.0)


def distances(queries: Csr, query_sizes: Array, postings: Csr, sizes: Array, norm: Norm) -> Array:
    out = np.zeros((len(query_sizes), len(sizes)))
    sides = _parts(queries), query_sizes, _parts(postings), sizes
    work = out.size + _terms(queries, postings)
    threads.run(_fill, len(out), work, sides, norm == "manhattan", out)
    return out


@inline
def _offer(lists: Array, row: int, k: int, distance: float, point: int) -> None:
    key = key_of(distance if distance > 0 else 0.0, point)
    if key < lists[row, k - 1]:
        insert(lists, row, key)


@kernel
def _search(
    start: int, stop: int, sides: Any, by_size: Array, k: int, manhattan: bool, lists: Array
) -> None:
    queries, query_sizes, postings, sizes = sides
    (indptr, columns, _), (starts, points, _) = queries, postings
    sums = np.zeros(len(sizes))
    for row in range(start, stop):
        own = query_sizes[row]
        if _correct(row, queries, postings, manhattan, sums) > _FEW * len(sizes):
            limit = np.inf
            for first in range(0, len(sizes), 8):
                found = load(sums, first, X8) + load(sizes, first, X8) + splat(own, X8)
                mask = found < splat(limit, X8)
                while mask:
                    point = first + lowest_lane(mask)
                    _offer(lists, row, k, at(sums, point) + at(sizes, point) + own, point)
                    limit = np.float64(distance_of(lists[row, k - 1]))
                    mask &= mask - 1
                store(sums, first, zeros(sums, X8))
            continue
        # Among the points that the query does not meet, only the k smallest can be near.
        unmet = 0
        for point in by_size:
            if at(sums, point) == 0:
                _offer(lists, row, k, at(sizes, point) + own, point)
                unmet += 1
                if unmet == k:
                    break
        for entry in range(indptr[row], indptr[row + 1]):
            for slot in range(starts[columns[entry]], starts[columns[entry] + 1]):
                point = at(points, slot)
                if at(sums, point) != 0:
                    _offer(lists, row, k, at(sums, point) + at(sizes, point) + own, point)
                    sums[np.uint64(point)] = 0


def nearest(
    queries: Csr, query_sizes: Array, postings: Csr, sizes: Array, k: int, norm: Norm
) -> Array:
    rows, by_size = len(query_sizes), np.argsort(sizes, kind="stable")
    padded = np.r_[sizes, np.full(-len(sizes) % 8, np.inf)]
    lists, sides = blank_lists(rows, k), (_parts(queries), query_sizes, _parts(postings), padded)
    work = 3 * _terms(queries, postings) + 20 * rows * k
    threads.run(_search, rows, work, sides, by_size, k, norm == "manhattan", lists)
    return np.ascontiguousarray(lists[:, :k])


@kernel
def _merge_pairs(
    start: int, stop: int, left: Any, right: Any, pairs: Any, manhattan: bool, out: Array
) -> None:
    for pair in range(start, stop):
        i, i_end = left[0][pairs[0][pair]], left[0][pairs[0][pair] + 1]
        j, j_end = right[0][pairs[1][pair]], right[0][pairs[1][pair] + 1]
        summed = 0.0
        while i < i_end and j < j_end:
            ours, theirs = at(left[1], i), at(right[1], j)
            gap = at(left[2], i) * (ours <= theirs) - at(right[2], j) * (theirs <= ours)
            summed += abs(gap) if manhattan else gap * gap
            i, j = i + (ours <= theirs), j + (theirs <= ours)
        for gap in left[2][i:i_end] if i < i_end else right[2][j:j_end]:
            summed += abs(gap) if manhattan else gap * gap
        out[pair] = summed


def differences(left: Csr, right: Csr, left_rows: Array, right_rows: Array, norm: Norm) -> Array:
    out, pairs = np.empty(len(left_rows)), (left_rows, right_rows)
    work = len(out) * (50 + 2 * left.nnz / left.shape[0] + 2 * right.nnz / right.shape[0])
    threads.run(
        _merge_pairs, len(out), work, _parts(left), _parts(right), pairs, norm == "manhattan", out
    )
    return out
