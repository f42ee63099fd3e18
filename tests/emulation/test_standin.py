"""Layer 3: the stand-in offers nothing that CuPy lacks, and refuses what a GPU would get wrong."""

import inspect
import operator
import pickle
import re
from importlib import import_module

import numpy as np
import pytest

from gpu_spectral.backends.cuda import launch
from gpu_spectral.backends.cuda.availability import _PROBE

from . import allowed, arrays, standin
from .gxx import KernelError
from .toolchain import declared_kernels, unavailable


@pytest.fixture
def real():
    try:
        return import_module("cupy")
    except ImportError:
        unavailable("CuPy is not installed (pip install cupy-cuda13x)")


def public(thing):
    return [name for name in vars(thing) if not name.startswith("_")]


def parameters_of(function):
    try:
        return list(inspect.signature(function).parameters)
    except ValueError:  # Cython puts the signature in the docstring
        return re.findall(r"[(,]\s*(?:\w+ )?(\w+)", function.__doc__.splitlines()[0])


def test_every_name_exists_in_cupy(real):
    for name, module in standin.MODULES.items():
        genuine = import_module(name)
        assert [member for member in public(module) if not hasattr(genuine, member)] == []
    members = set(vars(arrays.ndarray)) - {"__module__", "__dict__", "__weakref__", "_derive"}
    members -= {"__firstlineno__", "__static_attributes__"}
    assert [member for member in members if not hasattr(real.ndarray, member)] == []
    for name in allowed.CONSTANTS.split():
        assert repr(getattr(real, name)) == repr(getattr(np, name))


@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip), ("true", pytest.fail)])
def test_a_missing_layer_skips_except_in_ci(monkeypatch, ci, outcome):
    monkeypatch.setenv("CI", ci)
    with pytest.raises(outcome.Exception, match="No compiler"):
        unavailable("No compiler")


def test_parameters_match_cupy(real):
    for name, parameters in allowed.FUNCTIONS.items():
        if parameters != "...":
            genuine = parameters_of(operator.attrgetter(name)(real))
            positional, _, by_keyword = (part.split() for part in parameters.partition("*"))
            assert genuine[: len(positional)] == positional, name
            assert set(by_keyword) <= set(genuine), name


def test_methods_take_their_functions_parameters(real):
    for name in allowed.METHODS.split():
        positional = allowed.FUNCTIONS[name].partition("*")[0].split()[1:]
        genuine = parameters_of(getattr(real.ndarray, name))[1:]
        assert len(genuine) >= len(positional), name
        assert set(positional) & {"axis", "dtype", "out", "keepdims", "kind"} <= set(genuine), name


def test_ufunc_result_types_match_cupy(real):
    compared = 0
    for name in allowed.UFUNCS.split():
        for loop in getattr(getattr(real, name), "types", ()):
            inputs, output = loop.split("->")
            if set(inputs) <= set("ilfd"):
                result = getattr(np, name)(*(np.ones(1, code) for code in inputs))
                assert result.dtype == np.dtype(output), (name, loop)
                compared += 1
    assert compared > 100


@pytest.mark.parametrize(
    ("misuse", "error"),
    [
        (lambda cp, x: np.asarray(x), TypeError),
        (lambda cp, x: x + np.ones(4), TypeError),
        (lambda cp, x: np.ones(4) * x, TypeError),
        (lambda cp, x: x + [1, 2, 3, 4], TypeError),  # noqa: RUF005
        (lambda cp, x: cp.concatenate([x, np.ones(4)]), TypeError),
        (lambda cp, x: cp.concatenate([[0.0], x]), TypeError),
        (lambda cp, x: cp.searchsorted(x, [1.0]), TypeError),
        (lambda cp, x: cp.zeros(x.argmax()), TypeError),
        (lambda cp, x: x.__setitem__(slice(None), np.ones(4)), TypeError),
        (lambda cp, x: x[cp.asarray([4])], IndexError),
        (lambda cp, x: x.__setitem__(cp.asarray([0, 0]), cp.arange(2.0)), ValueError),
        (lambda cp, x: cp.bincount(cp.arange(4), weights=x), TypeError),
        (lambda cp, x: cp.add.at(x, cp.arange(4), 1.0), TypeError),
        (lambda cp, x: cp.minimum.at(x, cp.arange(4), 0.1), TypeError),
        (lambda cp, x: cp.maximum.at(x, cp.arange(4), 0.1), TypeError),
        (lambda cp, x: cp.partition(x, np.int64(1)), TypeError),
        (lambda cp, x: cp.cumsum(x), TypeError),
        (lambda cp, x: cp.argsort(x, kind="quicksort"), ValueError),
        (lambda cp, x: cp.random, AttributeError),
        (lambda cp, x: pickle.dumps(x), TypeError),
    ],
)
def test_misuse_is_refused(emulator, cupy, misuse, error):
    with pytest.raises(error):
        misuse(cupy, cupy.arange(4.0))


def test_subnormal_floats_flush_and_results_are_in_rows(cupy):
    tiny = cupy.asarray(np.array([1e-40, 1e-30], "float32"))
    assert tiny.get()[0] > 0
    assert (tiny > 0).tolist() == (tiny.astype("float64") > 0).tolist() == [False, True]
    assert not (tiny * 1e-10).get().any()
    assert (cupy.ones((2, 3)).T * 2).flags.c_contiguous


def test_arrays_stay_on_their_device(emulator, cupy):
    with cupy.cuda.Device(1):
        other = cupy.ones(4, np.float32)
    with pytest.raises(ValueError, match="device 1"):
        other + 1
    with pytest.raises(TypeError, match="on cuda:0"):
        _PROBE(1, 4, other)


def test_calls_waits_and_copies_are_counted(emulator, cupy):
    x = cupy.asarray(np.arange(100.0))
    y = (x[10:].reshape(9, 10).T * 2).sum(axis=0)
    assert y[y > 0].get().size == 9
    counts = emulator.counts
    assert (counts.calls.total(), counts.waits.total()) == (7, 2)
    assert (counts.bytes_to_device, counts.bytes_to_host) == (800, 72)
    assert counts.largest_copy_to_host == 9


def test_memory_is_dirty_limited_and_returned(emulator, cupy):
    emulator.leave_free(1024)
    view = cupy.empty(128)[:1]
    assert np.isnan(view.get()).all()
    with pytest.raises(MemoryError):
        cupy.empty(1)
    del view
    emulator.fail_allocation(1)
    cupy.empty(128)
    with pytest.raises(MemoryError):
        cupy.empty(1)
    cupy.empty(128)


def test_the_launcher_refuses_wrong_arguments(cupy):
    for arguments in [(), (np.ones(4, "f"),), (cupy.ones(4),), (cupy.ones(8, "f")[::2],)]:
        with pytest.raises(TypeError, match="probe"):
            _PROBE(1, 4, *arguments)


def test_only_compiled_instantiations_can_be_launched(emulator, cupy, monkeypatch):
    with pytest.raises(TypeError, match="declared for"):
        _PROBE[np.float32]
    declared_kernels()
    monkeypatch.setattr(launch, "DECLARED", [])
    late = launch.Kernel("probe.cu", "probe", [np.float32])[np.float32]
    with pytest.raises(KernelError, match="not declared"):
        late._compile(0)


def test_the_stand_in_is_gone_once_its_test_ends(real):
    assert real is not standin.MODULES["cupy"]
