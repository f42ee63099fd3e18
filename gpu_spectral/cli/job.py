"""What the commands share: checking outputs early, scratch space, fitting and the summary."""

import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from .datasets.dataset import Dataset
from .errors import InputError, counted, listing
from .options.flags import as_flags
from .options.groups import Input, Outputs, Scale
from .terminal import show, working
from .writers.drafts import Drafts, drafts
from .writers.report import write_report
from .writers.rows import TABLE_SUFFIXES, write_rows

_DOTS_PER_INCH = 130
_ANGULAR = ("linear", "cosine")
_PLOT_SUFFIXES = (".png", ".svg", ".pdf", ".jpg")


@dataclass
class Job:
    """Outputs go to drafts, which take their own names only once the whole job has succeeded."""

    outputs: Outputs
    drafts: Drafts
    scratch: Path
    facts: dict[str, str] = field(default_factory=dict)  # the summary, for people
    record: dict[str, Any] = field(default_factory=dict)  # the same for programs

    def load(self, source: Input, parameters: dict[str, Any], centre: bool = True) -> Dataset:
        """Read and scale the input. A graph sets the affinity in `parameters`."""
        from scipy.sparse import issparse

        from .datasets.loading import load
        from .datasets.scaling import rescale, weigh_counts

        with working(f"reading {source.file}", self.outputs.quiet):
            dataset = load(source, self.scratch)
            if source.tfidf:
                weigh_counts(dataset)
            affinity, scale = parameters.get("affinity"), source.scale
            # Lengths given in the columns' own units would lose their meaning, as would angles.
            fixed = (
                source.tfidf or affinity == "precomputed" or parameters.get("metric") == "cosine"
            )
            if scale == Scale.auto and (fixed or {"epsilon", "gamma"} & parameters.keys()):
                scale = Scale.none
            rescale(dataset, scale, centre and affinity not in _ANGULAR, self.scratch)
        is_default_graph = not {"metric", "gamma", "epsilon"} & parameters.keys()
        is_default_graph &= affinity in (None, "auto") and not dataset.is_graph
        if source.scale == Scale.none and is_default_graph and not issparse(dataset.matrix):
            parameters["metric"] = "l2"  # or that graph might rescale the columns itself
        if dataset.is_graph and not parameters.setdefault("affinity", "precomputed").startswith(
            "precomputed"
        ):
            raise InputError("--affinity links rows, and this is a graph already. See --table")
        self.facts |= dataset.facts
        missing = dataset.rows - dataset.matrix.shape[0]
        self.record |= {"input": dataset.facts, "rows": dataset.rows, "missing_rows": missing}
        if dataset.names is not None:
            self.record["features"] = dataset.names
        return dataset

    def fit(self, estimator: type, parameters: dict[str, Any], data: Any) -> Any:
        model = estimator(**parameters, verbose=not self.outputs.quiet and sys.stderr.isatty())
        with refusals():
            model.fit(data)
        self.record["fit"] = model.report_.as_dict()
        for line in str(model.report_).splitlines():
            name, text = line.split(maxsplit=1)
            self.facts[name] = f"{self.facts[name]}; {text}" if name in self.facts else text
        return model

    def describe_clusters(self, labels: np.ndarray, truth: np.ndarray | None = None) -> None:
        sizes = _sizes(labels)
        shown = listing([f"{size:,}" for size in sizes], 20)
        self.facts["clusters"] = f"{len(sizes):,}, of {shown} rows"
        if missing := self.record.get("missing_rows"):
            self.facts["clusters"] += f"; cluster -1 has the {counted(missing, 'incomplete row')}"
        self.record |= {"n_clusters": len(sizes), "cluster_sizes": sizes.tolist()}
        if truth is not None:
            from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

            pair = truth[truth >= 0], labels[truth >= 0]
            ari, nmi = adjusted_rand_score(*pair), normalized_mutual_info_score(*pair)
            self.facts["score"] = f"ARI {ari:.3f}, NMI {nmi:.3f}"
            self.record |= {"ari": float(ari), "nmi": float(nmi)}

    def draw(self, paint: Callable[[Any, Any], object]) -> None:
        """If a plot was asked for, call `paint` with the plot module and a figure."""
        if self.outputs.plot is None:
            return
        from matplotlib.figure import Figure

        from .. import plot

        with working("drawing", self.outputs.quiet):
            figure = Figure(layout="constrained")
            paint(plot, figure)
            figure.savefig(self.outputs.plot, dpi=_DOTS_PER_INCH)

    def draw_overview(self, model: Any, dataset: Dataset) -> None:
        points = None if dataset.is_graph else dataset.matrix
        names = dataset.names
        if names and self.facts.get("scaling", "").startswith("columns"):
            names = [f"{name} (scaled)" for name in names]
        self.draw(lambda plot, figure: plot.overview(model, points, names=names, figure=figure))

    def write(self, dataset: Dataset, names: Sequence[str], values: np.ndarray) -> None:
        """Call this last, since standard output cannot be taken back."""
        fill = np.nan if values.dtype.kind == "f" else -1
        with working("writing", self.outputs.quiet or self.outputs.output is None):
            write_rows(self.outputs.output, dataset.ids, names, dataset.per_row(values, fill))


@contextmanager
def started(
    source: str | None,
    outputs: Outputs,
    suffixes: Sequence[str] = TABLE_SUFFIXES,
    summary_to_stderr: bool = True,
) -> Iterator[Job]:
    if outputs.plot is not None:
        try:
            import_module("..plot", __package__)
        except ImportError as error:
            raise InputError(f"--plot: {error}") from error
    with (
        drafts(source) as pending,
        tempfile.TemporaryDirectory(prefix="gpu-spectral-", ignore_cleanup_errors=True) as scratch,
    ):
        staged = Outputs(
            pending.add(
                "--output", None if str(outputs.output) == "-" else outputs.output, suffixes
            ),
            pending.add("--plot", outputs.plot, _PLOT_SUFFIXES),
            pending.add("--report", outputs.report),
            outputs.quiet,
        )
        yield (job := Job(staged, pending, Path(scratch)))
        if staged.report is not None:
            write_report(staged.report, job.record)
    if not outputs.quiet:
        show(job.facts, summary_to_stderr)


@contextmanager
def refusals() -> Iterator[None]:
    """The library refuses input and options with these errors, in terms of its parameters."""
    try:
        yield
    except (ValueError, RuntimeError, MemoryError) as error:
        raise InputError(as_flags(str(error)) or "out of memory") from error


def _sizes(labels: np.ndarray) -> np.ndarray:
    """In runs, because `bincount` copies its input to 64 bits."""
    count, run = int(labels.max()) + 1, 2**22
    starts = range(0, len(labels), run)
    return np.sum([np.bincount(labels[at : at + run], minlength=count) for at in starts], axis=0)
