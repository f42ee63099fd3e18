"""The most that a device can do, and the least time that some work could take on it."""

import math
import time
from dataclasses import astuple, dataclass
from functools import cache

import numpy as np

from gpu_spectral.backends.cpu import threads

# A launch, with the Python around it.
CALL_SECONDS = 10e-6


@dataclass(frozen=True)
class Work:
    memory: float = 0.0  # bytes read or written
    cache: float = 0.0  # bytes that come from the L2 cache
    half: float = 0.0  # operations on tensor cores
    single: float = 0.0
    double: float = 0.0
    calls: int = 0
    waits: int = 0

    def __add__(self, other):
        return Work(*map(sum, zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True)
class Ceilings:
    """The first five fields of `Work`, for each second."""

    memory: float
    cache: float
    half: float
    single: float
    double: float

    def seconds(self, work):
        """A kernel can be no faster than the resource that it needs most of."""
        return max(np.divide(astuple(work)[:5], astuple(self)).tolist())


# Copy bandwidth and tensor rate as commonly measured, the rest of the arithmetic by the datasheet
# (float64 without tensor cores). NVIDIA states no L2 bandwidth, so that one is an assumption.
H100 = Ceilings(memory=3.0e12, cache=5.5e12, half=800e12, single=67e12, double=34e12)
H100_CACHE_BYTES = 50 * 2**20


def best_seconds(function, synchronize, repeats=5, calls=1):
    """The least time of one call, after a first that is not timed."""
    function()
    times = []
    for _ in range(repeats):
        synchronize()
        started = time.perf_counter()
        for _ in range(calls):
            function()
        synchronize()
        times.append((time.perf_counter() - started) / calls)
    return min(times)


def copy_bandwidth(backend, nbytes):
    """Bytes read plus bytes written, for each second."""
    source, target = (backend.xp.ones(nbytes // 4, "float32") for _ in range(2))

    def copy(first=0, end=None):
        target[first:end] = source[first:end]

    def copy_on_all_threads():
        threads.run(copy, len(source), len(source))

    whole = copy_on_all_threads if backend.name == "cpu" else copy
    return 2 * source.nbytes / best_seconds(whole, backend.synchronize, calls=4)


def gemm_rate(backend, dtype, side):
    # Random values, because a card draws less power on constant ones and so runs faster.
    matrix = (backend.blocks.random(side, side, 0, "float32") - 0.5).astype(dtype)
    return 2 * side**3 / best_seconds(lambda: matrix @ matrix, backend.synchronize, repeats=3)


@cache
def measure(backend, small=False):
    """A device's ceilings. Its cache's is not measured, and so limits nothing."""
    is_cpu = backend.name == "cpu"
    nbytes, side = (2**20, 64) if small else (2**29, 2048) if is_cpu else (2**30, 8192)
    single = gemm_rate(backend, "float32", side)
    return Ceilings(
        memory=copy_bandwidth(backend, nbytes),
        cache=math.inf,
        half=single if is_cpu else gemm_rate(backend, "float16", side),
        single=single,
        double=gemm_rate(backend, "float64", side // 2),
    )
