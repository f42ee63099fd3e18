"""The second pass: Zᵀ·diag(w)·Z, the p × p graph of the landmarks.

Both factors are rounded to whole multiples of powers of two, coarse enough that float64 holds every
partial sum exactly. The result therefore has the same bits however the rows are ordered and split.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from ...backends import Backend, Csr, moved
from ...numerics import sparse
from ...numerics.scaling import power_of_two_scale
from ...streaming.parts import Part
from ...streaming.source import Source
from .choice import Landmarks

# With the 12 bits of a link, this leaves float64 one for what rounding up adds.
_TOTAL_BITS = 40
# Keeps a round total, such as that of normalised weights, away from a change of scale.
_OFF_ROUND = 1.0371


@dataclass(frozen=True)
class LinkSums:
    backend: Backend
    matrix: Csr
    links: Csr | None = None  # Z itself, if it was asked for

    def on(self, backend: Backend) -> "LinkSums":
        return LinkSums(backend, moved(self.matrix, self.backend, backend))

    @classmethod
    def merged(cls, sums: Sequence["LinkSums"]) -> "LinkSums":
        return cls(sums[0].backend, _added(sums[0].backend, [part.matrix for part in sums]))


def _added(backend: Backend, matrices: list[Csr]) -> Csr:
    entries = [(sparse.entry_rows(backend, part), part.indices, part.data) for part in matrices]
    rows, columns, values = map(backend.xp.concatenate, zip(*entries, strict=True))
    return backend.graphs.from_entries(rows, columns, values, matrices[0].shape)


def _sum_part(
    backend: Backend, part: Part, landmarks: Landmarks, *, gain: float, keep_links: bool
) -> LinkSums:
    xp, count, reach = backend.xp, len(landmarks), landmarks.reach
    nothing = xp.zeros(count + 1, "int64"), xp.empty(0, "int32"), xp.empty(0)
    pending, first = [Csr(*nothing, (count, count))], 0
    kept = (len(part) if keep_links else 0), reach
    nearest, shares = xp.empty(kept, "int32"), xp.empty(kept, "float32")
    for block in part.blocks(backend):
        links = landmarks.links(block.data)
        if keep_links:
            rows = slice(first, first := first + links.shape[0])
            nearest[rows], shares[rows] = (
                a.reshape(-1, reach) for a in (links.indices, links.data)
            )
        links = sparse.with_dtype(links, "float64")
        factors = gain if block.weights is None else (block.weights * gain)[:, None]
        weighted = replace(links, data=xp.ceil(links.data.reshape(-1, reach) * factors).ravel())
        pending.append(backend.graphs.matmul(backend.graphs.transpose(weighted), links))
        # Waiting until the new entries outnumber the old keeps the cost of adding linear.
        if sum(matrix.nnz for matrix in pending) > 3 * pending[0].nnz:
            pending = [_added(backend, pending)]
    held = sparse.from_lists(backend, nearest, shares, count) if keep_links else None
    return LinkSums(backend, _added(backend, pending), held)


def sum_links(source: Source, landmarks: Landmarks, weight: float, keep_links: bool) -> LinkSums:
    """`weight` is the rows' total. Only a source in this process can keep its links."""
    backend = source.backend
    gain = power_of_two_scale(weight * _OFF_ROUND, _TOTAL_BITS)
    task = partial(_sum_part, gain=gain, keep_links=keep_links)
    sums = source.fold({i: task for i, rows in enumerate(source.lengths) if rows}, landmarks)
    # The entries' order depends on the parts, and later sums are not exact. Transposing sorts it.
    matrix = backend.graphs.symmetrize(sums.matrix)
    matrix = backend.graphs.transpose(sparse.keep_entries(backend, matrix, matrix.data > 0))
    return replace(sums, matrix=replace(matrix, data=matrix.data / gain))
