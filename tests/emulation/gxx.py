"""Builds C++ with g++, for this processor."""

import platform
import re
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

from .toolchain import cached_build

HERE = Path(__file__).parent
COMMON_FLAGS = ("-std=c++17", "-shared", "-fPIC", "-fno-strict-aliasing", "-fno-exceptions")


class KernelError(AssertionError):
    """A kernel did something that would be undefined on a GPU."""


@cache
def compiler_version():
    if sys.platform != "linux" or not shutil.which("g++"):
        return (0,)
    output = subprocess.run(["g++", "-dumpfullversion"], capture_output=True, text=True).stdout
    return tuple(map(int, re.findall(r"\d+", output)))


def why_unavailable():
    return None if compiler_version() >= (12,) else "The emulator needs Linux and g++ 12 or newer"


@cache
def processor_flags():
    features = Path("/proc/cpuinfo").read_text().split() if platform.machine() == "x86_64" else ()
    return tuple(f"-m{name}" for name in ("fma", "f16c") if name in features)


def build_library(text, flags, libraries=()):
    command = ["g++", *COMMON_FLAGS, *processor_flags(), *flags, f"-I{HERE}"]

    def build(path):
        # The source is kept beside the library, since errors name its lines.
        source = path.with_suffix(".cpp")
        source.write_text(text, encoding="utf-8")
        result = subprocess.run(
            [*command, source, "-o", path, *libraries], capture_output=True, text=True
        )
        if result.returncode:
            raise KernelError(f"g++ failed:\n{result.stderr[:6000]}")

    headers = [path.read_bytes() for path in sorted(HERE.glob("*.h"))]
    return cached_build((compiler_version(), command, libraries, headers, text), ".so", build)
