"""The linear and cosine graphs of non-negative rows."""

from dataclasses import dataclass, field

from ...backends import Array, Backend, Csr
from ...numerics import sparse
from ...numerics.scaling import power_of_two_scale, value_range
from ...numerics.tables import UsedColumns, as_table, scale_rows, unit_rows
from ...operators.gram import GramGraph
from ..recipe import Built, Extension, GraphOptions, Samples
from .dot import build_clipped_cosine

# Entries up to these sizes, or down to their inverses, have products that the float type holds.
_FLOAT32_REACH = 2.0**30
_FLOAT64_REACH = 2.0**200


def least_value(backend: Backend, data: Array | Csr) -> float:
    return value_range(backend, data.data if isinstance(data, Csr) else data)[0]


@dataclass
class SharedColumns(Extension):
    """A new row's dot products with the nodes."""

    graph: GramGraph
    used: UsedColumns = field(repr=False)

    def multiply(self, data: Array | Csr, block: Array) -> Array:
        backend, multiply = self.graph.backend, self.graph.backend.graphs.multiply
        if (least := least_value(backend, data)) < 0:
            raise ValueError(
                f"The new rows have negative values (the least is {least:.3g}), but the model was "
                "fitted on non-negative rows. Negative values in data need a fit that has some."
            )
        table = unit_rows(backend, self.used.narrow(backend, as_table(backend, data)), "float64")
        transposed = sparse.with_dtype(self.graph.transposed, "float64")
        return multiply(table, multiply(transposed, block.astype("float64", copy=False)))


def _narrow_table(samples: Samples) -> tuple[Csr, UsedColumns]:
    table = as_table(samples.backend, samples.data, samples.rows)
    used = UsedColumns.of(samples.backend, table)
    return used.narrow(samples.backend, table), used


def _built(backend: Backend, factor: Csr, used: UsedColumns, *notes: str) -> Built:
    graph = GramGraph.of(backend, factor)
    return Built(graph, SharedColumns(graph, used), facts={"entries": factor.nnz}, notes=notes)


def build_linear(samples: Samples, options: GraphOptions) -> Built:
    backend, size = samples.backend, samples.size or 1.0
    if (least := least_value(backend, samples.data)) < 0:
        raise ValueError(
            f"Negative values in data (the least is {least:.3g}) would give affinity='linear' "
            "negative weights. Use affinity='cosine', which clips them at zero, or "
            "affinity='nearest_neighbors'."
        )
    table, used = _narrow_table(samples)
    if 1 / _FLOAT32_REACH < size < _FLOAT32_REACH:
        return _built(backend, table, used)
    if 1 / _FLOAT64_REACH < size < _FLOAT64_REACH:
        return _built(backend, sparse.with_dtype(table, "float64"), used)
    scale = power_of_two_scale(size)
    table = scale_rows(backend, table, backend.xp.full(len(samples), scale), "float64")
    note = f"The rows were multiplied by {scale:.3g} to keep their products in float64's range."
    return _built(backend, table, used, note)


def build_cosine(samples: Samples, options: GraphOptions) -> Built:
    if least_value(samples.backend, samples.data) < 0:
        return build_clipped_cosine(samples, options)
    table, used = _narrow_table(samples)
    return _built(samples.backend, unit_rows(samples.backend, table, table.dtype), used)
