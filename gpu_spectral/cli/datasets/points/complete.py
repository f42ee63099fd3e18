"""Keeps the rows that have no missing value, and accounts for the others."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from ...errors import InputError, counted, listing
from ..dataset import Dataset


def gather(dataset: Dataset, blocks: Iterable[list[np.ndarray]], matrix: np.ndarray) -> None:
    """Pack the complete rows of each block, given as groups of columns, into `matrix`."""
    complete = np.ones(len(matrix), bool)
    gaps = np.zeros(matrix.shape[1], np.int64)
    read = written = 0
    for columns in blocks:
        count = len(columns[0])
        block = matrix[written : written + count]
        for part in range(0, count, 4096):  # runs that stay in cache while they are transposed
            run = slice(part, part + 4096)
            np.concatenate([values[run] for values in columns], axis=1, out=block[run])
        if not np.isfinite(block).all():
            if len(infinite := np.nonzero(np.isinf(block))[0]):
                raise InputError(f"row {read + infinite[0] + 1} has an infinite value")
            missing = np.isnan(block)
            gaps += missing.sum(axis=0)
            complete[read : read + count] = whole = ~missing.any(axis=1)
            count = int(whole.sum())
            block[:count] = block[whole]
        read, written = read + len(block), written + count
    dataset.matrix = matrix[:written]
    if written == read:
        return
    worst = np.argsort(-gaps, kind="stable")[: np.count_nonzero(gaps)]
    where = listing([f"{gaps[position]:,} in {dataset.name(position)}" for position in worst], 4)
    if not written:
        raise InputError(f"every row has a missing value ({where}). Drop columns with --ignore")
    if 2 * written < read:
        warnings.warn(f"most rows have missing values ({where}). See --ignore", stacklevel=1)
    dataset.complete = complete
    dataset.facts["missing"] = f"{counted(read - written, 'row')} with missing values ({where})"


def set_sparse(dataset: Dataset, matrix: Any) -> None:
    dataset.matrix = matrix
    bad = np.flatnonzero(~np.isfinite(matrix.data))
    rows = np.searchsorted(matrix.indptr, bad, side="right") - 1
    if len(infinite := rows[np.isinf(matrix.data[bad])]):
        raise InputError(f"row {infinite[0] + 1} has an infinite value")
    if len(rows):
        dataset.complete = np.bincount(rows, minlength=matrix.shape[0]) == 0
        dataset.matrix = matrix[dataset.complete]
        dataset.facts["missing"] = f"{counted(len(set(rows)), 'row')} with missing values"
