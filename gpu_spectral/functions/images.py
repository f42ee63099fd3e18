"""Images as graphs."""

import math
from typing import Any

import numpy as np

from ..affinity.image import pixel_graph
from ..backends import cuda
from ..boundary.inputs import opened
from ..boundary.options import POSITIVE, check_option, check_options


def image_graph(image: Any, *, beta: float = 3.0, device: str = "auto") -> Any:
    """A sparse graph that links each pixel to the four beside it, more strongly if they are alike.

    Cluster it with `affinity="precomputed"`, and reshape the labels to (h, w).

    Parameters
    ----------
    image : array of shape (h, w) or (h, w, channels)
        Any scale of values gives the same graph.
    beta : float
        A link weighs exp(−beta · d / mean(d)) + 1e-4, where d is the distance between its two
        colours. A larger beta follows edges more closely, and a smaller one gives rounder segments.
    device : {"auto", "cpu", "cuda", "cuda:N"}

    Returns
    -------
    W : CSR matrix of shape (h · w, h · w)
        Symmetric and connected, with the pixels in reading order.
    """
    check_option("beta", beta, POSITIVE)
    check_options(device=device)
    if cuda.device_of(image) is None and not hasattr(image, "__dlpack__"):
        image = np.asarray(image)
    shape = tuple(image.shape)
    if len(shape) not in (2, 3) or not math.prod(shape):
        raise ValueError(f"image must have shape (h, w) or (h, w, channels), not {shape}.")
    with opened(image.reshape(shape[0] * shape[1], -1), device, name="image") as given:
        graph = pixel_graph(given.backend, given.data, shape[1], given.size, float(beta))
        return given.deliver(graph)
