"""`gpu-spectral cluster`."""

from typing import Annotated

from ..options.groups import (
    Graph,
    Input,
    Labelling,
    Laplacian,
    Outputs,
    Running,
    Solver,
    option,
    settings,
)


def cluster(
    source: Input,
    labelling: Labelling,
    outputs: Outputs,
    graph: Graph,
    laplacian: Laplacian,
    solver: Solver,
    running: Running,
    scheduler: Annotated[
        str | None, option("Running", "Fit on this Dask cluster.", metavar="ADDRESS")
    ] = None,
) -> None:
    """Cluster the rows of a table, or the nodes of a graph.

    Writes a CSV with the columns id and cluster, in input order. Rows with missing values get
    cluster -1. The summary goes to standard error.

    For example: gpu-spectral cluster data.csv -k 3 -o labels.csv --plot clusters.png
    """
    import numpy as np

    from ... import SpectralClustering
    from ..datasets.distributed import placed
    from ..job import started

    parameters = {"n_clusters": "auto", **settings(labelling, graph, laplacian, solver, running)}
    with started(source.file, outputs) as job:
        dataset = job.load(source, parameters)
        with placed(dataset, scheduler) as data:
            model = job.fit(SpectralClustering, parameters, data)
            labels = np.asarray(model.labels_)
            job.describe_clusters(labels, dataset.truth)
            job.draw_overview(model, dataset)
        job.write(dataset, ["cluster"], labels)
