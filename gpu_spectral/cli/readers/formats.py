"""Checks that the options suit a file's format, and calls its reader."""

from dataclasses import replace
from pathlib import Path

from ..errors import InputError, reading
from ..options.groups import Input
from .arrays.market import read_mtx
from .arrays.matlab import read_mat
from .arrays.numpy_files import read_npy, read_npz
from .arrays.stored import Stored
from .source import Format, read_text
from .table import Table, as_table
from .text.parse import Dialect, parse_table, without_attributes

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}


def read_file(source: Input, path: Path, kind: Format) -> Table | Stored:
    separator = _SEPARATOR_NAMES.get(source.sep or "", source.sep)
    if separator is not None and (len(separator.encode()) != 1 or separator in '"\n\r\0'):
        raise InputError("--sep takes one ASCII character, 'tab' or 'space'")
    if source.decimal not in (None, ".", ","):
        raise InputError("--decimal takes '.' or ','")
    dialect = Dialect(separator, source.decimal, source.header, source.encoding)
    if kind != "text" and replace(dialect, encoding=Dialect.encoding) != Dialect():
        raise InputError(f"--sep, --decimal and --header are for text tables, and this is {kind}")
    if source.array is not None and kind not in ("npz", "mat"):
        raise InputError("--array chooses among the matrices of a .npz or .mat file")

    if kind == "text":
        data = read_text(path, source.encoding)
        data = without_attributes(data) if source.graph else data
        table = parse_table(data, dialect, bool(source.graph))
        if not table.has_header:
            table.notes.append("no header")
        return table
    if kind == "parquet":
        from .parquet import read_parquet

        with reading("Parquet"):
            return read_parquet(path)
    if kind == "mtx":
        return read_mtx(path, source.encoding)
    if kind == "npy":
        stored = read_npy(path)
        names = stored.matrix.dtype.names
        return as_table(names, [stored.matrix[name] for name in names]) if names else stored
    return (read_npz if kind == "npz" else read_mat)(path, source.array)
