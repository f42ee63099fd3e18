"""Quality with no tuning, beside scikit-learn and k-means.

    python -m bench.quality --data FOLDER

The folder holds shapes/, points/, documents/ and graphs/, each of .npz files that
`workloads.load` reads. Every method is given only the true number of clusters.
"""

import argparse
import multiprocessing
import warnings
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from sklearn import cluster
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_rand_score

import gpu_spectral as gs
from bench.scores import accuracy
from bench.workloads import load

FAMILIES = ("shapes", "points", "documents", "graphs")
METHODS = ("ours", "ours, k chosen", "scikit-learn", "k-means")
WITH_ACCURACY = ("mnist", "pendigits", "letter")
MOST_ROWS = {"shapes": 12_000, "graphs": 100_000}
ARPACK_ROWS = 12_000  # beyond this, scikit-learn's default solver takes many minutes


def set_names(folder, family):
    names = sorted(path.stem for path in (folder / family).glob("*.npz"))
    most = MOST_ROWS.get(family, np.inf)
    return [name for name in names if len(np.load(folder / family / f"{name}.npz")["y"]) <= most]


def held_out(names):
    """Every third name from the second. A set with an accuracy target passes its turn on."""
    free = [(place, name) for place, name in enumerate(names) if name not in WITH_ACCURACY]
    return {
        next((n for place, n in free if place >= turn), None) for turn in range(1, len(names), 3)
    }


def prepared(folder, family, name):
    data, truth = load(folder, family, name)
    if family == "documents":
        data = sp.csr_matrix(TfidfTransformer(sublinear_tf=True).fit_transform(data))
    return data, truth


def fit(method, data, is_graph, k, seed, device):
    warnings.simplefilter("ignore")
    if method.startswith("ours"):
        affinity = "precomputed" if is_graph else "auto"
        k = k if method == "ours" else "auto"
        model = gs.SpectralClustering(k, affinity=affinity, device=device)
    elif method == "k-means":
        model = cluster.KMeans(k, n_init=10)
    else:
        model = cluster.SpectralClustering(
            k,
            affinity="precomputed" if is_graph else "nearest_neighbors",
            eigen_solver="arpack" if data.shape[0] <= ARPACK_ROWS else "lobpcg",
            n_jobs=-1,
        )
    if not method.startswith("ours") and not sp.issparse(data):
        data = data.astype(np.result_type(data.dtype, np.float32))
    return model.set_params(random_state=seed).fit(data).labels_


class Capped:
    """Runs fits in another process, which is ended if one takes too long."""

    def __init__(self, seconds):
        self.seconds, self.pool = seconds, None

    def fit(self, *arguments):
        self.pool = self.pool or multiprocessing.get_context("spawn").Pool(1)
        try:
            return self.pool.apply_async(fit, arguments).get(self.seconds)
        except multiprocessing.TimeoutError:
            return self.close()

    def close(self):
        if self.pool is not None:
            self.pool.terminate()
        self.pool = None


def scores(truth, labels):
    """The adjusted Rand index and the accuracy under the best matching, on the labelled rows."""
    truth, labels = truth[truth >= 0], labels[truth >= 0]
    return adjusted_rand_score(truth, labels), accuracy(truth, labels)


def measure(method, family, data, truth, options, capped):
    """Mean scores over the seeds; NaN if the method does not apply or passes the cap."""
    is_graph, k = family == "graphs", len(np.unique(truth[truth >= 0]))
    if (method == "k-means" and is_graph) or (method == "ours, k chosen" and family != "shapes"):
        return np.full(2, np.nan)
    run, results = capped.fit if method == "scikit-learn" else fit, []
    for seed in range(options.seeds):
        if (labels := run(method, data, is_graph, k, seed, options.device)) is None:
            return np.full(2, np.nan)
        results.append(scores(truth, labels))
    return np.mean(results, axis=0)


def print_row(name, cells):
    print(f"| {name:<30} | " + " | ".join(f"{cell:>14}" for cell in cells) + " |", flush=True)


def mean_cell(values):
    """The mean, with the number of sets behind it if some are missing."""
    known = [value for value in values if not np.isnan(value)]
    if not known:
        return "-"
    return f"{np.mean(known):.3f}" + f" ({len(known)} sets)" * (len(known) < len(values))


def run_family(family, options, capped):
    names, results = set_names(options.data, family), {}
    aside = held_out(names)
    print()
    print_row(f"{family}: ARI", options.methods)
    print_row("---", ["---:"] * len(options.methods))
    for name in names:
        if options.tuned_only and name in aside:
            continue
        data, truth = prepared(options.data, family, name)
        row = np.array([measure(m, family, data, truth, options, capped) for m in options.methods])
        results[name] = row[:, 0]
        print_row(name + " (held out)" * (name in aside), [mean_cell([x]) for x in row[:, 0]])
        if name in WITH_ACCURACY:
            print_row(f"{name}: accuracy", [mean_cell([x]) for x in row[:, 1]])
    parts = {"tuned": results.keys() - aside, "held-out": results.keys() & aside, "all": results}
    for part, members in parts.items():
        if members:
            columns = np.array([results[name] for name in sorted(members)]).T
            print_row(f"mean of {len(members)}, {part}", [mean_cell(values) for values in columns])


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--data", type=Path, required=True, help="the folder of labelled sets")
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=FAMILIES)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--cap", type=float, default=150, help="seconds for a scikit-learn fit")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--tuned-only", action="store_true", help="skip the held-out sets")
    options = parser.parse_args()
    if options.seeds < 1:
        parser.error("--seeds must be 1 or more")
    if empty := [family for family in options.families if not set_names(options.data, family)]:
        parser.error(f"{options.data} has no .npz sets under {', '.join(empty)}")
    capped = Capped(options.cap)
    try:
        for family in options.families:
            run_family(family, options, capped)
    finally:
        capped.close()


if __name__ == "__main__":
    main()
