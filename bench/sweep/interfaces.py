"""Each public interface: the options that it takes, and our call beside the peer's."""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.sparse as sp
from scipy.sparse import csgraph
from scipy.sparse.linalg import eigsh
from sklearn import cluster, manifold, metrics, neighbors
from sklearn.feature_extraction.image import img_to_graph

import gpu_spectral as gs

from .inputs import ALL_PAIRS, DATA, MOST_DENSE_ROWS, clusters_in, graph, prepared, rows

METRICS = ("euclidean", "sqeuclidean", "cosine", "manhattan")
WITH_METRIC = ("auto", "nearest_neighbors", "self_tuning", "epsilon", "rbf", "landmarks")
GIVEN = ("precomputed", "precomputed_nearest_neighbors")
AFFINITIES = (*WITH_METRIC, *ALL_PAIRS[1:], "linear", "cosine", *GIVEN)
LAPLACIANS = ("random_walk", "symmetric", "unnormalized")
SOLVERS = ("auto", "lanczos", "amg", "lobpcg", "power", "dense")
RULES = ("auto", "kmeans", "discretize", "cluster_qr", "lu", "fiedler")
PEER_GRAPHS = ("nearest_neighbors", *GIVEN, *ALL_PAIRS, "linear", "cosine")


@dataclass(frozen=True)
class Interface:
    # calls(n, folder, **case) gives our call, and the peer's or None. Neither takes arguments.
    calls: Callable
    axes: dict[str, tuple]  # the first value of each is the usual one


def _graph_input(n, data, affinity, metric):
    X, options = prepared(data, n, affinity, metric)
    return X, {"affinity": affinity, **options}, {"metric": metric} if metric != METRICS[0] else {}


def _peer_solver(affinity, solver):
    """The one of the same name, or else scikit-learn's generally fastest."""
    is_sparse = affinity in ("nearest_neighbors", *GIVEN)
    if solver in ("lanczos", "lobpcg"):
        return solver.replace("lanczos", "arpack")
    return "amg" if is_sparse else "lobpcg"


def _has_peer(n, affinity, metric, eigen_solver="auto", laplacian="random_walk", **_):
    is_dense = affinity not in ("nearest_neighbors", *GIVEN)
    return (
        affinity in PEER_GRAPHS
        and (metric, laplacian) == (METRICS[0], LAPLACIANS[0])
        and eigen_solver not in ("power", "dense")
        and not (is_dense and n > MOST_DENSE_ROWS)
    )


def clustering(n, folder, data, affinity, metric, **rest):
    X, shared, ours = _graph_input(n, data, affinity, metric)
    shared |= {"n_clusters": clusters_in(data), "random_state": 0}
    fit = partial(gs.SpectralClustering(**shared, **ours, **rest).fit, X)
    # The defaults are set beside the peer's neighbour graph, which is what users replace.
    affinity = "nearest_neighbors" if affinity == "auto" else affinity
    rule = rest["assign_labels"].replace("auto", "kmeans")
    if not _has_peer(n, affinity, metric, **rest) or rule in ("lu", "fiedler"):
        return fit, None
    shared |= {"affinity": affinity, "eigen_solver": _peer_solver(affinity, rest["eigen_solver"])}
    return fit, partial(cluster.SpectralClustering(**shared, assign_labels=rule, n_jobs=-1).fit, X)


def embedding(n, folder, data, affinity, metric, **rest):
    X, shared, ours = _graph_input(n, data, affinity, metric)
    fit = partial(gs.SpectralEmbedding(**shared, **ours, **rest, random_state=0).fit, X)
    if not _has_peer(n, affinity, metric, **rest) or affinity not in (*PEER_GRAPHS[:3], "rbf"):
        return fit, None
    solver = _peer_solver(affinity, rest["eigen_solver"])
    return fit, partial(manifold.SpectralEmbedding(**shared, eigen_solver=solver, n_jobs=-1).fit, X)


def divisive(n, folder, data, affinity, metric, **rest):
    X, shared, ours = _graph_input(n, data, affinity, metric)
    model = gs.DivisiveClustering(clusters_in(data), **shared, **ours, **rest, random_state=0)
    return partial(model.fit, X), None


def choose_k(n, folder, data):
    return partial(gs.SpectralClustering("auto", random_state=0).fit, rows(data, n)), None


def fitted(n, folder, data, method, affinity):
    """Half of the rows are fitted beforehand, and the others are the new ones."""
    X, options = prepared(data, n, affinity)
    k, (kind, name) = clusters_in(data), method.split(".")
    model = getattr(gs, kind)(k, affinity=affinity, **options, random_state=0).fit(X[::2])
    return partial(getattr(model, name), k + 1 if name in ("relabel", "cut") else X[1::2]), None


def affinity_graph(n, folder, data, affinity, metric):
    X, shared, ours = _graph_input(n, data, affinity, metric)
    peer = None
    if affinity == "nearest_neighbors":
        peer = partial(neighbors.kneighbors_graph, X, 10, metric=metric, n_jobs=-1)
    elif affinity == "epsilon":
        peer = partial(
            neighbors.radius_neighbors_graph, X, shared["epsilon"], metric=metric, n_jobs=-1
        )
    elif affinity in PEER_GRAPHS[3:] and not ours and n <= MOST_DENSE_ROWS:
        parameters = {name: shared[name] for name in shared.keys() - {"affinity"}}
        peer = partial(metrics.pairwise_kernels, X, metric=affinity, **parameters)
    return partial(gs.affinity_graph, X, **shared, **ours), peer


def nearest_neighbors(n, folder, data, metric):
    X, finder = rows(data, n), neighbors.NearestNeighbors(n_neighbors=10, metric=metric, n_jobs=-1)
    return partial(gs.nearest_neighbors, X, metric=metric), lambda: finder.fit(X).kneighbors()


def pairwise_distances(n, folder, data, metric):
    X = rows(data, n)
    sides = X[:500], X[:100_000]
    pair = gs.pairwise_distances, metrics.pairwise_distances
    return tuple(partial(function, *sides, metric=metric) for function in pair)


def _stored(data, n, storage):
    if storage == "sparse":
        return graph(data, n)
    return metrics.pairwise.rbf_kernel(rows(data, n)[:5000].astype("float64"), gamma=0.01)


def laplacian(n, folder, data, kind, storage):
    W = _stored(data, n, storage)

    def peer():
        L = csgraph.laplacian(W, normed=kind != "unnormalized")
        return L.tocsr() if sp.issparse(L) else L  # as ours is

    return partial(gs.laplacian, W, kind), peer


def connected_components(n, folder, data, storage):
    W = _stored(data, n, storage)
    peer = partial(csgraph.connected_components, W, directed=False)
    return partial(gs.connected_components, W), peer


def laplacian_eigenpairs(n, folder, data, kind, eigen_solver):
    W, k = graph(data, n), clusters_in(data)

    def peer():
        return eigsh(csgraph.laplacian(W, normed=kind != "unnormalized"), k, which="SA", tol=1e-7)

    ours = partial(gs.laplacian_eigenpairs, W, k, kind, eigen_solver=eigen_solver)
    return ours, peer if eigen_solver in ("auto", "lanczos") else None


def spectral_clustering(n, folder, data, eigen_solver, assign_labels):
    W, shared = graph(data, n), {"n_clusters": clusters_in(data), "assign_labels": assign_labels}
    solver = _peer_solver("precomputed", eigen_solver)
    peer = partial(cluster.spectral_clustering, W, **shared, eigen_solver=solver)
    ours = partial(gs.spectral_clustering, W, **shared, eigen_solver=eigen_solver)
    return ours, peer if assign_labels in RULES[1:4] and eigen_solver in SOLVERS[:4] else None


def spectral_embedding(n, folder, data, eigen_solver, norm_laplacian):
    W, shared = graph(data, n), {"norm_laplacian": norm_laplacian}
    solver = _peer_solver("precomputed", eigen_solver)
    peer = partial(manifold.spectral_embedding, W, **shared, eigen_solver=solver)
    ours = partial(gs.spectral_embedding, W, **shared, eigen_solver=eigen_solver)
    return ours, peer if eigen_solver in SOLVERS[:4] else None


def sweep_cut(n, folder, data, storage):
    W = _stored(data, n, storage)
    return partial(gs.sweep_cut, W, np.sin(np.arange(W.shape[0]))), None


def unmix(n, folder, data):
    return partial(gs.unmix, rows(data, n)), None


def image_graph(n, folder, data):
    image = rows(data, n)[: n // 20 * 20, 0].reshape(20, -1)
    return partial(gs.image_graph, image), lambda: img_to_graph(image).tocsr()


def command(n, folder, data, name, affinity):
    X, options = prepared(data, n, affinity)
    path = folder / ("in.npz" if sp.issparse(X) else "in.npy")
    (sp.save_npz if sp.issparse(X) else np.save)(path, X)
    arguments = [*name.split(), path, "-o", folder / "out.csv", "--affinity", affinity, "--table"]
    arguments += [f"--{option.replace('_', '-')}={value}" for option, value in options.items()]
    program = [sys.executable, "-m", "gpu_spectral", *arguments]
    return partial(subprocess.run, program, check=True, capture_output=True), None


_DATA = {"data": tuple(DATA)}
_GRAPH = {**_DATA, "affinity": AFFINITIES, "metric": METRICS}
_FEW = {"data": ("plain", "heavy tails", "1 column")}
_STORED = {**_FEW, "storage": ("sparse", "dense")}
_SOLVER = {"eigen_solver": SOLVERS}
_MAIN_GRAPHS = {"affinity": ("auto", "nearest_neighbors", "landmarks", "rbf", "cosine")}
_METHODS = (
    "SpectralClustering.predict",
    "SpectralClustering.relabel",
    "SpectralEmbedding.transform",
    "DivisiveClustering.predict",
    "DivisiveClustering.cut",
)
_TREE = {"criterion": ("ncut", "conductance"), "objective": ("ncut", "kmeans")}

INTERFACES = {
    interface.calls.__name__: interface
    for interface in [
        Interface(
            clustering, {**_GRAPH, "laplacian": LAPLACIANS, **_SOLVER, "assign_labels": RULES}
        ),
        Interface(embedding, {**_GRAPH, "laplacian": LAPLACIANS, **_SOLVER}),
        Interface(divisive, {**_GRAPH, **_SOLVER, **_TREE}),
        Interface(choose_k, _DATA),
        Interface(fitted, {**_FEW, "method": _METHODS, **_MAIN_GRAPHS}),
        Interface(affinity_graph, _GRAPH),
        Interface(nearest_neighbors, {**_DATA, "metric": METRICS}),
        Interface(pairwise_distances, {**_DATA, "metric": METRICS}),
        Interface(laplacian, {**_STORED, "kind": LAPLACIANS}),
        Interface(connected_components, _STORED),
        Interface(laplacian_eigenpairs, {**_FEW, "kind": LAPLACIANS, **_SOLVER}),
        Interface(spectral_clustering, {**_FEW, **_SOLVER, "assign_labels": RULES}),
        Interface(spectral_embedding, {**_FEW, **_SOLVER, "norm_laplacian": (True, False)}),
        Interface(sweep_cut, _STORED),
        Interface(unmix, {"data": ("plain", "float64", "Fortran")}),
        Interface(image_graph, {"data": ("plain", "heavy tails")}),
        Interface(
            command,
            {**_DATA, "name": ("cluster -k 6", "cluster", "embed", "tree -k 6"), **_MAIN_GRAPHS},
        ),
    ]
}
