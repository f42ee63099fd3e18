"""Distances and nearest neighbours."""

from .exact import NeighborIndex
from .finders import nearest_rows
from .matrices import distance_matrix
from .metrics import METRICS, Space, canonical_metric, fit_space
from .search import Neighbors, find_neighbors

__all__ = [
    "METRICS",
    "NeighborIndex",
    "Neighbors",
    "Space",
    "canonical_metric",
    "distance_matrix",
    "find_neighbors",
    "fit_space",
    "nearest_rows",
]
