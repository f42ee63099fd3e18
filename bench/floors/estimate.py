"""The floor of one case.

The real pipeline runs on the CUDA backend over the stand-in for CuPy, so it makes the GPU's choices
and its array operations are counted. The CPU's primitives stand in for the kernels, which the
emulator could not run at this size, and `costs.py` prices what the kernels would have done.
"""

from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, fields, is_dataclass, replace
from unittest import mock

import numpy as np

from bench.floors.ceilings import CALL_SECONDS, H100, H100_CACHE_BYTES, Work
from bench.floors.costs import Costs, size_of, sorting
from bench.floors.recording import Recording, intercepting
from bench.gpu.cases import SEED
from bench.gpu.inputs import to_cupy
from gpu_spectral.backends import CPU, get_backend
from gpu_spectral.backends.cuda import assembly
from tests.emulation import arrays, functions
from tests.emulation.machine import machine


@dataclass(frozen=True)
class Floor:
    calls: Counter  # by primitive, or by array operation
    waits: Counter
    longest_side_to_host: int
    peak_bytes: int  # without what a primitive needs only while it runs
    work: Work
    kernel_seconds: dict  # by primitive
    score: float
    report: object

    @property
    def seconds(self):
        return sum(self.kernel_seconds.values()) + self.calls.total() * CALL_SECONDS


def _mapped(value, kind, convert):
    """The value with each array of this kind converted."""
    if isinstance(value, kind):
        return convert(value)
    if is_dataclass(value):
        parts = {f.name: _mapped(getattr(value, f.name), kind, convert) for f in fields(value)}
        return replace(value, **parts)
    if isinstance(value, dict):
        return {key: _mapped(part, kind, convert) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_mapped(part, kind, convert) for part in value)
    return value


def _on_the_cpu(group, name, primitive, /, *arguments, **keywords):
    given = {}

    def unwrap(array):
        given[id(values := arrays.unwrap(array))] = array
        return values

    def wrap(values):
        return given[id(values)] if id(values) in given else arrays.allocate(values)

    arguments, keywords = _mapped((arguments, keywords), arrays.ndarray, unwrap)
    return _mapped(primitive(*arguments, **keywords), np.ndarray, wrap)


@contextmanager
def _pricing_array_code(recording):
    """An operation reads its operands and writes its result. The stand-in counts the calls."""
    run, get, put = arrays.run, arrays.ndarray.__getitem__, arrays.ndarray.__setitem__

    def priced(operation, price):
        def call(*arguments):
            before = machine.counts.calls.total()
            result = operation(*arguments)
            if machine.counts.calls.total() > before:  # not a view
                recording.add("array code", replace(price(result, *arguments), calls=0))
            return result

        return call

    def of_run(result, name, function, operands, *_):
        if name in ("argsort", "sort", "unique", "lexsort"):
            return sorting(operands[0].size, operands[0].itemsize)
        return Work(memory=size_of([result, operands]))

    def of_get(result, source, index):
        return Work(memory=size_of([result, result, index]))

    def of_put(_, target, index, values):
        return Work(memory=size_of([index, values, values]))

    with (
        mock.patch.object(arrays, "run", priced(run, of_run)),
        mock.patch.object(functions, "run", priced(run, of_run)),
        mock.patch.object(arrays.ndarray, "__getitem__", priced(get, of_get)),
        mock.patch.object(arrays.ndarray, "__setitem__", priced(put, of_put)),
    ):
        yield


def estimate(case, rows):
    """The floor of a case, from a run on `rows` rows. The stand-in must be installed.

    For more rows than were run, bytes and operations grow in proportion, the cache holds as much
    less of the data, and the counts of calls and waits stay.
    """
    data, truth = case.generator(rows, seed=SEED)
    data, gpu, growth = to_cupy(data), get_backend("cuda:0"), case.rows / rows
    recording = Recording(Costs(CPU, H100_CACHE_BYTES / growth))
    scan_error = gpu.search.scan_error

    def forward(group, name, primitive, /, *arguments, **keywords):
        if name == "scan_error":
            return scan_error(*arguments)
        return _on_the_cpu(group, name, primitive, *arguments, **keywords)

    def check_structure(matrix):
        recording.add("check_structure", Work(size_of(matrix), calls=3, waits=1))
        return matrix

    machine.reset_counts()
    with (
        CPU.activate(),
        recording.watching(CPU),
        intercepting(gpu, forward, source=CPU),
        mock.patch.object(assembly, "adopt_csr", check_structure),
        _pricing_array_code(recording),
    ):
        result, report = case.fit(data)
    counts = machine.counts
    for entry in recording.entries:
        counts.calls[entry.name] += entry.work.calls
        counts.waits[entry.name] += entry.work.waits
    work = recording.total()
    grown = {name: growth * getattr(work, name) for name in vars(H100)}
    return Floor(
        calls=+counts.calls,
        waits=+counts.waits,
        longest_side_to_host=counts.longest_side_to_host,
        peak_bytes=round(growth * counts.peak_bytes),
        work=replace(work, **grown),
        kernel_seconds={k: growth * v for k, v in recording.seconds_by("name", H100).items()},
        score=case.score(truth, result.get()),
        report=report,
    )
