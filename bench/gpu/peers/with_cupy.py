"""Spectral clustering in plain CuPy and cupyx. On "cpu", NumPy and SciPy take their place."""

from importlib import import_module

import scipy.sparse

from bench.gpu.peers.kmeans import kmeans

_TREE_COLUMNS = 8
_TILE_ENTRIES = 2**27


class Pipeline:
    tolerances = (1e-3, 1e-6)
    affinities = ("nearest_neighbors", "precomputed", "rbf", "linear")

    def __init__(self, device):
        self.on_gpu = device == "cuda"
        scipy = "cupyx.scipy" if self.on_gpu else "scipy"
        self.xp = import_module("cupy" if self.on_gpu else "numpy")
        self.sparse = import_module(f"{scipy}.sparse")
        self.linalg = import_module(f"{scipy}.sparse.linalg")
        self.spatial = import_module(f"{scipy}.spatial")

    def upload(self, data):
        if scipy.sparse.issparse(data):
            return self.sparse.csr_matrix(scipy.sparse.csr_matrix(data))
        return self.xp.asarray(data)

    def download(self, array):
        return array.get() if self.on_gpu else array

    def synchronize(self):
        if self.on_gpu:
            self.xp.cuda.Device().synchronize()

    def release(self):
        if self.on_gpu:
            self.xp.get_default_memory_pool().free_all_blocks()

    def fit(self, case, X, tolerance):
        operator, factors = getattr(self, f"_{case.graph['affinity']}")(X, case.graph)
        count = case.k + case.is_embedding
        vectors = self.linalg.eigsh(operator, count, which="LA", tol=tolerance)[1]
        rows = vectors[:, ::-1] * factors[:, None]
        return rows[:, 1:] if case.is_embedding else kmeans(self.xp, self.upload, rows, case.k)

    def _tiles(self, X):
        """Bands of rows, and their squared distances to all rows less their own squared length."""
        X = X - X.mean(axis=0)
        lengths, step = (X * X).sum(axis=1), max(1, _TILE_ENTRIES // len(X))
        for first in range(0, len(X), step):
            rows = slice(first, first + step)
            tile = (-2 * X[rows]) @ X.T
            tile += lengths
            yield rows, tile, lengths[rows, None]

    def _nearest_neighbors(self, X, graph):
        xp, size, k = self.xp, len(X), graph["n_neighbors"]
        if X.shape[1] <= _TREE_COLUMNS:
            found = self.spatial.KDTree(X).query(X, k)[1].astype("int32")
        else:
            found = xp.empty((size, k), "int32")
            for rows, tile, _ in self._tiles(X):
                found[rows] = xp.argpartition(tile, k, axis=1)[:, :k]
        starts = xp.arange(size + 1, dtype="int32") * k
        parts = xp.full(found.size, 0.5, "float32"), xp.sort(found, axis=1).ravel(), starts
        links = self.sparse.csr_matrix(parts, shape=(size, size))
        return self._precomputed(links + links.T.tocsr(), graph)

    def _precomputed(self, W, graph):
        factors = (W @ self.xp.ones(W.shape[0], "float32")) ** -0.5
        return self._scaled(W, factors, factors), factors

    def _scaled(self, matrix, by_row, by_column):
        values = matrix.data * by_row[matrix.tocoo(copy=False).row] * by_column[matrix.indices]
        return self.sparse.csr_matrix((values, matrix.indices, matrix.indptr), shape=matrix.shape)

    def _rbf(self, X, graph):
        W = self.xp.empty((len(X), len(X)), "float32")
        for rows, tile, lengths in self._tiles(X):
            tile += lengths
            tile *= -graph["gamma"]
            self.xp.exp(tile, out=W[rows])
        factors = (W @ self.xp.ones(len(W), "float32")) ** -0.5
        return self._operator(len(W), lambda v: factors * (W @ (factors * v))), factors

    def _linear(self, A, graph):
        rows, columns = (self.xp.ones(size, "float32") for size in A.shape)
        factors = (A @ (A.T @ rows)) ** -0.5
        B = self._scaled(A, factors, columns)
        transposed = B.T.tocsr()
        return self._operator(len(rows), lambda v: B @ (transposed @ v)), factors

    def _operator(self, size, product):
        shape = size, size
        return self.linalg.LinearOperator(shape, lambda v: product(v.ravel()), dtype="float32")
