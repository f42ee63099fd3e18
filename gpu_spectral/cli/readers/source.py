"""From a path, a pipe or a compressed file to a plain file, its format and its text."""

import bz2
import gzip
import lzma
import shutil
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, Literal

from ..errors import InputError, file_called

Format = Literal["text", "Parquet", ".npy", ".npz", "Matrix Market", "MATLAB"]

_COMPRESSED: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_SIGNATURES: dict[bytes, Format] = {
    b"PAR1": "Parquet",
    b"\x93NUMPY": ".npy",
    b"PK\x03\x04": ".npz",
    b"MATLAB 5.0 MAT": "MATLAB",
    b"MATLAB 7.3 MAT": "MATLAB",
}
_SUFFIXES: dict[str, Format] = {
    ".parquet": "Parquet",
    ".npy": ".npy",
    ".npz": ".npz",
    ".mat": "MATLAB",
}
_REMEDIES = {
    (".xlsx", ".xls", ".xlsm", ".ods"): "is a spreadsheet. Save the sheet as CSV",
    (".pkl", ".pickle", ".pt", ".joblib"): "is a pickle, which could run code. Save it as .npy",
    (".json", ".jsonl", ".h5", ".hdf5", ".h5ad", ".feather", ".zip", ".tar", ".gml", ".graphml"): (
        "is not in a format that can be read. Use CSV, Parquet, .npy, .npz, .mtx or .mat"
    ),
    (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".webp"): "is a picture. Use `gpu-spectral segment`",
}


def plain_file(name: str, scratch: Path) -> Path:
    """The input as a file that can be read twice, copied to `scratch` only if need be."""
    path = Path(name)
    if name == "-":
        path = _copy(sys.stdin.buffer, scratch / "piped")
    elif not path.exists():
        raise InputError(f"there is no file {name!r}")
    elif path.is_dir():
        return path
    elif not path.is_file():
        with path.open("rb") as pipe:
            path = _copy(pipe, scratch / "piped")
    start = _start(path)
    for signature, decompress in _COMPRESSED.items():
        if start.startswith(signature):
            try:
                with decompress(path) as stream:
                    path = _copy(stream, scratch / "decompressed")
            except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
                if getattr(error, "errno", None):  # the disk's fault, not the archive's
                    raise
                raise InputError(f"{file_called(name)} is a damaged archive: {error}") from error
    if not path.stat().st_size:
        raise InputError(f"{file_called(name)} is empty")
    return path


def file_format(name: str, path: Path) -> Format:
    """Content decides before the name does, since standard input has no name."""
    if path.is_dir():
        return "Parquet"
    suffix = Path(name.lower().removesuffix(".gz")).suffix
    for suffixes, remedy in _REMEDIES.items():
        if suffix in suffixes:
            raise InputError(f"{name!r} {remedy}")
    start = _start(path)
    for signature, found in _SIGNATURES.items():
        # A text file's first column might well be called PAR1.
        if start.startswith(signature) and start[len(signature) :][:1] not in b",;\t |_":
            return found
    if b"%matrixmarket" in start.lower() or suffix == ".mtx":
        return "Matrix Market"
    return _SUFFIXES.get(suffix, "text")


def _start(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(32)


def _copy(stream: IO[bytes], target: Path) -> Path:
    with target.open("wb") as copy:
        shutil.copyfileobj(stream, copy, 2**20)
    return target


def read_text(path: Path, encoding: str) -> bytes:
    """The file as UTF-8, with plain line ends."""
    try:
        # A byte-order mark starts the file, and each file that was joined to it.
        data = path.read_text(encoding).removeprefix("\ufeff").replace("\n\ufeff", "\n").encode()
    except UnicodeError as error:
        raise InputError(
            f"the file is not {encoding} text. Save it as UTF-8, or name its encoding, such as "
            "--encoding cp1252 or --encoding utf-16"
        ) from error
    except LookupError as error:
        raise InputError(f"--encoding: {error}") from error
    if b"\0" in data:
        raise InputError(
            "the file has zero bytes, so it is damaged or not text. If it is UTF-16, pass "
            "--encoding utf-16-le"
        )
    return data if data.endswith(b"\n") else data + b"\n"
