import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csgraph

import gpu_spectral as gs
from tests import graph_gallery as gallery


def untidy_graph():
    """Loops, an isolated node, and a node whose only edge is a loop."""
    parts = [gallery.planar(40, sharpness=1) + sp.eye_array(40), sp.csr_array((1, 1)), [[2.0]]]
    return sp.csr_array(sp.block_diag([*parts, gallery.ring(5)]))


@pytest.mark.parametrize("kind", ["unnormalized", "symmetric", "random_walk"])
@pytest.mark.parametrize("form", ["sparse", "dense", "full"])
def test_laplacian_matches_its_definition(device, kind, form):
    W = untidy_graph()
    W = {"sparse": W, "dense": W.toarray(), "full": W.toarray() + 0.25}[form]
    L = gs.laplacian(W, kind, device=device)
    assert sp.issparse(L) == (form == "sparse")
    assert_allclose(
        L.toarray() if sp.issparse(L) else L, gallery.dense_laplacian(W, kind), 0, 1e-14
    )


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32])
def test_any_sparse_format_and_type(layout, dtype):
    W = sp.csr_matrix(gallery.ring(12)).astype(dtype).asformat(layout)
    L = gs.laplacian(W)
    assert L.dtype == (np.float32 if dtype == np.float32 else np.float64)
    assert_allclose(L.toarray(), gallery.dense_laplacian(gallery.ring(12), "symmetric"), atol=1e-7)


def test_repeated_unsorted_and_64_bit_entries_leave_the_input_alone():
    parts = np.array([1.0, 2, 3, 2, 4]), np.array([2, 1, 2, 0, 0]), np.array([0, 3, 4, 5])
    W = sp.csr_array(parts, shape=(3, 3), copy=True)
    assert_allclose(gs.laplacian(W, "unnormalized").toarray()[0], [6, -2, -4])
    for kept, given in zip((W.data, W.indices, W.indptr), parts, strict=True):
        assert_array_equal(kept, given)


@pytest.mark.parametrize("kind", ["unnormalized", "symmetric"])
def test_unsorted_columns_give_a_sorted_laplacian_and_stay_unsorted(device, kind):
    order = np.random.default_rng(0).permutation(47)
    W = untidy_graph()[order][:, order]
    columns = W.indices.copy()
    assert not W.has_sorted_indices
    L = gs.laplacian(W, kind, device=device)
    assert_allclose(L.toarray(), gallery.dense_laplacian(W, kind), 0, 1e-14)
    assert sp.csr_array((L.data, L.indices, L.indptr)).has_canonical_format
    assert_array_equal(W.indices, columns)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("dense", [False, True])
def test_components_match_scipy(device, seed, dense):
    rng = np.random.default_rng(seed)
    W = sp.csr_array((rng.integers(0, 3, 150), rng.integers(200, size=(2, 150))), shape=(200, 200))
    count, labels = gs.connected_components(W.toarray() if dense else W, device=device)
    W.eliminate_zeros()
    expected_count, expected = csgraph.connected_components(W, directed=False)
    assert count == expected_count
    assert_array_equal(labels, expected)
