"""Estimates, with no GPU, the least time that each GPU case could take on an H100.

python -m bench.floors [CASE ...] [--most-rows N] [--details]
"""

import argparse
import sys
from collections import Counter

from bench.floors.estimate import estimate
from bench.gpu.cases import CASES
from gpu_spectral.backends.cuda import availability
from tests.emulation import standin


def _line(name, rows, floor):
    work = floor.work
    cells = (
        *(name, f"{rows:,}", f"{floor.calls.total():,}", floor.waits.total()),
        *(f"{work.memory / 1e9:.1f}", f"{(work.half + work.single + work.double) / 1e12:.2f}"),
        *(f"{1e3 * floor.seconds:.0f}", f"{1e3 * CASES[name].target_seconds:,.0f}"),
    )
    return "| " + " | ".join(map(str, cells)) + " |"


def _details(floor):
    kernels = Counter({name: round(1e3 * time, 1) for name, time in floor.kernel_seconds.items()})
    return (
        f"{floor.report}\nscore {floor.score:.3f}\nms {kernels.most_common(8)}\n"
        f"calls {floor.calls.most_common(12)}\nwaits {floor.waits.most_common()}\n"
        f"longest side copied to the host {floor.longest_side_to_host:,}\n"
        f"peak GB between primitives {floor.peak_bytes / 1e9:.2f}\n"
    )


def main():
    parser = argparse.ArgumentParser("python -m bench.floors", description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; all by default")
    parser.add_argument("--most-rows", type=int, default=10**6, help="larger cases are scaled up")
    parser.add_argument("--details", action="store_true", help="say where the time and calls go")
    options = parser.parse_args()
    if unknown := set(options.cases) - CASES.keys():
        parser.error(f"there is no case {unknown.pop()!r}")
    sys.modules.update(standin.MODULES)
    availability.diagnose.cache_clear()
    print("| Case | Rows run | Calls | Waits | GB moved | Tera-ops | Floor, ms | Target, ms |")
    print("|---" * 8 + "|")
    missed = []
    for name in options.cases or CASES:
        case = CASES[name]
        rows = min(case.rows, options.most_rows)
        floor = estimate(case, rows)
        print(_line(name, rows, floor), flush=True)
        if options.details:
            print(_details(floor), flush=True)
        if floor.seconds > case.target_seconds or floor.score < case.least_score:
            missed.append(name)
    return f"Over its target, or wrong: {', '.join(missed)}" if missed else 0


if __name__ == "__main__":
    sys.exit(main())
