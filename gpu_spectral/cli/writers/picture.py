"""Writes segments as a picture."""

from pathlib import Path

import numpy as np
from PIL import Image


def write_picture(path: Path, segments: np.ndarray, pixels: np.ndarray) -> None:
    """A PNG whose values are the segments' numbers, and whose palette is their mean colours."""
    count = int(segments.max()) + 1
    if count > 256:
        Image.fromarray(segments.astype(np.uint16)).save(path)
        return
    channels = np.moveaxis(pixels, 2, 0)
    sizes = np.maximum(np.bincount(segments.ravel()), 1)
    means = np.column_stack(
        [np.bincount(segments.ravel(), part.ravel()) / sizes for part in channels]
    )
    if pixels.dtype != np.uint8:
        means = 255 * (means - pixels.min()) / (float(pixels.max()) - float(pixels.min()) or 1)
    picture = Image.fromarray(segments.astype(np.uint8))
    picture.putpalette(np.broadcast_to(means.round(), (count, 3)).astype(np.uint8).tobytes())
    picture.save(path)
