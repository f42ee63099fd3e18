"""Seconds and memory of some work in this process."""

import threading
import time
from contextlib import contextmanager

import psutil


@contextmanager
def resident_memory(with_mapped_files=True):
    """Samples, the first from before the block. Not every system tells mapped files apart."""
    process, done, samples = psutil.Process(), threading.Event(), []

    def sample():
        memory = process.memory_info()
        samples.append(memory.rss - (0 if with_mapped_files else getattr(memory, "shared", 0)))

    def watch():
        while not done.wait(0.005):
            sample()

    sample()
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield samples
    finally:
        done.set()
        watcher.join()


def timed(function, *arguments):
    started = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - started, result
