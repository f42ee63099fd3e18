"""What an estimator works with once its graph is built."""

import warnings
from dataclasses import dataclass

from ..affinity.graph import Graph
from ..affinity.landmarks.graph import LandmarkGraph
from ..boundary.inputs import Input
from ..labels.automatic.structure import Positions
from ..neighbors.density import is_wide
from ..progress import Stages
from .report import Report


@dataclass(frozen=True)
class Fit:
    """A fit in progress, once its graph is built."""

    given: Input
    graph: Graph
    report: Report
    stages: Stages
    seed: int
    is_automatic: bool  # the user left the kind of graph open

    def positions(self, metric: str) -> Positions | None:
        """Where the components lie, if the rows are points."""
        graph, xp = self.graph, self.graph.backend.xp
        if isinstance(graph, LandmarkGraph):
            data, rows = graph.extension.rows, xp.arange(graph.unweighted.size, dtype="int32")
        elif graph.row_index is None:
            return None
        else:
            data, nodes = self.given.data, graph.node_of_row
            rows = xp.zeros(graph.unweighted.size + 1, "int32")  # the first is for unplaced rows
            xp.maximum.at(rows, nodes + 1, xp.arange(len(nodes), dtype="int32"))
            rows = rows[1:]
        return None if is_wide(data) else Positions.of(graph.affinity, data, rows, metric)

    def warn_if_disconnected(self, what_was_done: str) -> None:
        """Only a graph that the user named is worth a warning; the report always has the count."""
        if self.report.components > 1 and not self.is_automatic:
            message = (
                f"The graph is not fully connected: it has {self.report.components:,} components."
            )
            warnings.warn(f"{message} {what_was_done}", stacklevel=3)
