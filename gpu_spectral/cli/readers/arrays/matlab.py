"""MATLAB files up to version 7."""

import pickle
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from ...errors import InputError
from .stored import Stored, choose

_SCRIPT = Path(__file__).with_name("matlab_process.py")


def read_mat(path: Path, name: str | None) -> Stored:
    """In another process, because one wrong byte can crash SciPy's reader."""
    with path.open("rb") as source, tempfile.TemporaryFile() as result:
        command = [sys.executable, "-P", str(_SCRIPT)]
        child = subprocess.run(command, stdin=source, stdout=result, stderr=subprocess.DEVNULL)
        if child.returncode:
            raise ValueError("reading it crashed SciPy, so it is damaged or too large for memory")
        result.seek(0)
        found, remarks = pickle.load(result)  # the script's own pickle, not the user's
    if isinstance(found, NotImplementedError) and "7.3" in str(found):
        raise InputError("this is a MATLAB 7.3 file. Save it again with save(name, '-v7')")
    if isinstance(found, Exception):
        raise found
    return choose(_flatten(found), name, 1, remarks)


def _flatten(struct: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    variables: dict[str, Any] = {}
    for key, value in struct.items():
        if isinstance(value, dict):
            variables |= _flatten(value, f"{prefix}{key}.")
        elif not key.startswith("__"):
            variables[prefix + key] = value
    return variables
