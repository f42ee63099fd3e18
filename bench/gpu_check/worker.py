"""A pytest plugin by which several processes share one run, and log each test as it ends.

A worker locks a few tests at a time in `--share FOLDER`. If it dies, or a CUDA error spoils it,
its locks go with it, and another worker takes the tests that it had not begun.
"""

import fcntl
import hashlib
import json
import os
import re
import time
from collections import Counter, defaultdict
from pathlib import Path

import pytest

_TESTS_A_LOCK = 10
_SPOILED = re.compile(r"(cudaError|CUDA_ERROR_)(Illegal|Misaligned|Launch_?Fail|Assert)", re.I)
_MESSAGE_CHARACTERS = 2000


def pytest_addoption(parser):
    parser.addoption("--share", type=Path, required=True)
    parser.addoption("--stop-at", type=float, default=float("inf"), help="begin no test after it")
    parser.addoption("--in-order", action="store_true")
    parser.addoption("--sanitized", action="store_true", help="tests of the CUDA backend alone")


def pytest_configure(config):
    config.pluginmanager.register(_Worker(config.option))


def _uses_gpu(item):
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return parameters.get("device") == "cuda" or "cupy" in getattr(item, "fixturenames", ())


def _batches(items, in_order):
    """GPU tests first, and a little of each file before more of any, in case time runs out."""
    if in_order:
        return [items]
    batches, seen = defaultdict(list), Counter()
    for item in items:
        kind = not _uses_gpu(item), item.path
        batches[kind[0], seen[kind] // _TESTS_A_LOCK, item.path].append(item)
        seen[kind] += 1
    return [batches[key] for key in sorted(batches)]


class _Worker:
    def __init__(self, options):
        self.options, self.is_spoiled = options, False

    def _path(self, test, suffix):
        return self.options.share / (hashlib.sha256(test.encode()).hexdigest()[:24] + suffix)

    def _write(self, path, value):
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_text(json.dumps(value, default=str))
        partial.replace(path)

    def _log(self, test, outcome, **more):
        self._write(self._path(test, ".test"), {"test": test, "outcome": outcome, **more})

    def pytest_collectreport(self, report):
        if not report.passed:
            self._log(report.nodeid, report.outcome, message=_message(report))

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items):
        if self.options.sanitized:
            items[:] = [item for item in items if _uses_gpu(item)]
        self._write(self.options.share / "collected", [item.nodeid for item in items])

    def pytest_runtestloop(self, session):
        if self.options.sanitized:
            import cupy

            cupy.cuda.set_allocator(None)  # an overrun inside a pool's block would not show
        for batch in _batches(session.items, self.options.in_order):
            with self._path(batch[0].nodeid, ".lock").open("w") as lock:
                try:
                    fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except OSError:
                    continue
                if not self._run(batch):
                    break
        return True

    def _run(self, batch):
        """Whether to go on to another batch."""
        batch = [item for item in batch if not self._path(item.nodeid, ".test").exists()]
        for item, following in zip(batch, [*batch[1:], None], strict=False):
            if self.is_spoiled or time.time() > self.options.stop_at:
                return False
            self._log(item.nodeid, "unfinished")
            self.reports = []
            item.ihook.pytest_runtest_protocol(item=item, nextitem=following)
            worst = min(self.reports, key=lambda report: (not report.failed, not report.skipped))
            self.is_spoiled = worst.failed and bool(_SPOILED.search(worst.longreprtext))
            self._log(
                item.nodeid,
                worst.outcome,
                seconds=sum(report.duration for report in self.reports),
                message=_message(worst),
                figures=dict(item.user_properties),
            )
        return True

    def pytest_runtest_logreport(self, report):
        self.reports.append(report)


def _message(report):
    if isinstance(report.longrepr, tuple):  # a skip's file, line and reason
        return report.longrepr[2]
    return report.longreprtext[-_MESSAGE_CHARACTERS:]
