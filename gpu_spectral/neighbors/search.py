"""The choice of search for a neighbour graph."""

from dataclasses import dataclass, replace

from ..backends import LEAF_ROWS, Array, Backend
from .approximate import search_approximately
from .exact import NeighborIndex
from .keys import key_distances, key_rows

METHODS = ("auto", "exact", "approximate")
_LEAST_APPROXIMATED_ROWS = 512
_BYTES_PER_NEIGHBOR = 40


@dataclass(frozen=True)
class Neighbors:
    """Each point's nearest others, with the points reordered so that near ones sit together."""

    order: Array | None  # the input row at each position; None if the order is the input's
    distances: Array  # (n, k) ascending values of the norm
    indices: Array  # (n, k) int32 positions
    method: str = "exact"  # or "approximate"
    recall: float = 1.0  # measured on a sample if approximate


def require_room(backend: Backend, rows: int, k: int) -> None:
    backend.require_bytes(
        rows * k * _BYTES_PER_NEIGHBOR,
        f"Keeping {k:,} neighbours for each of {rows:,} rows",
        "Lower n_neighbors, or use affinity='landmarks'.",
    )


def find_neighbors(
    index: NeighborIndex, k: int, method: str = "auto", seed: int = 0
) -> tuple[Neighbors, NeighborIndex]:
    """The k nearest others of each point, for 1 ≤ k < n, and a new index of them by position."""
    backend, norm, (rows, columns) = index.backend, index.norm, index.points.shape
    # An exact scan serves both rows of a pair at once, so it costs half of the pairs.
    exact_cost = min(index.tree_cost, 1.0) * rows / 2
    may_pay = exact_cost * rows * (columns + 16) > backend.brief_work
    wanted = method == "approximate" or (method == "auto" and may_pay)
    if wanted and exact_cost > 0 and rows >= max(_LEAST_APPROXIMATED_ROWS, 16 * k):
        budget = 0.7 * exact_cost if method == "auto" else float("inf")
        if (found := search_approximately(index, k, seed, budget)) is not None:
            lists = found.order, found.distances, found.indices
            ordered = replace(index, points=found.points)
            return Neighbors(*lists, "approximate", found.recall), ordered
    if not index.uses_tree:
        return Neighbors(None, *index.among_themselves(k)), replace(index)

    # Number the points by position, which breaks ties as well as their ids would.
    positions = backend.xp.arange(rows, dtype="int32")
    tree = replace(index.tree, ids=positions, first=_first_positions(index))
    keys, _ = backend.search.search_tree(tree, tree.points, positions, k, norm)
    ordered = replace(index, points=tree.points)
    return Neighbors(index.tree.ids, key_distances(keys), key_rows(keys)), ordered


def _first_positions(index: NeighborIndex) -> Array:
    """The first position under each node of the tree."""
    xp, nodes = index.backend.xp, len(index.tree.first)
    numbers = xp.maximum(xp.arange(nodes), 1)
    level_start = 1 << xp.floor(xp.log2(numbers + 0.5)).astype("int64")
    firsts = (numbers - level_start) * (LEAF_ROWS * nodes // 2 // level_start)
    return xp.where(firsts < len(index.points), firsts, 2**31 - 1).astype("int32")
