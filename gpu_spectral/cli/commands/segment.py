"""`gpu-spectral segment`."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import InputError
from ..options.groups import Labelling, Laplacian, Outputs, Running, Solver, option, settings

_MOST_SEGMENTS = 12


@dataclass(frozen=True)
class SegmentOutputs(Outputs):
    output: Annotated[
        Path | None,
        option(
            "Output",
            "A .png or .npy of each pixel's segment, or a .csv or .parquet in reading order.",
            "--output",
            "-o",
        ),
    ] = None


def segment(
    image: Annotated[
        str, typer.Argument(metavar="IMAGE", help="PNG, JPEG, TIFF and so on. - is standard input.")
    ],
    labelling: Labelling,
    outputs: SegmentOutputs,
    laplacian: Laplacian,
    solver: Solver,
    running: Running,
    beta: Annotated[
        float | None, option("Graph", "Larger follows edges more closely; 3 by default.")
    ] = None,
    max_pixels: Annotated[
        int,
        option(
            "Graph", "Fit a larger picture at this size, 250,000 by default, then refine.", min=4
        ),
    ] = 250_000,
) -> None:
    """Divide a picture into regions, by the graph of its neighbouring pixels.

    With no -k it chooses from 2 to 12.

    For example: gpu-spectral segment photo.jpg -k 6 -o segments.png --plot outlined.png
    """
    from ... import SpectralClustering, image_graph
    from ..datasets.dataset import Dataset, numbered
    from ..datasets.resizing import enlarge, shrink
    from ..job import refusals, started
    from ..readers.picture import read_picture
    from ..readers.source import plain_file
    from ..writers.picture import write_picture
    from ..writers.rows import TABLE_SUFFIXES

    to_terminal = outputs.output is None and sys.stdout.isatty()
    if to_terminal and outputs.plot is None:
        raise InputError(
            "say where the segments go, such as -o segments.png or --plot outlined.png"
        )
    # Textured pixels have low degrees, and regularising them would drown the picture's regions.
    parameters: dict[str, Any] = {"affinity": "precomputed", "regularization": 0}
    if labelling.n_clusters is None:
        parameters |= {"n_clusters": "auto", "max_clusters": _MOST_SEGMENTS}
    parameters |= settings(labelling, laplacian, solver, running)
    with started(image, outputs, (".png", *TABLE_SUFFIXES)) as job:
        pixels = read_picture(image, plain_file(image, job.scratch))
        small = shrink(pixels, max_pixels)
        job.facts["input"] = f"{image}: {pixels.shape[1]:,} x {pixels.shape[0]:,} pixels"
        if small.shape != pixels.shape:
            job.facts["input"] += f", fitted at {small.shape[1]:,} x {small.shape[0]:,}"
        job.record["input"] = dict(job.facts)
        with refusals():
            contrast: dict[str, Any] = {} if beta is None else {"beta": beta}
            graph = image_graph(small, device=running.device, **contrast)
        model = job.fit(SpectralClustering, parameters, graph)
        labels = model.labels_
        if labelling.n_clusters is None and model.n_clusters_ == 1 and (small != small[0, 0]).any():
            # Whoever segments a picture wants it divided, even if no count stands out.
            scores = {count: score for count, score in model.cluster_scores_.items() if count > 1}
            if scores:
                labels = model.relabel(count := max(scores, key=scores.__getitem__))
                job.facts["labels"] = f"no number of segments stands out; {count} scores best"
        segments = enlarge(labels.reshape(small.shape[:2]), small, pixels)
        job.describe_clusters(segments.ravel())
        job.draw(lambda plot, figure: plot.segmentation(pixels, segments, ax=figure.subplots()))
        if job.outputs.output is not None and job.outputs.output.suffix == ".png":
            write_picture(job.outputs.output, segments, pixels)
        elif not to_terminal:
            job.write(Dataset(segments, numbered(segments.size)), ["cluster"], segments)
