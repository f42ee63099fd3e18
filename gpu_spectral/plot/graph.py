"""Pictures of the graph: its spectrum, and its weights sorted by cluster."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.ticker import MaxNLocator

from .inputs import host, host_labels
from .style import GREY, INK, MOST_NUMBERS, axes, colours

_CELLS = 300
_BLOCK_ENTRIES = 2**22


def spectrum(eigenvalues: Any, n_clusters: int | None = None, *, ax: Axes | None = None) -> Axes:
    """The Laplacian's lowest eigenvalues, with the gap after the first `n_clusters` shaded."""
    values = np.ravel(host(eigenvalues))
    ranks = np.arange(1, len(values) + 1)
    used = len(values) if n_clusters is None else n_clusters
    ax = axes(ax, "Spectrum")
    ax.plot(ranks, values, color=GREY, linewidth=1, zorder=1)
    fill = np.where(ranks <= used, "#2f6fdb", GREY)
    ax.scatter(ranks, values, c=fill, s=np.clip(900 / len(values), 6, 36), zorder=2)
    if 0 < used < len(values):
        low, high = values[used - 1 : used + 1]
        ax.axhspan(low, high, color="#f28e2b", alpha=0.2, linewidth=0, zorder=0)
        ax.axvline(used + 0.5, color="#f28e2b", linewidth=1)
        ax.set_title(f"gap of {high - low:.3g} after {used}", loc="right", size=9, color="#b35c00")
    ax.set(xlabel="rank", ylabel="eigenvalue")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def affinity(W: Any, labels: Any, *, ax: Axes | None = None) -> Axes:
    """A dense or sparse (n, n) graph with its rows sorted by cluster.

    Good clusters are dark blocks on the diagonal. In a large graph each cell is the mean weight
    of many rows and columns.
    """
    weights = host(W)
    if weights.ndim != 2 or weights.shape[0] != weights.shape[1]:
        raise ValueError(f"W must be a square matrix, but has shape {weights.shape}")
    rows = weights.shape[0]
    labels = host_labels(labels, rows)
    sizes = np.bincount(labels + 1)
    entries = weights.nnz if sp.issparse(weights) else rows**2
    # Enough entries in each cell for a block to look filled.
    cells = rows if rows <= _CELLS else int(np.clip(np.sqrt(entries) / 2, 80, _CELLS))
    cell = np.empty(rows, np.int32)
    cell[np.argsort(labels, kind="stable")] = np.arange(rows) * cells // rows
    grid = _mean_by_cell(weights, cell, cells, max(1, _BLOCK_ENTRIES * rows // max(1, entries)))

    ax = axes(ax, "Affinity, sorted by cluster")
    top = grid.max() if grid.any() else 1.0
    norm = LogNorm(np.clip(grid.min(initial=top, where=grid > 0) / 3, top / 1e4, top / 10), top)
    shades = colormaps["Blues"].with_extremes(bad="white", under="white")
    picture = ax.imshow(grid, shades, norm, extent=(0, rows, rows, 0), interpolation="nearest")
    bar = ax.figure.colorbar(picture, cax=ax.inset_axes((1.03, 0, 0.035, 1)), label="mean weight")
    bar.ax.tick_params(labelsize=8, which="both")

    present = np.flatnonzero(sizes)
    starts, sizes = (np.cumsum(sizes) - sizes)[present], sizes[present]
    strip = 0.025 * rows
    if len(present) <= 10 * MOST_NUMBERS:
        ax.barh(starts, -strip, sizes, align="edge", color=colours(present - 1))
        ax.bar(starts, -strip, sizes, align="edge", color=colours(present - 1))
    middles = starts + sizes / 2
    roomy: list[int] = []
    for index in np.argsort(-sizes, kind="stable")[:MOST_NUMBERS]:
        if (np.abs(middles[roomy] - middles[index]) > rows / 35).all():
            roomy.append(index)
    ax.set_yticks(middles[roomy], [str(label) for label in present[roomy] - 1], color=INK)
    ax.set(xticks=[], xlim=(-strip, rows), ylim=(rows, -strip), ylabel="cluster")
    ax.spines[:].set_visible(False)
    return ax


def _mean_by_cell(weights: Any, cell: np.ndarray, cells: int, step: int) -> np.ndarray:
    rows = len(cell)
    members = sp.csr_array((np.ones(rows), cell, np.arange(rows + 1)), shape=(rows, cells))
    total = np.zeros((cells, cells))
    for start in range(0, rows, step):
        block = members[start : start + step].T @ (weights[start : start + step] @ members)
        total += block.toarray() if sp.issparse(block) else block
    counts = np.bincount(cell, minlength=cells)
    return total / np.outer(counts, counts)
