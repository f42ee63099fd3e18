"""From a stored matrix to rows of features."""

from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from ...errors import InputError, listing, quote
from ...readers.arrays.stored import Stored
from ...readers.table import as_column, as_text
from ..columns.ids import is_id_name, is_row_number
from ..columns.selection import Selection, find_column, find_columns
from ..dataset import Dataset, given, numbered
from ..spool import allocate, chunks, float_type
from .complete import gather, set_sparse
from .truth import set_truth


def matrix_points(stored: Stored, selection: Selection, is_graph: bool, scratch: Path) -> Dataset:
    """A mapped matrix is copied, to disk, only if rows or inner columns have to go."""
    matrix = stored.matrix
    rows, width = matrix.shape
    unnamed = [""] * width
    taken = set(find_columns(selection.ignore, unnamed, "--ignore"))

    def vector(wanted: str, option: str) -> np.ndarray:
        fitting = [key for key, values in stored.vectors.items() if len(values) == rows]
        if wanted in fitting:
            return stored.vectors[wanted]
        if fitting and not wanted.isdecimal():
            raise InputError(f"{option}: there is no {quote(wanted)}, only {listing(fitting)}")
        taken.add(position := find_column(wanted, unnamed, option))
        return (
            matrix[:, [position]].toarray().ravel() if sp.issparse(matrix) else matrix[:, position]
        )

    dataset = Dataset(matrix, numbered(rows, stored.first_id))
    truth = None if selection.truth is None else vector(selection.truth, "--truth")
    wanted = selection.id or _only_names(stored, rows, besides=selection.truth)
    wanted = wanted or _named_ids(stored, rows, besides=selection.truth)
    if not (is_graph or selection.columns):
        counters = [place for place in _row_number_columns(matrix) if place not in taken]
        if counters and wanted is None:
            wanted = str(counters.pop(0) + 1)
        if counters := [place for place in counters if str(place + 1) != wanted]:
            taken.update(counters)
            titles = listing([f"column {place + 1}" for place in counters])
            dataset.facts["left out"] = f"{titles} (ids)"
    if wanted is not None:
        dataset.ids = given(as_column(_whole(vector(wanted, "--id"))))
        dataset.facts["ids"] = f"column {wanted}" if wanted.isdecimal() else wanted

    chosen = find_columns(selection.columns, unnamed, "--columns")
    kept = np.sort(chosen) if chosen else np.arange(width)
    kept = kept[~np.isin(kept, list(taken))]
    if not len(kept):
        raise InputError("no column is left to cluster")
    if key := _only_names(stored, width, besides=wanted):
        dataset.names = as_text(stored.vectors[key])[kept].tolist()
    elif len(kept) < width:
        dataset.names = [f"column {position + 1}" for position in kept]
    run = slice(kept[0], kept[-1] + 1) if kept[-1] - kept[0] < len(kept) else kept

    if sp.issparse(matrix):
        set_sparse(dataset, matrix if len(kept) == width else matrix[:, kept])
    elif isinstance(run, slice) and _is_finite(matrix[:, run]):
        dataset.matrix = matrix[:, run]
    else:
        copy = allocate((rows, len(kept)), float_type(matrix.dtype), scratch)
        gather(dataset, ([matrix[part][:, run]] for part in chunks(matrix)), copy)
    if truth is not None:
        set_truth(dataset, as_column(truth))
    return dataset


def _is_finite(matrix: np.ndarray) -> bool:
    return matrix.dtype.kind != "f" or all(
        np.isfinite(matrix[rows]).all() for rows in chunks(matrix)
    )


def _row_number_columns(matrix: Any) -> list[int]:
    """Stacking puts row numbers in the first column or the last."""
    if sp.issparse(matrix) or matrix.shape[1] < 2:
        return []
    found = [place for place in (0, matrix.shape[1] - 1) if is_row_number(matrix[:9999, place])]
    return found if len(found) < matrix.shape[1] else []


def _named_ids(stored: Stored, length: int, besides: str | None) -> str | None:
    """The first vector of this many distinct values with a name such as `ids` or `node_id`."""
    found = (
        key
        for key, values in stored.vectors.items()
        if key != besides and values.dtype.kind in "iuf" and is_id_name(key.removesuffix("s"))
        if len(values) == length == len(np.unique(values))
    )
    return next(found, None)


def _only_names(stored: Stored, length: int, besides: str | None) -> str | None:
    """The file's one vector of this many distinct strings, if there is just one."""
    found = [
        key
        for key, values in stored.vectors.items()
        if key != besides and len(values) == length and values.dtype.kind in "OSU"
        if len(set(as_text(values).tolist())) > 0.9 * length
    ]
    return found[0] if len(found) == 1 else None


def _whole(values: np.ndarray) -> np.ndarray:
    """Ids that were stored among floats are written as 7, not 7.0."""
    exact = values.dtype.kind == "f" and float(np.abs(values).max()) < 2**53
    return values.astype(np.int64) if exact and not (values % 1).any() else values
