"""Primitives over all pairs of rows."""

from .product import lowest_link, multiply, write_out
from .table import tabulate, take, take_square, to_cells
from .within import count_within, list_within, squared_distances

__all__ = [
    "count_within",
    "list_within",
    "lowest_link",
    "multiply",
    "squared_distances",
    "tabulate",
    "take",
    "take_square",
    "to_cells",
    "write_out",
]
