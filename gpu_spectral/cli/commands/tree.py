"""`gpu-spectral tree`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from ..errors import InputError
from ..options.groups import Count, Graph, Input, Outputs, Running, Solver, option, settings

_MARKERS = 8
_MOST_LINES = 50


@dataclass(frozen=True)
class Cutting:
    criterion: Annotated[
        str | None, option("Clusters", "What each split minimises: ncut or conductance.")
    ] = None
    objective: Annotated[
        str | None, option("Clusters", "What the best clusters minimise: ncut or kmeans.")
    ] = None


def tree(
    source: Input,
    count: Count,
    cutting: Cutting,
    outputs: Outputs,
    graph: Graph,
    solver: Solver,
    running: Running,
    top: Annotated[
        int | None, option("Output", f"Marking columns to name; {_MARKERS} by default.", min=1)
    ] = None,
    linkage: Annotated[
        Path | None, option("Output", "Save the hierarchy in SciPy's format.", metavar="NPY")
    ] = None,
) -> None:
    """Split rows or nodes into a hierarchy, and name the columns that mark each cluster.

    Writes the same CSV as cluster. The summary and the report list each cluster's marking columns:
    those whose mean there most exceeds their mean elsewhere.

    For example: gpu-spectral tree counts.mtx --tfidf -k 20 -o labels.csv --plot tree.png
    """
    import numpy as np

    from ... import DivisiveClustering
    from ..job import started

    parameters = {"n_clusters": "auto", **settings(count, cutting, graph, solver, running)}
    with started(source.file, outputs) as job:
        linkage = job.drafts.add("--linkage", linkage, [".npy"])
        dataset = job.load(source, parameters)
        has_columns = not parameters.get("affinity", "").startswith("precomputed")
        if top is not None and not has_columns:
            raise InputError("--top names marking columns, and a graph has none")
        model = job.fit(DivisiveClustering, parameters, dataset.matrix)
        job.describe_clusters(model.labels_, dataset.truth)
        if has_columns:
            found = model.top_features(top or _MARKERS)
            markers = [[dataset.name(column) for column in columns] for columns in found]
            job.record["markers"] = markers
            for cluster, names in enumerate(markers[:_MOST_LINES]):
                job.facts[f"cluster {cluster}"] = ", ".join(names) or "no column is higher here"
            if len(markers) > _MOST_LINES:
                job.facts["the others"] = "are listed by --report"
        if linkage is not None:
            np.save(linkage, model.linkage_)
        job.draw_overview(model, dataset)
        job.write(dataset, ["cluster"], model.labels_)
