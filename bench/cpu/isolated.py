"""Running one fit in a process of its own, for a time cap and a clean peak of memory."""

import multiprocessing
import warnings
from dataclasses import dataclass

from bench.cpu.meters import resident_memory, timed

_REPEAT_FOR_SECONDS = 2.0
_MOST_REPEATS = 20


@dataclass(frozen=True)
class Run:
    seconds: float  # the best of the repeats
    peak_bytes: int  # resident memory beyond what the process held with its input loaded
    result: object


def run_isolated(function, data, *, warm_up=None, cap=None):
    """Time function(data), after function(warm_up). None if the first run passes `cap` seconds."""
    context = multiprocessing.get_context("spawn")
    ours, theirs = context.Pipe()
    child = context.Process(target=_child, args=(theirs, function, data, warm_up))
    child.start()
    theirs.close()
    try:
        ours.recv()  # ready
        if not ours.poll(cap):
            return None
        ours.recv()  # the first run is done
        return ours.recv()
    finally:
        child.kill()
        child.join()


def _child(pipe, function, data, warm_up):
    warnings.simplefilter("ignore")
    if warm_up is not None:
        function(warm_up)
    pipe.send(None)
    with resident_memory() as resident:
        first, result = timed(function, data)
    pipe.send(None)
    times = [first]
    while len(times) < _MOST_REPEATS and sum(times) < _REPEAT_FOR_SECONDS:
        times.append(timed(function, data)[0])
    pipe.send(Run(min(times), max(resident) - resident[0], result))
