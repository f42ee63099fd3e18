"""Fast spectral clustering on the GPU and the CPU."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .estimators.clustering import SpectralClustering
    from .estimators.divisive import DivisiveClustering
    from .estimators.embedding import SpectralEmbedding
    from .functions.cuts import sweep_cut
    from .functions.distances import nearest_neighbors, pairwise_distances
    from .functions.graphs import affinity_graph
    from .functions.images import image_graph
    from .functions.laplacians import connected_components, laplacian, laplacian_eigenpairs
    from .functions.spectral import spectral_clustering, spectral_embedding, unmix

__version__ = "0.1.0"

__all__ = [
    "DivisiveClustering",
    "SpectralClustering",
    "SpectralEmbedding",
    "affinity_graph",
    "connected_components",
    "image_graph",
    "laplacian",
    "laplacian_eigenpairs",
    "nearest_neighbors",
    "pairwise_distances",
    "spectral_clustering",
    "spectral_embedding",
    "sweep_cut",
    "unmix",
]

_MODULES = (
    "estimators.clustering",
    "estimators.embedding",
    "functions.spectral",
    "functions.distances",
    "functions.laplacians",
    "functions.graphs",
    "functions.images",
    "functions.cuts",
    "estimators.divisive",
)


def __getattr__(name: str) -> Any:
    """Import on first use, so that the command can show its help without loading scikit-learn."""
    if name == "plot":
        return import_module(".plot", __name__)
    for module in _MODULES if name in __all__ else ():
        if (found := vars(import_module(f".{module}", __name__)).get(name)) is not None:
            globals()[name] = found
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
