"""The colours, axes and lettering that every plot shares."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb, to_rgb
from matplotlib.patheffects import withStroke

GREY = "#9aa0a6"
INK = "#202124"
MOST_NUMBERS = 60  # beyond this many clusters, writing their numbers only hides them

_FIRST_COLOURS = "2f6fdb f28e2b 2ca05a e0443e 8e5fd0 17b3c4 e76fb5 b5b51f 8c5a3c 1d3f72"


def colours(labels: np.ndarray) -> np.ndarray:
    """An RGB row for each label, grey for -1. A label has the same colour in every plot."""
    first = np.array([to_rgb(f"#{code}") for code in _FIRST_COLOURS.split()])
    later = np.arange(max(0, int(labels.max()) + 1 - len(first)))
    # Golden-ratio steps keep hues apart, and the other two channels cycle at other periods.
    shade = np.array([0.5, 0.9, 0.7])[later % 3], np.array([0.95, 0.6, 0.8, 0.7])[later % 4]
    generated = hsv_to_rgb(np.stack([later * 0.618034 % 1, *shade], axis=1))
    return np.vstack([first, generated, np.array(to_rgb(GREY))])[np.maximum(labels, -1)]


def axes(ax: Axes | None, title: str) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        ax = plt.subplots(layout="constrained")[1]
    ax.set_title(title, loc="left", fontsize=11, color=INK)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(GREY)
    ax.tick_params(color=GREY, labelsize=8)
    return ax


def write_number(ax: Axes, x: float, y: float, label: int, count: int, lift: float = 0) -> None:
    halo = [withStroke(linewidth=2.5, foreground="white")]
    size = 10 if count <= 20 else 7.5
    look: dict[str, Any] = {
        "ha": "center",
        "va": "center",
        "size": size,
        "weight": "bold",
        "path_effects": halo,
    }
    ax.annotate(str(label), (x, y), (0, lift), textcoords="offset points", **look)


def count_of(noun: str, labels: np.ndarray) -> str:
    """Such as "3 clusters", not counting -1."""
    count = np.count_nonzero(np.bincount(labels.ravel() + 1)[1:])
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
