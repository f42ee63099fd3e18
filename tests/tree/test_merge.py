"""The merge and the linkage, on random trees."""

import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, is_monotonic, is_valid_linkage, to_tree

from gpu_spectral.backends import CPU
from gpu_spectral.tree import Tree, best_clusters, most_correlated_clusters
from gpu_spectral.tree.hierarchy import NODE
from gpu_spectral.tree.linkage import linkage


def random_tree(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(1, 12))
    points = rng.random((n, 3)) ** 3
    W, spans, records = points @ points.T, [(0, n, 0)], []
    for first, size, depth in spans:
        rows, left = slice(first, first + size), len(spans) * (size > 1)
        totals = W[rows, rows].sum(), W[rows].sum(), size
        records.append((first, size, left, depth, 0, *totals, 0))
        if left:
            cut = int(rng.integers(1, size))
            spans += [(first, cut, depth + 1), (first + cut, size - cut, depth + 1)]
    return Tree(CPU, np.arange(n, dtype=np.int32), np.array(records, NODE)), points, W


def covers(tree, node=0):
    left = tree.nodes["left"][node]
    below = [a + b for a in covers(tree, left) for b in covers(tree, left + 1)] if left else []
    return [[node], *below]


def cost(tree, cover, objective, points, W):
    labels = tree.labels(np.array(cover))
    masks = [labels == label for label in range(len(cover))]
    if objective == "ncut":
        return sum(W[mask][:, ~mask].sum() / W[mask].sum() for mask in masks)
    if objective == "kmeans":
        return sum(((points[mask] - points[mask].mean(axis=0)) ** 2).sum() for mask in masks)
    excess = W - np.outer(W.sum(axis=1), W.sum(axis=1)) / W.sum()
    return -excess[labels[:, None] == labels].sum() / W.sum()


@pytest.mark.parametrize("objective", ["ncut", "kmeans"])
def test_the_merge_matches_brute_force(objective):
    for seed in range(40):
        tree, *data = random_tree(seed)
        every = covers(tree)
        for k in range(1, tree.leaf_count + 1):
            least = min(cost(tree, cover, objective, *data) for cover in every if len(cover) == k)
            found = best_clusters(tree, k, objective).tolist()
            assert found in every and len(found) == k
            assert cost(tree, found, objective, *data) == pytest.approx(least, abs=1e-8)


def test_the_correlation_merge_matches_brute_force():
    for seed in range(40):
        tree, *data = random_tree(seed)
        found, scores = most_correlated_clusters(tree, 3)
        least = min(cost(tree, c, "correlation", *data) for c in covers(tree) if len(c) <= 3)
        assert cost(tree, found, "correlation", *data) == pytest.approx(least, rel=2e-4, abs=1e-7)
        assert scores.max() == pytest.approx(-least, abs=1e-8)


def test_the_linkage_is_the_tree_and_gives_any_number_of_clusters():
    for seed in range(40):
        tree, _, _ = random_tree(seed)
        rng, count = np.random.default_rng(seed), tree.leaf_count
        leaf_of_row = rng.permutation(np.r_[np.arange(count), rng.integers(count, size=20)])
        merges, conductances = linkage(tree, leaf_of_row, "ncut")
        assert is_valid_linkage(merges) and is_monotonic(merges)
        np.testing.assert_array_equal(np.isnan(conductances), merges[:, 2] == 0)
        assert (merges[:, 2] == 0).sum() == 20
        assert (np.diff(leaf_of_row[to_tree(merges).pre_order()]) >= 0).all()
        for k in range(1, count + 1):
            assert fcluster(merges, k, "maxclust").max() == k
