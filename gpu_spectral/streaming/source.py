"""What the passes see of their input: parts, and a way to run a task on each."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np

from ..backends import Array, Backend, Csr, DType
from .parts import Part


class Portable(Protocol):
    def on(self, backend: Backend) -> Self:
        """The same with its arrays on that device. It pickles if that is the CPU."""


class Summary(Portable, Protocol):
    """What a task learns from a part. Its size does not grow with the part's."""

    @classmethod
    def merged(cls, summaries: Sequence[Self]) -> Self:
        """The same however the summaries are grouped and ordered."""


class RowFunction(Portable, Protocol):
    def __call__(self, data: Array | Csr) -> Array:
        """A result for each row, which depends on no other row."""


class Source(ABC):
    """Rows in one or more parts. Nothing is read until a pass asks for it."""

    backend: Backend  # where summaries end up
    columns: int
    width: int  # the values to allow for in a row
    dtype: DType
    lengths: Sequence[int | None]  # of the parts, where they are known
    is_fitted = False  # whether a model's graph was built from it

    @property
    def shape(self) -> tuple[float, int]:
        """There are infinitely many rows until they have been counted."""
        rows = sum(math.inf if length is None else length for length in self.lengths)
        return rows, self.columns

    @abstractmethod
    def fold[S: Summary](self, tasks: Mapping[int, Callable[..., S]], *shared: Portable) -> S:
        """Call task(backend, part, *shared) for the part of each number, and merge the results."""

    @abstractmethod
    def map(self, function: RowFunction, row_shape: tuple[int, ...], dtype: DType) -> Any:
        """Each row's result, in the kind of array that the rows came in."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


@dataclass(eq=False)
class LocalSource(Source):
    """An array in host or device memory, or a mapped file."""

    backend: Backend
    part: Part

    def __post_init__(self) -> None:
        data = self.part.data
        self.columns, self.dtype, self.lengths = data.shape[1], data.dtype, [len(self.part)]
        self.width = self.part.width

    def fold[S: Summary](self, tasks: Mapping[int, Callable[..., S]], *shared: Portable) -> S:
        return tasks[0](self.backend, self.part, *shared)

    def map(self, function: RowFunction, row_shape: tuple[int, ...], dtype: DType) -> Array:
        out = row_results(self.part.home, len(self.part), row_shape, dtype)
        return self.part.map(self.backend, function, out, self.part.home)


def row_results(home: Backend, rows: int, row_shape: tuple[int, ...], dtype: DType) -> Array:
    home.require_bytes(
        rows * math.prod(row_shape) * np.dtype(dtype).itemsize,
        f"A result for each of {rows:,} rows",
        "Pass the rows as a Dask array, whose results are computed a chunk at a time.",
    )
    with home.activate():
        return home.xp.empty((rows, *row_shape), dtype)
