"""The linear and cosine graphs of non-negative rows."""

from dataclasses import dataclass, field, replace

from ...backends import Array, Backend, Csr
from ...numerics import sparse
from ...numerics.scaling import power_of_two_scale, value_range
from ...numerics.tables import UsedColumns, as_table, scale_rows, unit_rows
from ...operators.dense import DenseGraph
from ...operators.dense_gram import DenseGramGraph
from ...operators.gram import GramGraph
from ..recipe import Built, Extension, GraphOptions, Samples
from .dot import build_clipped_cosine, directions, own_dots
from .holding import is_small

# Entries up to these sizes, or down to their inverses, have products that the float type holds.
_FLOAT32_REACH = 2.0**30
_FLOAT64_REACH = 2.0**200
# Dense input with this many columns and this share of non-zeros is kept dense.
_DENSE_COLUMNS, _DENSE_SHARE = 16, 1 / 8
_SAMPLE_ROWS = 64
_FEW_ROWS = 256  # the solver writes so small a graph out in any case


def least_value(backend: Backend, data: Array | Csr) -> float:
    return value_range(backend, data.data if isinstance(data, Csr) else data)[0]


def _require_unsigned(backend: Backend, data: Array | Csr) -> None:
    if (least := least_value(backend, data)) < 0:
        raise ValueError(
            f"The new rows have negative values (the least is {least:.3g}), but the model was "
            "fitted on non-negative rows. Negative values in data need a fit that has some."
        )


@dataclass
class SharedColumns(Extension):
    """A new row's dot products with the nodes."""

    graph: GramGraph
    used: UsedColumns = field(repr=False)

    def multiply(self, data: Array | Csr, block: Array) -> Array:
        backend, multiply = self.graph.backend, self.graph.backend.graphs.multiply
        _require_unsigned(backend, data)
        table = unit_rows(backend, self.used.narrow(backend, as_table(backend, data)), "float64")
        transposed = sparse.with_dtype(self.graph.transposed, "float64")
        return multiply(table, multiply(transposed, block.astype("float64", copy=False)))


@dataclass
class SharedDenseColumns(Extension):
    backend: Backend
    factor: Array = field(repr=False)

    def multiply(self, data: Array | Csr, block: Array) -> Array:
        backend, factor = self.backend, self.factor.astype("float64", copy=False)
        _require_unsigned(backend, data)
        by_column = backend.blocks.gram([factor], backend.to_device(block, "float64"))
        if isinstance(data, Csr):
            return backend.graphs.multiply(unit_rows(backend, data, "float64"), by_column)
        return backend.blocks.matmul(directions(backend, data.astype("float64")), by_column)


def _stays_dense(samples: Samples) -> bool:
    if isinstance(samples.data, Csr) or samples.data.shape[1] < _DENSE_COLUMNS:
        return False
    sample = samples.data[samples.rows[:_SAMPLE_ROWS]]  # they are in the order of their hashes
    return int(samples.backend.xp.count_nonzero(sample)) > _DENSE_SHARE * sample.size


def _narrow_table(samples: Samples) -> tuple[Csr, UsedColumns]:
    table = as_table(samples.backend, samples.data, samples.rows)
    used = UsedColumns.of(samples.backend, table)
    return used.narrow(samples.backend, table), used


def _of_table(backend: Backend, factor: Csr, used: UsedColumns) -> Built:
    graph = GramGraph.of(backend, factor)
    return Built(graph, SharedColumns(graph, used), facts={"entries": factor.nnz})


def _of_array(backend: Backend, factor: Array) -> Built:
    rows, columns = factor.shape
    is_written = rows <= _FEW_ROWS or (is_small(rows) and rows <= columns)
    return Built(
        DenseGraph.of(backend, own_dots(backend, factor))
        if is_written
        else DenseGramGraph.of(backend, factor),
        SharedDenseColumns(backend, factor),
        facts={"entries": factor.size},
    )


def build_linear(samples: Samples, options: GraphOptions) -> Built:
    backend, size = samples.backend, samples.size or 1.0
    if (least := least_value(backend, samples.data)) < 0:
        raise ValueError(
            f"Negative values in data (the least is {least:.3g}) would give affinity='linear' "
            "negative weights. Use affinity='cosine', which clips them at zero, or "
            "affinity='nearest_neighbors'."
        )
    dtype = samples.data.dtype if 1 / _FLOAT32_REACH < size < _FLOAT32_REACH else "float64"
    scale = 1.0 if 1 / _FLOAT64_REACH < size < _FLOAT64_REACH else power_of_two_scale(size)
    if _stays_dense(samples):
        factor = backend.blocks.take_rows(samples.data, samples.rows, None, scale, dtype)
        built = _of_array(backend, factor)
    else:
        table, used = _narrow_table(samples)
        if scale != 1:
            table = scale_rows(backend, table, backend.xp.full(len(samples), scale), dtype)
        built = _of_table(backend, sparse.with_dtype(table, dtype), used)
    note = f"The rows were multiplied by {scale:.3g} to keep their products in float64's range."
    return replace(built, notes=(note,) * (scale != 1))


def build_cosine(samples: Samples, options: GraphOptions) -> Built:
    backend = samples.backend
    if least_value(backend, samples.data) < 0:
        return build_clipped_cosine(samples, options)
    if _stays_dense(samples):
        rows = sparse.rows_of(backend, samples.data, samples.rows)
        return _of_array(backend, directions(backend, rows))
    table, used = _narrow_table(samples)
    return _of_table(backend, unit_rows(backend, table, table.dtype), used)
