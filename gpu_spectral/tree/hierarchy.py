"""A binary tree over a graph's nodes, and what its parts are worth as clusters."""

from dataclasses import dataclass, field

import numpy as np
from numpy.lib.recfunctions import require_fields

from ..backends import Array, Backend
from ..numerics.segments import Segments

OBJECTIVES = ("ncut", "kmeans")

# A cluster counts as if at least this share of one node's links left it. A few stray
# rows then lose to large clusters that barely touch, and unions of components come out even.
# A node with several times the mean weight counts as that many.
LEAST_LEAK = 0.1
_GREATEST_HEIGHT_RATIO = 0.99

NODE = np.dtype(
    [
        ("first", "int64"),  # its graph nodes are order[first : first + size]
        ("size", "int64"),
        ("left", "int64"),  # its children are left and left + 1; 0 for a leaf
        ("depth", "int64"),
        ("conductance", "float64"),  # of its cut, among its own nodes
        ("within", "float64"),  # Σ Wᵢⱼ over its nodes, loops included
        ("volume", "float64"),  # in the whole graph
        ("weight", "float64"),  # of its rows
        ("clearance", "float64"),  # its rows' share of the gaps that the cuts above it went through
    ]
)


def scores(nodes: np.ndarray, objective: str) -> np.ndarray:
    """What each node adds to the objective as a cluster; more is better. Node 0 is the root.

    The normalised cut of k clusters is k less the sum of their scores. Their k-means cost, with
    W as the dot product, is a constant less that sum. No cut between components costs anything,
    so among points the widest gaps decide.
    """
    within, volume = nodes["within"], nodes["volume"]
    if objective == "correlation":
        total = volume[0] or 1.0
        return within / total - (volume / total) ** 2
    if objective == "kmeans":
        return within / nodes["weight"]
    kept = within / np.where(volume > 0, volume, 1)
    rows = np.maximum(nodes["size"], nodes["size"][0] * nodes["weight"] / nodes["weight"][0])
    return np.minimum(kept, 1 - LEAST_LEAK / rows) + nodes["clearance"]


def gains(nodes: np.ndarray, objective: str) -> np.ndarray:
    """What each node's split adds to the objective; meaningless for a leaf."""
    own, left = scores(nodes, objective), nodes["left"]
    return own[left] + own[np.minimum(left + 1, len(own) - 1)] - own


@dataclass(eq=False)
class Tree:
    backend: Backend
    order: Array = field(repr=False)  # int32 graph nodes, on the device
    nodes: np.ndarray = field(repr=False)  # NODE records on the host, by depth

    def __post_init__(self) -> None:
        self.nodes = require_fields(self.nodes, NODE)  # an older stored tree has fewer

    @property
    def leaf_count(self) -> int:
        return (len(self.nodes) + 1) // 2

    def leaves(self) -> np.ndarray:
        return self.left_to_right(np.flatnonzero(self.nodes["left"] == 0))

    def left_to_right(self, chosen: np.ndarray) -> np.ndarray:
        return chosen[np.argsort(self.nodes["first"][chosen])]

    def splits_by_depth(self) -> list[np.ndarray]:
        splits = np.flatnonzero(self.nodes["left"])
        levels = np.split(splits, 1 + np.flatnonzero(np.diff(self.nodes["depth"][splits])))
        return levels if len(splits) else []

    def labels(self, clusters: np.ndarray) -> Array:
        """Each graph node's int32 place among tree nodes that cover it from left to right."""
        labels = self.backend.xp.empty(len(self.order), "int32")
        labels[self.order] = Segments(self.backend, self.nodes["size"][clusters]).numbers
        return labels

    def leaf_labels(self, clusters: np.ndarray) -> Array:
        """`labels` for the leaves, from left to right."""
        first = self.nodes["first"]
        labels = np.searchsorted(first[clusters], first[self.leaves()], side="right") - 1
        return self.backend.to_device(labels, "int32")

    def heights(self, objective: str) -> np.ndarray:
        """Each split's gain, lowered to below its parent's height. Leaves are at zero.

        No two splits share a height, so that a threshold can give any number of clusters.
        """
        gained, left = gains(self.nodes, objective), self.nodes["left"]
        splits = np.flatnonzero(left)
        gained = np.maximum(gained, 1e-12 * np.abs(gained[splits]).max(initial=0) or 1.0)
        heights = np.full(len(left), np.inf)
        for level in self.splits_by_depth():
            heights[level] = np.minimum(heights[level], gained[level])
            ceiling = _GREATEST_HEIGHT_RATIO * heights[level]
            heights[left[level]] = heights[left[level] + 1] = ceiling
        heights[left == 0] = 0
        ascending = splits[np.lexsort((gained[splits], heights[splits]))]
        heights[ascending] *= 1 + np.arange(len(splits)) * 2.0**-50
        return heights
