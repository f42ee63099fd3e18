"""What a backend provides: an array namespace, and groups of primitives.

Each group is a protocol in this folder, and a module of the same name in `cpu` and in `cuda`.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager
from importlib import import_module
from typing import Any

import numpy as np

from .blocks import BlockPrimitives
from .centers import CenterPrimitives
from .graphs import GraphPrimitives
from .lists import ListPrimitives
from .pairs import PairPrimitives
from .postings import PostingPrimitives
from .search import SearchPrimitives
from .segments import SegmentPrimitives
from .tables import TablePrimitives
from .types import LEAF_ROWS, NO_NEIGHBOR, Array, Csr, DType, KdTree, Norm

__all__ = ["LEAF_ROWS", "NO_NEIGHBOR", "Array", "Backend", "Csr", "DType", "KdTree", "Norm"]


class _Group:
    """Imports a group's module on first use, which keeps `import gpu_spectral` quick."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, backend: "Backend | None", owner: type) -> Any:
        if backend is None:
            return self
        module = import_module(f"{backend.package}.{self.name}")
        setattr(backend, self.name, module)
        return module


def _group() -> Any:
    return _Group()


class Backend(ABC):
    """One device. Arrays are made and primitives are called inside `activate()`."""

    name: str  # "cpu" or "cuda:N"
    package: str  # where the groups' modules are
    xp: Any  # numpy or cupy
    # Dense multiply-adds that take some tens of milliseconds: less work is not worth avoiding.
    brief_work: float = 5e12

    blocks: BlockPrimitives = _group()
    centers: CenterPrimitives = _group()
    graphs: GraphPrimitives = _group()
    lists: ListPrimitives = _group()
    postings: PostingPrimitives = _group()
    pairs: PairPrimitives = _group()
    search: SearchPrimitives = _group()
    segments: SegmentPrimitives = _group()
    tables: TablePrimitives = _group()

    @abstractmethod
    def describe(self) -> str:
        """The hardware, in words."""

    @abstractmethod
    def activate(self, n_jobs: int | None = None) -> AbstractContextManager[None]:
        """Make the device current. Running out of its memory raises a `MemoryError` inside."""

    @abstractmethod
    def to_device(self, array: Any, dtype: DType = None) -> Array:
        """A C-contiguous array on this device, copied only if need be."""

    def upload(self, blocks: Iterable[np.ndarray], dtype: DType) -> Iterator[Array]:
        """`to_device` of each host block. A GPU copies the next while this one is worked on."""
        return (self.to_device(block, dtype) for block in blocks)

    @abstractmethod
    def to_host(self, array: Array) -> np.ndarray:
        """A NumPy array. This waits for the device."""

    @abstractmethod
    def export_sparse(self, matrix: Csr, is_spare: bool = False) -> Any:
        """The matrix as this device's own CSR class, with sorted columns.

        If `is_spare`, the result may take over its arrays.
        """

    @abstractmethod
    def free_bytes(self) -> int:
        """How much more can be allocated."""

    @abstractmethod
    def synchronize(self) -> None:
        """Wait for queued work."""

    def require_bytes(self, needed: float, purpose: str, remedy: str) -> None:
        """Refuse a job before its allocation if it cannot fit."""
        if needed > 2**21 and needed > (free := self.free_bytes()):
            raise MemoryError(
                f"{purpose} needs {needed / 2**20:,.0f} MiB, but {self.name} has "
                f"{free / 2**20:,.0f} MiB free. {remedy}"
            )
