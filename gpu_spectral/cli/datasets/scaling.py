"""Puts columns on one scale when their units differ."""

from pathlib import Path

import numpy as np
import scipy.sparse as sp

from ..errors import InputError
from .dataset import Dataset
from .spool import CHUNK_VALUES, allocate, chunks, float_type

_SAMPLE_ROWS = 2**17
_DIFFERENT = 10  # the ratio of spreads past which columns are taken to have different units
_WIDE = 32  # from this many columns on, spreads vary more within one unit


def rescale(dataset: Dataset, mode: str, centre: bool, scratch: Path) -> None:
    """Apply --scale. Without `centre`, values keep their signs."""
    if mode == "none" or (mode == "auto" and (dataset.is_graph or sp.issparse(dataset.matrix))):
        return
    if dataset.is_graph:
        raise InputError("--scale applies to the columns of a table, and this is a graph")
    matrix = dataset.matrix
    if sp.issparse(matrix):
        from sklearn.preprocessing import StandardScaler

        dataset.matrix = StandardScaler(with_mean=False).fit_transform(matrix.astype(np.float64))
        dataset.facts["scaling"] = "columns divided by their standard deviations"
        return
    why = ""
    if mode == "auto":
        ratio = unit_mismatch(_sample(matrix))
        if ratio is None:
            dataset.facts["scaling"] = "none, as the columns seem to share a unit"
            return
        why = f", as their spreads differ {ratio:,.0f}-fold (--scale none keeps the units)"
    mean, spread = _moments(matrix)
    _require_finite(spread)
    spread[spread == 0] = 1
    scaled = matrix
    if not matrix.flags.writeable or matrix.dtype.kind != "f" or matrix.itemsize < 4:
        scaled = allocate(matrix.shape, float_type(matrix.dtype), scratch)
    for rows in chunks(matrix):
        scaled[rows] = (matrix[rows] - mean if centre else matrix[rows]) / spread
    dataset.matrix = scaled
    done = "standardised" if centre else "divided by their standard deviations"
    dataset.facts["scaling"] = f"columns {done}{why}"


def unit_mismatch(sample: np.ndarray) -> float | None:
    """The ratio of the widest spread to the narrowest, if the columns' units clearly differ."""
    sample = sample[:, sample.max(axis=0) > sample.min(axis=0)]
    if sample.shape[1] < 2:
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        spread = sample.std(axis=0)
    _require_finite(spread)
    if _are_components(sample, spread):
        return None
    if sample.shape[1] >= _WIDE:
        alike = _are_intensities(sample) or spread.max() <= 3 * _DIFFERENT * np.quantile(
            spread, 0.25
        )
    else:
        alike = spread.max() <= _DIFFERENT * spread.min()
    return None if alike else float(spread.max() / spread.min())


def weigh_counts(dataset: Dataset) -> None:
    """Apply --tfidf."""
    from sklearn.feature_extraction.text import TfidfTransformer

    if dataset.is_graph:
        raise InputError("--tfidf weights the counts in a table. Pass --table to read this as one")
    counts = sp.csr_array(dataset.matrix, dtype=np.float64)
    counts.eliminate_zeros()
    if counts.nnz and counts.data.min() < 0:
        raise InputError("--tfidf needs counts, but the table has negative values")
    # 1 + log(count) would be negative for small fractions.
    damp = bool(counts.nnz and counts.data.min() >= 1)
    dataset.matrix = sp.csr_array(TfidfTransformer(sublinear_tf=damp).fit_transform(counts))
    dataset.facts["scaling"] = "tf-idf" + (" of 1 + log(count)" if damp else "")


def _sample(matrix: np.ndarray) -> np.ndarray:
    size = min(_SAMPLE_ROWS, max(1000, CHUNK_VALUES // matrix.shape[1]))
    if len(matrix) > size:
        matrix = matrix[np.sort(np.random.default_rng(0).integers(len(matrix), size=size))]
    return np.asarray(matrix, np.float64, order="F")


def _require_finite(spread: np.ndarray) -> None:
    if not np.isfinite(spread).all():
        raise InputError(
            "a column has values too large to standardise. If they mark missing data, leave those "
            "cells empty; otherwise pass --scale none"
        )


@np.errstate(over="ignore", invalid="ignore")
def _moments(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Means and standard deviations in one pass, about a row of the data to avoid cancellation."""
    origin = np.median(matrix[:: max(1, len(matrix) // 99)].astype(np.float64), axis=0)
    sums, squares = np.zeros((2, matrix.shape[1]))
    for rows in chunks(matrix):
        shifted = matrix[rows] - origin
        sums += np.einsum("ij->j", shifted)
        squares += np.einsum("ij,ij->j", shifted, shifted)
    mean = sums / len(matrix)
    return origin + mean, np.sqrt(np.maximum(squares / len(matrix) - mean**2, 0))


def _are_components(sample: np.ndarray, spread: np.ndarray) -> bool:
    """Principal components are centred, and come in order of the spread that is their point."""
    centred = (np.abs(sample.mean(axis=0)) < 0.1 * spread).all()
    return bool(len(spread) > 3 and centred and (spread[1:] < 1.1 * spread[:-1]).all())


def _are_intensities(sample: np.ndarray) -> bool:
    """Pixels share a floor and a ceiling, and counts are mostly zero."""
    low, high = sample.min(axis=0), sample.max(axis=0)
    if np.mean(low == low.min()) < 0.5:
        return False
    reach = high - low.min()
    counts = low.min() == 0 and np.mean(sample == 0, axis=0).min() > 0.05
    return bool(counts or np.quantile(reach, 0.75) >= 0.5 * reach.max())
