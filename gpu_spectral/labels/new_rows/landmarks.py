"""Rows' labels from those of their landmarks."""

from ...affinity.landmarks.graph import LandmarkGraph, Rule
from ...backends import Array, Backend, Csr
from ...numerics import sparse
from ...numerics.indexing import label_totals


def row_rule(graph: LandmarkGraph, labels: Array) -> Rule:
    """A vote, unless that could leave a cluster with no rows.

    A cluster that keeps over half of its volume inside itself has over half of some row's weight.
    Otherwise rows follow their nearest landmark, since each landmark is some row's nearest.
    """
    backend, matrix = graph.backend, graph.unweighted.stored()
    assert matrix is not None
    sides = labels[sparse.entry_rows(backend, matrix)]
    cuts = label_totals(
        backend, sides, matrix.data * (sides != labels[matrix.indices]), len(labels)
    )
    volumes = label_totals(backend, labels, graph.weights, len(labels))
    return _nearest if bool((cuts > 0.499 * volumes).any()) else _vote


def _nearest(backend: Backend, links: Csr, labels: Array) -> Array:
    return labels[links.indices[links.indptr[:-1]]]


def _vote(backend: Backend, links: Csr, labels: Array) -> Array:
    """The label with the most weight, the nearer on a tie. Only rows on a boundary are tallied."""
    xp, shape = backend.xp, (links.shape[0], -1)
    votes = labels[links.indices].reshape(shape)
    winners, is_contested = votes[:, 0].copy(), xp.zeros(len(votes), bool)
    for column in range(1, votes.shape[1]):
        is_contested |= votes[:, column] != winners
    rows = xp.flatnonzero(is_contested)
    votes, shares = votes[rows], links.data.reshape(shape)[rows]
    support = xp.zeros(votes.shape, shares.dtype)
    for column in range(votes.shape[1]):
        support += (votes == votes[:, column, None]) * shares[:, column, None]
    winners[rows] = votes[xp.arange(len(rows)), support.argmax(axis=1)]
    return winners
