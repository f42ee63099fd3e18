"""The commands from end to end."""

import gzip
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse as sp
from PIL import Image
from scipy.cluster.hierarchy import is_valid_linkage
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

import gpu_spectral as gs
from gpu_spectral.cli.datasets.dataset import numbered
from gpu_spectral.cli.writers import rows as output

POINTS, CLASSES = make_blobs(90, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)


@pytest.fixture
def table(tmp_path):
    """Three groups, in columns of different units, with one incomplete row."""
    frame = pd.DataFrame({"name": [f"r{row}" for row in range(90)], "kind": CLASSES})
    frame["metres"], frame["grams"] = POINTS[:, 0], POINTS[:, 1] * 1000
    frame.loc[4, "grams"] = np.nan
    frame.to_csv(tmp_path / "table.csv", index=False)
    return "table.csv"


def refused(result, cause):
    assert (result.status, result.out) == (2, "")
    assert result.err.startswith("error: ")
    assert result.err.count("\n") == 1
    assert cause in result.err


def test_cluster_labels_every_row_in_order(run, table):
    result = run("cluster", table, "-k", 3, "--truth", "kind", "--report", "report.json")
    assert [row["id"] for row in result.rows] == [f"r{row}" for row in range(90)]
    assert np.flatnonzero(result.labels == -1).tolist() == [4]
    assert adjusted_rand_score(np.delete(CLASSES, 4), np.delete(result.labels, 4)) == 1
    for fact in "ARI 1.000, NMI 1.000", "standardised", "1 row with missing values":
        assert fact in result.err
    report = json.loads(Path("report.json").read_text())
    assert (report["ari"], report["missing_rows"], report["fit"]["rows"]) == (1, 1, 89)
    assert report["features"] == ["metres", "grams"]


def test_k_is_chosen_when_not_given(run, table):
    assert run("cluster", table, "--ignore", "kind").labels.max() == 2


def test_options_reach_the_estimator(run):
    np.save("x.npy", POINTS)
    options = {"affinity": "rbf", "gamma": 0.3, "assign_labels": "kmeans", "random_state": 5}
    flags = [
        part for name, value in options.items() for part in (f"--{name.replace('_', '-')}", value)
    ]
    result = run("cluster", "x.npy", "-k", 7, "-q", *flags)
    assert result.err == ""
    np.testing.assert_array_equal(
        result.labels, gs.SpectralClustering(7, **options).fit(POINTS).labels_
    )


@pytest.mark.parametrize(
    ("command", "estimator"),
    [
        ("cluster", "SpectralClustering"),
        ("embed", "SpectralEmbedding"),
        ("tree", "DivisiveClustering"),
    ],
)
def test_every_parameter_has_a_flag(run, command, estimator):
    text = run(command, "--help").out
    names = getattr(gs, estimator)().get_params().keys() - {"kernel_params", "verbose"}
    assert {name for name in names if f"--{name.replace('_', '-')}" not in text} == set()


def test_scale_overrides_the_default(run, table):
    assert "standardised" not in run("cluster", table, "-k", 3, "--scale", "none").err
    np.save("x.npy", POINTS)
    assert "standardised" not in run("cluster", "x.npy", "-k", 3).err
    assert "standardised" in run("cluster", "x.npy", "-k", 3, "--scale", "standard").err
    np.testing.assert_array_equal(np.load("x.npy"), POINTS)


def test_the_gpu_gives_the_same_clusters(run, table, cupy):
    cpu, gpu = (run("cluster", table, "-k", 3, "--device", device) for device in ("cpu", "cuda"))
    assert "cuda:0" in gpu.err
    assert adjusted_rand_score(cpu.labels, gpu.labels) == 1


def test_every_output_format_holds_the_same_labels(run, table, monkeypatch):
    expected = run("cluster", table, "-k", 3)
    monkeypatch.setattr(output, "CHUNK_ROWS", 7)
    for name in "out.csv", "out.NPY", "out.parquet":
        assert run("cluster", table, "-k", 3, "-o", name).out == ""
    assert Path("out.csv").read_text() == expected.out
    np.testing.assert_array_equal(np.load("out.NPY"), expected.labels)
    assert pd.read_parquet("out.parquet").to_csv(index=False, lineterminator="\n") == expected.out


def test_ids_stay_text_in_a_spreadsheet_and_on_the_terminal(run):
    ids = ["=1+1", "@SUM(A1)", "+x", "-2+3", "-7", 'say "a,b"', "é;=1", "plain"]
    frame = pd.DataFrame({"id": ids, "[bold]x\x1b[31m": POINTS[:8, 0], "$y^$": POINTS[:8, 1]})
    frame.to_csv("ids.csv", index=False)
    result = run("cluster", "ids.csv", "-k", 2, "--plot", "plot.svg")
    assert [row["id"] for row in result.rows] == ["'" + id_ for id_ in ids[:4]] + ids[4:]
    assert "[bold]x?[31m" in result.err
    run("cluster", "ids.csv", "-k", 2, "-o", "out.parquet")
    assert pd.read_parquet("out.parquet")["id"].tolist() == ids


def test_graphs(run):
    edges = [(f"{side}{i}", f"{side}{j}") for side in "ab" for i in range(6) for j in range(i)]
    Path("edges.txt").write_text("".join(f"{u} {v}\n" for u, v in [*edges, ("a0", "b0")]))
    result = run("cluster", "edges.txt", "--graph", "-k", 2, "--plot", "graph.png")
    assert adjusted_rand_score([row["id"][0] for row in result.rows], result.labels) == 1
    refused(run("cluster", "edges.txt", "--graph", "--affinity", "rbf"), "graph already")


def test_tfidf_lets_rare_words_decide(run):
    rng = np.random.default_rng(0)
    topics = np.arange(60) % 3
    rare = rng.poisson(1.5, (60, 30)) * (np.arange(30) % 3 == topics[:, None])
    counts = np.hstack([rng.integers(1, 400, (60, 2)), rare])
    scipy.io.mmwrite("counts.mtx", sp.coo_array(counts))
    arguments = "cluster", "counts.mtx", "-k", 3, "--affinity", "nearest_neighbors"
    assert adjusted_rand_score(topics, run(*arguments, "--tfidf").labels) == 1
    assert adjusted_rand_score(topics, run(*arguments).labels) < 0.5


def test_embed(run, table):
    result = run("embed", table, "-k", 3, "--truth", "kind", "--plot", "embedding.png")
    assert list(result.rows[4].values()) == ["r4", "", "", ""]
    assert Image.open("embedding.png").width > 500
    np.save("x.npy", POINTS)
    run("embed", "x.npy", "-o", "out.npy")
    expected = gs.SpectralEmbedding(2, random_state=0).fit_transform(POINTS)
    np.testing.assert_array_equal(np.load("out.npy"), expected)


def test_tree_names_what_marks_each_cluster(run):
    topics = np.arange(60) % 3
    counts = np.random.default_rng(0).poisson(0.3 + 5 * (np.arange(6) // 2 == topics[:, None]))
    words = ["cat", "dog", "oak", "elm", "tin", "zinc"]
    pd.DataFrame(counts, columns=words).to_csv("counts.csv", index=False)
    files = "--report", "r.json", "--linkage", "tree.npy", "--plot", "tree.png"
    result = run("tree", "counts.csv", "-k", 3, "--affinity", "cosine", "--top", 2, *files)
    assert adjusted_rand_score(topics, result.labels) == 1
    markers = json.loads(Path("r.json").read_text())["markers"]
    for topic, cluster in enumerate(result.labels[:3]):
        assert set(markers[cluster]) == set(words[2 * topic : 2 * topic + 2])
        assert ", ".join(markers[cluster]) in result.err
    assert is_valid_linkage(np.load("tree.npy"))


def test_demo(run):
    result = run("demo", "--report", "demo.json")
    assert "ARI" in result.out
    assert json.loads(Path("demo.json").read_text())["ari"] > 0.7


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.csv"], "no file 'absent.csv'"),
        (["."], "no .parquet files"),
        (["table.csv", "-k", "0"], "-k"),
        (["table.csv", "-k", "many"], "integer"),
        (["table.csv", "-k", "500"], "--n-clusters 500"),
        (["table.csv", "--colour"], "--colour"),
        (["table.csv", "--affinity", "odd"], "--affinity must be"),
        (["table.csv", "-k", "3", "--device", "cuda:99"], "cuda:99"),
        (["table.csv", "--truth", "species"], "no column 'species'"),
        (["table.csv", "--tfidf"], "negative"),
        (["table.csv", "--array", "X"], "--array"),
        (["table.csv", "--sep", "::"], "--sep"),
        (["table.csv", "-o", "out.xlsx"], "must end in"),
        (["table.csv", "-o", "absent/out.csv"], "cannot be written"),
        (["table.csv", "-o", "./table.csv"], "replace the input"),
        (["table.csv", "--report", "link.json"], "replace the input"),
        (["table.csv", "-o", "out.csv", "--report", "out.csv"], "another output"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(run, table, arguments, cause):
    os.link(table, "link.json")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    refused(run("cluster", *arguments, "--plot", "plot.png"), cause)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("digits", [30, 400, 5000])
@pytest.mark.parametrize("flag", ["--n-neighbors", "--top"])
def test_a_whole_number_of_any_length_is_refused(run, table, flag, digits):
    refused(run("tree", table, flag, "9" * digits), flag)


def test_a_failed_write_leaves_the_old_files(run, table, monkeypatch):
    def full(stream, *_):
        stream.write(b"id,cluster\n")
        raise OSError(28, "No space left on device")

    Path("out.csv").write_text("earlier")
    monkeypatch.setattr(output, "_write_csv", full)
    refused(run("cluster", table, "-k", 3, "-o", "out.csv", "--report", "r.json"), "No space")
    assert sorted(os.listdir()) == ["out.csv", table]
    assert Path("out.csv").read_text() == "earlier"


def test_short_writes_lose_nothing():
    class Trickle(io.BytesIO):
        def write(self, data):
            return super().write(data[:11])

    output._write_csv(stream := Trickle(), numbered(9), {"cluster": np.arange(9)})
    assert stream.getvalue().decode().split() == ["id,cluster", *(f"{i},{i}" for i in range(9))]


def test_plots_without_matplotlib_say_what_to_install(run, table, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "gpu_spectral.plot", raising=False)
    refused(run("cluster", table, "--plot", "plot.png"), "pip install matplotlib")


def test_a_real_process_reads_compressed_standard_input(run, table):
    piped = subprocess.run(
        [sys.executable, "-m", "gpu_spectral", "cluster", "-", "-k", "3"],
        input=gzip.compress(Path(table).read_bytes()),
        capture_output=True,
        check=True,
        cwd=Path(gs.__file__).parents[1],
    )
    assert piped.stdout.decode() == run("cluster", table, "-k", 3).out


@pytest.mark.parametrize("command", ["cluster", "embed", "tree", "segment", "demo", "doctor"])
def test_help(run, command):
    result = run(command, "--help")
    assert result.status == 0
    assert "--device" in result.out
    assert "bool" not in (result.out + run("--help").out).lower()


def test_auto_is_a_value_wherever_the_library_takes_it(run, table):
    words = "-k", "auto", "--regularization", "auto", "--eigen-tol", "auto"
    assert run("cluster", table, *words).out == run("cluster", table).out != ""
    refused(run("cluster", table, "-k", "three"), "neither an integer nor auto")


def test_scale_none_is_not_overridden_by_the_default_graph(run, tmp_path):
    shared = np.random.default_rng(0).normal(size=(100, 6)) + 3 * np.sin(np.arange(100))[:, None]
    np.save(tmp_path / "mixed.npy", rows := shared * [1000, 1, 1, 1, 1, 1])
    assert "different units" in gs.SpectralClustering(2).fit(rows).report_.notes[0]
    result = run("cluster", "mixed.npy", "-k", 2, "--scale", "none")
    expected = gs.SpectralClustering(2, metric="l2", random_state=0).fit_predict(rows)
    assert "different units" not in result.err
    assert result.labels.tolist() == expected.tolist()
