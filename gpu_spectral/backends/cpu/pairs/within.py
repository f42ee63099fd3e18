"""All points within a distance of each query. A team of runs of queries walks the tree together."""

from typing import Any

import numpy as np

from ...protocol import LEAF_ROWS, Array, KdTree, Norm
from .. import threads
from ..jit import inline, kernel
from ..search.direct import by_cells
from ..search.walk import runs_in_team
from ..simd import X32, absolute, at, load, lowest_lane, maximum, splat, store, zeros

_DEEPEST = 33
_COLUMNS_BETWEEN_CHECKS = 16


@inline
def _add_gap(summed: Any, gap: Any, manhattan: bool) -> Any:
    return summed + (absolute(gap) if manhattan else gap * gap)


@inline
def _to_box(runs: Array, run: int, low: Array, high: Array, node: int, manhattan: bool) -> Any:
    """Each lane's least and greatest distance. Rounding is monotonic, so both hold exactly."""
    columns = low.shape[1]
    near = far = zero = zeros(runs, X32)
    for j in range(columns):
        values = load(runs, (run * columns + j) * LEAF_ROWS, X32)
        below = splat(at(low, node * columns + j), X32) - values
        above = values - splat(at(high, node * columns + j), X32)
        near = _add_gap(near, maximum(maximum(below, above), zero), manhattan)
        far = _add_gap(far, maximum(absolute(below), absolute(above)), manhattan)
    return near, far


@inline
def _to_cell(
    queries: Array, query: int, cells: Array, cell: int, limit: Any, manhattan: bool
) -> Any:
    """The distances to a cell's rows, unfinished once all have reached the limit."""
    columns = queries.shape[1]
    summed = zeros(cells, X32)
    for first in range(0, columns, _COLUMNS_BETWEEN_CHECKS):
        for j in range(first, min(first + _COLUMNS_BETWEEN_CHECKS, columns)):
            values = load(cells, (cell * columns + j) * LEAF_ROWS, X32)
            gap = values - splat(at(queries, query * columns + j), X32)
            summed = _add_gap(summed, gap, manhattan)
        if (summed < limit) == 0:
            break
    return summed


@kernel
def _walk(
    start: int,
    stop: int,
    tree: tuple[Array, Array, Array, Array],
    queries: Array,
    runs: Array,
    is_self: bool,
    team_runs: int,
    limits: Array,
    manhattan: bool,
    slots: Array,
    ids: Array,
    distances: Array,
) -> None:
    """Advance each query's slot by its count, writing to `ids` and `distances` unless empty."""
    cells, point_ids, low, high = tree
    first_cell, found = len(low) // 2, np.empty(LEAF_ROWS)
    stack = np.empty((_DEEPEST, 3), np.int64)  # a node, its cells, and a mask of the team's runs
    lanes = np.empty((_DEEPEST, team_runs), np.int64)  # each run's active queries, by level
    for leader in range(start * team_runs, stop * team_runs, team_runs):
        size, depth = min(team_runs, len(runs) - leader), 1
        stack[0, 0], stack[0, 1], stack[0, 2] = 1, first_cell, (1 << size) - 1
        lanes[lowest_lane(first_cell) + 1] = (1 << LEAF_ROWS) - 1
        while depth:  # each node is pushed at most once
            depth -= 1
            node, span, waiting = stack[depth, 0], stack[depth, 1], stack[depth, 2]
            first, level, going_on = (node * span - first_cell) * LEAF_ROWS, lowest_lane(span), 0
            rows = min(span * LEAF_ROWS, len(point_ids) - first)
            while waiting:
                member = lowest_lane(waiting)
                waiting &= waiting - 1
                base = (leader + member) * LEAF_ROWS
                if is_self and first + rows <= base:
                    break
                holds_run, own_limits = is_self and first <= base, load(limits, base, X32)
                near, far = _to_box(runs, leader + member, low, high, node, manhattan)
                active = lanes[level + 1, member] & (near < own_limits)
                enclosing = 0 if len(ids) or holds_run else active & (far < own_limits)
                active &= ~enclosing
                while enclosing:
                    slots[base + lowest_lane(enclosing)] += rows
                    enclosing &= enclosing - 1
                if span > 1:
                    lanes[level, member] = active
                    going_on |= int(active != 0) << member
                    continue
                while active:
                    query = base + lowest_lane(active)
                    active &= active - 1
                    limit = splat(limits[query], X32)
                    summed = _to_cell(queries, query, cells, node - first_cell, limit, manhattan)
                    hits, slot = (summed < limit) & ((1 << rows) - 1), slots[query]
                    hits &= -2 << (query - base) if holds_run else -1
                    store(found, 0, summed)
                    while hits:
                        if len(ids):
                            ids[slot] = at(point_ids, first + lowest_lane(hits))
                        if len(distances):
                            distances[slot] = at(found, lowest_lane(hits))
                        hits, slot = hits & (hits - 1), slot + 1
                    slots[query] = slot
            if going_on:
                for child in (2 * node + 1, 2 * node):
                    stack[depth, 0], stack[depth, 1], stack[depth, 2] = child, span // 2, going_on
                    depth += 1


def _run(tree: KdTree, queries: Array | None, limits: Array, norm: Norm, *outputs: Array) -> None:
    cells = by_cells(tree.points)
    parts = cells, tree.ids, tree.low, tree.high
    asking = (tree.points, cells, True) if queries is None else (queries, by_cells(queries), False)
    work = len(limits) * (500 + tree.points.size / 16)
    limits = np.concatenate([limits, np.zeros(-len(limits) % LEAF_ROWS)])  # which nothing is under
    team_runs = runs_in_team(tree, runs := len(limits) // LEAF_ROWS)
    arguments = parts, *asking, team_runs, limits, norm == "manhattan", *outputs
    threads.run(_walk, -(-runs // team_runs), work, *arguments)


def count_within(tree: KdTree, queries: Array | None, limits: Array, norm: Norm) -> Array:
    counts = np.zeros(len(limits), np.int64)
    _run(tree, queries, limits, norm, counts, np.empty(0, np.int32), np.empty(0))
    return counts


def list_within(
    tree: KdTree,
    queries: Array | None,
    limits: Array,
    norm: Norm,
    starts: Array,
    ids: Array,
    distances: Array | None,
) -> None:
    distances = np.empty(0) if distances is None else distances
    _run(tree, queries, limits, norm, starts.copy(), ids, distances)


@kernel
def _measure(start: int, stop: int, left: Array, right: Array, pairs: Any, out: Array) -> None:
    for pair in range(start, stop):
        a, b, summed = left[pairs[0][pair]], right[pairs[1][pair]], 0.0
        for j in range(len(a)):
            summed += (a[j] - b[j]) * (a[j] - b[j])
        out[pair] = summed


def squared_distances(left: Array, right: Array, left_rows: Array, right_rows: Array) -> Array:
    out = np.empty(len(left_rows))
    work = len(out) * (20 + left.shape[1])
    threads.run(_measure, len(out), work, left, right, (left_rows, right_rows), out)
    return out
