"""What a graph builder is given, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..backends import Array, Backend, Csr
from ..operators.base import Affinity


@dataclass(frozen=True)
class GraphOptions:
    """The user's choices. None leaves a value to the builder."""

    affinity: str | Callable[..., Any] = "auto"
    metric: str = "euclidean"
    n_neighbors: int | None = None
    neighbors: str = "auto"
    gamma: float | None = None
    epsilon: float | None = None
    degree: float = 3
    coef0: float = 1
    kernel_params: dict[str, Any] | None = None
    n_landmarks: int | None = None
    proportional_neighbors: bool = False  # the default n_neighbors is a share of the rows
    matrix_callable: bool = False  # a callable affinity maps all the rows to their graph
    vectors: int = 1  # the clusters or components that landmarks must tell apart
    seed: int = 0

    def __post_init__(self) -> None:
        # NumPy's narrow scalars would make arithmetic on sizes and scales overflow.
        for name, value in vars(self).items():
            if isinstance(value, np.generic):
                object.__setattr__(self, name, value.item())


@dataclass(frozen=True)
class Samples:
    """The rows to build a graph over: distinct, of positive weight, and in a canonical order."""

    backend: Backend
    data: Array | Csr  # the whole input, which must not be changed
    rows: Array  # int32 rows of `data`
    weights: Array | None  # float64, one for each of `rows`; None if all are 1
    size: float  # the largest absolute value in `data`

    def __len__(self) -> int:
        return len(self.rows)


class Extension(ABC):
    """Links rows that were not in the fit to the nodes. Subclasses are dataclasses."""

    @abstractmethod
    def multiply(self, data: Array | Csr, block: Array) -> Array:
        """(weights from the new rows to the nodes) · block; each row may have any scale."""


class SparseExtension(ABC):
    """Links each new row to a few nodes, at a cost that does not grow with the graph."""

    @abstractmethod
    def links(self, data: Array | Csr) -> Csr:
        """The weights from the new rows to the nodes; each row may have any scale."""


@dataclass(frozen=True)
class Built:
    affinity: Affinity  # before the rows' weights are applied
    extension: Extension | SparseExtension | None
    order: Array | None = None  # the sample that each node is, if they were reordered
    facts: dict[str, Any] = field(default_factory=dict)  # plain values, for the report
    notes: tuple[str, ...] = ()  # what was done to the input, in sentences
