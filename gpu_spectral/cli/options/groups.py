"""The options that commands share, in groups. None leaves the estimator's own default."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from ..errors import quote


class Scale(StrEnum):
    auto = "auto"
    standard = "standard"
    none = "none"


def option(panel: str, text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, show_default=False, **more)


def _or_auto(number: type, name: str, least: int = 0) -> dict[str, Any]:
    """For an option that takes a number, or "auto" as the library does."""

    def parse(text: str) -> Any:
        try:
            value = None if text == "auto" else number(text)
        except ValueError:
            raise typer.BadParameter(f"{quote(text)} is neither {name} nor auto") from None
        if value is not None and value < least:
            raise typer.BadParameter(f"{quote(text)} is less than {least}")
        return value

    return {"parser": parse, "metavar": f"<{number.__name__}|auto>"}


def _column(text: str) -> Any:
    return option("Columns", text, metavar="COL")


@dataclass(frozen=True)
class Input:
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE",
            help="CSV, TSV, whitespace table, edge list, Parquet, .npy, .npz, .mtx or .mat, "
            "gzipped or not. - is standard input.",
            show_default=False,
        ),
    ]
    columns: Annotated[
        list[str] | None, _column("Use only these: names, or numbers from 1, as in a,b or 2-5.")
    ] = None
    ignore: Annotated[list[str] | None, _column("Leave these out.")] = None
    id: Annotated[str | None, _column("The rows' ids. Found by name or values if not given.")] = (
        None
    )
    truth: Annotated[str | None, _column("Known classes, to score the clusters against.")] = None
    scale: Annotated[
        Scale, option("Columns", "auto standardises columns only if their units clearly differ.")
    ] = Scale.auto
    tfidf: Annotated[bool, option("Columns", "Weight counts by tf-idf.", "--tfidf")] = False
    graph: Annotated[
        bool | None,
        option(
            "File",
            "Read an edge list or adjacency matrix, or rows of features. A square sparse matrix "
            "is a graph by default, and anything else a table.",
            "--graph/--table",
        ),
    ] = None
    sep: Annotated[str | None, option("File", "The separator: a character, tab or space.")] = None
    decimal: Annotated[str | None, option("File", "The decimal mark: . or ,")] = None
    header: Annotated[
        bool | None, option("File", "Whether the first row has names.", "--header/--no-header")
    ] = None
    encoding: Annotated[str, option("File", "The text's encoding, if not UTF-8.")] = "utf-8"
    array: Annotated[
        str | None, option("File", "Which matrix of a .npz or .mat file.", metavar="NAME")
    ] = None


@dataclass(frozen=True)
class Outputs:
    output: Annotated[
        Path | None,
        option(
            "Output",
            "A .csv, .npy or .parquet file, in place of standard output.",
            "--output",
            "-o",
        ),
    ] = None
    plot: Annotated[
        Path | None, option("Output", "Draw the result: .png, .svg, .pdf or .jpg.", metavar="PNG")
    ] = None
    report: Annotated[
        Path | None, option("Output", "Write the summary as JSON.", metavar="JSON")
    ] = None
    quiet: Annotated[
        bool, option("Output", "No summary and no progress bars.", "--quiet", "-q")
    ] = False


@dataclass(frozen=True)
class Running:
    device: Annotated[str, option("Running", "auto (the default), cpu, cuda or cuda:N.")] = "auto"
    random_state: Annotated[
        int,
        option("Running", "0 by default, so runs repeat.", "--seed", "--random-state", min=0),
    ] = 0
    n_jobs: Annotated[int | None, option("Running", "CPU threads. All by default.")] = None


@dataclass(frozen=True)
class Graph:
    affinity: Annotated[
        str | None,
        option(
            "Graph",
            "How rows are linked: auto, self_tuning, nearest_neighbors, epsilon, rbf, linear, "
            "cosine, landmarks, or another of scikit-learn's kernels.",
        ),
    ] = None
    n_neighbors: Annotated[int | None, option("Graph", "Neighbours of each row.")] = None
    metric: Annotated[
        str | None, option("Graph", "euclidean, sqeuclidean, cosine or manhattan.")
    ] = None
    neighbors: Annotated[str | None, option("Graph", "auto, exact or approximate search.")] = None
    gamma: Annotated[float | None, option("Graph", "The kernel's coefficient.")] = None
    epsilon: Annotated[float | None, option("Graph", "Link rows closer than this.")] = None
    degree: Annotated[float | None, option("Graph", "The polynomial kernel's degree.")] = None
    coef0: Annotated[float | None, option("Graph", "The poly or sigmoid kernel's offset.")] = None
    n_landmarks: Annotated[int | None, option("Graph", "Landmarks, for very large data.")] = None


@dataclass(frozen=True)
class Laplacian:
    laplacian: Annotated[
        str | None, option("Eigenvectors", "random_walk, symmetric or unnormalized.")
    ] = None
    regularization: Annotated[
        float | None,
        option("Eigenvectors", "Added to every node's degree.", **_or_auto(float, "a number")),
    ] = None
    self_loops: Annotated[
        bool | None, option("Eigenvectors", "Keep each row's link to itself.", "--self-loops")
    ] = None


@dataclass(frozen=True)
class Solver:
    eigen_solver: Annotated[str | None, option("Eigenvectors", "Chosen by size if not given.")] = (
        None
    )
    eigen_tol: Annotated[
        float | None,
        option("Eigenvectors", "The residual to stop at.", **_or_auto(float, "a number")),
    ] = None


@dataclass(frozen=True)
class Count:
    n_clusters: Annotated[
        int | None,
        option(
            "Clusters",
            "How many. Chosen from the data if not given.",
            "-k",
            "--n-clusters",
            **_or_auto(int, "an integer", 1),
        ),
    ] = None
    max_clusters: Annotated[int | None, option("Clusters", "The most to choose, with no -k.")] = (
        None
    )


@dataclass(frozen=True)
class Labelling(Count):
    assign_labels: Annotated[
        str | None, option("Clusters", "auto, kmeans, discretize, cluster_qr, lu or fiedler.")
    ] = None
    n_components: Annotated[int | None, option("Clusters", "Eigenvectors to use.")] = None
    n_init: Annotated[int | None, option("Clusters", "Restarts of k-means.")] = None


def settings(*groups: Any) -> dict[str, Any]:
    """The options that were given, as the estimator's keyword arguments."""
    return {
        key: value for group in groups for key, value in vars(group).items() if value is not None
    }
