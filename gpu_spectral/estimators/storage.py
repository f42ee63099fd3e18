"""The pickled form of a fitted model: plain host data that loads where there is no GPU.

The package's own objects are stored as their dataclass fields, not as classes, so that a later
release can migrate them. A class is known by its name alone, so its module may move. Cached results
are left out.
"""

import copy
import sys
from dataclasses import fields, is_dataclass
from functools import cache
from importlib import import_module
from typing import Any, Self

from ..backends import CPU, Backend, cuda, get_backend
from ..streaming.dask_source import is_dask

FORMAT = 2
_PACKAGE = __name__.partition(".")[0]
_LAYERS = (
    "backends.protocol numerics neighbors operators affinity eigen labels tree boundary estimators"
)
_STORED = tuple(f"{_PACKAGE}.{layer}." for layer in _LAYERS.split())
_TYPE = "__gpu_spectral__"


class Storable:
    """Pickling and copying for an estimator, whose fitted state is plain data and dataclasses."""

    def __getstate__(self) -> dict[str, Any]:
        state = {**vars(self), "_fit_cache": {}} if hasattr(self, "_fit_cache") else vars(self)
        # A lazy result holds the whole of its input.
        state = {name: value for name, value in state.items() if not is_dask(value)}
        return {"format": FORMAT, "state": encode(state, {})}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        if stored["format"] > FORMAT:
            raise ValueError(
                f"This model was stored in format {stored['format']}, by a newer gpu_spectral "
                f"than this one (format {FORMAT}). Upgrade gpu_spectral to load it."
            )
        self.__dict__.update(decode(stored["state"], {}))

    def __copy__(self) -> Self:
        copied = type(self).__new__(type(self))
        copied.__dict__.update(vars(self))
        return copied

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Unlike a pickle, a copy stays on its device."""
        holders = [value for value in vars(self).values() if is_dataclass(value)]
        backends = [CPU, *(getattr(holder, "backend", CPU) for holder in holders)]
        memo.update({id(backend): backend for backend in backends})
        copied = memo[id(self)] = type(self).__new__(type(self))
        copied.__dict__.update(copy.deepcopy(vars(self), memo))
        return copied


def encode(value: Any, done: dict[int, Any]) -> Any:
    """`done` keeps an object that is reached twice from being stored twice."""
    if id(value) not in done:
        done[id(value)] = _encode(value, done)
    return done[id(value)]


def _encode(value: Any, done: dict[int, Any]) -> Any:
    kind = type(value)
    if isinstance(value, Backend):
        return {_TYPE: "backend"}
    if is_dataclass(kind) and kind.__module__.startswith(f"{_PACKAGE}."):
        names = [field.name for field in fields(kind) if field.init]
        stored = {name: encode(getattr(value, name), done) for name in names}
        return {_TYPE: kind.__name__, **stored}
    if kind in (list, tuple):
        return kind(encode(item, done) for item in value)
    if kind is dict:
        return {key: encode(item, done) for key, item in value.items()}
    if hasattr(value, "shape") and (index := cuda.device_of(value)) is not None:
        return get_backend(f"cuda:{index}").to_host(value)
    return value


def decode(value: Any, done: dict[int, Any]) -> Any:
    if id(value) not in done:
        done[id(value)] = _decode(value, done)
    return done[id(value)]


def _decode(value: Any, done: dict[int, Any]) -> Any:
    if type(value) in (list, tuple):
        return type(value)(decode(item, done) for item in value)
    if type(value) is not dict:
        return value
    items = {key: decode(item, done) for key, item in value.items() if key != _TYPE}
    if _TYPE not in value:
        return items
    if value[_TYPE] == "backend":
        return CPU
    return _classes()[value[_TYPE].rpartition(":")[2]](**items)  # format 1 also named the module


@cache
def _classes() -> dict[str, type]:
    return {kind.__name__: kind for kind in storable_classes()}


def storable_classes() -> set[type]:
    """The dataclasses of the modules that the estimators import."""
    for name in "clustering", "divisive", "embedding":
        import_module(f".{name}", __package__)
    modules = [module for name, module in list(sys.modules.items()) if name.startswith(_STORED)]
    return {
        kind
        for module in modules
        for kind in vars(module).values()
        if isinstance(kind, type) and is_dataclass(kind) and kind.__module__ == module.__name__
    }
