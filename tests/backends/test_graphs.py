"""The sparse primitives of every backend, against SciPy in float64."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from gpu_spectral.backends import Csr

FLOATS = [np.float32, np.float64]


def with_lengths(lengths, columns, dtype=float, seed=0):
    """A matrix whose rows have these lengths, and unsorted columns."""
    rng = np.random.default_rng(seed)
    indices = np.concatenate([rng.choice(columns, n, replace=False) for n in lengths])
    data = rng.normal(size=len(indices)).astype(dtype)
    return sp.csr_array((data, indices, np.cumsum([0, *lengths])), (len(lengths), columns))


def ragged(size, dtype=float, seed=0):
    lengths = np.random.default_rng(seed).integers(0, min(size, 12) + 1, size)
    return with_lengths(lengths, size, dtype, seed)


MATRICES = {
    "one": lambda dtype: with_lengths([1], 1, dtype),
    "empty": lambda dtype: with_lengths([0] * 5, 5, dtype),
    "31": lambda dtype: ragged(31, dtype),
    "257": lambda dtype: ragged(257, dtype),
    "hubs": lambda dtype: with_lengths(
        [127, 128, 129, 0, 255, 256, 257, 600] + [2] * 592, 600, dtype
    ),
    "wide": lambda dtype: with_lengths([0, 9000, 3, 513, 0], 9001, dtype),
    "tall": lambda dtype: with_lengths([3, 0, 2] * 200, 3, dtype),
    "full": lambda dtype: with_lengths([65] * 65, 65, dtype),
}
SQUARE = ["one", "empty", "31", "257", "hubs", "full"]


def upload(backend, matrix):
    up = backend.to_device
    indptr, indices = up(matrix.indptr, np.int64), up(matrix.indices, np.int32)
    return Csr(indptr, indices, up(matrix.data), matrix.shape)


def download(backend, matrix):
    assert (matrix.indptr.dtype, matrix.indices.dtype) == (np.int64, np.int32)
    parts = tuple(map(backend.to_host, (matrix.data, matrix.indices, matrix.indptr)))
    result = sp.csr_array(parts, matrix.shape, copy=True)
    merged = result.copy()
    merged.sum_duplicates()
    assert merged.nnz == result.nnz == matrix.nnz
    return result


def assert_close(actual, expected, dtype):
    assert (actual.dtype, actual.shape) == (dtype, expected.shape)
    if sp.issparse(actual):
        actual, expected = actual.toarray(), expected.toarray()
    tolerance = 100 * np.finfo(dtype).eps * np.abs(expected).max(initial=1)
    np.testing.assert_allclose(actual, expected, 0, tolerance)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("width", [1, 3, 8, 24, 32, 136])
@pytest.mark.parametrize("name", MATRICES)
def test_multiply(backend, name, width, dtype):
    matrix = MATRICES[name](dtype)
    block = np.random.default_rng(1).normal(size=(matrix.shape[1], width)).astype(dtype)
    result = backend.graphs.multiply(upload(backend, matrix), backend.to_device(block))
    assert_close(backend.to_host(result), matrix.astype(float) @ block, dtype)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("width", [5, 16])
@pytest.mark.parametrize("name", MATRICES)
def test_multiply_fuses_its_terms_in_place(backend, name, width, dtype):
    matrix, rng = MATRICES[name](dtype), np.random.default_rng(1)
    addend, block = (rng.normal(size=(size, width)).astype(dtype) for size in matrix.shape)
    expected, terms = -2 * (matrix.astype(float) @ block) + 0.25 * addend, {}
    if name in SQUARE:
        diagonal = rng.normal(size=len(block)).astype(dtype)
        expected += (0.5 - 2 * diagonal[:, None].astype(float)) * block
        terms = {"diagonal": backend.to_device(diagonal), "shift": 0.5}
    out = backend.to_device(addend)
    matrix, block = upload(backend, matrix), backend.to_device(block)
    result = backend.graphs.multiply(
        matrix, block, scale=-2.0, addend=out, addend_scale=0.25, out=out, **terms
    )
    assert result is out
    assert_close(backend.to_host(out), expected, dtype)


@pytest.mark.parametrize("source", FLOATS)
@pytest.mark.parametrize("target", FLOATS)
@pytest.mark.parametrize("keep_diagonal", [True, False])
@pytest.mark.parametrize("name", ["one", "empty", "257", "wide"])
def test_scale(backend, name, keep_diagonal, source, target):
    matrix = MATRICES[name](source)
    left, right = (np.random.default_rng(size).random(size) for size in matrix.shape)
    rows = np.repeat(np.arange(len(left)), np.diff(matrix.indptr))
    expected = left[rows] * matrix.data * right[matrix.indices]
    expected *= keep_diagonal | (rows != matrix.indices)
    source_matrix, factors = upload(backend, matrix), map(backend.to_device, (left, right))
    scaled = backend.graphs.scale(source_matrix, *factors, target, keep_diagonal)
    assert scaled.indices is source_matrix.indices
    np.testing.assert_array_equal(
        backend.to_host(scaled.data), expected.astype(target), strict=True
    )


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", SQUARE)
def test_row_sums(backend, name, dtype):
    matrix = MATRICES[name](dtype)
    sums, diagonal = map(backend.to_host, backend.graphs.row_sums(upload(backend, matrix)))
    dense = matrix.toarray().astype(float)
    np.testing.assert_array_equal(diagonal, dense.diagonal(), strict=True)
    assert_close(sums, dense.sum(axis=1) - dense.diagonal(), np.float64)


def test_a_large_diagonal_does_not_swamp_the_row_sum(backend):
    matrix = upload(backend, sp.csr_array([[1e30, 1e-30], [1e-30, 1.0]]))
    assert backend.to_host(backend.graphs.row_sums(matrix)[0]).tolist() == [1e-30, 1e-30]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(
    ("count", "shape"),
    [(0, (3, 2)), (1, (1, 1)), (255, (40, 7)), (257, (300, 900)), (5000, (2, 3))],
)
def test_from_entries_sums_repeats(backend, count, shape, dtype):
    rng = np.random.default_rng(0)
    rows, columns = (rng.integers(0, size, count).astype(np.int32) for size in shape)
    values = rng.integers(1, 9, count).astype(dtype)
    matrix = backend.graphs.from_entries(*map(backend.to_device, (rows, columns, values)), shape)
    assert_close(download(backend, matrix), sp.coo_array((values, (rows, columns)), shape), dtype)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", MATRICES)
def test_transpose(backend, name, dtype):
    matrix = MATRICES[name](dtype)
    result = download(backend, backend.graphs.transpose(upload(backend, matrix)))
    assert result.has_sorted_indices
    assert_close(result, matrix.T, dtype)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", SQUARE)
def test_symmetrize(backend, name, dtype):
    matrix = MATRICES[name](dtype)
    source = upload(backend, matrix)
    result = backend.graphs.symmetrize(source)
    assert_close(download(backend, result), (matrix + matrix.T).astype(float) / 2, dtype)
    assert backend.graphs.is_symmetric(result)
    assert backend.graphs.is_symmetric(source) == (name in ("one", "empty"))


@pytest.mark.parametrize("dtype", FLOATS)
def test_is_symmetric_sees_one_bit_and_ignores_stored_zeros(backend, dtype):
    matrix = sp.csr_array((np.array([3, 0, 3], dtype), [1, 2, 0], [0, 2, 3, 3]), (3, 3))
    assert backend.graphs.is_symmetric(upload(backend, matrix))
    matrix.data[0] = np.nextafter(dtype(3), dtype(4))
    assert not backend.graphs.is_symmetric(upload(backend, matrix))
    cycle = sp.csr_array(np.roll(np.eye(3, dtype=dtype), 1, axis=1))
    assert not backend.graphs.is_symmetric(upload(backend, cycle))


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", MATRICES)
def test_matmul(backend, name, dtype):
    left = MATRICES[name](dtype)
    right = with_lengths((np.arange(left.shape[1]) + 2) % 4, 37, dtype, seed=1)
    result = download(backend, backend.graphs.matmul(upload(backend, left), upload(backend, right)))
    assert_close(result, left.astype(float) @ right, dtype)
    assert result.nnz == (abs(left) @ abs(right)).nnz


def lowest_members(matrix):
    labels = connected_components(matrix != 0, directed=False)[1]
    return np.unique(labels, return_index=True)[1][labels].astype(np.int32)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("size", [1, 31, 33, 257])
def test_components(backend, size, dtype):
    matrix = with_lengths([1] * size, size, dtype)
    matrix.data[::3] = 0
    matrix.data[1::7] = 1e-42  # subnormal in float32, and still an edge
    expected = lowest_members(matrix)
    roots = backend.graphs.components(upload(backend, matrix))
    np.testing.assert_array_equal(backend.to_host(roots), expected, strict=True)
    roots = backend.graphs.dense_components(backend.to_device(abs(matrix + matrix.T).toarray()))
    np.testing.assert_array_equal(backend.to_host(roots), expected, strict=True)


@pytest.mark.parametrize("shuffled", [False, True])
def test_components_of_a_long_path(backend, shuffled):
    nodes = np.random.default_rng(0).permutation(5000) if shuffled else np.arange(5000)
    path = sp.csr_array((np.ones(4999), (nodes[1:], nodes[:-1])), (5000, 5000))
    assert not backend.to_host(backend.graphs.components(upload(backend, path))).any()


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("strength", [0.0, 0.5])
@pytest.mark.parametrize("name", [*SQUARE, "grid"])
def test_aggregate(backend, name, strength, dtype):
    if name == "grid":
        line = sp.eye_array(20, k=1, dtype=dtype)
        matrix = sp.kronsum(line, line)
    else:
        matrix = MATRICES[name](dtype)
    matrix = sp.csr_array(matrix + matrix.T)
    roots = backend.to_host(backend.graphs.aggregate(upload(backend, matrix), strength))
    assert roots.dtype == np.int32
    assert (roots[roots] == roots).all()

    weights = np.abs(matrix.toarray()).astype(float)
    np.fill_diagonal(weights, 0)
    leans = (weights > 0) & (weights >= strength * weights.max(axis=1, keepdims=True))
    strong = leans & leans.T
    within_two = (strong + strong.astype(float) @ strong > 0) & ~np.eye(len(roots), dtype=bool)
    is_root = (roots == np.arange(len(roots))) & strong.any(axis=1)
    assert not within_two[is_root][:, is_root].any()
    assert (is_root | within_two[:, is_root].any(axis=1) | ~strong.any(axis=1)).all()

    root, neighbor = np.nonzero(strong & is_root[:, None])
    assert (roots[neighbor] == root).all()
    placed = is_root | strong[is_root].any(axis=0)
    for node in np.flatnonzero(~placed):
        pull = weights[node] * (leans[node] & placed)
        allowed = roots[pull >= pull.max() * (1 - 1e-6)] if pull.any() else [node]
        assert roots[node] in allowed


@pytest.mark.parametrize("name", ["empty", "257", "wide"])
def test_export_sparse(backend, name):
    matrix = MATRICES[name](np.float32)
    exported = backend.export_sparse(upload(backend, matrix.copy()))
    exported = exported if sp.issparse(exported) else exported.get()
    assert_close(exported, matrix, np.float32)
    np.testing.assert_array_equal(exported.indices, matrix.sorted_indices().indices)


@pytest.mark.parametrize("length", [5, 300])
def test_export_sorts_shuffled_rows_and_spares_them(backend, length):
    rng = np.random.default_rng(length)
    columns = np.concatenate([rng.permutation(400)[:length] for _ in range(7)]).astype(np.int32)
    matrix = sp.csr_array((1 + rng.random(7 * length), columns, np.arange(8) * length), (7, 400))
    given = upload(backend, matrix.copy())
    exported = backend.export_sparse(given)
    exported = exported if sp.issparse(exported) else exported.get()
    np.testing.assert_array_equal(exported.indices, matrix.sorted_indices().indices)
    np.testing.assert_array_equal(exported.data, matrix.sorted_indices().data)
    np.testing.assert_array_equal(backend.to_host(given.indices), columns)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("size", [1, 33, 300])
def test_dense_symmetrize(backend, size, dtype):
    matrix = np.random.default_rng(size).random((size, size)).astype(dtype)
    averaged, differs = backend.graphs.dense_symmetrize(backend.to_device(matrix), 1e-4)
    np.testing.assert_array_equal(backend.to_host(averaged), (matrix + matrix.T) / 2, strict=True)
    assert differs == (size > 1)
    nearly = (matrix + matrix.T) * (1 + 1e-6 * matrix)
    assert not backend.graphs.dense_symmetrize(backend.to_device(nearly), 1e-4)[1]


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", SQUARE)
def test_with_leading_diagonal(backend, name, dtype):
    matrix = MATRICES[name](dtype)
    result = backend.graphs.with_leading_diagonal(upload(backend, matrix))
    starts, nodes = matrix.indptr[:-1], np.arange(matrix.shape[0])
    np.testing.assert_array_equal(
        backend.to_host(result.indptr), matrix.indptr + np.r_[nodes, len(nodes)]
    )
    np.testing.assert_array_equal(
        backend.to_host(result.indices), np.insert(matrix.indices, starts, nodes)
    )
    np.testing.assert_array_equal(
        backend.to_host(result.data), np.insert(matrix.data, starts, 0), strict=True
    )


def test_prepared_products(backend):
    matrices = [make(np.float64) for make in MATRICES.values()]
    uploaded = [upload(backend, matrix) for matrix in matrices]
    backend.graphs.prepare(uploaded * 2)
    for matrix, given in zip(matrices, uploaded, strict=True):
        block = np.random.default_rng(0).normal(size=(matrix.shape[1], 2))
        product = backend.graphs.multiply(given, backend.to_device(block))
        np.testing.assert_allclose(backend.to_host(product), matrix @ block, atol=1e-10)
