"""Tall dense blocks on the CPU."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.linalg

from ..protocol import Array, DType
from . import memory, threads
from .hashing import mix
from .jit import kernel
from .simd import TILE, X4, X8, X16, at, bits_of, store
from .tile import TILE_ROWS, accumulate, blank_tile, spaced

# Sums are taken over fixed runs of rows, so that they do not depend on the number of threads.
_MOST_RUNS = 32
_GRAM_ROWS = 192  # summed in the blocks' own type before float64 takes over


@kernel
def _fill_random(start: int, stop: int, seed: int, out: Array) -> None:
    base = mix(seed)
    part = out[start:stop]
    for i in range(stop - start):
        part[i] = np.int32(mix(base + np.uint64(start + i)) >> np.uint64(40)) * np.float32(2.0**-24)


def random(rows: int, columns: int, seed: int, dtype: DType) -> Array:
    out = memory.empty((rows, columns), dtype)
    threads.run(_fill_random, out.size, out.size, np.uint64(seed), out.reshape(-1))
    return out


@kernel
def _hash_rows(start: int, stop: int, points: Array, scale: float, out: Array) -> None:
    salts = np.empty(points.shape[1], np.uint64)
    for j in range(len(salts)):
        salts[j] = mix(j)
    for i in range(start, stop):
        row = points[i]
        summed = np.uint64(0)
        for j in range(len(salts)):
            value = np.float64(row[j]) * scale
            summed += mix(bits_of(value) ^ salts[j]) if value != 0 else np.uint64(0)
        out[i] = mix(summed) >> np.uint64(1)


def row_hashes(points: Array, scale: float) -> Array:
    out = np.empty(len(points), np.int64)
    threads.run(_hash_rows, len(points), points.size, points, float(scale), out)
    return out


@kernel
def _take_rows(
    start: int, stop: int, points: Array, rows: Array, center: Array, scale: float, out: Array
) -> None:
    for i in range(start, stop):
        row = rows[i]
        for j in range(points.shape[1]):
            out[i, j] = (points[row, j] - center[j]) * scale


def take_rows(
    points: Array, rows: Array | None, center: Array | None, scale: float, dtype: DType
) -> Array:
    rows = np.arange(len(points), dtype=np.int32) if rows is None else rows
    center = np.zeros(points.shape[1]) if center is None else center
    out = memory.empty((len(rows), points.shape[1]), dtype)
    threads.run(_take_rows, len(rows), out.size + 5 * len(rows), points, rows, center, scale, out)
    return out


def row_dots(left: Array, right: Array) -> Array:
    out = np.empty(len(left), left.dtype)

    def fill(start: int, stop: int) -> None:
        np.einsum("ij,ij->i", left[start:stop], right[start:stop], out=out[start:stop])

    threads.run(fill, len(left), left.size / 4)
    return out


def _layout(blocks: Sequence[Array]) -> Array:
    """Each block's offset from the first, and its width.

    Addressing them all through the first lets one compiled kernel take any number of blocks.
    """
    origin = blocks[0].ctypes.data
    return np.array([((b.ctypes.data - origin) // b.itemsize, b.shape[1]) for b in blocks])


def _lanes(columns: int, dtype: DType) -> tuple[int, ...]:
    if len(TILE) == 8:
        return X8 if dtype == np.float32 else X4
    return X16 if columns > 8 and dtype == np.float32 else X8


@kernel
def _gram(
    start: int, stop: int, first_block: Array, layout: Array, right: Array, width: Any, sums: Array
) -> None:
    rows, columns = right.shape
    padded = sums.shape[2]
    staged = np.zeros((_GRAM_ROWS, padded), right.dtype)
    spill = np.empty(len(width), right.dtype)
    for run in range(start, stop):
        end = rows * (run + 1) // len(sums)
        for first in range(rows * run // len(sums), end, _GRAM_ROWS):
            depth = min(_GRAM_ROWS, end - first)
            for i in range(depth if padded > columns else 0):
                for j in range(columns):
                    staged[i, j] = at(right, (first + i) * columns + j)
            source, origin = (staged, 0) if padded > columns else (right, first * columns)
            top = 0
            for block in range(len(layout)):
                offset, stride = layout[block, 0], layout[block, 1]
                for left in range(0, stride, TILE_ROWS):
                    count = min(TILE_ROWS, stride - left)
                    lines = spaced(offset + first * stride + left, 1, count)
                    for column in range(0, padded, len(width)):
                        tile = blank_tile(right, width)
                        tile = accumulate(
                            tile,
                            first_block,
                            lines,
                            stride,
                            source,
                            origin + column,
                            padded,
                            depth,
                            width,
                        )
                        for r in range(count):
                            store(spill, 0, tile[r])
                            for lane in range(len(width)):
                                sums[run, top + left + r, column + lane] += spill[lane]
                top += stride


def gram(blocks: Sequence[Array], right: Array) -> Array:
    rows, columns = right.shape
    layout, width = _layout(blocks), _lanes(columns, right.dtype)
    height = sum(block.shape[1] for block in blocks)
    runs = max(1, min(_MOST_RUNS, rows // max(2048, 8 * height)))
    sums = np.zeros((runs, height, columns + -columns % len(width)))
    work = rows * height * (columns + 16) / 100
    threads.run(_gram, runs, work, blocks[0], layout, right, width, sums)
    return sums[:, :, :columns].sum(axis=0)


@kernel
def _combine(
    start: int, stop: int, first_block: Array, layout: Array, panels: Array, width: Any, out: Array
) -> None:
    rows, columns = out.shape
    spill = np.empty(len(width), out.dtype)
    for first in range(start * TILE_ROWS, stop * TILE_ROWS, TILE_ROWS):
        count = min(TILE_ROWS, rows - first)
        for panel in range(len(panels)):
            tile, used = blank_tile(out, width), panel * panels.shape[1] * len(width)
            for block in range(len(layout)):
                offset, stride = layout[block, 0], layout[block, 1]
                lines = spaced(offset + first * stride, stride, count)
                tile = accumulate(
                    tile, first_block, lines, 1, panels, used, len(width), stride, width
                )
                used += stride * len(width)
            column = panel * len(width)
            if count == TILE_ROWS and (column + len(width) <= columns):
                for r in range(TILE_ROWS):
                    store(out, (first + r) * columns + column, tile[r])
                continue
            for r in range(count):
                store(spill, 0, tile[r])
                for lane in range(min(len(width), columns - column)):
                    out[first + r, column + lane] = spill[lane]


def combine(blocks: Sequence[Array], coefficients: np.ndarray) -> Array:
    rows, dtype, (height, columns) = len(blocks[0]), blocks[0].dtype, coefficients.shape
    width = _lanes(columns, dtype)
    padded = np.zeros((height, columns + -columns % len(width)), dtype)
    padded[:, :columns] = coefficients
    panels = padded.reshape(height, -1, len(width)).swapaxes(0, 1).copy()
    out = memory.empty((rows, columns), dtype)
    work = rows * height * (columns + 16) / 100
    threads.run(
        _combine, -(-rows // TILE_ROWS), work, blocks[0], _layout(blocks), panels, width, out
    )
    return out


def matmul(matrix: Array, block: Array) -> Array:
    out = memory.empty((len(matrix), block.shape[1]), block.dtype)
    chunk = 256

    def fill(start: int, stop: int) -> None:
        for first in range(start * chunk, stop * chunk, chunk):
            np.matmul(matrix[first : first + chunk], block, out=out[first : first + chunk])

    threads.run(fill, -(-len(matrix) // chunk), matrix.size * (block.shape[1] + 16) / 64)
    return out


@kernel
def _sum_segments(start: int, stop: int, labels: Array, values: Array, sums: Array) -> None:
    for run in range(start, stop):
        for i in range(len(labels) * run // len(sums), len(labels) * (run + 1) // len(sums)):
            label = labels[i]
            for j in range(values.shape[1]):
                sums[run, label, j] += values[i, j]


def segment_sums(labels: Array, values: Array, count: int) -> Array:
    runs = max(1, min(_MOST_RUNS, len(labels) // (16 * count + 4096)))
    sums = np.zeros((runs, count, values.shape[1]))
    threads.run(_sum_segments, runs, values.size, labels, values, sums)
    return sums.sum(axis=0)


def eigh(matrix: Array, count: int) -> tuple[Array, Array]:
    values, vectors = scipy.linalg.eigh(matrix, subset_by_index=(0, count - 1), check_finite=False)
    return values, np.ascontiguousarray(vectors)
