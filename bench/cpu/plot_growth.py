"""Draw time against rows from the JSON of bench/cpu/test_fits.py.

python -m bench.cpu.plot_growth RESULTS.json PICTURE.png
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

from matplotlib.figure import Figure

NAMES = {
    "blobs": "touching_blobs, 2 columns",
    "embeddings": "embeddings, 128 columns",
    "planted": "planted_graph",
    "table": "item_attributes",
}


def main(results, picture):
    series = defaultdict(list)
    for benchmark in json.loads(Path(results).read_text())["benchmarks"]:
        if "series" in (figures := benchmark["extra_info"]):
            series[figures["series"]].append((figures["n"], figures["seconds"]))
    figure = Figure(figsize=(6.4, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="rows", ylabel="seconds for a whole fit")
    for name, points in series.items():
        axes.loglog(*zip(*sorted(points), strict=True), marker="o", label=NAMES[name])
    axes.grid(alpha=0.3)
    axes.legend(frameon=False)
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    main(*sys.argv[1:])
