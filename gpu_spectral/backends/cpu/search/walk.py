"""Exact search of the k-d tree. A run of queries walks it together, one to a lane.

In several columns a run reads more cells than the cache holds. Neighbouring runs then form a team,
which takes the tree a grove at a time: a subtree that stays in the cache while each run walks it.
"""

from typing import Any

import numpy as np

from ...protocol import LEAF_ROWS, NO_NEIGHBOR, Array, KdTree, Norm
from .. import threads
from ..jit import inline, kernel
from ..simd import X32, at, load, lowest_lane, maximum, splat, store, to_float32, total, zeros
from .direct import add_gap, by_cells, to_cell
from .keys import distance_of, insert, key_of

_DEEPEST = 32
_FEW_COLUMNS = 4  # in which a run reads only the cells beside its own
_CACHED_BYTES = 2**20
_GROVE_BYTES = 2**17
_MOST_RUNS = 32  # in a team
_LEAST_TEAMS = 48


@inline
def _to_box(runs: Array, run: int, tree: Any, node: int, manhattan: bool) -> Any:
    """Each lane's distance to a box. Rounding is monotonic, so no row inside comes out nearer."""
    low, high, columns = tree[2], tree[3], runs.shape[1]
    summed = zero = zeros(runs, X32)
    for j in range(columns):
        values = load(runs, (run * columns + j) * LEAF_ROWS, X32)
        below = splat(at(low, node * columns + j), X32) - values
        above = values - splat(at(high, node * columns + j), X32)
        summed = add_gap(maximum(maximum(below, above), zero), summed, manhattan)
    return to_float32(summed)


@inline
def _children(runs: Array, run: int, tree: Any, node: int, manhattan: bool) -> Any:
    """The nearer child, the further one, and the run's distances to each."""
    left = _to_box(runs, run, tree, 2 * node, manhattan)
    right = _to_box(runs, run, tree, 2 * node + 1, manhattan)
    if total(right) < total(left):
        return 2 * node + 1, 2 * node, right, left
    return 2 * node, 2 * node + 1, left, right


@inline
def _may_gain(bound: Any, least_id: int, kept: Any, run: int) -> int:
    """The lanes whose lists a node could change."""
    limit = load(kept[1], run * LEAF_ROWS, X32)
    wins_ties = splat(least_id, X32) < load(kept[2], run * LEAF_ROWS, X32)
    return (bound < limit) | ((bound == limit) & wins_ties)


@inline
def _walk_grove(
    grove: int, run: int, team: Any, tree: Any, kept: Any, scratch: Any, manhattan: bool
) -> int:
    """Enter the rows under a node into a run's lists, and count the cells that this took."""
    (runs, queries, exclude, base), (stack, bounds, found) = team, scratch
    (cells, ids, low, _, least_id), (lists, worst, worst_id, k) = tree, kept
    first_cell, first_lane = len(low) // 2, run * LEAF_ROWS
    stack[0], depth, visits = grove, 1, 0
    store(bounds, 0, _to_box(runs, run, tree, grove, manhattan))
    while depth:  # each node is pushed at most once
        depth -= 1
        node = at(stack, depth)
        active = _may_gain(load(bounds, depth * LEAF_ROWS, X32), at(least_id, node), kept, run)
        if active == 0:
            continue
        if node < first_cell:
            near, far, to_near, to_far = _children(runs, run, tree, node, manhattan)
            stack[depth], stack[depth + 1] = far, near
            store(bounds, depth * LEAF_ROWS, to_far)
            store(bounds, (depth + 1) * LEAF_ROWS, to_near)
            depth += 2
            continue
        visits += 1
        cell = node - first_cell
        present = (1 << min(LEAF_ROWS, len(ids) - cell * LEAF_ROWS)) - 1
        while active:
            a = first_lane + lowest_lane(active)
            active &= active - 1
            b = first_lane + lowest_lane(active) if active else a
            active &= active - 1
            from_a, from_b = to_cell(queries, base + a, base + b, cells, cell, manhattan)
            near_a, near_b = to_float32(from_a), to_float32(from_b)
            hits_a = (near_a <= splat(at(worst, a), X32)) & present
            hits_b = (near_b <= splat(at(worst, b), X32)) & present if b != a else 0
            hits = hits_a | hits_b << 32
            if hits == 0:
                continue
            store(found, 0, near_a)
            store(found, LEAF_ROWS, near_b)
            while hits:
                hit = lowest_lane(hits)
                hits &= hits - 1
                lane, row = a if hit < 32 else b, at(ids, cell * LEAF_ROWS + (hit & 31))
                allowed = row != at(exclude, base + lane)
                insert(lists, lane, key_of(at(found, hit), row) if allowed else NO_NEIGHBOR)
            for lane in (a, b):
                last = at(lists, lane * lists.shape[1] + k - 1)
                worst[np.uint64(lane)] = distance_of(last)
                worst_id[np.uint64(lane)] = last & 0x7FFFFFFF
    return visits


@kernel
def _walk(
    start: int,
    stop: int,
    tree: tuple[Array, Array, Array, Array, Array],
    first_grove: int,
    team_runs: int,
    queries: Array,
    exclude: Array,
    manhattan: bool,
    keys: Array,
    scanned: Array,
) -> None:
    """Each item is a team. A run walks its nearest grove first, which tightens its limits."""
    lanes, k = team_runs * LEAF_ROWS, keys.shape[1]
    runs = np.zeros((team_runs, queries.shape[1], LEAF_ROWS), queries.dtype)
    lists = np.empty((lanes, k + -k % 8), np.int64)
    worst, worst_id = np.empty(lanes, np.float32), np.empty(lanes, np.int32)
    kept, homes = (lists, worst, worst_id, k), np.empty(team_runs, np.int64)
    bounds, found = np.empty((_DEEPEST, LEAF_ROWS), np.float32), np.empty(2 * LEAF_ROWS, np.float32)
    scratch = np.empty(_DEEPEST, np.int64), bounds, found
    stack = np.empty((_DEEPEST + team_runs, 2), np.int64)  # a node, and a mask of runs
    for base in range(start * lanes, stop * lanes, lanes):
        count, team = min(lanes, len(queries) - base), (runs, queries, exclude, base)
        size = (count + LEAF_ROWS - 1) // LEAF_ROWS
        for lane in range(size * LEAF_ROWS):
            worst[lane], worst_id[lane] = np.inf if lane < count else -1.0, 2**31 - 1
            for j in range(queries.shape[1]):
                value = queries[base + min(lane, count - 1), j]
                runs[lane // LEAF_ROWS, j, lane % LEAF_ROWS] = value
            for slot in range(lists.shape[1]):
                lists[lane, slot] = NO_NEIGHBOR
        stack[0, 0], stack[0, 1] = 1, (1 << size) - 1
        for run in range(size):
            node = 1
            while node < first_grove:
                node = _children(runs, run, tree, node, manhattan)[0]
            homes[run] = stack[1 + run, 0] = node
            stack[1 + run, 1] = 1 << run
        depth, started = 1 + size, 0
        while depth:  # each node is pushed at most once, apart from the homes
            depth -= 1
            node, waiting, gaining = stack[depth, 0], stack[depth, 1], 0
            while waiting:
                run = lowest_lane(waiting)
                waiting &= waiting - 1
                if node < first_grove:
                    bound = _to_box(runs, run, tree, node, manhattan)
                    gaining |= int(_may_gain(bound, tree[4][node], kept, run) != 0) << run
                elif node != homes[run] or not started >> run & 1:
                    visits = _walk_grove(node, run, team, tree, kept, scratch, manhattan)
                    scanned[base // LEAF_ROWS + run] += visits
                    started |= 1 << run
            if gaining:
                near, far, _, _ = _children(runs, size // 2, tree, node, manhattan)
                stack[depth, 0], stack[depth + 1, 0] = far, near
                stack[depth, 1] = stack[depth + 1, 1] = gaining
                depth += 2
        for lane in range(count):
            for slot in range(k):
                keys[base + lane, slot] = lists[lane, slot]


def runs_in_team(tree: KdTree, runs: int) -> int:
    """It ignores the number of threads, so that the work that a search reports does too."""
    is_cached = tree.points.shape[1] <= _FEW_COLUMNS or tree.points.nbytes <= _CACHED_BYTES
    return 1 if is_cached else max(1, min(_MOST_RUNS, runs // _LEAST_TEAMS))


def search_tree(
    tree: KdTree, queries: Array, exclude: Array, k: int, norm: Norm
) -> tuple[Array, Array]:
    rows, columns = tree.points.shape
    runs = -(-len(queries) // LEAF_ROWS)
    keys, scanned = np.empty((len(queries), k), np.int64), np.zeros(runs, np.int32)
    parts = by_cells(tree.points), tree.ids, tree.low, tree.high, tree.first
    pairs = min(rows, (k + LEAF_ROWS) * 2.0 ** min(columns, 30))
    work = len(queries) * (30 * k + pairs * columns / 16)
    team_runs = runs_in_team(tree, runs)
    groves = (
        min(tree.points.nbytes // _GROVE_BYTES, rows // (4 * LEAF_ROWS)) if team_runs > 1 else 0
    )
    teams = 1 << groves.bit_length(), team_runs
    arguments = parts, *teams, queries, exclude, norm == "manhattan", keys, scanned
    threads.run(_walk, -(-runs // team_runs), work, *arguments)
    return keys, scanned
