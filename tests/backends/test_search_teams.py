"""The CPU's walks in teams, which large trees get, on small ones."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpu_spectral.backends import CPU
from gpu_spectral.backends.cpu.search import walk
from gpu_spectral.neighbors.within import walk_within
from tests.backends.search_reference import distances, lattice, least_keys


@pytest.fixture(autouse=True, params=[1, 7])
def teams(request, monkeypatch):
    monkeypatch.setattr(walk, "_CACHED_BYTES", 0)
    monkeypatch.setattr(walk, "_GROVE_BYTES", 1)
    monkeypatch.setattr(walk, "_LEAST_TEAMS", request.param)


@pytest.mark.parametrize(("n", "k"), [(70, 80), (530, 5), (1100, 12), (1100, 300)])
def test_teams_find_the_least_keys(n, k):
    points = lattice(n, 5)
    points[::3] = points[0]
    tree = CPU.search.build_tree(points)
    keys, scanned = CPU.search.search_tree(tree, tree.points, tree.ids, k, "sqeuclidean")
    expected = least_keys(distances(points, points), k, ~np.eye(n, dtype=bool))
    assert_array_equal(keys, expected[tree.ids])
    assert scanned.min() > 0 and scanned.max() <= len(scanned)


@pytest.mark.parametrize("share", [0.01, 0.9])
@pytest.mark.parametrize("n", [20, 1100])
def test_teams_find_the_pairs_within_a_limit(n, share):
    tree = CPU.search.build_tree(lattice(n, 5).astype(float))
    points, queries = tree.points, lattice(700, 5, seed=1).astype(float)
    tree = replace(tree, ids=np.arange(n, dtype=np.int32))
    limit = np.quantile(apart := distances(queries, points), share)
    found = walk_within(CPU, tree, queries, limit, "sqeuclidean")
    assert_array_equal(CPU.export_sparse(found).toarray(), apart < limit)
    found = walk_within(CPU, tree, None, limit, "sqeuclidean")
    assert_array_equal(
        CPU.export_sparse(found).toarray(), np.triu(distances(points, points) < limit, 1)
    )
