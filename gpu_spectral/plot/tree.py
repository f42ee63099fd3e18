"""The top of a hierarchy."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from .inputs import host, host_labels
from .style import GREY, MOST_NUMBERS, axes, colours


def dendrogram(
    linkage: Any, labels: Any = None, *, max_leaves: int = MOST_NUMBERS, ax: Axes | None = None
) -> Axes:
    """The highest splits of a tree.

    Parameters
    ----------
    linkage : array of shape (n - 1, 4)
        In SciPy's format, such as `DivisiveClustering.linkage_`.
    labels : array of shape (n,), optional
        Colours the branches, and ends each one where its rows share a cluster.
    max_leaves : int
        The most branches to show.
    """
    merges = host(linkage)
    if merges.ndim != 2 or merges.shape[1] != 4:
        raise ValueError(f"linkage must have shape (n - 1, 4), but has {merges.shape}")
    rows = len(merges) + 1
    children = merges[:, :2].astype(np.int64)
    heights = np.concatenate([np.zeros(rows), merges[:, 2]])
    sizes = np.concatenate([np.ones(rows), merges[:, 3]]).astype(np.int64)
    cluster = np.full(len(heights), -1)
    if labels is not None:
        cluster = _shared_clusters(children, host_labels(labels, rows))

    leaves, splits = [2 * rows - 2], []
    while len(leaves) < max_leaves:
        open_ = [node for node in leaves if heights[node] > 0 and cluster[node] < 0]
        if not open_:
            break
        splits.append(node := max(open_))
        at = leaves.index(node)
        leaves[at : at + 1] = children[node - rows].tolist()

    ax = axes(ax, "Hierarchy")
    place = {leaf: float(position) for position, leaf in enumerate(leaves)}
    # Leaves stop a little under the lowest split shown, since the rest would be bare line.
    low, high = heights[splits[-1:] + splits[:1]] if splits else (0.0, 0.0)
    base = max(0.0, low - 0.15 * (high - low)) if high > low else 0.0
    level = dict.fromkeys(leaves, base)
    for node in reversed(splits):
        pair = children[node - rows]
        place[node], level[node] = np.mean([place[child] for child in pair]).item(), heights[node]
        ax.plot([level[node]] * 2, [place[child] for child in pair], color=GREY, linewidth=1.2)
        for child, colour in zip(pair, colours(cluster[pair]), strict=True):
            ax.plot([level[child], level[node]], [place[child]] * 2, color=colour, linewidth=1.8)
    positions = range(len(leaves))
    ax.scatter([base] * len(leaves), positions, 14, colours(cluster[leaves]), zorder=3)
    names = [
        f"{cluster[leaf]} ({sizes[leaf]:,})" if cluster[leaf] >= 0 else f"({sizes[leaf]:,})"
        for leaf in leaves
    ]
    ax.set_yticks(positions, names, fontsize=float(np.clip(290 / len(leaves), 5, 9)))
    ax.set(xlabel="height", ylabel="(rows)" if labels is None else "cluster (rows)")
    ax.set_ylim(len(leaves) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    return ax


def _shared_clusters(children: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each node, the cluster that all of its rows share, or -1."""
    cluster = labels.tolist()
    for left, right in zip(*children.T.tolist(), strict=True):
        cluster.append(cluster[left] if cluster[left] == cluster[right] else -1)
    return np.array(cluster)
