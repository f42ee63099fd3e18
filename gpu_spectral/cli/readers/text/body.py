"""Splits the rows under the header into columns, with Arrow's reader."""

import numpy as np
import pyarrow as pa
from pyarrow import csv

from ...errors import InputError, counted
from .layout import Layout
from .records import SAMPLE_BYTES, is_comment

# The columns, and the numbers of the records that were passed over as comments or blank.
_Parsed = tuple[list[pa.ChunkedArray], list[int]]


class _RaggedError(InputError):
    def __init__(self, line: int, fault: str) -> None:
        super().__init__(f"line {line} {fault}")
        self.line = line


def parse_body(data: bytes, offset: int, layout: Layout, block: int) -> _Parsed:
    """Tabs separate strictly, unless the file turns out to be aligned or typed by hand."""
    if layout.separator == " ":
        return _parse(_squeeze(data[offset:].replace(b"\t", b" "), b" "), layout, block)
    # Arrow sees a quote only straight after the separator.
    spaced, sample = layout.separator.encode() + b' "', data[offset : offset + SAMPLE_BYTES]
    if sample.count(spaced) > sample.count(spaced + b'"'):
        data, offset = data[offset:].replace(spaced, spaced[::2]), 0
    try:
        return _parse(memoryview(data)[offset:], layout, block)
    except _RaggedError as strict:
        if layout.separator != "\t":
            raise
        body = data[offset:]
        if not any(" " in cell for cell in layout.cells):
            body = body.replace(b" ", b"\t")
        try:
            return _parse(_squeeze(body, b"\t"), layout, block)
        except _RaggedError as loose:
            raise max(strict, loose, key=lambda error: error.line) from None


def _squeeze(data: bytes, blank: bytes) -> bytes:
    """Each run of `blank` becomes one, or none at either end of a line."""
    if data.startswith(blank) or blank * 2 in data or b"\n" + blank in data:
        codes = np.frombuffer(data, np.uint8)
        drop = codes == blank[0]
        drop[1:] &= drop[:-1] | (codes[:-1] == ord("\n"))
        data = codes[~drop].tobytes()
    return data.replace(blank + b"\n", b"\n")


def _parse(body: bytes | memoryview, layout: Layout, block: int) -> _Parsed:
    if not len(body):
        raise InputError("the file has a header but no rows")
    skipped: list[int] = []
    ragged: list[csv.InvalidRow] = []

    def handle(row: csv.InvalidRow) -> str:
        blank = not row.text.replace('""', "").strip(layout.separator + " \t\x1a")
        if blank or (is_comment(row.text) and "\n" not in row.text):
            skipped.append(row.number)
            return "skip"
        ragged.append(row)
        return "error"

    names = [str(position) for position in range(layout.width)]
    try:
        # Arrow numbers its records only when it reads on one thread.
        table = csv.read_csv(
            pa.BufferReader(pa.py_buffer(body)),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=block),
            csv.ParseOptions(
                delimiter=layout.separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=handle,
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise InputError(f"a quote is never closed, or a line is too long ({error})") from error
        raise _ragged(ragged[0], bytes(body), layout) from error
    return table.columns, skipped


def _ragged(row: csv.InvalidRow, body: bytes, layout: Layout) -> _RaggedError:
    text = row.text.rstrip("\n").encode()
    before = (b"\n" + body).find(b"\n" + text + b"\n")
    line = layout.start + body.count(b"\n", 0, max(before, 0)) + 1
    if "\n" in row.text and row.text.count('"') % 2:
        return _RaggedError(line, "opens a quote that is never closed")
    separator = "blanks" if layout.separator == " " else repr(layout.separator)
    return _RaggedError(
        line,
        f"has {counted(row.actual_columns, 'field')} separated by {separator}, but "
        f"other rows have {layout.width}. Correct the line, or name the separator with --sep",
    )
