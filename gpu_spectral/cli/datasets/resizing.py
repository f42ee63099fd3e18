"""Shrinks a picture for the fit, and carries the segments back to full size."""

import numpy as np
from PIL import Image
from scipy import ndimage

_BAND_PIXELS = 2**20


def shrink(pixels: np.ndarray, most: int) -> np.ndarray:
    """float32 means over boxes, at most `most` of them."""
    height, width = pixels.shape[:2]
    ratio = min(1.0, (most / (height * width)) ** 0.5)
    rows = min(most, max(1, int(height * ratio)))
    size = max(1, min(int(width * ratio), most // rows)), rows
    channels = (
        Image.fromarray(channel.astype(np.float32)) for channel in np.moveaxis(pixels, 2, 0)
    )
    return np.dstack(
        [np.asarray(channel.resize(size, Image.Resampling.BOX)) for channel in channels]
    )


def enlarge(segments: np.ndarray, small: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Near a border, each pixel takes the segment of the nearby box closest to it in colour."""
    if small.shape == pixels.shape:
        return segments
    (height, width), (rows, columns) = pixels.shape[:2], segments.shape
    box_row = (2 * np.arange(height) + 1) * rows // (2 * height)
    box_column = (2 * np.arange(width) + 1) * columns // (2 * width)
    boxes = np.ix_(box_row, box_column)
    labels = segments[boxes]
    border = ndimage.maximum_filter(segments, 3) != ndimage.minimum_filter(segments, 3)
    # A box astride an edge has a blend of both sides' colours, so look past it as well.
    steps = sorted(np.ndindex(5, 5), key=lambda step: (step[0] - 2) ** 2 + (step[1] - 2) ** 2)
    # Each step away costs as much as the usual change of colour, which keeps textures from fraying.
    toll = sum(np.square(np.diff(small, axis=axis)).sum() for axis in (0, 1)) / segments.size
    doubtful = np.argwhere(border[boxes])
    for start in range(0, len(doubtful), _BAND_PIXELS):
        y, x = doubtful[start : start + _BAND_PIXELS].T
        colours, least, best = pixels[y, x], np.full(len(y), np.inf), labels[y, x]
        for down, across in steps:
            near = (
                (box_row[y] + down - 2).clip(0, rows - 1),
                (box_column[x] + across - 2).clip(0, columns - 1),
            )
            distance = np.square(small[near] - colours).sum(axis=1)
            distance += toll * ((down - 2) ** 2 + (across - 2) ** 2)
            closer = distance < least
            least[closer], best[closer] = distance[closer], segments[near][closer]
        labels[y, x] = best
    return labels
