"""Turns the groups of options into flags, and parameters in messages into their flags."""

import inspect
import re
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from typing import Any

from typer.core import TyperCommand, TyperGroup

from ..errors import InputError, quote
from .groups import Graph, Labelling, Laplacian, Running, Solver


def _bare_flags(parameters: list[Any]) -> list[Any]:
    """Typer's help would show <bool> beside a flag, as if it took a value."""
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    return parameters


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _bare_flags(super().get_params(ctx))


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _bare_flags(super().get_params(ctx))


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of a command's dataclass parameters as an option of its own."""
    declared = inspect.signature(command).parameters
    groups: dict[str, Any] = {
        name: found.annotation for name, found in declared.items() if is_dataclass(found.annotation)
    }
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}
    flat = [
        member.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, found in declared.items()
        for member in members.get(name, {name: found}).values()
    ]

    @wraps(command)
    def run(**values: Any) -> None:
        for name, value in values.items():
            if isinstance(value, int) and abs(value) >= 2**64:
                raise InputError(f"{_flag(name)} is too large, at {quote(value)}")
        for name, group in groups.items():
            values[name] = group(**{key: values.pop(key) for key in members[name]})
        command(**values)

    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {member.name: member.annotation for member in flat}
    return run


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def as_flags(message: str) -> str:
    """A message of the library's, with `n_clusters=3` spelled `--n-clusters 3`."""
    groups = Running, Graph, Laplacian, Solver, Labelling
    names = "|".join(member.name for group in groups for member in fields(group))

    def spell(found: re.Match[str]) -> str:
        name, value = found[1], found[3] or ""
        if not found[2] and "_" not in name and found.start():
            return found[0]  # an ordinary word, such as "device"
        return f"{_flag(name)} {value}".rstrip()

    message = re.sub(r"\breport_\b", "--report", message)
    return re.sub(rf"\b({names})\b(=['\"]?([\w:+-]+(?:\.\d+)?)['\"]?)?", spell, message)
