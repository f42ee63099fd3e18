"""Grouping a graph's nodes: connected components, and patches for coarsening."""

import numpy as np

from ...protocol import Array, Csr
from ..jit import inline, kernel
from ..simd import at
from .entries import over_rows


@inline
def _root(parents: Array, node: int) -> int:
    while at(parents, node) != node:
        above = at(parents, at(parents, node))
        parents[np.uint64(node)] = above
        node = above
    return node


@inline
def _join(parents: Array, root: int, node: int) -> tuple[int, int]:
    """Join a node's tree to `root`'s under the lower root; also 1 if they were apart."""
    other = _root(parents, node)
    parents[np.uint64(max(root, other))] = min(root, other)
    return min(root, other), other != root


@inline
def _flatten(parents: Array) -> None:
    for node in range(len(parents)):
        parents[node] = at(parents, parents[node])


@kernel
def _join_entries(indptr: Array, indices: Array, data: Array, parents: Array) -> None:
    trees = len(parents)
    # Two edges a node join nearly everything, so the full pass is often not needed.
    for most in (2, len(indices)):
        for row in range(len(parents)):
            if trees == 1:
                break
            root = _root(parents, row)
            for entry in range(indptr[row], min(indptr[row + 1], indptr[row] + most)):
                column = np.int64(at(indices, entry))
                if at(parents, column) != root and at(data, entry) != 0:
                    root, joined = _join(parents, root, column)
                    trees -= joined
        _flatten(parents)


def components(matrix: Csr) -> Array:
    parents = np.arange(matrix.shape[0], dtype=np.int32)
    _join_entries(matrix.indptr, matrix.indices, matrix.data, parents)
    return parents


@kernel
def _join_dense(matrix: Array, parents: Array) -> None:
    trees = len(parents)
    for row in range(len(parents)):
        if trees == 1:
            break
        root = _root(parents, row)
        for column in range(len(parents)):
            if at(parents, column) != root and matrix[row, column] != 0:
                root, joined = _join(parents, root, column)
                trees -= joined
    _flatten(parents)


def dense_components(matrix: Array) -> Array:
    parents = np.arange(len(matrix), dtype=np.int32)
    _join_dense(matrix, parents)
    return parents


@kernel
def _thresholds(
    start: int, stop: int, indptr: Array, indices: Array, data: Array, strength: float, out: Array
) -> None:
    for row in range(start, stop):
        largest = 0.0
        for entry in range(indptr[row], indptr[row + 1]):
            largest = max(largest, abs(at(data, entry)) if at(indices, entry) != row else 0.0)
        out[row] = max(strength * largest, 5e-324)


@kernel
def _grow_patches(
    indptr: Array, indices: Array, data: Array, thresholds: Array, roots: Array
) -> None:
    for row in range(len(roots)):
        if roots[row] >= 0:
            continue
        free = 0
        for entry in range(indptr[row], indptr[row + 1]):
            column, size = at(indices, entry), abs(at(data, entry))
            if column != row and size >= max(thresholds[row], at(thresholds, column)):
                if at(roots, column) >= 0:
                    free = 0
                    break
                free += 1
        if free:
            roots[row] = row
            for entry in range(indptr[row], indptr[row + 1]):
                column = at(indices, entry)
                if abs(at(data, entry)) >= max(thresholds[row], at(thresholds, column)):
                    roots[column] = row


@kernel
def _attach(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    data: Array,
    thresholds: Array,
    placed: Array,
    roots: Array,
) -> None:
    for row in range(start, stop):
        root, best = placed[row], 0.0
        if root < 0:
            root = row
            for entry in range(indptr[row], indptr[row + 1]):
                theirs, size = at(placed, at(indices, entry)), abs(at(data, entry))
                if theirs >= 0 and size >= thresholds[row] and size > best:
                    root, best = theirs, size
        roots[row] = root


def aggregate(matrix: Csr, strength: float) -> Array:
    thresholds = np.empty(matrix.shape[0])
    over_rows(_thresholds, matrix, float(strength), thresholds)
    placed = np.full(matrix.shape[0], -1, np.int32)
    _grow_patches(matrix.indptr, matrix.indices, matrix.data, thresholds, placed)
    roots = np.empty_like(placed)
    over_rows(_attach, matrix, thresholds, placed, roots)
    return roots
