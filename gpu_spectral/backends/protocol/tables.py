"""Primitives on a sparse table of rows by attributes. Sums are float64 and repeatable."""

from typing import Protocol

from .types import Array, Csr


class TablePrimitives(Protocol):
    def row_hashes(self, table: Csr, scale: float) -> Array:
        """`BlockPrimitives.row_hashes` of the table's dense copy."""

    def take_rows(self, table: Csr, rows: Array) -> Csr:
        """These int32 rows, each with its entries in their stored order."""

    def row_totals(self, table: Csr, vector: Array | None = None) -> Array:
        """table · vector in float64, whatever the table's type. None stands for ones."""

    def row_norms(self, table: Csr, power: int) -> Array:
        """Each row's Σ|x| if `power` is 1, or Σx² if it is 2."""

    def earlier_products(self, table: Csr, order: Array) -> Array:
        """Entry p is row order[p] times the sum of rows order[:p], for an int32 permutation."""

    def split_columns(self, table: Csr, rows: Array, starts: Array) -> Csr:
        """table[rows], with separate columns for each group rows[starts[g]:starts[g + 1]].

        An entry is dropped if no other row of its group stores one in that column. Backends may
        number the new columns differently. `starts` is int64 and no group is empty.
        """

    def earlier_sums(self, links: Csr, ranks: Array) -> Array:
        """Each row's sum over the columns whose int32 rank is below its own."""

    def take_blocks(self, links: Csr, rows: Array, starts: Array) -> Csr:
        """links[rows][:, rows], keeping only entries within a group rows[starts[g]:starts[g + 1]].

        The int32 rows are distinct, and `starts` is int64. Entries stay in their stored order.
        """
