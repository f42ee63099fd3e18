"""The kd-tree: one launch to build each level, and the search."""

from itertools import product
from typing import Any

import numpy as np

from ...protocol import LEAF_ROWS, Array, KdTree, Norm
from ..launch import FLOATS, Kernel, ceil_div
from ..runtime import cp
from ..turns import launch_in_turns
from .heaps import heap_cache_bytes

_SPLIT_LEVEL = Kernel("search_tree.cu", "split_level", FLOATS)
_WALK_TREE = Kernel("search_tree.cu", "walk_tree", product(FLOATS, (False, True)))

_WALK_THREADS = 128
# Differences a second on one multiprocessor of a modest card, by the size of a value.
_RATES = {4: 3e10, 8: 1e9}


def walk_turns(tree: KdTree, threads: int, found: int = 0) -> dict[str, Any]:
    """The options of `launch_in_turns` for a walk in which each thread finds this many points."""
    rows, columns = tree.points.shape
    met = min(rows, (found + LEAF_ROWS) * 2.0 ** min(columns, 30))
    seconds = threads * met * columns / _RATES[tree.points.itemsize]
    return {"block_seconds": seconds, "together": 12}  # several waves, since walks differ in length


def build_tree(points: Array) -> KdTree:
    rows, columns = points.shape
    height = (ceil_div(rows, LEAF_ROWS) - 1).bit_length()
    low = cp.full((2 << height, columns), np.inf, points.dtype)
    high = cp.full((2 << height, columns), -np.inf, points.dtype)
    first = cp.full(2 << height, 2**31 - 1, np.int32)
    ids = cp.arange(rows, dtype=np.int32)
    keys = cp.empty(rows, np.int64)
    for level in range(height + 1):
        span = LEAF_ROWS << (height - level)
        threads = min(max(span // 8, 32), 1024)
        arguments = points, rows, columns, 1 << level, span, ids, keys, low, high, first
        _SPLIT_LEVEL[points.dtype](ceil_div(rows, span), threads, *arguments, shared=16 * threads)
    del keys, arguments
    return KdTree(cp.take(points, ids, axis=0), ids, low, high, first)


def search_tree(
    tree: KdTree, queries: Array, exclude: Array, k: int, norm: Norm
) -> tuple[Array, Array]:
    count = len(queries)
    keys = cp.empty((count, k), np.int64)
    work = cp.empty(ceil_div(count, LEAF_ROWS), np.int32)
    cache = heap_cache_bytes(k, _WALK_THREADS)
    launch_in_turns(
        _WALK_TREE[tree.points.dtype, norm == "manhattan"],
        ceil_div(count, _WALK_THREADS),
        _WALK_THREADS,
        *(tree.points, tree.ids, *tree.points.shape),
        *(tree.low, tree.high, tree.first, len(tree.first) // 2),
        *(cp.ascontiguousarray(queries.T), exclude, count),
        *(keys, k, cache > 0, work),
        **walk_turns(tree, _WALK_THREADS, k),
        shared=cache,
    )
    return keys, work
