""".npy and .npz files. Nothing is unpickled."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from ...errors import quote
from ..table import Table, as_table
from .stored import Stored, choose

_SPARSE_PARTS = ("data", "indices", "indptr", "shape", "format", "row", "col", "coords", "offsets")


def read_npy(path: Path) -> Stored | Table:
    """Records with named fields are a table."""
    array = np.lib.format.open_memmap(path, "r")
    names = array.dtype.names
    return as_table(list(names), [array[name] for name in names]) if names else Stored(array)


def read_npz(path: Path, name: str | None) -> Stored:
    variables: dict[str, Any] = {}
    notes = []
    with np.lib.npyio.NpzFile(path.open("rb"), own_fid=True) as archive:
        for key in archive.files:
            try:
                variables[key] = archive[key]
            except ValueError as error:
                if "pickle" not in str(error) or len(archive.files) == 1 or key == name:
                    raise
                notes.append(f"left {quote(key)} unread, as it holds Python objects")
        if "shape" in variables and "data" in variables and variables["data"].ndim:
            parts = {key: variables.pop(key) for key in _SPARSE_PARTS if key in variables}
            if "format" in parts:
                variables["data"] = sp.load_npz(path)
            else:
                compressed = parts["data"], parts["indices"], parts["indptr"]
                variables["data"] = sp.csr_array(compressed, shape=tuple(parts["shape"]))
        return choose(variables, name, 0, notes)
