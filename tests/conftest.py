"""Fixtures that run one test body on the CPU and on CUDA, real or emulated."""

import os
import sys

import pytest

from gpu_spectral.backends import cuda, get_backend
from gpu_spectral.backends.cuda import availability
from tests.emulation import gxx, standin
from tests.emulation.machine import machine
from tests.emulation.toolchain import unavailable


def pytest_sessionstart(session):
    if os.environ.get("GPU_SPECTRAL_REQUIRE_GPU") == "1" and (cause := cuda.why_unusable(None)):
        pytest.exit(f"GPU_SPECTRAL_REQUIRE_GPU is set, but there is no usable GPU. {cause}", 1)


def pytest_report_header():
    return f"CUDA tests: {'on a GPU' if has_gpu() else 'emulated'}"


def has_gpu():
    return cuda.gpu_is_visible() and cuda.why_unusable(None) is None


@pytest.fixture
def cupy():
    """Real CuPy if there is a GPU, and otherwise the stand-in, installed for this test alone."""
    if has_gpu():
        import cupy

        yield cupy
        return
    if reason := gxx.why_unavailable():
        unavailable(reason)
    machine.restart()
    with pytest.MonkeyPatch.context() as patch:
        for name, module in standin.MODULES.items():
            patch.setitem(sys.modules, name, module)
        availability.diagnose.cache_clear()
        yield standin.MODULES["cupy"]
    availability.diagnose.cache_clear()


@pytest.fixture
def emulator(cupy):
    """The emulated machine, with its counts and memory controls. "cuda" runs on it."""
    if cupy is not standin.MODULES["cupy"]:
        pytest.skip("Counts and planted memory failures need the emulator, not a real GPU")
    return machine


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("cupy")
    return request.param


@pytest.fixture
def backend(device):
    backend = get_backend(device)
    with backend.activate():
        yield backend
