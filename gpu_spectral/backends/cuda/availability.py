"""Whether a GPU can be used, and if not, what would fix it."""

import ctypes
import os
import sys
from functools import cache

import numpy as np

from .launch import Kernel
from .runtime import cp

_PROBE = Kernel("probe.cu", "probe")
_OLDEST_CUPY = (14, 2)
_OLDEST_CARD = (7, 5)


@cache
def _ask_driver() -> tuple[int, int]:
    """The driver's major CUDA version and its number of devices, with zeros for no driver."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0, 0
    version, count = ctypes.c_int(), ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(version))
    if driver.cuInit(0) == 0:
        driver.cuDeviceGetCount(ctypes.byref(count))
    return version.value // 1000, count.value


def gpu_is_visible() -> bool:
    """Whether a driver with a device is present. This needs no CuPy."""
    return _ask_driver()[1] > 0


def _remedy() -> str:
    version, count = _ask_driver()
    install = f'pip install "cupy-cuda{12 if version == 12 else 13}x[ctk]>=14.3"'
    if version == 0:
        return f"No NVIDIA driver was found. On a machine with a GPU and its driver, run: {install}"
    if version < 12:
        return f"The NVIDIA driver supports only CUDA {version}. Update it, then run: {install}"
    if count == 0:
        return (
            "The NVIDIA driver shows no GPU. Check CUDA_VISIBLE_DEVICES, give a container "
            "`--gpus all`, and start worker processes with 'spawn' rather than 'fork'."
        )
    return f"Run: {install}"


def why_unusable(index: int | None) -> str | None:
    """Why this GPU (None for the current one) cannot be used and what to do, or None if it can."""
    try:
        return diagnose(index)
    except MemoryError:  # this may pass, so it is not remembered
        return "The GPU's memory is full. Free some of it, or pass device='cpu'."


@cache
def diagnose(index: int | None) -> str | None:
    try:
        return _try_device(index)
    except MemoryError:
        raise
    except Exception as error:  # a broken install fails in many ways
        if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
            return f"CuPy is not installed. {_remedy()}"
        detail = " ".join(str(error).split())[:300]
        if "cudaErrorMemoryAllocation" in detail or "CUDA_ERROR_OUT_OF_MEMORY" in detail:
            raise MemoryError(detail) from error
        return f"CuPy failed ({type(error).__name__}: {detail}). {_remedy()}"


def _try_device(index: int | None) -> str | None:
    if tuple(map(int, cp.__version__.split(".")[:2])) < _OLDEST_CUPY:
        return f"CuPy {cp.__version__} is too old. {_remedy()}"
    count = cp.cuda.runtime.getDeviceCount()
    if index is not None and index >= count:
        return f"There is no cuda:{index}. The last GPU is cuda:{count - 1}."
    with cp.cuda.Device(index) as device:
        card = cp.cuda.runtime.getDeviceProperties(device.id)
        if (card["major"], card["minor"]) < _OLDEST_CARD:
            return (
                f"cuda:{device.id} has compute capability {card['major']}.{card['minor']}, "
                "and 7.5 is the least that works. Use another card, or pass device='cpu'."
            )
        # Our kernels need NVRTC, CuPy's own need the toolkit's headers, and `@` needs cuBLAS.
        ones = cp.empty((2, 2), np.float32)
        _PROBE(1, ones.size, ones)
        if float(((ones + ones) @ ones).sum()) != 16:
            return f"A test kernel gave a wrong result. {_remedy()}"
    return None


if hasattr(os, "register_at_fork"):  # a forked child cannot use its parent's CUDA
    os.register_at_fork(after_in_child=_ask_driver.cache_clear)
    os.register_at_fork(after_in_child=diagnose.cache_clear)
