"""MATLAB files up to version 7."""

from pathlib import Path
from typing import Any

import scipy.io

from ...errors import InputError, reading
from .stored import Stored, choose


def read_mat(path: Path, name: str | None) -> Stored:
    with reading("MATLAB"), path.open("rb") as stream:
        if scipy.io.matlab.matfile_version(stream)[0] == 2:
            raise InputError("this is a MATLAB 7.3 file. Save it again with save(name, '-v7')")
        return choose(_flatten(scipy.io.loadmat(stream, simplify_cells=True)), name, 1, [])


def _flatten(struct: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    variables: dict[str, Any] = {}
    for key, value in struct.items():
        if isinstance(value, dict):
            variables |= _flatten(value, f"{prefix}{key}.")
        elif not key.startswith("__"):
            variables[prefix + key] = value
    return variables
