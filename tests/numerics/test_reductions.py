"""Reductions that CuPy's plain forms would get wrong or leave to one block of threads."""

import numpy as np
import pytest

from gpu_spectral.affinity.given.distances import GivenRuler
from gpu_spectral.backends import Csr
from gpu_spectral.labels.new_rows.voting import sparse_tally
from gpu_spectral.numerics.columns import reduce_columns
from gpu_spectral.numerics.segments import Segments

# float32 cannot tell these from 0.1.
ABOVE, BELOW = 0.1 + 1e-12, 0.1 - 1e-12


@pytest.mark.parametrize("shape", [(5, 3), (3, 0), (2**15, 4), (50_001, 3), (9, 20_000)])
@pytest.mark.parametrize("how", ["max", "min", "sum"])
def test_columns_reduce_as_in_numpy(backend, how, shape):
    block = np.random.default_rng(0).integers(-(10**6), 10**6, shape).astype("float64")
    block[-1, :2] = np.array([-1e7, 1e7])[: shape[1]]
    found = reduce_columns(backend, how, backend.to_device(block))
    np.testing.assert_array_equal(backend.to_host(found), getattr(block, how)(axis=0))


def test_least_positions_keep_float64(backend):
    parts = [
        [ABOVE, 0.1, BELOW, BELOW],
        [3, -0.1, -ABOVE],
        [np.inf] * 2,
        [0.0, -0.0],
        [2e-60, 1e-60],
    ]
    segments = Segments(backend, np.array([len(part) for part in parts]))
    found = segments.least_positions(backend.to_device(np.concatenate(parts)))
    assert backend.to_host(found).tolist() == [2, 6, 7, 9, 12]


def test_segments_are_sorted_by_value_and_then_by_ties(backend):
    rng, sizes = np.random.default_rng(0), np.array([1, 300, 40, 2])
    values = rng.choice([-1e200, -0.1, -0.0, 0.0, 1e-200, 0.1, 0.1 + 1e-9, np.inf], sizes.sum())
    ties, numbers = rng.integers(9, size=len(values), dtype="int32"), np.repeat(range(4), sizes)
    found = Segments(backend, sizes).argsort(backend.to_device(values), backend.to_device(ties))
    np.testing.assert_array_equal(backend.to_host(found), np.lexsort([ties, values, numbers]))


def test_votes_keep_float64(backend):
    indptr, nodes = np.array([0, 3, 5, 5]), np.array([0, 1, 2, 2, 1], "int32")
    weights = np.array([0.1, BELOW, ABOVE, 1e-60, 1e-60])
    links = Csr(*map(backend.to_device, (indptr, nodes, weights)), (3, 3))
    winners, is_linked = sparse_tally(backend, links, backend.xp.arange(3, dtype="int32"), 3)
    assert backend.to_host(winners)[:2].tolist() == [2, 1]
    assert backend.to_host(is_linked).tolist() == [True, True, False]


def test_a_neighbour_count_may_be_a_numpy_integer(backend):
    ruler = GivenRuler(backend, backend.xp.arange(3, dtype="int32"))
    _, nodes = ruler.nearest(backend.to_device(np.array([[3.0, 1.0, 2.0]])), np.int64(2))
    assert backend.to_host(nodes).tolist() == [[1, 2]]
