"""Cases for the primitives on sparse matrices."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from .case import FLOATS, Case, as_csr, whole

_NODES = 200
_LONG_ROW = 5_000


def cases(rng: np.random.Generator) -> Iterator[Case]:
    ends = rng.integers(_NODES, size=(2, 400), dtype=np.int32)
    weights = rng.integers(1, 9, 400) / 8
    directed = sp.csr_array((weights, tuple(ends)), shape=(_NODES, _NODES))
    undirected = directed + directed.T
    uneven = sp.vstack([sp.eye_array(20, _LONG_ROW), np.abs(whole(rng, (1, _LONG_ROW)))])
    # In separate cliques, every choice of roots gives the same patches.
    cliques = sp.block_diag([sp.csr_array(np.ones((size, size))) for size in (1, 4, 9, 40)])
    factors = rng.integers(1, 9, (2, _NODES)) / 4

    for dtype in FLOATS:
        matrix, graph = as_csr(directed, dtype), as_csr(undirected, dtype)
        for width in 1, 8, 40:
            block, addend = whole(rng, (2, _NODES, width), dtype)
            terms = {"diagonal": whole(rng, _NODES, dtype), "addend": addend, "addend_scale": -1.0}
            yield Case("multiply", (graph, block), {"scale": 0.5, "shift": 2.0, **terms})
        yield Case("multiply", (as_csr(uneven, dtype), whole(rng, (_LONG_ROW, 8), dtype)))
        yield Case("prepare", ([graph, as_csr(uneven, dtype)],))
        yield Case("scale", (graph, *factors, np.float32), {"keep_diagonal": False})
        yield Case("row_sums", (graph,))
        yield Case("from_entries", (*ends, weights.astype(dtype), (_NODES, _NODES)))
        yield Case("with_leading_diagonal", (matrix,))
        yield Case("transpose", (matrix,))
        yield Case("is_symmetric", (matrix,))
        yield Case("is_symmetric", (graph,))
        yield Case("symmetrize", (matrix,))
        yield Case("matmul", (matrix, graph))
        yield Case("components", (matrix,))
        yield Case("dense_components", (directed.toarray().astype(dtype),))
        yield Case("dense_symmetrize", (directed.toarray().astype(dtype), 1e-4))
        yield Case("dense_symmetrize", (undirected.toarray().astype(dtype), 1e-4))
        yield Case("aggregate", (as_csr(cliques, dtype), 0.25), view=_same_patch)


def _same_patch(roots: np.ndarray) -> np.ndarray:
    return roots[:, None] == roots
