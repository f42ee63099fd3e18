"""Dividing a graph into a hierarchy, and merging its leaves into clusters."""

from .divide import divide
from .hierarchy import OBJECTIVES, Tree
from .layout import Layout
from .merge import best_clusters, most_correlated_clusters
from .second_vectors import Solving
from .split import CRITERIA

__all__ = [
    "CRITERIA",
    "OBJECTIVES",
    "Layout",
    "Solving",
    "Tree",
    "best_clusters",
    "divide",
    "most_correlated_clusters",
]
