"""Finds the columns that the user named."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from ...errors import InputError, listing, quote


@dataclass(frozen=True)
class Selection:
    """The columns that the user named."""

    columns: Sequence[str] = ()
    ignore: Sequence[str] = ()
    id: str | None = None
    truth: str | None = None


def find_column(wanted: str, names: Sequence[str], option: str) -> int:
    """A column by its name, in any letter case, or by its number counted from 1."""
    for key in (str, plain_name):
        found = [place for place, name in enumerate(names) if name and key(name) == key(wanted)]
        if len(found) > 1:
            raise InputError(f"{option}: several columns are called {quote(wanted)}. Give a number")
        if found:
            return found[0]
    if re.fullmatch(r"\d{1,18}", wanted) and 1 <= int(wanted) <= len(names):
        return int(wanted) - 1
    known = listing([quote(name) for name in names if name], 12)
    choices = f"The columns are {known}" if known else f"Give a number from 1 to {len(names)}"
    raise InputError(f"{option}: there is no column {quote(wanted)}. {choices}")


def find_columns(wanted: Sequence[str], names: Sequence[str], option: str) -> list[int]:
    """Each item is a column, several joined by commas, or a range such as 2-5."""
    positions: list[int] = []
    for item in wanted:
        for part in [item] if item in names else [part.strip() for part in item.split(",")]:
            if part not in names and (ends := re.fullmatch(r"(\d+)-(\d+)", part)):
                unnamed = [""] * len(names)
                low, high = sorted(find_column(end, unnamed, option) for end in ends.groups())
                positions += range(low, high + 1)
            else:
                positions.append(find_column(part, names, option))
    return list(dict.fromkeys(positions))


def plain_name(name: str) -> str:
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).strip().casefold())
