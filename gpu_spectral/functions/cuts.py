"""Cutting a graph along a vector."""

from typing import Any

from ..affinity.given.weights import adopt_graph
from ..affinity.graph import Graph
from ..backends import home_of, moved
from ..boundary.inputs import opened
from ..boundary.options import check_options
from ..boundary.results import LazyAffinity
from ..boundary.vectors import vector_on
from ..numerics.indexing import label_totals
from ..operators.sweep import least_conductance_cut


def sweep_cut(W: Any, vector: Any, *, device: str = "auto") -> tuple[Any, float]:
    """The cut of least conductance among those that a threshold on `vector` makes.

    Parameters
    ----------
    W : array or sparse matrix of shape (n, n)
        Non-negative weights, whose diagonal counts towards the volumes. It may also be the lazy
        `affinity_matrix_` of a fitted model, whose identical rows then stay together.
    vector : array of shape (n,)
        Nodes are taken in ascending order of these values, and equal ones in their own order.
    device : {"auto", "cpu", "cuda", "cuda:N"}
        A lazy graph is swept where its model is.

    Returns
    -------
    mask : bool array of shape (n,)
        The nodes before the cut.
    conductance : float
        The cut's weight over the volume of its lighter side. A side of no volume is chosen only
        if every cut has one, and the conductance is then 0.
    """
    check_options(device=device)
    if isinstance(W, LazyAffinity):
        return _sweep_fitted(W._graph, vector)
    with opened(W, device, name="W") as given:
        graph, _ = adopt_graph(given.backend, given.data)
        values = vector_on(given.backend, vector, graph.size, "vector")
        mask, conductance = least_conductance_cut(graph, values)
        return given.deliver(mask), conductance


def _sweep_fitted(graph: Graph, vector: Any) -> tuple[Any, float]:
    """A row that the fit left out has no weights, and goes after the cut."""
    backend, xp, affinity = graph.backend, graph.backend.xp, graph.unweighted
    with backend.activate():
        values = vector_on(backend, vector, len(graph.node_of_row), "vector")
        nodes, is_placed = xp.maximum(graph.node_of_row, 0), graph.node_of_row >= 0
        copies = label_totals(backend, nodes, is_placed.astype("float64"), affinity.size)
        means = label_totals(backend, nodes, values * is_placed, affinity.size) / copies
        mask, conductance = least_conductance_cut(affinity.scaled(copies, "float64"), means)
        return moved(mask[nodes] & is_placed, backend, home_of(vector)), conductance
