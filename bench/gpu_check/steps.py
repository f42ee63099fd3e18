"""Commands and shared pytest runs that go side by side, and are stopped at a deadline."""

import json
import os
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).parents[2]

# No test is begun this close to the deadline, so that most workers end by themselves.
_GRACE_SECONDS = 10
_POLL_SECONDS = 0.1


class Command:
    """A process that runs the checkout's code, whether or not that is installed."""

    def __init__(self, arguments, log, environment=()):
        path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
        with log.open("a") as output:
            self._process = subprocess.Popen(
                arguments,
                cwd=ROOT,
                env={**os.environ, "PYTHONPATH": path, **dict(environment)},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    def is_running(self):
        return self._process.poll() is None

    def has_failed(self):
        return self._process.returncode != 0

    def stop(self):
        """Its children too."""
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        with suppress(subprocess.TimeoutExpired):  # a process stuck in the driver outlives a kill
            self._process.wait(0.2)


class SharedRun:
    """One pytest run, shared between workers (see `worker.py`). One that dies is replaced."""

    def __init__(self, folder, arguments, deadline, workers=1, wrapper=(), environment=()):
        folder.mkdir()
        self._folder, self._environment = folder, environment
        self._stop_at = deadline - min(_GRACE_SECONDS, (deadline - time.time()) / 10)
        self._arguments = [
            *(*wrapper, sys.executable, "-m", "pytest", "-q", "--tb=short"),
            *(
                "-p",
                "bench.gpu_check.worker",
                "-p",
                "no:cacheprovider",
                "--continue-on-collection-errors",
            ),
            *(f"--share={folder}", f"--stop-at={self._stop_at}", *arguments),
        ]
        self._begun = 0
        self._workers = [self._start() for _ in range(workers)]

    def _start(self):
        return Command(self._arguments, self._folder / "log", self._environment)

    def _results(self):
        return [json.loads(path.read_text()) for path in self._folder.glob("*.test")]

    def _collected(self):
        path = self._folder / "collected"
        return json.loads(path.read_text()) if path.exists() else []

    def is_running(self):
        ended = [worker for worker in self._workers if not worker.is_running()]
        for worker in ended:
            worker.stop()
            self._workers.remove(worker)
        # With no progress since the last replacement, another would fare no better.
        if any(worker.has_failed() for worker in ended) and time.time() < self._stop_at:
            begun = {result["test"] for result in self._results()}
            if len(begun) > self._begun and not begun.issuperset(self._collected()):
                self._begun = len(begun)
                self._workers.append(self._start())
        return bool(self._workers)

    def stop(self):
        for worker in self._workers:
            worker.stop()

    def log(self):
        return (self._folder / "log").read_text(errors="replace")

    def unpassed(self):
        """The tests that neither passed nor were skipped."""
        outcomes = dict.fromkeys(self._collected()) | {
            r["test"]: r["outcome"] for r in self._results()
        }
        return [test for test, outcome in outcomes.items() if outcome not in ("passed", "skipped")]

    def summary(self):
        """A test is "unfinished" if its worker died or was stopped while it ran."""
        places = {test: place for place, test in enumerate(self._collected())}
        results = sorted(self._results(), key=lambda result: places.get(result["test"], -1))
        counts = Counter(result["outcome"] for result in results)
        counts["not run"] = len(places.keys() - {result["test"] for result in results})
        summary = {
            "counts": dict(+counts),
            "problems": {
                result["test"]: result.get("message", result["outcome"])
                for result in results
                if result["outcome"] in ("failed", "unfinished")
            },
            "skips": Counter(r["message"] for r in results if r["outcome"] == "skipped"),
            "figures": {
                r["test"].split("::")[-1]: r["figures"] for r in results if r.get("figures")
            },
        }
        if not results:
            summary["output"] = self.log()[-2000:]
        return summary


def wait_for(steps, deadline):
    """Returns with every step ended, by itself or at the deadline."""
    try:
        # A list, so that each step gets to replace its workers.
        while any([step.is_running() for step in steps]) and time.time() < deadline:  # noqa: C419
            time.sleep(_POLL_SECONDS)
    finally:
        for step in steps:
            step.stop()


def is_clean(counts):
    return "passed" in counts and counts.keys() <= {"passed", "skipped"}
