"""Primitives over all pairs of rows, which skip the cells that are too far apart to matter."""

from dataclasses import dataclass
from typing import Literal, Protocol

from .types import Array, DType, KdTree, Norm

type Form = Literal["sqeuclidean", "manhattan", "chi2", "power", "tanh"]
FORMS: tuple[Form, ...] = ("sqeuclidean", "manhattan", "chi2", "power", "tanh")
CHI2_FLOOR = 1e-30


@dataclass(frozen=True)
class PairRule:
    """The weight between two rows, which is then multiplied by 2^(offsetᵢ + offsetⱼ).

    A pair's base is slope · m + intercept. With t = base^degree, the weight is
      - for the two norms, where m is the distance: 2⁻ᵗ, or zero if t ≥ `cutoff`;
      - for "chi2" the same, with m = Σ (x − y)² / (x + y + `CHI2_FLOOR`);
      - for "power" and "tanh", where m is the dot product: t or tanh(t), clipped at zero.
    A power of two within 2¹⁶ of its type's least normal number may be taken as zero.
    """

    form: Form
    slope: float
    intercept: float = 0.0
    degree: int = 1  # at least 1
    cutoff: float = 1000.0

    @property
    def is_norm(self) -> bool:
        return self.form in ("sqeuclidean", "manhattan")

    @property
    def decays(self) -> bool:
        return self.is_norm or self.form == "chi2"


@dataclass(frozen=True)
class Cells:
    """Rows in cells of `LEAF_ROWS`, the last one filled up with copies whose offset is −inf.

    Under a norm, two cells may be skipped if their boxes are further apart than both reaches.

    Nodes that are weighed against each other may have a table of m in place of columns. It is
    (tiles, LEAF_ROWS, LEAF_ROWS), of either float type. Tile b · (b + 1) / 2 + a, for a ≤ b, has
    a row for each node of cell a and a column for each node of cell b.
    """

    points: Array  # (cells, d, LEAF_ROWS), float32 or float64
    offsets: Array  # (cells · LEAF_ROWS,), of the same type
    low: Array  # (cells, d) float64
    high: Array
    reach: Array  # (cells,) float64 values of the norm
    table: Array | None = None


class PairPrimitives(Protocol):
    def multiply(self, rule: PairRule, nodes: Cells, block: Array, queries: Cells | None) -> Array:
        """(weights from the queries to the nodes) · block, both with a row for each offset.

        With no queries, the nodes are weighed against each other and the diagonal is left out.
        """

    def lowest_link(self, rule: PairRule, nodes: Cells, labels: Array) -> Array:
        """The least int32 label among each float64 node and those that it has weight to."""

    def write_out(self, rule: PairRule, nodes: Cells, size: int) -> Array:
        """The weights among the first `size` nodes, which skips no cells, with a zero diagonal."""

    def take_square(self, matrix: Array, diagonal: Array, rows: Array) -> Array:
        """matrix[rows][:, rows] for int32 rows that may repeat, as if it had this diagonal."""

    def to_cells(self, points: Array, rows: Array, center: Array, dtype: DType) -> Array:
        """`Cells.points` of float64 points[rows] − center. The int32 rows fill whole cells."""

    def tabulate(self, form: Form, slope: float, points: Array) -> Array:
        """The table of slope · m, from `Cells.points` and in their type."""

    def take(self, table: Array, rows: Array, columns: Array) -> Array:
        """The float64 entries between two lists of int32 nodes."""

    def count_within(self, tree: KdTree, queries: Array | None, limits: Array, norm: Norm) -> Array:
        """How many points are strictly nearer to each query than its limit, as int64.

        All values are float64, and a distance is summed column by column with no fused
        multiply-add, as SciPy's is. Queries should come in cell order. With none, each of the
        tree's points looks among those at later positions, so that a pair is met once.
        """

    def list_within(
        self,
        tree: KdTree,
        queries: Array | None,
        limits: Array,
        norm: Norm,
        starts: Array,
        ids: Array,
        distances: Array | None,
    ) -> None:
        """Write the points that `count_within` counts for query i from slot starts[i] on."""

    def squared_distances(
        self, left: Array, right: Array, left_rows: Array, right_rows: Array
    ) -> Array:
        """The squared distance of each pair of int32 rows, summed as in `count_within`."""
