"""The error for a user's mistake, and the wording that messages share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

_OBJECTS = "holds Python objects, and loading them could run code. Save plain numbers instead"


class InputError(ValueError):
    """A mistake in a file or an option. The message names the cause and the remedy."""


def quote(value: object) -> str:
    """A user's text, shortened, with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= 40 else text[:37] + "...")


def file_called(name: str) -> str:
    return "standard input" if name == "-" else repr(name)


def listing(names: Sequence[str], limit: int = 8) -> str:
    shown = ", ".join(names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


@contextmanager
def reading(name: str, kind: str) -> Iterator[None]:
    """Whatever a library raises for a damaged file becomes one message."""
    try:
        yield
    except (InputError, MemoryError, PermissionError):
        raise
    except Exception as error:
        if "pickle" in str(error) or "Python objects" in str(error):
            raise InputError(f"{file_called(name)} {_OBJECTS}") from error
        raise InputError(f"{file_called(name)} is not valid {kind}: {error}") from error
