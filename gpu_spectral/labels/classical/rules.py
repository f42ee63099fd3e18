"""The classical label rules, by name."""

from collections.abc import Callable

from ...backends import Array
from ...eigen import Spectrum
from .discretize import discretize_labels
from .fiedler import fiedler_labels, split_parts
from .kmeans import kmeans_labels
from .pivots import lu_axes, qr_axes

# rule(spectrum, k, n_init, seed) gives each node an int32 label, and uses all k of them.
Rule = Callable[[Spectrum, int, int, int], Array]


def _one_axis_each(rule: Rule) -> Rule:
    """For a rule that needs a vector for each cluster: any further clusters come from cuts."""

    def labels(spectrum: Spectrum, k: int, n_init: int, seed: int) -> Array:
        count = min(k, len(spectrum.pairs.values))
        found = rule(spectrum, count, n_init, seed)
        return found if count == k else split_parts(spectrum, found, count, k)

    return labels


def _lu(spectrum: Spectrum, k: int, n_init: int, seed: int) -> Array:
    rows = spectrum.coordinates()
    return lu_axes(spectrum.backend, rows, k).labels(rows)


def _cluster_qr(spectrum: Spectrum, k: int, n_init: int, seed: int) -> Array:
    rows = spectrum.coordinates()
    return qr_axes(spectrum.backend, rows, k).labels(rows)


def _discretize(spectrum: Spectrum, k: int, n_init: int, seed: int) -> Array:
    weights = spectrum.laplacian.node_weights
    return discretize_labels(spectrum.backend, spectrum.coordinates(), weights, k, n_init, seed)


def _fiedler(spectrum: Spectrum, k: int, n_init: int, seed: int) -> Array:
    return fiedler_labels(spectrum, k)


RULES: dict[str, Rule] = {
    "kmeans": kmeans_labels,
    "lu": _one_axis_each(_lu),
    "cluster_qr": _one_axis_each(_cluster_qr),
    "discretize": _one_axis_each(_discretize),
    "fiedler": _fiedler,
}


def unused_options(rule: str, k: int, n_components: int | None) -> list[str]:
    """The estimator's parameters that can have no effect under this rule."""
    names = ["n_init"] if rule in ("lu", "cluster_qr", "fiedler") else []
    return [*names, "n_components"] if rule == "fiedler" and (n_components or k) > k else names
