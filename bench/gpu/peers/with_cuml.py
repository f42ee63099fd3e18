"""cuML's estimators, with CuPy arrays in and out."""

from cuml.cluster import SpectralClustering
from cuml.manifold import SpectralEmbedding

from bench.gpu.peers import with_cupy


class Pipeline(with_cupy.Pipeline):
    tolerances = ("auto",)
    affinities = ("nearest_neighbors", "precomputed")

    def fit(self, case, X, tolerance):
        options = {**case.graph, "random_state": 0, "output_type": "cupy"}
        if case.is_embedding:
            return SpectralEmbedding(n_components=case.k, **options).fit_transform(X)
        return SpectralClustering(case.k, eigen_tol=tolerance, **options).fit(X).labels_
