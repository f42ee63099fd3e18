"""Matrix Market files, checked where SciPy would misread them."""

import io
import re

from ...errors import InputError, quote
from .stored import Stored, check_size, usable

_VALUES = {"pattern": 0, "complex": 2}  # in each Matrix Market entry, if not 1


def read_mtx(text: bytes) -> Stored:
    import scipy.io

    text = text.rstrip() + b"\n"
    rows, columns, entries, layout, kind, symmetry = scipy.io.mminfo(io.BytesIO(text))
    if symmetry != "general" and rows != columns:
        raise InputError(f"the header says {symmetry}, but {rows:,} x {columns:,} is not square")
    if layout == "array":
        entries = rows * columns if symmetry == "general" else rows * (rows - 1) // 2
    if entries > len(text) // 2:
        raise InputError(
            f"the header claims {entries:,} entries, but the file has only {len(text):,} bytes"
        )
    check_size((rows, columns), entries)
    _check_entries(text, (layout != "array") * 2 + _VALUES.get(kind, 1))
    if kind.endswith("integer"):
        # SciPy would cut 1.5 down to 1.
        text = re.sub(rb"(?i)(unsigned-)?integer", b"real", text, count=1)
    return Stored(usable(scipy.io.mmread(io.BytesIO(text), spmatrix=False)), first_id=1)


def _check_entries(text: bytes, fields: int) -> None:
    """SciPy ignores the rest of a line: it would take 2,5 for 2, and drop a pattern's weights."""
    start = 0
    while text.startswith((b"%", b"\n"), start):
        start = text.index(b"\n", start) + 1
    if odd := text[start:].translate(None, b"0123456789eE+-. \t\n"):
        place = text.index(odd[:1], start)
        line = text[text.rindex(b"\n", 0, place) + 1 : text.index(b"\n", place)].decode()
        number = text.count(b"\n", 0, place) + 1
        raise InputError(f"line {number}, {quote(line)}, is not plain numbers separated by spaces")
    first = text[start : start + 4096].split(b"\n")[1].split()
    if len(first) > fields:
        raise InputError(
            f"the entries have {len(first)} fields, but the header's type allows {fields}. "
            "Correct the first line"
        )
