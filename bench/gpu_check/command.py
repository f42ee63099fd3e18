"""Tests, sanitizes and benchmarks the package on a GPU, within eight minutes.

The tests, the sanitizers and the making of inputs run side by side. The benchmarks then have the
machine to themselves. Whatever is running at a deadline is stopped, and what was done is kept.
"""

import argparse
import json
import os
import re
import signal
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from bench.figures import brief
from bench.gpu_check.sanitizers import (
    SANITIZERS,
    find_sanitizer,
    sanitizer_command,
    sanitizer_verdict,
)
from bench.gpu_check.steps import ROOT, Command, SharedRun, is_clean, wait_for

_SECONDS = 465  # eight minutes, less the time to start and to stop
_MACHINE_SHARE, _TESTS_SHARE = 0.15, 0.5  # of the time, by which these must end
_PEER_SECONDS = 6
_GB_FOR_A_WORKER = 2.5
_MOST_WORKERS = 16
# Tests of threading need two threads, and more would only make the workers compete.
_FEW_THREADS = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "2")


def _judged(run):
    summary = run.summary()
    return {"verdict": "passed" if is_clean(summary["counts"]) else "failed", **summary}


def _machine(folder, deadline):
    path, log = folder / "machine.json", folder / "machine.log"
    wait_for([Command([sys.executable, "-m", "bench.gpu_check.machine", path], log)], deadline)
    if not path.exists():
        sys.exit(f"The package failed or hung while looking for a GPU.\n{log.read_text()}")
    return json.loads(path.read_text())


def _test(results, folder, deadline, options):
    """The suite, and each sanitizer on the tests of the primitives."""
    program = None if options.rehearse else find_sanitizer()
    tools = SANITIZERS if program else ()
    room = min(
        results["machine"]["cores"], results["machine"].get("memory_gb", 80) // _GB_FOR_A_WORKER
    )
    workers = int(max(2, min(_MOST_WORKERS, room - len(tools))))
    suite = SharedRun(folder / "tests", options.tests, deadline, workers, environment=_FEW_THREADS)
    sanitized = {
        tool: SharedRun(
            *(folder / tool, ["tests/backends", "--sanitized"], deadline),
            wrapper=sanitizer_command(program, tool),
            environment=_FEW_THREADS,
        )
        for tool in tools
    }
    steps = [suite, *sanitized.values()]
    if not options.rehearse:
        steps.append(Command([sys.executable, "-m", "bench.gpu.inputs", folder], folder / "log"))
    try:
        wait_for(steps, deadline)
    finally:
        results["steps"]["tests"] = _judged(suite)
        for tool, run in sanitized.items():
            results["steps"][tool] = sanitizer_verdict(run.summary(), run.log())
        if not tools:
            results["steps"]["compute-sanitizer"] = {"verdict": "unavailable"}


def _benchmark(results, folder, deadline, options):
    arguments = [
        *(
            "bench/floors/test_ceilings.py",
            "bench/gpu/test_fits.py",
            "--in-order",
            f"--inputs={folder}",
        ),
        *(f"--peer-seconds={_PEER_SECONDS}", *["--rehearse"] * options.rehearse),
    ]
    run = SharedRun(folder / "benchmarks", arguments, deadline)
    try:
        wait_for([run], deadline)
    finally:
        summary = results["steps"]["benchmarks"] = _judged(run)
        # Peers come last. Leaving some of them out loses a comparison, and shows no fault.
        peers = {"::test_peer[" in test for test in run.unpassed()}
        if peers == {True} and "failed" not in summary["counts"]:
            summary["verdict"] = "incomplete"


def _show(name, step):
    print(f"{name}: {step['verdict']} {brief(step.get('counts', {}))}")
    for test, figures in step.get("figures", {}).items():
        print(f"  {test} {brief(figures)}")
    for problem in [*step.get("findings", ()), *step.get("problems", ())][:20]:
        print(f"  ! {problem}")


def _options(arguments):
    parser = argparse.ArgumentParser(prog="python -m bench.gpu_check", description=__doc__)
    parser.add_argument("--seconds", type=float, default=_SECONDS, help="for the whole check")
    parser.add_argument("--output", type=Path, help="by default bench/results/CARD.json")
    parser.add_argument("--tests", nargs="+", default=["tests"], help="in place of the whole suite")
    parser.add_argument(
        "--rehearse", action="store_true", help="try the check with no GPU, on tiny emulated inputs"
    )
    options = parser.parse_args(arguments)
    if options.rehearse and not options.output:
        parser.error("a rehearsal measures nothing, so give it an --output of its own")
    return options


def _check(folder, options):
    started = time.time()
    machine = _machine(folder, started + _MACHINE_SHARE * options.seconds)
    if "no_gpu" in machine and not options.rehearse:
        sys.exit(f"This check needs a GPU. {machine['no_gpu']}")
    machine["cores"] = len(os.sched_getaffinity(0))
    card = re.sub(r"\W+", "-", machine.get("card", "")).lower()
    path = options.output or ROOT / "bench" / "results" / f"{card}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    date = datetime.now(UTC).isoformat(timespec="seconds")
    results = {"date": date, "is_rehearsal": options.rehearse, "machine": machine, "steps": {}}
    print(f"{machine.get('card', 'No GPU')}; the results go to {path}", flush=True)
    for stage, share in ((_test, _TESTS_SHARE), (_benchmark, 1.0)):
        shown = set(results["steps"])
        try:
            stage(results, folder, started + share * options.seconds, options)
        finally:
            verdicts = [step["verdict"] for step in results["steps"].values()]
            results["passed"] = stage is _benchmark and "failed" not in verdicts
            results["seconds"] = round(time.time() - started)
            path.write_text(json.dumps(results, indent=1) + "\n")
        for name, step in results["steps"].items():
            if name not in shown:
                _show(name, step)
        sys.stdout.flush()
    print(f"{'Passed' if results['passed'] else 'FAILED'} in {results['seconds']} s: {path}")
    return 0 if results["passed"] else 1


def main(arguments=None):
    options = _options(arguments)
    if not options.rehearse:
        os.environ["GPU_SPECTRAL_REQUIRE_GPU"] = "1"
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the workers are stopped
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        return _check(Path(folder), options)
