"""`gpu-spectral embed`."""

from typing import Annotated

from ..errors import InputError
from ..options.groups import Graph, Input, Laplacian, Outputs, Running, Solver, option, settings


def embed(
    source: Input,
    outputs: Outputs,
    graph: Graph,
    laplacian: Laplacian,
    solver: Solver,
    running: Running,
    n_components: Annotated[
        int,
        option(
            "Eigenvectors", "How many coordinates; 2 by default.", "-k", "--n-components", min=1
        ),
    ] = 2,
    drop_first: Annotated[
        bool,
        option("Eigenvectors", "Drop the constant one, by default.", "--drop-first/--keep-first"),
    ] = True,
) -> None:
    """Give each row or node coordinates, from the graph's lowest eigenvectors.

    Writes a CSV with the columns id, x1, x2 and so on, empty for rows with missing values.
    With --plot, --truth colours the points.

    For example: gpu-spectral embed data.csv -k 2 -o coordinates.csv --plot embedding.png
    """
    from ... import SpectralEmbedding
    from ..job import started

    if source.truth is not None and outputs.plot is None:
        raise InputError("embed uses --truth to colour its --plot. Use --ignore to drop a column")
    parameters = settings(graph, laplacian, solver, running)
    parameters |= {"n_components": n_components, "drop_first": drop_first}
    with started(source.file, outputs) as job:
        dataset = job.load(source, parameters)
        coordinates = job.fit(SpectralEmbedding, parameters, dataset.matrix).embedding_
        job.draw(
            lambda plot, figure: plot.embedding(coordinates, dataset.truth, ax=figure.subplots())
        )
        job.write(dataset, [f"x{at + 1}" for at in range(coordinates.shape[1])], coordinates)
