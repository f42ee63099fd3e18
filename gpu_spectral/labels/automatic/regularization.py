"""When to add τ to every degree, and how much.

A tail or a pair of strays captures an eigenvector because its degrees are low. Adding their own
degree to every degree lifts their eigenvalues to a half, and the other nodes' much less.
"""

from ...backends import Array
from ...eigen import Spectrum
from ...operators.base import Affinity

# A vector is localised if it lives on less than this share of an average cluster.
_LOCAL_SHARE, _LOOSELY_LOCAL_SHARE = 0.05, 0.5
# Shares of the typical degree, which is the one at the end of a random link.
_LIGHT, _VERY_LIGHT, _FAINT = 0.6, 0.2, 0.05
_SKEWED = 2  # a typical degree this many times the mean leaves most nodes light
_MOST_REGULARIZATION = 0.3  # of the mean degree
_STRAY_LOOPS = 6  # under a kernel, a stray has fewer close neighbours than this
_ESCAPE_STEPS, _TRAPPED = 6, 1e-3


def _degree_scales(graph: Affinity) -> tuple[float, Array, float, float]:
    """The largest degree, and as shares of it all the degrees, their mean and the typical one."""
    backend, largest = graph.backend, float(graph.degrees.max()) or 1.0
    degrees = graph.degrees / largest
    mean, square = backend.to_host(backend.xp.stack([degrees.mean(), (degrees * degrees).mean()]))
    return largest, degrees, float(mean), float(square / mean) if mean else 0.0


def for_trapped_nodes(graph: Affinity) -> float:
    """τ for light nodes that a short walk cannot leave, or 0 if there are none.

    They are found before solving, as many eigenvalues near zero are slow to tell apart.
    """
    xp, (largest, degrees, mean, typical) = graph.backend.xp, _degree_scales(graph)
    by_loops = xp.minimum(_STRAY_LOOPS * graph.loops / largest, _VERY_LIGHT * typical)
    is_light = (degrees > 0) & (degrees < xp.maximum(by_loops, _FAINT * typical * (by_loops == 0)))
    if len(light := xp.flatnonzero(is_light).astype("int32")) < 2:
        return 0.0
    # Symmetric scaling, so the walk's chances are carried times the roots of the degrees.
    roots = xp.sqrt(degrees[light])
    walk = graph.restrict(light).scaled(1 / xp.sqrt(graph.degrees[light]), "float64")
    staying = roots[:, None]
    for _ in range(_ESCAPE_STEPS):
        staying = walk.multiply(staying)
    is_trapped = staying[:, 0] > (1 - _TRAPPED) * roots
    return min(float((degrees[light] * is_trapped).max()), _MOST_REGULARIZATION * mean) * largest


def localization(spectrum: Spectrum, k: int) -> tuple[bool, float]:
    """Whether any vector is confined to a few nodes, and the τ that frees those on light ones."""
    backend, laplacian, vectors = spectrum.backend, spectrum.laplacian, spectrum.pairs.vectors
    xp, (largest, degrees, mean, typical) = backend.xp, _degree_scales(laplacian.affinity)
    fourths = vectors * vectors
    fourths *= fourths
    weights = backend.to_device(xp.stack([xp.ones(len(degrees)), degrees], axis=1), vectors.dtype)
    peaks, weighted = backend.to_host(backend.blocks.gram([weights], fourths))
    shares, captors = k / (peaks * laplacian.size), weighted / peaks
    is_local = shares < _LOCAL_SHARE
    is_caught = is_local & ((captors < _LIGHT * typical) | (typical > _SKEWED * mean))
    is_caught |= (shares < _LOOSELY_LOCAL_SHARE) & (captors < _VERY_LIGHT * typical)
    tau = min(captors[is_caught].max(initial=0), _MOST_REGULARIZATION * mean)
    return bool((is_local | is_caught).any()), float(tau * largest)
