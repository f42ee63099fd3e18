"""The command as a whole process: a small file, a million-row CSV, and a photo."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import csv
from sklearn.datasets import load_iris, load_sample_image
from sklearn.metrics import adjusted_rand_score

import gpu_spectral as gs
from bench.cpu.meters import timed
from bench.workloads import touching_blobs
from gpu_spectral.cli import main


def process(*arguments):
    command = [sys.executable, "-m", "gpu_spectral", *map(str, arguments), "--device", "cpu"]
    subprocess.run(command, check=True, capture_output=True)


def best(benchmark, function, *arguments):
    """The first run fills Numba's cache and is not counted."""
    benchmark.pedantic(function, arguments, rounds=3, warmup_rounds=1)
    return benchmark.stats.stats.min


def test_small_file(benchmark, record, tmp_path):
    iris, source, output = load_iris(), tmp_path / "iris.data", tmp_path / "labels.csv"
    frame = pd.DataFrame(iris.data).assign(species=iris.target_names[iris.target])
    frame.to_csv(source, header=False, index=False)
    seconds = best(benchmark, process, "cluster", source, "-k", 3, "-o", output)
    ari = adjusted_rand_score(iris.target, pd.read_csv(output)["cluster"])
    record(seconds=seconds, limit=2.5, ari=ari)
    assert ari > 0.7


def test_million_row_csv(benchmark, record, seed, tmp_path):
    """Both run in this process, which leaves start-up out."""
    points, truth = touching_blobs(10**6, seed)
    points = points.astype(np.float64)
    source, output = tmp_path / "points.csv", tmp_path / "labels.csv"
    names = np.char.add("row", np.arange(len(points)).astype(str))
    csv.write_csv(pa.table({"id": names, "x": points[:, 0], "y": points[:, 1]}), source)
    arguments = ["cluster", str(source), "-k", "8", "-o", str(output), "--device", "cpu", "-q"]
    seconds = best(benchmark, main, arguments)

    model = gs.SpectralClustering(8, device="cpu", random_state=0)
    fits = [timed(model.fit, points)[0] for _ in range(3)]
    labels = model.labels_
    written = pd.read_csv(output)
    ari = adjusted_rand_score(truth, labels)
    record(command=seconds, python=min(fits), extra=seconds - min(fits), limit=2.0, ari=ari)
    np.testing.assert_array_equal(written["id"], names)
    np.testing.assert_array_equal(written["cluster"], labels)
    assert ari > 0.9


@pytest.mark.parametrize(
    "options",
    [("-k", 6), (), ("-k", 6, "--max-pixels", 10**6)],
    ids=["six segments", "chosen count", "six at full size"],
)
def test_megapixel_photo(benchmark, record, tmp_path, options):
    """An orange flower among green leaves: each segment should keep to one or the other."""
    source, output = tmp_path / "flower.png", tmp_path / "segments.npy"
    photo = Image.fromarray(load_sample_image("flower.jpg")).resize((1250, 800))
    photo.save(source)
    seconds = best(benchmark, process, "segment", source, "-o", output, *options)
    red, green, _ = np.moveaxis(np.asarray(photo).astype(int), 2, 0)
    segments = np.load(output)
    table = pd.crosstab(segments.ravel(), (red > green + 20).ravel()).to_numpy()
    purity = float(table.max(axis=1).sum() / table.sum())
    record(seconds=seconds, limit=15.0, purity=purity)
    assert len(table) == 6 or not options
    assert purity > 0.95
