"""Timing a call in a process of its own, which can be stopped."""

import math
import multiprocessing
import time
import warnings

from sklearn.exceptions import ConvergenceWarning

_RUNS, _LONG = 3, 0.7  # a first run also pays for fresh memory, which matters less in a long one


def _run(call, pipe):
    try:
        for _ in range(_RUNS):
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always", ConvergenceWarning)
                started = time.perf_counter()
                call()
                spent = time.perf_counter() - started
            is_open = any(warning.category is ConvergenceWarning for warning in caught)
            pipe.send((spent, "not converged" * is_open))
            if spent > _LONG:
                break
    except Exception as error:
        pipe.send((math.nan, f"{type(error).__name__}: {str(error)[:90]}"))
    pipe.send(None)


def seconds(call, cap):
    """The best of a few runs, and a remark. Past the cap it is inf, and after an error NaN."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    process, results = context.Process(target=_run, args=(call, theirs)), []
    process.start()
    for _ in range(_RUNS):
        if not ours.poll(cap) or (result := ours.recv()) is None:
            break
        results.append(result)
    process.kill()
    process.join()
    return min(results, default=(math.inf, ""))
