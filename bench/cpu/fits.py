"""A warm fit of ours on the CPU, and its figures."""

from functools import partial

from sklearn.metrics import adjusted_rand_score

import gpu_spectral as gs
from bench.cpu.isolated import run_isolated


def ours(X, estimator=gs.SpectralClustering, **parameters):
    model = estimator(device="cpu", random_state=0, **parameters).fit(X)
    return model.labels_, model.report_


def measure(X, y, **parameters):
    """A warm fit's figures; compiled kernels are loaded by a fit on the same input first."""
    run = run_isolated(partial(ours, **parameters), X, warm_up=X)
    labels, report = run.result
    return {
        "seconds": run.seconds,
        "ari": adjusted_rand_score(y, labels),
        "peak_gb": run.peak_bytes / 1e9,
        "stages": report.seconds,
        "products": report.products,
        "recall": report.recall,
    }
