"""What a fit did, for people to read."""

import math
from dataclasses import asdict, dataclass, field
from typing import Any

from ..affinity.graph import Graph
from ..eigen import Spectrum
from ..progress import Stages


@dataclass(repr=False)
class Report:
    device: str  # "cpu" or "cuda:N"
    hardware: str
    rows: int
    nodes: int  # the distinct rows of positive weight, or the landmarks
    graph: str
    components: int
    details: dict[str, Any] = field(default_factory=dict)  # the values that built the graph
    recall: float | None = None  # of the neighbour search, if there was one
    laplacian: str | None = None
    solver: str | None = None
    products: int = 0
    converged: bool = True
    eigenvalues: list[float] = field(default_factory=list)  # all that were found
    next_eigenvalue: float | None = None  # an estimate from above
    residuals: list[float] = field(default_factory=list)
    labels: str | None = None  # the rule, in words
    notes: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)  # by stage

    @classmethod
    def of(cls, graph: Graph, stages: Stages) -> "Report":
        details = dict(graph.facts)
        return cls(
            device=graph.backend.name,
            hardware=graph.backend.describe(),
            rows=graph.row_count,
            nodes=graph.unweighted.size,
            graph=graph.kind,
            components=graph.affinity.components[0],
            recall=details.pop("recall", None),
            details=details,
            notes=list(graph.notes),
            seconds=stages.seconds,
        )

    def add_spectrum(self, spectrum: Spectrum) -> None:
        pairs = spectrum.pairs
        self.laplacian = spectrum.laplacian.kind
        self.solver, self.products, self.converged = pairs.solver, pairs.products, pairs.converged
        self.eigenvalues, self.residuals = pairs.values.tolist(), pairs.residuals.tolist()
        self.next_eigenvalue = None if math.isnan(pairs.next_value) else pairs.next_value

    def as_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        return asdict(self)

    def __repr__(self) -> str:
        details = [f"{name}={_short(value)}" for name, value in self.details.items()]
        has_repeats = self.nodes < self.rows and self.graph != "landmarks"
        lines = [
            ("device", f"{self.device} ({self.hardware})"),
            ("rows", f"{self.rows:,}" + f" ({self.nodes:,} distinct)" * has_repeats),
            ("graph", ", ".join([self.graph, *details])),
            ("recall", None if self.recall is None else f"{self.recall:.4f}"),
            ("components", f"{self.components:,}"),
            ("laplacian", self.laplacian),
            ("solver", self._solver_line()),
            ("labels", self.labels),
            *(("note", note) for note in self.notes),
            ("seconds", ", ".join(f"{name} {spent:.3f}" for name, spent in self.seconds.items())),
        ]
        return "\n".join(f"{name:<12}{text}" for name, text in lines if text)

    def _solver_line(self) -> str | None:
        if self.solver is None:
            return None
        parts = [self.solver, f"{self.products:,} products"] if self.products else [self.solver]
        parts += [f"largest residual {max(self.residuals):.1e}"] if self.residuals else []
        return ", ".join(parts if self.converged else [*parts, "NOT CONVERGED"])


def _short(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
