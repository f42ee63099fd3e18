"""A picture with its segments."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import ndimage

from .inputs import host, host_labels
from .style import MOST_NUMBERS, axes, colours, count_of, write_number

_MOST_SIDE = 900


def segmentation(image: Any, labels: Any, *, ax: Axes | None = None) -> Axes:
    """An (h, w) or (h, w, channels) image, with each segment tinted, outlined and numbered.

    `labels` has shape (h, w) or (h · w,).
    """
    pixels = host(image)
    if pixels.ndim not in (2, 3):
        raise ValueError(f"an image has shape (h, w) or (h, w, channels), not {pixels.shape}")
    height, width = pixels.shape[:2]
    segments = host_labels(labels, height * width).reshape(height, width)
    step = -(-max(height, width) // _MOST_SIDE)
    pixels, segments = np.atleast_3d(pixels[::step, ::step]), segments[::step, ::step]
    pixels = pixels[..., : 3 if pixels.shape[2] >= 3 else 1].astype(np.float64)
    shown = 0.62 * (pixels - pixels.min()) / (np.ptp(pixels) or 1) + 0.38 * colours(segments)
    border = ndimage.maximum_filter(segments, 2) != ndimage.minimum_filter(segments, 2)
    if min(segments.shape) >= 100:
        shown[ndimage.maximum_filter(border, 1 + max(segments.shape) // 400)] = 1

    present = np.unique(segments[segments >= 0])
    ax = axes(ax, count_of("segment", segments))
    ax.imshow(shown.clip(0, 1), extent=(0, width, height, 0))
    ax.set_axis_off()
    if 1 < len(present) <= MOST_NUMBERS:
        depth = ndimage.distance_transform_cdt(np.pad(~border, 1))[1:-1, 1:-1]
        deepest = ndimage.maximum_position(depth, segments, present)
        for label, (row, column) in zip(present, deepest, strict=True):
            write_number(ax, (column + 0.5) * step, (row + 0.5) * step, label, len(present))
    return ax
