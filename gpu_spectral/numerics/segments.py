"""A vector cut into consecutive non-empty segments."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..backends import Array, Backend


def ratio(xp: Any, part: Array | float, whole: Array) -> Array:
    """part / whole, and zero where the whole is not positive."""
    return part / xp.where(whole > 0, whole, xp.inf)


def _ordered_bits(xp: Any, values: Array) -> Array:
    """int64 values in the order of the float64 ones."""
    bits = xp.abs(values).view("int64")
    return xp.where(values < 0, -bits, bits)


@dataclass(eq=False)
class Segments:
    backend: Backend
    sizes: np.ndarray  # on the host

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def bounds(self) -> np.ndarray:
        """Where each segment starts, and the end of the last, on the host."""
        return np.r_[0, np.cumsum(self.sizes)].astype("int64")

    @cached_property
    def starts(self) -> Array:
        return self.backend.to_device(self.bounds)

    @cached_property
    def numbers(self) -> Array:
        """The int64 segment of each position."""
        xp = self.backend.xp
        opens = xp.zeros(int(self.bounds[-1]), "int64")
        opens[self.starts[1:-1]] = 1
        return xp.cumsum(opens)

    @cached_property
    def offsets(self) -> Array:
        """Each position's distance from its segment's start."""
        return self.backend.xp.arange(len(self.numbers)) - self.starts[self.numbers]

    def totals(self, values: Array) -> Array:
        return self.backend.segments.totals(values, self.starts)

    def count(self, mask: Array) -> Array:
        """How many values are true in each segment, as float64."""
        return self.totals(mask.astype("float32"))

    def spread(self, values: Array) -> Array:
        """A value for each segment, as one that broadcasts over the positions."""
        return values if len(self) == 1 else values[self.numbers]

    def sums_through(self, values: Array) -> Array:
        """The sum of each float64 value and those before it in its segment."""
        return self.backend.segments.running_sums(values, self.numbers.astype("int32"))

    def sums_after(self, values: Array) -> Array:
        """The sum of the float64 values that follow each one in its segment."""
        backend = self.backend
        following = backend.xp.zeros(len(values))
        following[1:] = values[:0:-1]
        following[len(values) - self.starts[1:]] = 0
        numbers = backend.to_device(self.numbers[::-1], "int32")
        return backend.segments.running_sums(following, numbers)[::-1]

    def least_positions(self, values: Array) -> Array:
        """The first position of each segment's least float64 value."""
        xp, size = self.backend.xp, len(values)
        # CuPy's minimum.at rounds float64 to float32, so compare integers of the same order.
        keys = _ordered_bits(xp, values)
        least, first = xp.full(len(self), 2**63 - 1, "int64"), xp.full(len(self), size, "int32")
        xp.minimum.at(least, self.numbers, keys)
        positions = xp.arange(size, dtype="int32")
        xp.minimum.at(first, self.numbers, xp.where(keys == self.spread(least), positions, size))
        return first

    def argsort(self, values: Array, ties: Array) -> Array:
        """The int32 order within each segment by float64 value, and then by the int32 `ties`.

        Each key is packed with its position, as plain integers sort several times faster. So
        values count as equal if they differ only in the last log₂ n of their 64 bits.
        """
        xp, shift = self.backend.xp, len(values).bit_length()
        order = positions = xp.arange(len(values))
        for keys in ties.astype("int64"), _ordered_bits(xp, values) >> shift, self.numbers:
            order = order[xp.sort(keys[order] << shift | positions) & (2**shift - 1)]
        return order.astype("int32")

    def select(self, chosen: np.ndarray) -> tuple["Segments", Array]:
        """The segments that a host mask picks, and their positions here."""
        part = Segments(self.backend, self.sizes[chosen])
        firsts = self.backend.to_device(self.bounds[:-1][chosen])
        return part, (part.spread(firsts) + part.offsets).astype("int32")
