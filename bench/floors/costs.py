"""The bytes, operations and calls that the CUDA kernels spend on each primitive.

A method is named for its primitive, and takes its result and then its arguments. The formulas
follow `gpu_spectral/backends/cuda`, and a test holds their counts to the emulator's.
"""

import math
from dataclasses import fields, is_dataclass

from bench.floors.ceilings import Work
from gpu_spectral.backends import LEAF_ROWS

_SECTOR = 32  # the least that a scattered read fetches
_LONG_ROW = 128
_TERMS_AT_ONCE = 2**28
_SAMPLE_ROWS = 4096
# Rows this close together are read by the same multiprocessor, and stay in its own cache.
_NEARBY_ROWS = 64
# It takes about this many blocks to use all of the memory's bandwidth.
_BLOCKS_FOR_BANDWIDTH = 50


def size_of(value):
    """The bytes of all the arrays in a value."""
    if is_dataclass(value):
        return sum(size_of(getattr(value, field.name)) for field in fields(value))
    if isinstance(value, list | tuple):
        return sum(map(size_of, value))
    return 0 if isinstance(value, type) else getattr(value, "nbytes", 0)


def sorting(count, key_bytes):
    """A radix argsort: each byte of the key is a pass over the keys and their 8-byte places."""
    return Work(memory=count * (key_bytes + 1) * 2 * (key_bytes + 8), calls=1)


def _arithmetic(dtype, operations):
    return Work(single=operations) if dtype.itemsize == 4 else Work(double=operations)


def _batches(blocks):
    return math.ceil(len(blocks) / 4)


def _halves(points):
    """The columns of the half-precision copy, and the work of making it."""
    padded = 32 * math.ceil(points.shape[1] / 32)
    return padded, Work(memory=points.nbytes + 2 * padded * len(points), calls=1)


class Costs:
    """`cache_bytes` is the size of the L2 cache, which decides what scattered reads cost."""

    def __init__(self, backend, cache_bytes):
        self._backend, self._xp, self._cache_bytes = backend, backend.xp, cache_bytes
        self._patterns = {}

    def of(self, group, name, result, /, *arguments, **keywords):
        """A primitive with no formula is one launch, which reads its input and writes its own."""
        if formula := getattr(self, f"{group}_{name}", None):
            return formula(result, *arguments, **keywords)
        return Work(memory=size_of([result, arguments, [*keywords.values()]]), calls=1)

    def gathering(self, count, row_bytes, source_bytes):
        """Reads of whole rows at random places."""
        total = count * max(row_bytes, _SECTOR)
        missed = total * max(0.0, 1 - self._cache_bytes / max(source_bytes, 1))
        return Work(memory=max(missed, min(total, source_bytes)), cache=total)

    def _merging(self, count, result, value_bytes):
        gathers = self.gathering(2 * count, 8, 8 * count)
        streams = count * (8 + value_bytes + 42) + size_of(result)
        return sorting(count, 8) + gathers + Work(memory=streams, calls=7, waits=1)

    def graphs_prepare(self, result, matrices):
        """Also notes if any row is long, and how far from the diagonal a sample of entries lie."""
        xp, calls = self._xp, 0
        for matrix in matrices:
            if id(matrix.indptr) in self._patterns:
                continue
            rows, columns = matrix.shape
            may_be_long = min(columns, matrix.nnz) > _LONG_ROW
            is_long = may_be_long and int(xp.diff(matrix.indptr).max()) > _LONG_ROW
            entries = xp.arange(0, matrix.nnz, max(1, matrix.nnz // _SAMPLE_ROWS))
            owners = xp.searchsorted(matrix.indptr, entries, side="right") - 1
            reach = self._backend.to_host(abs(matrix.indices[entries] - owners * (columns / rows)))
            self._patterns[id(matrix.indptr)] = matrix.indptr, is_long, reach
            calls += may_be_long + 12 * is_long
        return Work(calls=calls + 2, waits=1) if calls else Work()

    def graphs_with_leading_diagonal(self, result, matrix):
        return Work(memory=size_of([matrix, result]), calls=3)

    def graphs_multiply(self, out, matrix, block, /, diagonal=None, addend=None, **_):
        setup = self.graphs_prepare(None, [matrix])
        _, is_long, reach = self._patterns[id(matrix.indptr)]
        row_bytes = max(_SECTOR, block.shape[1] * block.itemsize)
        per_sample = matrix.nnz / max(1, len(reach))
        distant = int((reach * row_bytes > self._cache_bytes / 2).sum()) * per_sample
        missed = distant * row_bytes * max(0.0, 1 - self._cache_bytes / block.nbytes)
        return (
            Work(
                memory=size_of([matrix, block, diagonal, addend, out]) + missed,
                cache=int((reach > _NEARBY_ROWS).sum()) * per_sample * row_bytes,
                calls=1 + is_long,
            )
            + _arithmetic(block.dtype, 2 * matrix.nnz * block.shape[1])
            + setup
        )

    def graphs_scale(self, result, matrix, rows, columns, *_, **__):
        streams = Work(memory=size_of([matrix, rows, result.data]), calls=1)
        return streams + self.gathering(matrix.nnz, 8, columns.nbytes)

    def graphs_row_sums(self, result, matrix):
        return Work(memory=size_of([matrix, result]) + 3 * matrix.data.nbytes, calls=4)

    def graphs_from_entries(self, result, rows, columns, values, shape):
        return Work(memory=8 * len(rows), calls=1) + self._merging(len(rows), result, 8)

    def graphs_symmetrize(self, result, matrix):
        merging = self._merging(2 * matrix.nnz, result, matrix.dtype.itemsize)
        return Work(memory=size_of(matrix), calls=1) + merging

    def graphs_transpose(self, result, matrix):
        gathers = self.gathering(2 * matrix.nnz, 4, 4 * matrix.nnz)
        return sorting(matrix.nnz, 4) + gathers + Work(memory=3 * size_of(result), calls=4)

    def graphs_is_symmetric(self, result, matrix):
        return Work(memory=size_of(matrix), calls=3, waits=1)

    def graphs_matmul(self, result, left, right):
        terms = int(self._xp.diff(right.indptr)[left.indices].sum())
        more_bands = max(0, terms - 1) // _TERMS_AT_ONCE
        listing = Work(memory=size_of([left, right]) + 32 * left.nnz, calls=4, waits=1)
        bands = Work(calls=10 * more_bands + 10, waits=more_bands + 1) if more_bands else Work()
        return listing + self._merging(terms, result, left.dtype.itemsize) + bands

    def graphs_components(self, roots, matrix):
        streams = Work(memory=size_of(matrix) + 3 * roots.nbytes, calls=3)
        return streams + self.gathering(matrix.nnz, 4, roots.nbytes)

    def graphs_aggregate(self, roots, matrix, strength):
        rounds = 5 + len(roots).bit_length() // 2
        passes = (2 * rounds + 5) * (8 * matrix.nnz + 24 * len(roots))
        return Work(memory=passes, calls=3 * rounds + 9, waits=1)

    def blocks_take_rows(self, result, points, *_, **__):
        return Work(memory=result.size * (points.itemsize + result.itemsize), calls=1)

    def blocks_gram(self, result, blocks, right):
        memory = size_of(blocks) + right.nbytes * _batches(blocks)
        memory -= right.nbytes * any(block is right for block in blocks)
        products = _arithmetic(right.dtype, 2 * len(right) * result.size)
        return Work(memory=memory, calls=_batches(blocks) + (len(right) > 256)) + products

    def blocks_combine(self, out, blocks, coefficients):
        memory = size_of(blocks) + out.nbytes * (2 * _batches(blocks) - 1)
        products = _arithmetic(out.dtype, 2 * len(out) * coefficients.size)
        return Work(memory=memory, calls=1 + _batches(blocks)) + products

    def blocks_matmul(self, out, matrix, block):
        products = _arithmetic(out.dtype, 2 * matrix.size * block.shape[1])
        return Work(memory=size_of([out, matrix, block]), calls=1) + products

    def blocks_segment_sums(self, sums, labels, values, count):
        gathers = self.gathering(len(labels), values.shape[1] * values.itemsize, values.nbytes)
        streams = Work(memory=8 * len(labels) + sums.nbytes, calls=3)
        return sorting(len(labels), 4) + gathers + streams

    def blocks_eigh(self, result, matrix, count):
        return Work(memory=matrix.nbytes, double=4 * len(matrix) ** 3, calls=2, waits=1)

    def centers_seed(self, centers, points, weights, uniforms):
        return Work(single=3 * uniforms.size * points.size, calls=uniforms.shape[1] + 2)

    def centers_step(self, result, points, weights, centers):
        runs, k, _ = centers.shape
        return Work(
            memory=2 * points.nbytes + 20 * runs * len(points),
            cache=4 * runs * k * len(points),  # each centre's warp reads all the labels
            single=3 * runs * k * points.size,
            calls=3,
        )

    def centers_nearest(self, result, points, centers):
        return Work(
            memory=size_of([points, result]), single=3 * len(centers) * points.size, calls=1
        )

    def search_scan_error(self, result, columns):
        return Work()

    def search_scan_all(self, keys, points, queries, k):
        columns, work = _halves(points)
        work += Work() if queries is None else _halves(queries)[1]
        pairs = len(keys) * len(points)
        scan = Work(2 * keys.nbytes, pairs * columns / 32, 2 * pairs * columns, 3 * pairs, calls=3)
        return work + scan

    def search_scan_cells(self, result, points, starts, probes, keys):
        columns, work = _halves(points)
        pairs = int(self._xp.diff(starts)[probes].sum())
        memory = probes.size * (4 * columns + 16 * keys.shape[1] + 16)
        scan = Work(memory, pairs * columns / 32, 2 * pairs * columns, 3 * pairs)
        return work + scan + Work(calls=8 + probes.shape[1])

    def search_build_tree(self, tree, points):
        rows, columns = points.shape
        levels = (len(tree.first) // 2).bit_length()
        level_bytes = rows * (points.itemsize * (columns + 1) + 28 + 8 * 8)
        # A node has one block, so the first levels leave most of the device idle.
        slowdowns = sum(max(1, _BLOCKS_FOR_BANDWIDTH / 2**level) for level in range(levels))
        return Work(memory=level_bytes * slowdowns + size_of(tree), calls=levels + 5)

    def search_search_tree(self, result, tree, queries, exclude, k, norm):
        cells, columns = int(result[1].sum()), queries.shape[1]
        read = cells * LEAF_ROWS * (queries.itemsize * columns + 4)
        distances = _arithmetic(queries.dtype, 3 * cells * LEAF_ROWS**2 * columns)
        return Work(size_of([tree, result]) + 3 * queries.nbytes, read, calls=2) + distances

    def search_explore(self, result, points, keys, links, width):
        followed = self._xp.minimum(self._xp.diff(links.indptr), width)
        visits = int(followed.sum()) + int((followed * followed).sum())
        distinct = visits / 2  # about half of the rows reached are repeats
        rows = self.gathering(distinct, 4 * points.shape[1], points.nbytes)
        return rows + Work(4 * visits, single=3 * distinct * points.shape[1], calls=2)

    def search_rerank(self, result, points, queries, candidates, k, norm):
        columns = points.shape[1]
        rows = self.gathering(candidates.size, columns * points.itemsize, points.nbytes)
        streams = size_of([queries, candidates, result, result])
        return rows + Work(streams, double=3 * candidates.size * columns, calls=3)

    def tables_take_rows(self, result, table, rows):
        return Work(memory=2 * size_of(result), calls=8, waits=1)

    def tables_row_totals(self, result, table, vector=None):
        if vector is None:
            return Work(memory=2 * table.data.nbytes, calls=2)
        return self.tables_row_norms(result, table, 1) + self.gathering(table.nnz, 8, vector.nbytes)

    def tables_row_norms(self, result, table, power):
        return Work(memory=size_of(table) + 24 * table.nnz, calls=3)

    def _pairs_in_reach(self, rule, nodes, queries):
        """From the boxes of a sample of the queries' cells."""
        xp, pairs = self._xp, len(nodes.offsets) * len(queries.offsets)
        if not rule.decays:
            return pairs
        sample = slice(None, None, max(1, len(queries.low) // 64))
        low, high = queries.low[sample, None], queries.high[sample, None]
        gaps = xp.maximum(xp.maximum(low - nodes.high, nodes.low - high), 0)
        apart = (gaps if rule.form == "manhattan" else gaps * gaps).sum(axis=2)
        return pairs * float((apart <= xp.maximum(queries.reach[sample, None], nodes.reach)).mean())

    def pairs_to_cells(self, cells, points, rows, center, dtype):
        return self.blocks_take_rows(cells, points) + Work(memory=2 * cells.nbytes, calls=1)

    def pairs_lowest_link(self, result, rule, nodes, labels):
        """Cells that can lower no label are skipped, which leaves little but the test of that."""
        return Work(size_of([nodes, labels, result]), 4 * len(nodes.low) ** 2, calls=2)

    def pairs_multiply(self, out, rule, nodes, block, queries):
        pairs = self._pairs_in_reach(rule, nodes, queries or nodes)
        columns, width = nodes.points.shape[1], block.shape[1]
        step = 1 if width == 1 else 8 if block.itemsize == 4 else 16
        padded = step * math.ceil(width / step)
        # The exponential takes a float32 as long as 16 operations, and a float64 about 50.
        weight = 3 * columns + 4 + (16 if block.itemsize == 4 else 50)
        read = pairs / LEAF_ROWS * (columns + 1 + padded) * block.itemsize
        moving = Work(size_of([out, nodes, block]), read, calls=1 + 3 * (padded > width))
        return moving + _arithmetic(block.dtype, pairs * (weight + 2 * padded))
