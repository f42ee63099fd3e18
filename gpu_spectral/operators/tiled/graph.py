"""A full graph whose weights are computed tile by tile inside each product, and never stored."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...backends import Array, Backend, DType
from ...backends.protocol.pairs import Cells
from ...numerics import sparse
from ..base import Affinity, finish_product
from ..sparse import SparseGraph
from .pairs import Pairs

_OUTLINE_LINKS = 32


@dataclass(eq=False)
class TiledGraph(Affinity):
    """The tiling's weights, each multiplied by 2^(offsetᵢ + offsetⱼ).

    Scaling inside the exponent lets float32 hold the normalised weights of an outlier whose raw
    ones are far below its range.
    """

    backend: Backend
    tiling: Pairs
    offsets: Array = field(repr=False)  # float64
    loops: Array = field(repr=False)
    block_type: str

    def __post_init__(self) -> None:
        self.is_gram = self.tiling.rule.decays and self.tiling.rule.degree == 1

    @classmethod
    def of(cls, tiling: Pairs, loops: Array, dtype: DType) -> "TiledGraph":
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
        return self.tiling.cells(self.offsets, self.tiling.product_type(self.dtype))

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
        tiling = self.tiling.restrict(rows)
        return replace(self, tiling=tiling, offsets=self.offsets[rows], loops=self.loops[rows])

    @property
    def has_outline(self) -> bool:
        return self.tiling.is_searchable

    def outline(self) -> SparseGraph:
        """Each row's strongest links, raised to make up for its others.

        A link rises only as much as the end that lost less, so a faint cut stays faint.
        """
        backend, xp, rule = self.backend, self.backend.xp, self.tiling.rule
        bases, nodes = self.tiling.nearest(min(_OUTLINE_LINKS, self.size - 1))
        halvings = xp.minimum(bases, rule.cutoff) ** rule.degree
        exponents = self.offsets[:, None] + self.offsets[nodes] - halvings
        weights = xp.exp2(xp.where(halvings < rule.cutoff, exponents, -math.inf))
        links = backend.graphs.symmetrize(sparse.from_lists(backend, nodes, weights, self.size))
        kept = backend.graphs.row_sums(links)[0]
        gains = self.degrees / xp.where(kept > 0, kept, math.inf)
        gains = xp.minimum(gains[sparse.entry_rows(backend, links)], gains[links.indices])
        return SparseGraph(backend, replace(links, data=links.data * gains), self.loops)

    def component_roots(self) -> Array:
        return self.tiling.roots

    def to_dense(self) -> Array:
        return self.tiling.to_dense(self.offsets, self.dtype)
