"""A full graph whose weights are computed tile by tile inside each product, and never stored."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..backends import LEAF_ROWS, Array, Backend, Csr, DType, KdTree
from ..backends.protocol.pairs import Cells, PairRule
from ..numerics.indexing import inverse_permutation
from ..numerics.scaling import largest_size, row_dots, typical_row
from .base import Affinity, finish_product

# Smaller graphs are stored. In many columns a weight costs far more than reading it, so there
# the limit rises, up to the second.
_STORED_ENTRIES = 2**20
_MOST_STORED_ENTRIES = 2**25
# float32 is used only if rounding the rows moves them by less than this share of the width.
_GREATEST_SHIFT = 4e-6
_FLOAT32_RANGE = 1e15
_DENSE_BAND = 256


def is_worth_storing(rows: int, columns: int) -> bool:
    return rows * rows <= min(_STORED_ENTRIES * max(1, columns // 8), _MOST_STORED_ENTRIES)


@dataclass(eq=False)
class Tiling:
    """Rows sorted into cells, with all that stays the same when their graph is scaled."""

    backend: Backend
    rule: PairRule
    points: Array = field(repr=False)  # float64
    weight_ratio: float = 1.0  # the most that one row's weight can be over another's

    @cached_property
    def tree(self) -> KdTree:
        return self.backend.search.build_tree(self.points)

    @cached_property
    def row_at(self) -> Array:
        """The row at each place in the cells; the last one fills up its cell."""
        xp, size = self.backend.xp, len(self.points)
        return self.tree.ids[xp.minimum(xp.arange(size + -size % LEAF_ROWS), size - 1)]

    @cached_property
    def place_of(self) -> Array:
        return inverse_permutation(self.backend, self.tree.ids)

    def cells(self, offsets: Array, dtype: DType, cutoff_only: bool = False) -> Cells:
        """A pair is skipped only if its weight is below the rounding of both rows' degrees."""
        backend, xp, tree = self.backend, self.backend.xp, self.tree
        size, columns = self.points.shape
        boxes = slice(len(tree.low) // 2, len(tree.low) // 2 + len(self.row_at) // LEAF_ROWS)
        low, high = tree.low[boxes], tree.high[boxes]
        placed = offsets[self.row_at].astype(dtype)
        placed[size:] = -math.inf
        points = self._float32_rows if dtype == np.float32 else self.points
        points = points[self.row_at].reshape(-1, LEAF_ROWS, columns).swapaxes(1, 2)
        reach = xp.full(len(low), math.inf)
        if (rule := self.rule).decays and rule.slope > 0:
            # Every row has a neighbour within its own cell's box, unless it is alone there.
            sides = high - low
            across = (sides if rule.form == "manhattan" else sides * sides).sum(axis=1)
            margin = math.log2(size * self.weight_ratio / np.finfo(dtype).eps)
            halvings = xp.minimum(rule.slope * across, rule.cutoff) ** rule.degree + margin
            halvings[0 if cutoff_only else size // LEAF_ROWS :] = rule.cutoff
            reach = xp.minimum(halvings, rule.cutoff) ** (1 / rule.degree) / rule.slope
        return Cells(backend.to_device(points), placed, low, high, reach)

    @cached_property
    def _center(self) -> Array | None:
        """None if centring would change the weights, or could only add rounding."""
        if not self.rule.decays or bool((self.points.astype("float32") == self.points).all()):
            return None
        return typical_row(self.backend, self.points)

    @cached_property
    def _float32_rows(self) -> Array:
        return self.backend.blocks.take_rows(self.points, None, self._center, 1.0, "float32")

    @cached_property
    def suits_float32(self) -> bool:
        backend, rule = self.backend, self.rule
        if not rule.decays:
            longest = float(row_dots(backend, self.points, self.points).max())
            base = rule.slope * longest + abs(rule.intercept)
            sizes = longest, rule.slope or 1.0, base
            return all(
                size > 0 and abs(math.log(size)) * rule.degree < math.log(_FLOAT32_RANGE)
                for size in sizes
            )
        exact = self.points if self._center is None else self.points - self._center
        shift = largest_size(backend, exact - self._float32_rows)
        per_width = rule.slope if rule.form == "manhattan" else math.sqrt(rule.slope)
        return shift * per_width <= _GREATEST_SHIFT and 1e-35 < rule.slope < _FLOAT32_RANGE

    def lowest_links(self, rule: PairRule, labels: Array) -> Array:
        """The least label among each place and those that it has weight to under the rule."""
        cells = self.cells(self.backend.xp.zeros(len(self.points)), np.float64, cutoff_only=True)
        filler = self.backend.xp.zeros(len(self.row_at) - len(labels), "int32")
        padded = self.backend.xp.concatenate([labels, filler])
        return self.backend.pairs.lowest_link(rule, cells, padded)[: len(labels)]

    @cached_property
    def roots(self) -> Array:
        """Each component joins the lowest that it touches, which ends in O(log n) rounds."""
        backend, xp, size = self.backend, self.backend.xp, len(self.points)
        labels = xp.arange(size, dtype="int32")
        for _ in range(size):
            lowest = self.lowest_links(self.rule, labels)
            if not bool((lowest < labels).any()):
                break
            joined = labels.copy()
            xp.minimum.at(joined, labels, lowest)
            joins = Csr(xp.arange(size + 1), joined, xp.ones(size, "float32"), (size, size))
            labels = backend.graphs.components(joins)
        first = xp.full(size, size, "int32")
        xp.minimum.at(first, labels, self.tree.ids)
        return first[labels][self.place_of]

    def product_from(self, queries: Array, offsets: Array, block: Array, rule: PairRule) -> Array:
        """(2^offsets · the weights from other rows to these) · block, in float64."""
        xp = self.backend.xp
        others = Tiling(self.backend, rule, queries)
        sources = self.cells(xp.zeros(len(self.points)), np.float64, cutoff_only=True)
        sources = replace(sources, reach=xp.zeros_like(sources.reach))
        targets = others.cells(offsets, np.float64, cutoff_only=True)
        if rule.decays and rule.slope > 0:
            margin = math.log2(len(self.points) * self.weight_ratio / np.finfo(np.float64).eps)
            halvings = targets.offsets.reshape(-1, LEAF_ROWS).max(axis=1) + margin
            targets = replace(targets, reach=halvings ** (1 / rule.degree) / rule.slope)
        placed = block[self.row_at].astype("float64", copy=False)
        return self.backend.pairs.multiply(rule, sources, placed, targets)[others.place_of]


@dataclass(eq=False)
class TiledGraph(Affinity):
    """The tiling's weights, each multiplied by 2^(offsetᵢ + offsetⱼ).

    Scaling inside the exponent lets float32 hold the normalised weights of an outlier whose raw
    ones are far below its range.
    """

    backend: Backend
    tiling: Tiling
    offsets: Array = field(repr=False)  # float64
    loops: Array = field(repr=False)
    block_type: str

    def __post_init__(self) -> None:
        self.is_gram = self.tiling.rule.decays and self.tiling.rule.degree == 1

    @classmethod
    def of(cls, tiling: Tiling, loops: Array, dtype: DType) -> "TiledGraph":
        offsets = tiling.backend.xp.zeros(len(loops))
        return cls(tiling.backend, tiling, offsets, loops, np.dtype(dtype).name)

    @property
    def dtype(self) -> DType:
        return np.dtype(self.block_type)

    @property
    def cost(self) -> float:
        return self.size

    @cached_property
    def _cells(self) -> Cells:
        is_narrow = self.dtype == np.float32 and self.tiling.suits_float32
        return self.tiling.cells(self.offsets, np.float32 if is_narrow else np.float64)

    def multiply(self, block: Array, **terms: Any) -> Array:
        tiling, cells = self.tiling, self._cells
        placed = block[tiling.row_at].astype(cells.points.dtype, copy=False)
        product = self.backend.pairs.multiply(tiling.rule, cells, placed, None)[tiling.place_of]
        return finish_product(product.astype(block.dtype, copy=False), block, **terms)

    def scaled(self, factors: Array, dtype: DType, gain: float = 1.0) -> "TiledGraph":
        xp = self.backend.xp
        halvings = xp.where(factors > 0, xp.log2(xp.where(factors > 0, factors, 1)), -math.inf)
        offsets = self.offsets + halvings + math.log2(gain) / 2
        loops = self.loops * gain * factors * factors
        return TiledGraph(self.backend, self.tiling, offsets, loops, np.dtype(dtype).name)

    def restrict(self, rows: Array) -> "TiledGraph":
        tiling = replace(self.tiling, points=self.tiling.points[rows])
        return replace(self, tiling=tiling, offsets=self.offsets[rows], loops=self.loops[rows])

    def component_roots(self) -> Array:
        return self.tiling.roots

    def to_dense(self) -> Array:
        backend, xp, rule = self.backend, self.backend.xp, self.tiling.rule
        points, matrix = self.tiling.points, xp.empty((self.size, self.size), self.dtype)
        for first in range(0, self.size, _DENSE_BAND):
            rows = slice(first, first + _DENSE_BAND)
            exponents = self.offsets[rows, None] + self.offsets
            if rule.decays:
                norm: Any = rule.form
                t = (
                    backend.search.pairwise(points[rows], points, norm) * rule.slope
                ) ** rule.degree
                matrix[rows] = xp.exp2(xp.where(t < rule.cutoff, exponents - t, -math.inf))
            else:
                t = (points[rows] @ points.T * rule.slope + rule.intercept) ** rule.degree
                t = xp.maximum(xp.tanh(t) if rule.form == "tanh" else t, 0)
                matrix[rows] = t * xp.exp2(exponents)
        xp.fill_diagonal(matrix, 0)
        return matrix
