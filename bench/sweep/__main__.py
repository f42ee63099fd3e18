"""Time the cases and list the worst gaps.

    python -m bench.sweep --rows 200 20000 500000 [--cross single|pairs|full] [--only TEXT ...]

A gap is our time over the peer's. Growth is the exponent of n since the size before.
"""

import argparse
import math
import re
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path

from .cases import CROSSINGS
from .interfaces import INTERFACES
from .timing import seconds

_WARM_UP_ROWS = 200, 3000  # the first stores its kernels, and the second does not


def describe(name, case):
    usual = INTERFACES[name].axes
    changed = [f"{key}={value}" for key, value in case.items() if value != usual[key][0]]
    return " ".join([name, *changed])


def warm_up(name, case, n, folder):
    """Load the compiled kernels here, so that the forked runs inherit them."""
    cheap = {key: "auto" for key in case if key == "eigen_solver" and n > _WARM_UP_ROWS[0]}
    if case["data"] in ("300 groups", "4000 columns") and n > _WARM_UP_ROWS[0]:
        cheap["data"] = "Fortran"
    is_small = n <= _WARM_UP_ROWS[0] or case.get("affinity") == "chi2"
    with suppress(ValueError):
        if name != "command":
            INTERFACES[name].calls(_WARM_UP_ROWS[not is_small], folder, **case | cheap)[0]()


def measure(name, case, n, folder, cap):
    """Our seconds, the peer's (inf once it has lost), and a remark."""
    warm_up(name, case, n, folder)
    try:
        ours, peer = INTERFACES[name].calls(n, folder, **case)
    except ValueError as error:
        return math.nan, math.nan, f"ValueError: {str(error)[:90]}"
    spent, remark = seconds(ours, cap)
    if peer is None or math.isnan(spent):
        return spent, math.nan, remark
    return spent, seconds(peer, min(cap, 1.5 * spent) + 0.05)[0], remark


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[200, 20_000, 500_000])
    parser.add_argument("--cross", choices=CROSSINGS, default="single")
    parser.add_argument("--only", nargs="+", default=[""], help="patterns of the cases' names")
    parser.add_argument("--cap", type=float, default=30, help="seconds for one run")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    gaps, before = [], {}
    with tempfile.TemporaryDirectory() as folder:
        for n in options.rows:
            for name, interface in INTERFACES.items():
                cases = CROSSINGS[options.cross](interface.axes, n)
                for case in sorted(cases, key=lambda case: case["data"]):
                    title = describe(name, case)
                    if not any(re.search(pattern, title) for pattern in options.only):
                        continue
                    ours, peer, remark = measure(name, case, n, Path(folder), options.cap)
                    line = f"{title} | {n} rows | ours {ours:.4g}"
                    if math.isfinite(ours):
                        if title in before:
                            rows, earlier = before[title]
                            line += f" growth {math.log(ours / earlier, n / rows):.2f}"
                        before[title] = n, ours
                    if math.isfinite(peer):
                        line += f" peer {peer:.4g} gap {ours / peer:.2f}"
                        gaps.append((ours / peer, f"{title}, {n} rows"))
                    print(
                        line + " peer slower" * (peer == math.inf and ours < peer),
                        remark,
                        flush=True,
                    )
    print(f"\nSlower than the peer in {sum(gap > 1 for gap, _ in gaps)} cases. The worst gaps:")
    for gap, title in sorted(gaps, reverse=True)[:15]:
        print(f"{gap:6.2f}  {title}")


if __name__ == "__main__":
    main()
