"""The GPU cases' inputs, on disk and on the device.

`python -m bench.gpu.inputs FOLDER` stores them ahead of time, as the largest are slow to make.
"""

import pickle
import sys
from importlib import import_module
from pathlib import Path

import scipy.sparse as sp

from bench.gpu.cases import CASES, SEED


def stored_input(folder, name, rows, seed):
    """The file that holds (data, true labels), written if it is not there yet."""
    path = Path(folder) / f"{name}-{rows}-{seed}.pickle"
    if not path.exists():
        with path.with_suffix(".partial").open("wb") as file:
            pickle.dump(CASES[name].generator(rows, seed=seed), file, protocol=5)
        path.with_suffix(".partial").replace(path)
    return path


def read_input(path):
    with path.open("rb") as file:
        return pickle.load(file)


def to_cupy(data):
    if sp.issparse(data):
        return import_module("cupyx.scipy.sparse").csr_matrix(sp.csr_matrix(data))
    return import_module("cupy").asarray(data)


if __name__ == "__main__":
    for name, case in CASES.items():
        stored_input(sys.argv[1], name, case.rows, SEED)
