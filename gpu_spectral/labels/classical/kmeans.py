"""k-means on the rows of the eigenvectors."""

from ...backends import Array
from ...eigen import Spectrum
from ...numerics.kmeans import kmeans
from ...numerics.scaling import unit_rows

_RESTARTED_CLUSTERS = 64


def useful_starts(most: int, k: int) -> int:
    """With many clusters, each start is right in other places, and none is much the best."""
    return -(-most // -(-k // _RESTARTED_CLUSTERS))


def kmeans_labels(spectrum: Spectrum, k: int, n_init: int, seed: int) -> Array:
    backend, rows = spectrum.backend, spectrum.coordinates()
    if spectrum.laplacian.kind == "symmetric":  # Ng, Jordan and Weiss, 2002
        rows = unit_rows(backend, rows)
    weights = spectrum.laplacian.node_weights
    return kmeans(backend, rows, k, weights=weights, restarts=n_init, seed=seed).labels
