"""k-means on the CPU. Rows are transposed in strips, so that each lane holds one row."""

from typing import Any

import numpy as np

from ..protocol import Array
from . import threads
from .jit import inline, kernel
from .simd import TILE, at, fence, fma, load, minimum, splat, store, total, where_less, zeros

_WIDE = TILE * 2
_STRIP = len(_WIDE)
_RUN_ROWS = 2**15  # sums are taken over fixed runs, whatever the number of threads


@inline
def _transpose_strip(points: Array, first: int, strip: Array) -> int:
    count = min(_STRIP, len(points) - first)
    columns = points.shape[1]
    for j in range(columns):
        for lane in range(count):
            strip[j, lane] = at(points, (first + lane) * columns + j)
    return count


@inline
def _add_square(values: Any, coordinate: float, summed: Any) -> Any:
    gap = values - splat(coordinate, _WIDE)
    return fma(gap, gap, summed)


@inline
def _distances(strips: Array, strip: int, centers: Array, chosen: Any) -> Any:
    """From a strip's rows to four centres, which share each load of the strip."""
    columns = centers.shape[1]
    a = b = c = d = zeros(strips, _WIDE)
    for j in range(columns):
        values = load(strips, (strip * columns + j) * _STRIP, _WIDE)
        a = _add_square(values, at(centers, chosen[0] * columns + j), a)
        b = _add_square(values, at(centers, chosen[1] * columns + j), b)
        c = _add_square(values, at(centers, chosen[2] * columns + j), c)
        d = _add_square(values, at(centers, chosen[3] * columns + j), d)
        fence()
    return a, b, c, d


@inline
def _four_from(first: int, count: int) -> tuple[int, int, int, int]:
    last = count - 1
    return first, min(first + 1, last), min(first + 2, last), min(first + 3, last)


@inline
def _label_strip(strip: Array, centers: Array, labels: Array, distances: Array) -> None:
    best = splat(np.float32(np.inf), _WIDE)
    label = zeros(labels, _WIDE)
    for first in range(0, len(centers), 4):
        chosen = _four_from(first, len(centers))
        squares = _distances(strip, 0, centers, chosen)
        for i in range(4):
            label = where_less(squares[i], best, splat(np.int32(chosen[i]), _WIDE), label)
            best = minimum(squares[i], best)
    store(labels, 0, label)
    store(distances, 0, best)


@kernel
def _nearest(
    start: int, stop: int, points: Array, centers: Array, labels: Array, distances: Array
) -> None:
    strip = np.zeros((points.shape[1], _STRIP), np.float32)
    for first in range(start * _STRIP, stop * _STRIP, _STRIP):
        _transpose_strip(points, first, strip)
        _label_strip(strip, centers, labels[first:], distances[first:])


def nearest(points: Array, centers: Array) -> tuple[Array, Array]:
    strips = -(-len(points) // _STRIP)
    labels, distances = np.empty(strips * _STRIP, np.int32), np.empty(strips * _STRIP, np.float32)
    work = points.size * (1 + len(centers) / 32)
    threads.run(_nearest, strips, work, points, centers, labels, distances)
    return labels[: len(points)], distances[: len(points)]


@kernel
def _sum_members(
    start: int, stop: int, points: Array, weights: Array, centers: Array, run_rows: int, sums: Array
) -> None:
    """Each centre's weighted coordinates, then its weight, then its inertia, by run of rows."""
    columns = points.shape[1]
    strip = np.zeros((columns, _STRIP), np.float32)
    labels, distances = np.empty(_STRIP, np.int32), np.empty(_STRIP, np.float32)
    for run in range(start, stop):
        for first in range(run * run_rows, min((run + 1) * run_rows, len(points)), _STRIP):
            count = _transpose_strip(points, first, strip)
            for restart in range(len(centers)):
                _label_strip(strip, centers[restart], labels, distances)
                into = sums[run, restart]
                for lane in range(count):
                    row, label = np.uint64(first + lane), np.uint64(labels[lane])
                    weight = np.float64(weights[row])
                    for j in range(columns):
                        into[label, j] += weight * points[row, j]
                    into[label, columns] += weight
                    into[label, columns + 1] += weight * distances[lane]


def step(points: Array, weights: Array, centers: Array) -> tuple[Array, Array]:
    restarts, k, columns = centers.shape
    run_rows = _STRIP * -(-max(512, 8 * k, min(_RUN_ROWS, len(points) // 8)) // _STRIP)
    runs = -(-len(points) // run_rows)
    sums = np.zeros((runs, restarts, k, columns + 2))
    work = points.size * restarts * (1 + k / 32)
    threads.run(_sum_members, runs, work, points, weights, centers, run_rows, sums)
    summed = sums.sum(axis=0)
    mass = summed[..., columns, None]
    moved = centers.copy()
    np.divide(summed[..., :columns], mass, out=moved, where=mass > 0, casting="unsafe")
    return moved, summed[..., columns + 1].sum(axis=1)


@inline
def _nominate(weights: Array, gaps: Array, masses: Array, uniform: float) -> int:
    """The first row at which the running mass passes the target, found by strip and then row."""
    target = 0.0
    for mass in masses:
        target += mass
    target *= uniform
    running, chosen = 0.0, 0
    for strip in range(len(masses)):
        if running + masses[strip] > target:
            for row in range(strip * _STRIP, (strip + 1) * _STRIP):
                if weights[row] * gaps[row] > 0:
                    chosen = row
                    running += np.float64(weights[row]) * gaps[row]
                    if running > target:
                        break
            break
        running += masses[strip]
    return chosen


@kernel
def _seed(
    start: int, stop: int, points: Array, strips: Array, weights: Array, uniforms: Array, out: Array
) -> None:
    count = len(strips)
    trials = uniforms.shape[2]
    # One line for each trial, and a last one for the centres kept so far.
    gaps = np.empty((trials + 1, count * _STRIP), np.float32)
    masses = np.empty((trials + 1, count))
    nominees = np.empty(trials, np.int64)
    for restart in range(start, stop):
        for strip in range(count):
            store(gaps[trials], strip * _STRIP, splat(np.float32(1), _WIDE))
            masses[trials, strip] = total(load(weights, strip * _STRIP, _WIDE))
        for center in range(uniforms.shape[1]):
            tried = trials if center else 1
            for trial in range(tried):
                uniform = uniforms[restart, center, trial]
                nominees[trial] = _nominate(weights, gaps[trials], masses[trials], uniform)
            for strip in range(count):
                kept = load(gaps, (trials * count + strip) * _STRIP, _WIDE)
                for first in range(0, tried, 4):
                    a, b, c, d = _four_from(first, tried)
                    chosen = nominees[a], nominees[b], nominees[c], nominees[d]
                    squares = _distances(strips, strip, points, chosen)
                    for trial in range(first, d + 1):
                        gap = squares[trial - first]
                        gap = minimum(gap, kept) if center else gap
                        store(gaps, (trial * count + strip) * _STRIP, gap)
                        masses[trial, strip] = total(gap * load(weights, strip * _STRIP, _WIDE))
            best, least = 0, np.inf
            for trial in range(tried):
                left = 0.0
                for strip in range(count):
                    left += masses[trial, strip]
                if left < least:
                    best, least = trial, left
            for strip in range(count):
                store(gaps[trials], strip * _STRIP, load(gaps[best], strip * _STRIP, _WIDE))
                masses[trials, strip] = masses[best, strip]
            out[restart, center] = nominees[best]


def seed(points: Array, weights: Array, uniforms: Array) -> Array:
    rows, columns = points.shape
    padded = np.zeros((rows + -rows % _STRIP, columns + 1), np.float32)
    padded[:rows, :columns], padded[:rows, columns] = points, weights
    strips = padded[:, :columns].reshape(-1, _STRIP, columns).transpose(0, 2, 1).copy()
    chosen = np.empty(uniforms.shape[:2], np.int64)
    work = uniforms.size * points.size / 16
    arguments = points, strips, padded[:, columns].copy(), uniforms, chosen
    threads.run(_seed, len(uniforms), work, *arguments)
    return points[chosen]
