"""Numbers the known classes."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...errors import InputError
from ..dataset import Dataset


def set_truth(dataset: Dataset, column: pa.ChunkedArray) -> None:
    """Classes match whatever their case and spacing. Missing ones and -1 are not scored."""
    encoded = pc.dictionary_encode(column).combine_chunks()
    classes = [str(value) for value in encoded.dictionary.to_pylist()]
    classes = [" ".join(name.casefold().split()).removesuffix(".0") for name in classes]
    # Two classes are often written -1 and 1.
    unknown = {"", "na", "nan", "n/a", "#n/a", "?", "null"}
    if set(classes) - unknown != {"-1", "1"}:
        unknown |= {"-1"}
    numbers: dict[str, int] = {}
    codes = [-1 if name in unknown else numbers.setdefault(name, len(numbers)) for name in classes]
    truth = np.array([*codes, -1], np.int32)[encoded.indices.fill_null(-1).to_numpy()]
    dataset.truth = truth if dataset.complete is None else truth[dataset.complete]
    if not (dataset.truth >= 0).any():
        raise InputError("--truth: the column has no values")
