"""Primitives on sparse matrices. Every result is the same from run to run."""

from collections.abc import Sequence
from typing import Protocol

from .types import Array, Csr, DType


class GraphPrimitives(Protocol):
    def multiply(
        self,
        matrix: Csr,
        block: Array,
        *,
        diagonal: Array | None = None,
        scale: float = 1.0,
        shift: float = 0.0,
        addend: Array | None = None,
        addend_scale: float = 1.0,
        out: Array | None = None,
    ) -> Array:
        """scale · (matrix + diag(diagonal)) · block + shift · block + addend_scale · addend.

        All arrays share one float type, and the block is 2-D of any width (the solvers use
        multiples of 8). `diagonal` and `shift` need a square matrix. `out` may be `addend` but
        not `block`. Work stays balanced when a few rows are very long.
        """

    def prepare(self, matrices: Sequence[Csr]) -> None:
        """Announce products with these matrices. A GPU plans them all with one wait."""

    def with_leading_diagonal(self, matrix: Csr) -> Csr:
        """A copy of a square matrix in which a new stored zero at (i, i) leads each row.

        A row may then hold that column twice, which only the left factor of `matmul` tolerates.
        """

    def scale(
        self, matrix: Csr, rows: Array, columns: Array, dtype: DType, keep_diagonal: bool = True
    ) -> Csr:
        """diag(rows) · matrix · diag(columns) for float64 factors, sharing the index arrays.

        Each entry is (rowsᵢ · value) · columnsⱼ in float64, stored as `dtype`. Without
        `keep_diagonal`, diagonal entries become stored zeros.
        """

    def row_sums(self, matrix: Csr) -> tuple[Array, Array]:
        """The float64 sum of each row's entries off the diagonal, and the diagonal itself."""

    def from_entries(
        self, rows: Array, columns: Array, values: Array, shape: tuple[int, int]
    ) -> Csr:
        """The matrix with these int32 coordinates, repeated entries summed."""

    def transpose(self, matrix: Csr) -> Csr:
        """The transpose, with sorted columns."""

    def is_symmetric(self, matrix: Csr) -> bool:
        """Whether the non-zero entries equal their mirror images, by a 64-bit checksum."""

    def symmetrize(self, matrix: Csr) -> Csr:
        """(matrix + matrixᵀ) / 2."""

    def dense_symmetrize(self, matrix: Array, tolerance: float) -> tuple[Array, bool]:
        """A new (matrix + matrixᵀ) / 2, and whether an entry and its mirror image differ.

        They do if they are further apart than `tolerance` times either of them.
        """

    def matmul(self, left: Csr, right: Csr) -> Csr:
        """left · right for one float type, with an entry wherever two stored entries meet."""

    def components(self, matrix: Csr) -> Array:
        """(n,) int32: the lowest node joined to each node by non-zero entries, either way."""

    def dense_components(self, matrix: Array) -> Array:
        """`components` of a dense matrix."""

    def aggregate(self, matrix: Csr, strength: float) -> Array:
        """(n,) int32: a root for each node, which groups a symmetric graph into small patches.

        Node i leans on j ≠ i if |aᵢⱼ| > 0 and |aᵢⱼ| ≥ strength · (i's largest such entry). A
        link is strong if each end leans on the other. Roots are three or more strong links
        apart and take their strong neighbours. Every other node joins the patch of the placed
        node that it leans on most, or else stands alone. Backends may pick different roots.
        """
