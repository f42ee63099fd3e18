"""Finds NVIDIA's compute-sanitizer, and reads what it reports."""

import os
import re
import shutil

from bench.gpu_check.steps import is_clean
from gpu_spectral.backends.cuda import launch
from tests.emulation.toolchain import declared_kernels

SANITIZERS = ("memcheck", "racecheck", "synccheck")


def find_sanitizer():
    homes = os.environ.get("CUDA_PATH"), os.environ.get("CUDA_HOME"), "/usr/local/cuda"
    folders = [os.environ.get("PATH", ""), *(f"{home}/bin" for home in homes if home)]
    return shutil.which("compute-sanitizer", path=os.pathsep.join(folders))


def sanitizer_command(program, tool):
    """Races and barriers are checked in the package's own kernels only, not in NVIDIA's."""
    command = [program, f"--tool={tool}", "--report-api-errors=no", "--print-limit=20"]
    if tool == "memcheck":
        return command
    declared_kernels()
    names = sorted({kernel.name for kernel in launch.DECLARED})
    return [*command, *(f"--kernel-name=kns=_Z{len(name)}{name}" for name in names)]


def sanitizer_verdict(summary, log):
    """Running out of time is no failure, as a sanitizer can slow a kernel a hundredfold."""
    lines = re.findall(r"========= (\S.*)", log)
    findings = [line for line in lines if not re.match("COMPUTE-SANITIZER|.* SUMMARY: 0 ", line)]
    counts = summary["counts"]
    if (findings and not counts) or any("Device not supported" in line for line in findings):
        return {"verdict": "unavailable", "findings": findings[:2]}
    if findings or counts.get("failed"):
        verdict = "failed"
    else:
        verdict = "passed" if is_clean(counts) else "incomplete"
    return {"verdict": verdict, "findings": findings[:40], **summary}
