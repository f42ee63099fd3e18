"""The GPU check's sharing of tests, its deadlines and its verdicts."""

import json
import os
import sys
import time

import pytest

from bench.gpu_check import command as gpu_check
from bench.gpu_check import sanitizers
from bench.gpu_check.steps import Command, SharedRun, wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The GPU check needs Linux")

_SUITE = """
import os, pytest

@pytest.mark.parametrize("number", range(25))
def test_counted(number, record_property):
    record_property("double", 2 * number)
    with open(__file__ + ".runs", "a") as runs:
        print(number, file=runs)

def test_dies():
    os._exit(1)

def test_spoils_the_context():
    os.environ["SPOILED"] = "1"
    raise RuntimeError("cudaErrorIllegalAddress")

def test_afterwards():
    assert "SPOILED" not in os.environ

def test_skipped():
    pytest.skip("not today")
"""
_QUICK = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}


def test_workers_run_each_test_once_and_outlive_crashes(tmp_path):
    (tmp_path / "test_suite.py").write_text(_SUITE)
    (tmp_path / "test_broken.py").write_text("import a_missing_module")
    deadline = time.time() + 300
    arguments = [str(tmp_path), f"--rootdir={tmp_path}"]
    run = SharedRun(tmp_path / "run", arguments, deadline, 2, environment=_QUICK)
    wait_for([run], deadline)
    summary = run.summary()
    assert summary["counts"] == {"passed": 26, "unfinished": 1, "failed": 2, "skipped": 1}
    assert sorted(map(int, (tmp_path / "test_suite.py.runs").read_text().split())) == [*range(25)]
    assert summary["figures"]["test_counted[7]"] == {"double": 14}
    assert summary["skips"] == {"Skipped: not today": 1}
    problems = {test.split("::")[-1]: message for test, message in summary["problems"].items()}
    assert "a_missing_module" in problems["test_broken.py"]
    assert "IllegalAddress" in problems["test_spoils_the_context"]
    assert problems["test_dies"] == "unfinished"


def test_a_deadline_stops_a_command_and_its_children(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    command = Command(["sh", "-c", f"sleep 1000 > '{pipe}' & wait"], tmp_path / "log")
    with pipe.open() as output:
        wait_for([command], time.time())
        assert output.read() == ""  # returns only once the child is gone


def test_a_run_that_cannot_start_ends_and_says_why(tmp_path):
    deadline = time.time() + 300
    run = SharedRun(
        tmp_path / "run", [str(tmp_path), "--no-such-option"], deadline, environment=_QUICK
    )
    wait_for([run], deadline)
    assert run.summary()["counts"] == {}
    assert "--no-such-option" in run.summary()["output"]


_BANNER = "========= COMPUTE-SANITIZER\n"
_OVERRUN = "..========= Invalid __global__ write of size 4 bytes\n=========     at halve+0x70\n"


@pytest.mark.parametrize(
    ("counts", "log", "verdict"),
    [
        ({"passed": 3}, "========= ERROR SUMMARY: 0 errors\n", "passed"),
        ({"passed": 3}, "========= RACECHECK SUMMARY: 0 hazards displayed (0 errors)\n", "passed"),
        ({"passed": 3}, "========= ERROR SUMMARY: 10 errors\n", "failed"),
        ({"passed": 3, "unfinished": 1}, _OVERRUN, "failed"),
        ({"passed": 3, "failed": 1}, "", "failed"),
        ({"passed": 3, "not run": 9}, "", "incomplete"),
        ({}, "", "incomplete"),
        ({}, "========= Error: process didn't terminate successfully\n", "unavailable"),
        ({"failed": 3}, "========= Error: Device not supported. Please refer to\n", "unavailable"),
    ],
)
def test_sanitizer_verdicts(counts, log, verdict):
    assert sanitizers.sanitizer_verdict({"counts": counts}, _BANNER + log)["verdict"] == verdict


def test_races_are_sought_in_the_packages_kernels_by_their_mangled_names():
    assert "--kernel-name=kns=_Z9walk_tree" in sanitizers.sanitizer_command("tool", "racecheck")
    assert not any("kns" in part for part in sanitizers.sanitizer_command("tool", "memcheck"))


@pytest.fixture
def check(monkeypatch, tmp_path):
    """Runs the command on a machine as described, with each run of pytest on a planted file."""
    monkeypatch.setattr(gpu_check.signal, "signal", lambda *_: None)
    monkeypatch.setattr(gpu_check, "ROOT", tmp_path)
    monkeypatch.setattr(gpu_check, "find_sanitizer", lambda: None)
    monkeypatch.setattr(gpu_check, "Command", lambda _, log: Command(["true"], log))
    monkeypatch.setenv("GPU_SPECTRAL_REQUIRE_GPU", "")

    def run(machine, tests="", benchmarks=""):
        def planted(folder, arguments, deadline, *_, **__):
            path = tmp_path / f"test_{folder.name}.py"
            path.write_text({"tests": tests, "benchmarks": benchmarks}[folder.name])
            return SharedRun(folder, [str(path)], deadline, environment=_QUICK)

        monkeypatch.setattr(gpu_check, "_machine", lambda *_: machine)
        monkeypatch.setattr(gpu_check, "SharedRun", planted)
        status = gpu_check.main([])
        return status, json.loads((tmp_path / "bench/results/some-card-80gb.json").read_text())

    return run


def test_no_gpu_is_a_failure(check, tmp_path):
    with pytest.raises(SystemExit, match=r"needs a GPU\. No driver"):
        check({"no_gpu": "No driver"})
    assert not (tmp_path / "bench").exists()


@pytest.mark.parametrize("is_right", [True, False])
def test_the_results_name_the_card_and_keep_figures_after_a_failure(check, is_right):
    tests = f"""import os
def test_required(): assert os.environ["GPU_SPECTRAL_REQUIRE_GPU"] == "1"
def test_answer(): assert {is_right}"""
    benchmarks = "def test_fit(record_property): record_property('seconds', 0.5)"
    status, results = check({"card": "Some Card 80GB"}, tests, benchmarks)
    assert (status, results["passed"]) == (int(not is_right), is_right)
    assert results["machine"]["card"] == "Some Card 80GB"
    assert results["steps"]["tests"]["counts"]["passed"] == 1 + is_right
    assert results["steps"]["benchmarks"]["figures"] == {"test_fit": {"seconds": 0.5}}
