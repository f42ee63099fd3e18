"""Running a peer in a process of its own, which can be stopped at a time cap."""

import multiprocessing
import time
import warnings
from importlib import import_module

from bench.gpu.cases import CASES, SMALL_ROWS
from bench.gpu.inputs import read_input

# Each is named for the package that it needs.
PEERS = ("cupy", "torch", "cuml")

# For anything but a timed fit: importing, compiling, reading the input and checking the answer.
_PREPARING_SECONDS = 60
_REPEAT_FOR_SECONDS = 1.0
_MOST_REPEATS = 5


def pipeline_of(peer, device):
    return import_module(f"bench.gpu.peers.with_{peer}").Pipeline(device)


class PeerProcess:
    """Starts when first needed, and again after a fit that had to be stopped."""

    def __init__(self, peer, device):
        self._peer, self._device, self._child = peer, device, None

    def measure(self, name, path, least_score, cap):
        """The figures of the loosest tolerance that reaches `least_score`, or why there is none."""
        if self._child is None:
            context = multiprocessing.get_context("spawn")
            self._pipe, theirs = context.Pipe()
            self._child = context.Process(target=_serve, args=(theirs, self._peer, self._device))
            self._child.start()
            theirs.close()
        is_timed = False
        try:
            self._pipe.send((name, path, least_score))
            while self._pipe.poll(cap if is_timed else _PREPARING_SECONDS):
                if isinstance(message := self._pipe.recv(), dict):
                    if "error" in message:  # a CUDA error may have spoiled the process
                        self.stop()
                    return message
                is_timed = message
            figures = {"over_seconds": cap} if is_timed else {"error": "too slow to prepare"}
        except (EOFError, ConnectionError):
            figures = {"error": "its process died"}
        self.stop()
        return figures

    def stop(self):
        if self._child is not None:
            self._child.kill()
            self._child.join()
            self._pipe.close()
            self._child = None


def _serve(pipe, peer, device):
    """Sends True and False as each timed fit starts and ends, and then the figures."""
    warnings.simplefilter("ignore")
    while True:
        name, path, least_score = pipe.recv()
        try:
            pipeline = pipeline_of(peer, device)
            figures = _measure(pipe, pipeline, CASES[name], path, least_score)
            pipeline.release()
        except Exception as error:  # a peer's failure is a result, out of memory most of all
            figures = {"error": f"{type(error).__name__}: {error}"[:200]}
        pipe.send(figures)


def _measure(pipe, pipeline, case, path, least_score):
    if case.graph["affinity"] not in pipeline.affinities:
        return {"unsupported": case.graph["affinity"]}
    small = pipeline.upload(case.generator(SMALL_ROWS, seed=0)[0])
    pipeline.fit(case, small, pipeline.tolerances[0])
    data, truth = read_input(path)
    data = pipeline.upload(data)

    def timed(tolerance):
        pipeline.synchronize()
        pipe.send(True)
        started = time.perf_counter()
        result = pipeline.fit(case, data, tolerance)
        pipeline.synchronize()
        seconds = time.perf_counter() - started
        pipe.send(False)
        return seconds, result

    for tolerance in pipeline.tolerances:
        first, result = timed(tolerance)
        score, times = case.score(truth, pipeline.download(result)), [first]
        if score >= least_score:
            # The first run allocates, so there is always a second.
            times.append(timed(tolerance)[0])
            while len(times) < _MOST_REPEATS and sum(times) < _REPEAT_FOR_SECONDS:
                times.append(timed(tolerance)[0])
            break
    right = score >= least_score
    return {"seconds": min(times), "score": score, "tolerance": tolerance, "right": right}
