"""Spectral clustering in plain PyTorch."""

import scipy.sparse
import torch

from bench.gpu.peers.kmeans import kmeans

_TILE_ENTRIES = 2**28
_TF32_COLUMNS = 32
_MOST_STEPS = 10_000


class Pipeline:
    tolerances = (1e-3, 1e-6)
    affinities = ("nearest_neighbors", "precomputed", "rbf", "linear")

    def __init__(self, device):
        self.device = device

    def upload(self, data):
        if scipy.sparse.issparse(data):
            parts = (self.upload(part) for part in (data.indptr, data.indices, data.data))
            return torch.sparse_csr_tensor(*parts, size=data.shape)
        return torch.as_tensor(data, device=self.device)

    def download(self, tensor):
        return tensor.cpu().numpy()

    def synchronize(self):
        if self.device == "cuda":
            torch.cuda.synchronize()

    def release(self):
        torch.cuda.empty_cache()

    def fit(self, case, X, tolerance):
        torch.manual_seed(0)
        count, affinity = case.k + case.is_embedding, case.graph["affinity"]
        if affinity == "linear":
            vectors, factors = _singular_vectors(X, count, tolerance)
        else:
            operator, factors = _GRAPHS[affinity](X, case.graph)
            vectors = torch.lobpcg(operator, count, niter=_MOST_STEPS, tol=tolerance)[1]
        rows = vectors * factors[:, None]
        return rows[:, 1:] if case.is_embedding else kmeans(torch, self.upload, rows, case.k)


def _nearest_neighbors(X, graph):
    X, size, k = X - X.mean(0), len(X), graph["n_neighbors"]
    lengths = (X * X).sum(1)
    # TF32 is several times faster, but too coarse to tell near rows apart in few columns.
    torch.set_float32_matmul_precision("high" if X.shape[1] >= _TF32_COLUMNS else "highest")
    found = [
        torch.addmm(lengths, band, X.T, alpha=-2).topk(k, largest=False, sorted=False).indices
        for band in X.split(max(1, _TILE_ENTRIES // size))
    ]
    torch.set_float32_matmul_precision("highest")
    rows = torch.arange(size, device=X.device).repeat_interleave(k)
    links = torch.stack([rows, torch.cat(found).ravel()])
    both = torch.cat([links, links.flip(0)], 1)
    W = torch.sparse_coo_tensor(both, X.new_full((both.shape[1],), 0.5), (size, size))
    return _precomputed(W.coalesce().to_sparse_csr(), graph)


def _ones(matrix, size):
    return torch.ones(size, 1, dtype=matrix.dtype, device=matrix.device)


def _scaled(matrix, by_row, by_column):
    starts, columns = matrix.crow_indices(), matrix.col_indices()
    values = matrix.values() * by_row.repeat_interleave(starts.diff()) * by_column[columns]
    return torch.sparse_csr_tensor(starts, columns, values, size=matrix.shape)


def _precomputed(W, graph):
    factors = (W @ _ones(W, W.shape[0])).ravel().rsqrt()
    return _scaled(W, factors, factors), factors


def _gaussian(X, graph):
    X = X - X.mean(0)
    lengths = (X * X).sum(1)
    W = X.new_empty(len(X), len(X))
    step = max(1, _TILE_ENTRIES // len(X))
    for tile, band, own in zip(W.split(step), X.split(step), lengths.split(step), strict=True):
        torch.addmm(lengths, band, X.T, alpha=-2, out=tile)
        tile.add_(own[:, None]).mul_(-graph["gamma"]).exp_()
    factors = W.sum(1).rsqrt()
    return W.mul_(factors).mul_(factors[:, None]), factors


def _singular_vectors(A, count, tolerance):
    """Subspace iteration on A·(Aᵀ·V), as `torch.lobpcg` takes no operator."""
    transposed = A.t().to_sparse_csr()
    factors = (A @ (transposed @ _ones(A, A.shape[0]))).rsqrt()
    images = torch.randn(A.shape[0], count + 12, device=A.device)
    for _ in range(_MOST_STEPS):
        basis = torch.linalg.qr(images).Q
        images = factors * (A @ (transposed @ (factors * basis)))
        values, mixing = (part[..., -count:] for part in torch.linalg.eigh(basis.T @ images))
        vectors = basis @ mixing
        if (images @ mixing - vectors * values).norm(dim=0).max() < tolerance:
            break
    return vectors, factors.ravel()


_GRAPHS = {"nearest_neighbors": _nearest_neighbors, "precomputed": _precomputed, "rbf": _gaussian}
