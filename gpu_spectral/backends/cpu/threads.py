"""One pool of threads for every CPU primitive.

Kernels release the GIL and run on this pool rather than Numba's own, which is either unsafe
after a fork or unsafe from two threads. BLAS is held to one thread meanwhile and is called from
the pool too, so that the two never compete for cores.
"""

import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from . import memory

# Work is counted in rough nanoseconds. A task must outweigh waking a thread, and end soon
# enough for Ctrl-C to be prompt.
_LEAST_TASK = 150_000
_LONGEST_TASK = 200_000_000
_TASKS_PER_THREAD = 4

_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


@cache
def _cores() -> int:
    # joblib sets OMP_NUM_THREADS in its workers to share the cores between them.
    asked = os.environ.get("OMP_NUM_THREADS", "")
    cores = joblib.cpu_count()
    return min(cores, int(asked)) if asked.isdecimal() and int(asked) > 0 else cores


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_cores(), thread_name_prefix="gpu_spectral")


@cache
def _blas() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


class _Jobs:
    """Holds BLAS to one thread, and recycles memory, for as long as any thread is inside."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock = threading.Lock()
        self.users = 0

    def __enter__(self) -> None:
        with self.lock:
            if self.users == 0:
                self.before = [library.num_threads for library in _blas()]
                for library in _blas():
                    library.set_num_threads(1)
                memory.recycle(True)
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if self.users == 0:
                for library, threads in zip(_blas(), self.before, strict=True):
                    library.set_num_threads(threads)
                memory.recycle(False)


_jobs = _Jobs()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
    os.register_at_fork(after_in_child=_jobs.reset)


def count() -> int:
    return _limit.get() or _cores()


@contextmanager
def limited_to(n_jobs: int | None) -> Iterator[None]:
    """Use `n_jobs` threads inside: None keeps the current number, and -1 means all cores."""
    if n_jobs is None:
        threads = count()
    else:
        threads = max(1, _cores() + 1 + n_jobs) if n_jobs < 0 else min(n_jobs, _cores())
    token = _limit.set(threads)
    try:
        with _jobs, np.errstate(under="ignore"):  # faint weights are meant to vanish
            yield
    finally:
        _limit.reset(token)


def run(kernel: Callable[..., Any], items: int, work: float, *args: Any) -> list[Any]:
    """Call kernel(start, stop, *args) over ranges that cover the items; results are in order.

    The ranges depend on the number of threads, so the outcome must not depend on them.
    """
    threads = count()
    tasks = int(min(work / _LEAST_TASK, threads * _TASKS_PER_THREAD if threads > 1 else 1))
    tasks = min(items, max(tasks, int(work / _LONGEST_TASK)))
    if tasks <= 1:
        return [kernel(0, items, *args)]
    results: list[Any] = [None] * tasks
    pending = iter(range(tasks))

    def drain() -> None:
        for task in pending:
            results[task] = kernel(items * task // tasks, items * (task + 1) // tasks, *args)

    others = [_pool().submit(drain) for _ in range(min(threads, tasks) - 1)]
    try:
        drain()
    finally:
        for _ in pending:  # after an interrupt, leave the other threads nothing to start
            pass
        for other in others:
            if not other.cancel():
                other.result()
    return results
