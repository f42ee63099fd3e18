"""Recognises a first line that has the form of an edge, and is none."""

import numpy as np
import pyarrow as pa

from ...errors import InputError, quote
from ...readers.cells import words


def names_its_columns(nodes: pa.Array, ends: np.ndarray) -> bool:
    """Whether the first edge is a header such as gene1, gene2, which no other edge resembles.

    Two other words that never come again could be either, so the user has to say.
    """
    if len(nodes) < 4 or ends[0, 1] != 1 or ends[1:].min() < 2:
        return False
    left, right, third = (words(str(node)) for node in nodes[:3])
    paired = left[-1:] + right[-1:] in (["1", "2"], ["a", "b"])
    if paired and len(left) > 1 and left[:-1] == right[:-1] != third[:-1]:
        return True
    is_worded = not any(map(str.isdigit, left + right))
    if is_worded and np.mean(np.bincount(ends.ravel())[2:] == 1) < 0.5:
        raise InputError(
            f"{quote(nodes[0])} and {quote(nodes[1])} come first and never again. Pass --header "
            "if they name the columns, or --no-header if they are an edge"
        )
    return False
