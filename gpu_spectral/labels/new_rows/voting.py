"""Adding up rows' links to each cluster. The lowest cluster wins a tie."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ...backends import Array, Backend, Csr, DType
from ...numerics import sparse
from ...numerics.columns import reduce_columns
from ...numerics.indexing import indicators, label_totals
from ...operators.averaging import Average

# Where links are not sparse, this many clusters are tallied at a time, which bounds the memory.
_GROUP = 32


def sparse_tally(backend: Backend, links: Csr, labels: Array, count: int) -> tuple[Array, Array]:
    """Each row's cluster of greatest weight, and whether it has any links."""
    xp, size = backend.xp, links.shape[0]
    tally = backend.graphs.from_entries(
        sparse.entry_rows(backend, links), labels[links.indices], links.data, (size, count)
    )
    rows, support = sparse.entry_rows(backend, tally), xp.zeros(size, "int64")
    # CuPy's maximum.at rounds float64 to float32. Positive floats are in the order of their bits.
    votes = xp.where(tally.data > 0, tally.data, 0).astype("float64", copy=False).view("int64")
    xp.maximum.at(support, rows, votes)
    winners = xp.full(size, count, "int32")
    leading = xp.where(votes == support[rows], tally.indices, count).astype("int32")
    xp.minimum.at(winners, rows, leading)
    return winners, support > 0


@dataclass(frozen=True)
class Tally:
    """Scores each linked cluster by its share of a row's weight, or gain · (share − hurdle)."""

    backend: Backend
    labels: Array
    count: int
    dtype: DType
    gains: Array | None = None
    hurdles: Array | None = None

    def _shares(self, average: Average) -> Iterator[tuple[slice, Array, Array]]:
        ones = self.backend.xp.ones(len(self.labels), self.dtype)
        for first in range(0, self.count, _GROUP):
            width = min(_GROUP, self.count - first)
            members = indicators(self.backend, self.labels - first, width, ones)
            yield slice(first, first + width), members, average(members)

    def __call__(self, average: Average) -> tuple[Array, Array]:
        """Each row's best cluster, and whether it has any links."""
        xp = self.backend.xp
        winners, best = xp.zeros(1, "int32"), xp.full(1, -xp.inf)
        for clusters, _, shares in self._shares(average):
            scores = shares
            if self.gains is not None and self.hurdles is not None:
                scores = self.gains[clusters] * (shares - self.hurdles[clusters])
            scores = xp.where(shares > 0, scores, -xp.inf)
            greatest = scores.max(axis=1)
            winners = xp.where(greatest > best, clusters.start + scores.argmax(axis=1), winners)
            best = xp.maximum(best, greatest)
        return winners, best > -xp.inf

    def by_normalized_cut(self, average: Average, volumes: Array) -> "Tally":
        """The cluster whose normalised cut the row lowers most (Dhillon, Guan and Kulis, 2004)."""
        xp, volumes = self.backend.xp, volumes / volumes.max()
        totals = xp.maximum(label_totals(self.backend, self.labels, volumes, self.count), 1e-300)
        inside = [
            reduce_columns(self.backend, "sum", members * shares * volumes[:, None])
            for _, members, shares in self._shares(average)
        ]
        return replace(self, gains=1 / totals, hurdles=xp.concatenate(inside) / totals / 2)
