"""Splits a text table's first lines into records, to judge the file by."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

_COMMENT = re.compile(r"\s*(?:[#%](?!N/A)|```|sep=.$)")
_SAMPLE_LINES = 200
SAMPLE_BYTES = 200_000


@dataclass(frozen=True)
class Record:
    line: int
    end: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.cells))


def is_comment(line: str) -> bool:
    return bool(_COMMENT.match(line))


def split(lines: list[str], separator: str) -> list[Record]:
    """The records of these lines, which may run over several inside quotes."""
    if separator == " ":
        lines = [line.replace("\t", " ").strip() for line in lines]
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, skipinitialspace=True)
    rows: list[Record] = []
    try:
        for cells in reader:
            line = rows[-1].end if rows else 0
            rows.append(Record(line, reader.line_num, [cell.strip() for cell in cells]))
    except csv.Error:
        pass  # a quote that is never closed; the full read reports it with its line
    return rows


def usual_width(rows: list[Record]) -> int:
    """The commonest number of fields, and on a tie the one that comes later in the file."""
    return Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]


def first_lines(data: bytes) -> list[bytes]:
    """Enough lines to judge by, however many comments come first and however wide the rows."""
    lines: list[bytes] = []
    start, count, size = 0, 0.0, 0.0
    while start < len(data) and count < _SAMPLE_LINES and (count < 12 or size < SAMPLE_BYTES):
        end = data.index(b"\n", start)
        lines.append(line := data[start:end])
        start = end + 1
        if line.strip() and line[:2].strip() not in (b"#", b"%", b"##", b"%%"):
            weight = 0.05 if line[:1] in b"#%" else 1  # perhaps a comment, perhaps a hashtag
            count, size = count + weight, size + weight * len(line)
    return lines
