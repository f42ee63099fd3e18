"""Checks that the options suit a file's format, and calls its reader."""

from pathlib import Path

from ..errors import InputError, reading
from ..options.groups import Input
from .arrays.market import read_mtx
from .arrays.matlab import read_mat
from .arrays.numpy_files import read_npy, read_npz
from .arrays.stored import Stored
from .source import file_format, read_text
from .table import Table
from .text.parse import Dialect, parse_table

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}


def read_file(source: Input, path: Path) -> Table | Stored:
    kind, dialect = file_format(source.file, path), _dialect(source)
    if source.array is not None and kind not in (".npz", "MATLAB"):
        raise InputError("--array chooses among the matrices of a .npz or .mat file")
    if kind == "text":
        return parse_table(read_text(path, source.encoding), dialect, bool(source.graph))
    if dialect != Dialect():
        raise InputError(f"--sep, --decimal and --header are for text tables, and this is {kind}")
    with reading(source.file, kind):
        if kind == "Parquet":
            from .parquet import read_parquet

            return read_parquet(path, source.file)
        if kind == "Matrix Market":
            return read_mtx(read_text(path, source.encoding))
        if kind == ".npy":
            return read_npy(path)
        return (read_npz if kind == ".npz" else read_mat)(path, source.array)


def _dialect(source: Input) -> Dialect:
    separator = _SEPARATOR_NAMES.get(source.sep or "", source.sep)
    if separator is not None and (
        len(separator) != 1 or not separator.isascii() or separator in '"\n\r\0'
    ):
        raise InputError("--sep takes one ASCII character, 'tab' or 'space'")
    if source.decimal not in (None, ".", ","):
        raise InputError("--decimal takes '.' or ','")
    return Dialect(separator, source.decimal, source.header)
