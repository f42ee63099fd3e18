"""Full graphs as a fused product, over the rows themselves or over a table of their pairs."""

from .graph import TiledGraph
from .table import PairTable, StoredTable
from .tiling import Tiling

__all__ = ["PairTable", "StoredTable", "TiledGraph", "Tiling"]
