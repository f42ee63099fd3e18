"""Pairs that are measured from their rows, so that memory grows only with the rows."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ...backends import LEAF_ROWS, Array, Backend, DType, KdTree, Norm
from ...backends.protocol.pairs import Cells, PairRule
from ...neighbors import NeighborIndex
from ...numerics.scaling import row_dots, typical_row
from .pairs import FLOAT32_RANGE, Pairs, filled_up, is_moderate
from .table import PairTable, require_table

# float32 is used only if rounding the rows moves them by less than this share of the width.
_GREATEST_SHIFT = 4e-6
_BAND_VALUES, _MOST_BANDS = 2**18, 32


@dataclass(eq=False)
class Tiling(Pairs):
    backend: Backend
    rule: PairRule
    points: Array = field(repr=False)  # float64
    weight_ratio: float = 1.0  # the most that one row's weight can be over another's

    @cached_property
    def tree(self) -> KdTree:
        return self.backend.search.build_tree(self.points)

    @property
    def order(self) -> Array:
        return self.tree.ids

    def cells(self, offsets: Array, dtype: DType, cutoff_only: bool = False) -> Cells:
        xp, tree, size = self.backend.xp, self.tree, len(self.points)
        boxes = slice(len(tree.low) // 2, len(tree.low) // 2 + len(self.row_at) // LEAF_ROWS)
        low, high = tree.low[boxes], tree.high[boxes]
        reach = xp.full(len(low), math.inf)
        if (rule := self.rule).is_norm and rule.slope > 0:
            # Every row has a neighbour within its own cell's box, unless it is alone there.
            sides = high - low
            across = (sides if rule.form == "manhattan" else sides * sides).sum(axis=1)
            margin = math.log2(size * self.weight_ratio / np.finfo(dtype).eps)
            halvings = xp.minimum(rule.slope * across, rule.cutoff) ** rule.degree + margin
            halvings[0 if cutoff_only else size // LEAF_ROWS :] = rule.cutoff
            reach = xp.minimum(halvings, rule.cutoff) ** (1 / rule.degree) / rule.slope
        points = self._in_cells(self.row_at, dtype)
        return Cells(points, self.padded(offsets[tree.ids], dtype), low, high, reach)

    def _in_cells(self, rows: Array, dtype: DType) -> Array:
        center = self._rounding[0] if dtype == np.float32 else self._origin
        return self.backend.pairs.to_cells(self.points, rows, center, dtype)

    @property
    def _origin(self) -> Array:
        return self.backend.xp.zeros(self.points.shape[1])

    @cached_property
    def _rounding(self) -> tuple[Array, float]:
        """Where to centre the rows for float32, and the most that rounding then moves a value."""
        xp, (size, columns) = self.backend.xp, self.points.shape
        step = max(1, _BAND_VALUES // columns, size // _MOST_BANDS)
        bands = [self.points[first : first + step] for first in range(0, size, step)]
        with np.errstate(over="ignore"):
            if bool(xp.stack([(band.astype("float32") == band).all() for band in bands]).all()):
                return self._origin, 0.0
            center = typical_row(self.backend, self.points) if self.rule.is_norm else self._origin
            centred = (band - center for band in bands)
            shifts = [xp.abs(band - band.astype("float32")).max() for band in centred]
        return center, float(xp.stack(shifts).max())

    @cached_property
    def suits_float32(self) -> bool:
        rule = self.rule
        if not rule.decays:
            longest = float(row_dots(self.backend, self.points, self.points).max())
            sizes = longest, rule.slope or 1.0, rule.slope * longest + abs(rule.intercept)
            return all(is_moderate(size, rule.degree) for size in sizes)
        per_width = math.sqrt(rule.slope) if rule.form == "sqeuclidean" else rule.slope
        return (
            1e-35 < rule.slope < FLOAT32_RANGE and self._rounding[1] * per_width <= _GREATEST_SHIFT
        )

    def restrict(self, rows: Array) -> "Tiling":
        return replace(self, points=self.points[rows])

    @property
    def is_searchable(self) -> bool:
        return self.rule.is_norm

    def nearest(self, k: int) -> tuple[Array, Array]:
        norm: Norm = "manhattan" if self.rule.form == "manhattan" else "sqeuclidean"
        index = NeighborIndex(self.backend, self.points, norm)
        index.tree = self.tree
        measured, rows = index.among_themselves(k)
        return measured * self.rule.slope, rows

    def contents(self, dtype: DType) -> tuple[Array, Array | None]:
        rows = self.backend.xp.arange(len(self.points), dtype="int32")
        return self._in_cells(filled_up(self.backend, rows), dtype), None

    def tabulated(self, dtype: DType) -> PairTable:
        """In float64 unless float32 is asked for and suits."""
        return TableOfRows(self, np.dtype(self.product_type(dtype)).name)

    def product_from(self, queries: Array, offsets: Array, block: Array, rule: PairRule) -> Array:
        """(2^offsets · the weights from other rows to these) · block, in float64."""
        xp = self.backend.xp
        others = Tiling(self.backend, rule, queries)
        sources = self.cells(xp.zeros(len(self.points)), np.float64, cutoff_only=True)
        sources = replace(sources, reach=xp.zeros_like(sources.reach))
        targets = others.cells(offsets, np.float64, cutoff_only=True)
        if rule.is_norm and rule.slope > 0:
            margin = math.log2(len(self.points) * self.weight_ratio / np.finfo(np.float64).eps)
            halvings = targets.offsets.reshape(-1, LEAF_ROWS).max(axis=1) + margin
            targets = replace(targets, reach=halvings ** (1 / rule.degree) / rule.slope)
        placed = block[self.row_at].astype("float64", copy=False)
        return self.backend.pairs.multiply(rule, sources, placed, targets)[others.place_of]


@dataclass(eq=False)
class TableOfRows(PairTable):
    """Its tiles are a cached result, which keeps a pickle as small as the rows."""

    tiling: Tiling
    tile_type: str

    def __post_init__(self) -> None:
        self.backend, self.size = self.tiling.backend, len(self.tiling.points)
        self.rule = replace(self.tiling.rule, slope=1.0)

    @cached_property
    def tiles(self) -> Array:
        rule, dtype = self.tiling.rule, np.dtype(self.tile_type)
        require_table(self.backend, self.size, dtype)
        return self.backend.pairs.tabulate(rule.form, rule.slope, self.tiling.contents(dtype)[0])
