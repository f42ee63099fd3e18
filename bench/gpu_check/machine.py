"""`python -m bench.gpu_check.machine FILE` writes the GPU, or why there is none, as JSON."""

import json
import platform
import re
import shutil
import subprocess
import sys
from importlib import import_module, metadata
from pathlib import Path

from gpu_spectral.backends import cuda

_PACKAGES = (
    r"cupy.*|cuml.*|torch|numpy|scipy|scikit-learn|numba|pytest|nvidia-(cuda-nvrtc|cublas).*"
)


def _output(*command):
    if shutil.which(command[0]) is None:
        return None
    return (
        subprocess.run(command, capture_output=True, text=True, timeout=10).stdout.strip() or None
    )


def describe():
    driver = _output("nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader")
    packages = {package.metadata["Name"] or "": package for package in metadata.distributions()}
    facts = {
        "driver": driver and driver.split()[0],
        "system": platform.platform(),
        "python": platform.python_version(),
        "gpu_spectral": import_module("gpu_spectral").__version__,
        "commit": _output("git", "describe", "--always", "--dirty"),
        "packages": {
            n: packages[n].version for n in sorted(packages) if re.fullmatch(_PACKAGES, n)
        },
    }
    if cause := cuda.why_unusable(None):
        return {"no_gpu": cause, **facts}
    runtime = import_module("cupy").cuda.runtime
    card = runtime.getDeviceProperties(runtime.getDevice())
    return {
        "card": card["name"].decode(),
        "memory_gb": round(card["totalGlobalMem"] / 1e9, 1),
        "compute_capability": f"{card['major']}.{card['minor']}",
        "cuda_driver": runtime.driverGetVersion(),
        "cuda_runtime": runtime.runtimeGetVersion(),
        **facts,
    }


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps(describe()))
