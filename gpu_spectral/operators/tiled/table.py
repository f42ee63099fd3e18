"""Pairs that are measured once, because measuring them in each product would cost too much.

The table holds what the rule measures and not the weights. One copy, of half the pairs, then serves
every scaling and both float types, and float32 keeps weights that are far below its own range.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ... import progress
from ...backends import LEAF_ROWS, Array, Backend, DType
from ...backends.protocol.pairs import PairRule
from ...numerics.scaling import value_range
from .pairs import Pairs, filled_up, is_moderate

_BLOCK_VALUES = 2**20
_ROW_BITS = 2**24 - 1
_STRIPES = 8
_LEAST_STRIPE_CELLS = 32

# Given some int32 rows, the function from other rows to their float64 measures against these.
Measure = Callable[[Array], Callable[[Array], Array]]


def table_bytes(rows: int, dtype: DType) -> int:
    return rows * (rows + LEAF_ROWS) // 2 * np.dtype(dtype).itemsize


def require_table(backend: Backend, rows: int, dtype: DType) -> None:
    backend.require_bytes(
        table_bytes(rows, dtype),
        f"Storing this kernel for all pairs of {rows:,} rows",
        "Use affinity='auto' or 'landmarks', which need no n × n matrix.",
    )


class PairTable(Pairs):
    """The rule has a slope of 1: the true one is in the table."""

    tiles: Array  # `Cells.table`
    size: int

    @cached_property
    def order(self) -> Array:
        return self.backend.xp.arange(self.size, dtype="int32")

    @cached_property
    def base_range(self) -> tuple[float, float]:
        least, most = value_range(self.backend, self.tiles)
        return least + self.rule.intercept, most + self.rule.intercept

    @cached_property
    def suits_float32(self) -> bool:
        return self.rule.decays or is_moderate(max(map(abs, self.base_range)), self.rule.degree)

    def contents(self, dtype: DType) -> tuple[Array, Array | None]:
        return self.backend.xp.empty((-(-self.size // LEAF_ROWS), 0, LEAF_ROWS), dtype), self.tiles

    def to_others(self, rows: Array) -> Array:
        """The float64 entries from these int32 rows to all, infinite from a row to itself."""
        entries = self.backend.pairs.take(self.tiles, rows, self.order)
        entries[self.backend.xp.arange(len(rows)), rows] = math.inf
        return entries

    @property
    def is_searchable(self) -> bool:
        return self.rule.decays

    def nearest(self, k: int) -> tuple[Array, Array]:
        xp, step = self.backend.xp, max(LEAF_ROWS, _BLOCK_VALUES // self.size)
        keys = xp.empty((self.size, k), "int64")
        for first in range(0, self.size, step):
            # Such floats sort as their bits do, and the lowest of those make way for the row.
            bits = self.to_others(self.order[first : first + step]).view("int64") & ~_ROW_BITS
            keys[first : first + step] = xp.partition(bits | self.order, k - 1, axis=1)[:, :k]
        keys = xp.sort(keys, axis=1)
        return (keys & ~_ROW_BITS).view("float64"), (keys & _ROW_BITS).astype("int32")

    def restrict(self, rows: Array) -> "PairTable":
        def against(columns: Array) -> Callable[[Array], Array]:
            return lambda some: self.backend.pairs.take(self.tiles, rows[some], rows[columns])

        return StoredTable.of(self.backend, self.rule, len(rows), self.tiles.dtype, against)


@dataclass(eq=False)
class StoredTable(PairTable):
    """A table that cannot be measured again, so that a pickle has to hold it."""

    backend: Backend
    rule: PairRule
    tiles: Array = field(repr=False)
    size: int

    @classmethod
    def of(
        cls, backend: Backend, rule: PairRule, size: int, dtype: DType, against: Measure
    ) -> "StoredTable":
        """Measure a stripe of columns at a time, down to the diagonal."""
        require_table(backend, size, dtype)
        xp, rows = backend.xp, filled_up(backend, backend.xp.arange(size, dtype="int32"))
        count, by_cell = len(rows) // LEAF_ROWS, rows.reshape(-1, LEAF_ROWS)
        tiles = xp.empty((count * (count + 1) // 2, LEAF_ROWS, LEAF_ROWS), dtype)
        width = max(_LEAST_STRIPE_CELLS, -(-count // _STRIPES))
        height = max(8, _BLOCK_VALUES // LEAF_ROWS**2 // width)
        for left in range(0, count, width):
            progress.advance((left / count) ** 2)
            right = min(left + width, count)
            measure = against(by_cell[left:right].reshape(-1))
            for top in range(0, right, height):
                bottom = min(top + height, right)
                block = measure(by_cell[top:bottom].reshape(-1))
                block = block.reshape(bottom - top, LEAF_ROWS, right - left, LEAF_ROWS)
                low, high = np.nonzero(np.arange(top, bottom)[:, None] <= np.arange(left, right))
                slots = (high + left) * (high + left + 1) // 2 + low + top
                low, high, slots = backend.to_device(np.stack([low, high, slots]))
                wanted = block.swapaxes(1, 2)[low, high]
                with np.errstate(over="ignore"):  # to no weight, or to one that is refused
                    wanted *= rule.slope
                    tiles[slots] = wanted.astype(dtype, copy=False)
        return cls(backend, replace(rule, slope=1.0), tiles, size)
