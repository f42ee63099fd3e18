"""Sparse tables on the CPU."""

import numpy as np

from ..protocol import Array, Csr
from . import threads
from .graphs.entries import over_rows
from .hashing import mix
from .jit import kernel, reordering_kernel
from .simd import at, bits_of


@kernel
def _hash_rows(
    start: int, stop: int, indptr: Array, indices: Array, data: Array, scale: float, out: Array
) -> None:
    for row in range(start, stop):
        summed = np.uint64(0)
        for entry in range(indptr[row], indptr[row + 1]):
            value = np.float64(at(data, entry)) * scale
            summed += mix(bits_of(value) ^ mix(at(indices, entry))) * np.uint64(value != 0)
        out[row] = mix(summed) >> np.uint64(1)


def row_hashes(table: Csr, scale: float) -> Array:
    out = np.empty(table.shape[0], np.int64)
    over_rows(_hash_rows, table, float(scale), out)
    return out


def _offsets_of_rows(table: Csr, rows: Array) -> Array:
    indptr = np.zeros(len(rows) + 1, np.int64)
    np.cumsum(table.indptr[1:][rows] - table.indptr[rows], out=indptr[1:])
    return indptr


@kernel
def _copy_rows(
    start: int, stop: int, firsts: Array, indptr: Array, source: Array, out: Array
) -> None:
    for row in range(start, stop):
        first, slot = firsts[row], indptr[row]
        for step in range(indptr[row + 1] - slot):
            out[np.uint64(slot + step)] = at(source, first + step)


def take_rows(table: Csr, rows: Array) -> Csr:
    indptr, firsts = _offsets_of_rows(table, rows), table.indptr[rows]
    indices, data = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], table.dtype)
    for source, out in (table.indices, indices), (table.data, data):
        threads.run(_copy_rows, len(rows), len(out) + 20 * len(rows), firsts, indptr, source, out)
    return Csr(indptr, indices, data, (len(rows), table.shape[1]))


@reordering_kernel
def _total_rows(
    start: int, stop: int, indptr: Array, indices: Array, data: Array, vector: Array, out: Array
) -> None:
    for row in range(start, stop):
        summed = 0.0
        if len(vector):
            for entry in range(indptr[row], indptr[row + 1]):
                summed += at(data, entry) * at(vector, at(indices, entry))
        else:
            for entry in range(indptr[row], indptr[row + 1]):
                summed += at(data, entry)
        out[row] = summed


def row_totals(table: Csr, vector: Array | None = None) -> Array:
    out = np.empty(table.shape[0])
    over_rows(_total_rows, table, np.empty(0) if vector is None else vector, out)
    return out


@reordering_kernel
def _measure_rows(
    start: int, stop: int, indptr: Array, _: Array, data: Array, power: int, out: Array
) -> None:
    for row in range(start, stop):
        summed = 0.0
        for entry in range(indptr[row], indptr[row + 1]):
            value = np.float64(at(data, entry))
            summed += value * value if power == 2 else abs(value)
        out[row] = summed


def row_norms(table: Csr, power: int) -> Array:
    out = np.empty(table.shape[0])
    over_rows(_measure_rows, table, power, out)
    return out


@kernel
def _multiply_earlier(
    indptr: Array, indices: Array, data: Array, order: Array, sums: Array, out: Array
) -> None:
    for position, row in enumerate(order):
        product = 0.0
        for entry in range(indptr[row], indptr[row + 1]):
            column, value = np.uint64(at(indices, entry)), at(data, entry)
            product += value * sums[column]
            sums[column] += value
        out[position] = product


def earlier_products(table: Csr, order: Array) -> Array:
    out = np.empty(len(order))
    _multiply_earlier(table.indptr, table.indices, table.data, order, np.zeros(table.shape[1]), out)
    return out


@kernel
def _split_groups(
    start: int,
    stop: int,
    taken: tuple[Array, Array, Array],
    width: int,
    starts: Array,
    lengths: Array,
) -> tuple[Array, Array, int]:
    """Renumber and pack the groups' entries in place. Returns them, and the columns used."""
    indptr, indices, data = taken
    numbers = np.full(width, -1, np.int32)  # each column's latest number among all that were seen
    first = end = indptr[starts[start]]
    shared = np.empty(width + 1, np.int32)  # by that number: a count, and then the new column
    seen = columns = 0
    for group in range(start, stop):
        if seen > 2**31 - 1 - width:
            numbers[:], seen = -1, 0
        base, entries = seen, range(indptr[starts[group]], indptr[starts[group + 1]])
        for entry in entries:
            column = np.uint64(at(indices, entry))
            is_new = numbers[column] < base
            number = seen if is_new else numbers[column]
            numbers[column] = number
            seen += is_new
            indices[np.uint64(entry)] = number - base
            shared[np.uint64(number - base)] = not is_new
        for number in range(seen - base):
            is_shared = shared[number]
            shared[number] = columns if is_shared else -1
            columns += is_shared
        for row in range(starts[group], starts[group + 1]):
            before = end
            for entry in range(indptr[row], indptr[row + 1]):
                renumbered = at(shared, at(indices, entry))
                indices[np.uint64(end)], data[np.uint64(end)] = renumbered, at(data, entry)
                end += renumbered >= 0
            lengths[row] = end - before
    return indices[first:end], data[first:end], columns


def split_columns(table: Csr, rows: Array, starts: Array) -> Csr:
    taken, indptr = take_rows(table, rows), np.zeros(len(rows) + 1, np.int64)
    parts = taken.indptr, taken.indices, taken.data
    pieces = threads.run(
        _split_groups, len(starts) - 1, 4 * taken.nnz, parts, table.shape[1], starts, indptr[1:]
    )
    np.cumsum(indptr, out=indptr)
    indices, first, width = np.empty(indptr[-1], np.int32), 0, 0
    for columns, _, used in pieces:
        np.add(columns, width, out=indices[first : first + len(columns)])
        first, width = first + len(columns), width + used
    data = np.concatenate([values for _, values, _ in pieces])
    return Csr(indptr, indices, data, (len(rows), max(width, 1)))


@reordering_kernel
def _sum_earlier(
    start: int, stop: int, indptr: Array, indices: Array, data: Array, ranks: Array, out: Array
) -> None:
    for row in range(start, stop):
        summed, own = 0.0, ranks[row]
        for entry in range(indptr[row], indptr[row + 1]):
            summed += at(data, entry) * np.float64(at(ranks, at(indices, entry)) < own)
        out[row] = summed


def earlier_sums(links: Csr, ranks: Array) -> Array:
    out = np.empty(links.shape[0])
    over_rows(_sum_earlier, links, ranks, out)
    return out


@kernel
def _copy_inside(
    start: int,
    stop: int,
    links: tuple[Array, Array, Array],
    rows: Array,
    starts: Array,
    positions: Array,
    out: tuple[Array, Array, Array],
    lengths: Array,
) -> tuple[int, int]:
    """Pack the rows' kept entries at the start of their room, and return where they are."""
    (indptr, indices, data), (room, columns, values) = links, out
    end, group = room[start], np.searchsorted(starts, start, side="right") - 1
    for position in range(start, stop):
        group += position == starts[group + 1]
        low, high, row, before = starts[group], starts[group + 1], rows[position], end
        for entry in range(indptr[row], indptr[row + 1]):
            column = at(positions, at(indices, entry))
            columns[np.uint64(end)], values[np.uint64(end)] = column, at(data, entry)
            end += (low <= column) & (column < high)
        lengths[position] = end - before
    return room[start], end


def take_blocks(links: Csr, rows: Array, starts: Array) -> Csr:
    positions, room = np.full(links.shape[0], -1, np.int32), _offsets_of_rows(links, rows)
    positions[rows] = np.arange(len(rows), dtype=np.int32)
    indices, data = np.empty(room[-1], np.int32), np.empty(room[-1], links.dtype)
    indptr, parts = np.zeros_like(room), (links.indptr, links.indices, links.data)
    arguments = parts, rows, starts, positions, (room, indices, data), indptr[1:]
    size = 0
    for first, end in threads.run(_copy_inside, len(rows), 3 * len(data), *arguments):
        for entries in (indices, data) if first > size else ():
            entries[size : size + end - first] = entries[first:end]
        size += end - first
    return Csr(np.cumsum(indptr, out=indptr), indices[:size], data[:size], (len(rows), len(rows)))
