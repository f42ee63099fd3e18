"""Binary formats and Matrix Market."""

import gzip
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import scipy.sparse as sp

from gpu_spectral.cli.datasets import spool
from gpu_spectral.cli.datasets.scaling import rescale
from gpu_spectral.cli.errors import InputError
from gpu_spectral.cli.readers import parquet

X = np.random.default_rng(0).random((12, 4)).round(3)
WRITERS = {
    "x.npy": lambda path: np.save(path, X),
    "fortran.npy": lambda path: np.save(path, np.asfortranarray(X).astype(">f8")),
    "images.npy": lambda path: np.save(path, X.reshape(12, 2, 2)),
    "numbered.npy": lambda path: np.save(path, np.column_stack([np.arange(12), X])),
    "records.npy": lambda path: np.save(path, pd.DataFrame(X, columns=[*"abcd"]).to_records()),
    "x.npz": lambda path: np.savez(path, points=X, y=np.arange(12)),
    "objects.npz": lambda path: np.savez(path, X=X, notes=np.array([{}], object)),
    "csr.npz": lambda path: sp.save_npz(path, sp.csr_array(X)),
    "coo.npz": lambda path: sp.save_npz(path, sp.coo_matrix(X)),
    "x.mat": lambda path: scipy.io.savemat(path, {"M": X, "k": 3, "y": np.ones((12, 1))}),
    "struct.mat": lambda path: scipy.io.savemat(path, {"Problem": {"A": sp.csc_array(X)}}),
    "v4.mat": lambda path: scipy.io.savemat(path, {"M": X}, format="4"),
    "dense.mtx": lambda path: scipy.io.mmwrite(path, X),
    "sparse.mtx": lambda path: scipy.io.mmwrite(path, sp.coo_array(X)),
    "x.parquet": lambda path: pd.DataFrame(X, columns=[*"abcd"]).to_parquet(path),
    "lists.parquet": lambda path: pq.write_table(pa.table({"vector": X.tolist()}), path),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("compress", [False, True])
def test_every_format_gives_the_same_rows(read, tmp_path, name, compress):
    WRITERS[name](path := tmp_path / name)
    dataset = read(gzip.compress(path.read_bytes()), f"{name}.gz") if compress else read(path)
    np.testing.assert_array_equal(dataset.matrix + np.zeros(X.shape), X)
    first = 1 if name.endswith((".mat", ".mtx")) else 0
    assert dataset.id_list == list(range(first, first + 12))


@pytest.mark.parametrize("name", WRITERS)
def test_a_cut_off_file_is_refused(read, tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    with pytest.raises(InputError):
        read(path.read_bytes()[: path.stat().st_size // 2], name)


def test_vectors_beside_a_matrix_give_ids_names_and_truth(read, tmp_path):
    rows = np.array([f"r{row}" for row in range(12)], object)
    stored = {"A": X, "B": X + 1, "docs": rows, "terms": ["a", "bb", "c", "d"], "y": [4, 5] * 6}
    scipy.io.savemat(tmp_path / "x.mat", stored)
    dataset = read(tmp_path / "x.mat", truth="y", array="B", ignore=["1"])
    np.testing.assert_array_equal(dataset.matrix, X[:, 1:] + 1)
    assert (dataset.id_list, dataset.names) == (list(rows), ["bb", "c", "d"])
    assert dataset.truth.tolist() == [0, 1] * 6


def test_a_choice_of_matrices_is_left_to_the_user(read, tmp_path):
    np.savez(tmp_path / "x.npz", train=X, test=X)
    with pytest.raises(InputError, match=r"--array.*train, test"):
        read(tmp_path / "x.npz")


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "renamed.npy", "x.pkl"])
def test_nothing_is_unpickled(read, tmp_path, name):
    objects = np.array([Trap(tmp_path / "ran")], object)
    save = {"x.npy": np.save, "x.npz": np.savez}.get(name)
    if save is None:
        (tmp_path / name).write_bytes(pickle.dumps(objects))
    else:
        save(tmp_path / name, objects)
    with pytest.raises(InputError):
        read(tmp_path / name)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("coordinate real general\n4000000000 4000000000 1\n1 2 1", "4,000,000,000 rows"),
        ("coordinate real general\n9 9 4000000000\n1 2 1", "4,000,000,000 entries"),
        ("array real general\n90000 90000\n1", "8,100,000,000 entries"),
        ("coordinate real general\n2 2 1\n1 2 2,5", "line 3"),
        ("coordinate real general\n2 2 1\n1 3 1", "not valid Matrix Market"),
        ("coordinate real general\n2 2 1\n1 2 -1", "negative weight"),
        ("coordinate complex general\n2 2 1\n1 2 1 1", "complex"),
    ],
)
def test_matrix_market_faults_cost_no_memory(read, body, message):
    tracemalloc.start()
    with pytest.raises(InputError, match=message):
        read(f"%%MatrixMarket matrix {body}\n")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24


@pytest.mark.parametrize(("indices", "indptr"), [([99], [0, 1, 1]), ([0], [0, 2**30, 0])])
def test_sparse_indices_are_checked(read, tmp_path, indices, indptr):
    np.savez(tmp_path / "x.npz", data=[1.0], indices=indices, indptr=indptr, shape=[2, 3])
    with pytest.raises(InputError, match=r"x\.npz' is not valid"):
        read(tmp_path / "x.npz")


@pytest.mark.parametrize(
    ("place", "byte", "message"),
    [(176, 200, "'x.mat' is not valid MATLAB"), (125, 2, "MATLAB 7.3")],
    ids=["a type that crashes SciPy", "version"],
)
def test_a_matlab_file_with_a_wrong_byte_is_refused(run, place, byte, message):
    scipy.io.savemat("x.mat", {"X": X})
    content = bytearray(Path("x.mat").read_bytes())
    content[place] = byte
    Path("x.mat").write_bytes(content)
    result = run("cluster", "x.mat", "-o", "out.csv")
    assert result.status == 2 and message in result.err
    assert [path.name for path in Path().iterdir()] == ["x.mat"]


@pytest.fixture
def small_memory(monkeypatch):
    monkeypatch.setattr(spool, "MEMORY_BYTES", 2**16)
    monkeypatch.setattr(spool, "CHUNK_VALUES", 2**14)
    monkeypatch.setattr(parquet, "BATCH_BYTES", 2**17)


def test_a_clean_npy_stays_mapped(read, tmp_path):
    np.save(tmp_path / "x.npy", X)
    dataset = read(tmp_path / "x.npy")
    rescale(dataset, "auto", True, tmp_path)
    assert Path(dataset.matrix.filename) == tmp_path / "x.npy"


@pytest.mark.parametrize("name", ["x.npy", "x.parquet", "parts"])
def test_large_files_are_prepared_on_disk(read, tmp_path, small_memory, name):
    rows = np.random.default_rng(0).normal(size=(60_000, 16)) * 2.0 ** np.arange(16)
    rows[[5, 50_000], 3] = np.nan
    frame = pd.DataFrame(rows).add_prefix("c")
    np.save(tmp_path / "x.npy", rows)
    frame.to_parquet(tmp_path / "x.parquet", row_group_size=7_000)
    (tmp_path / "parts").mkdir()
    for part in range(12):
        piece = frame[part * 5_000 : (part + 1) * 5_000]
        piece.to_parquet(tmp_path / "parts" / f"part.{part}.parquet", index=True)

    tracemalloc.start()
    dataset = read(tmp_path / name)
    rescale(dataset, "standard", True, tmp_path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert isinstance(dataset.matrix, np.memmap)
    assert peak < rows.nbytes / 2  # most of it is this test's list of ids
    assert dataset.id_list == list(range(60_000))
    assert np.flatnonzero(~dataset.complete).tolist() == [5, 50_000]
    kept = rows[dataset.complete]
    np.testing.assert_allclose(dataset.matrix, (kept - kept.mean(0)) / kept.std(0), atol=1e-9)


def test_parquet_columns_are_judged_like_text(read, tmp_path, small_memory):
    frame = pd.DataFrame({"x": np.linspace(0, 1, 9_000, dtype=np.float32), "late": np.nan})
    frame["kind"] = pd.Categorical(["a", "b"] * 4_500)
    frame["when"] = pd.Timestamp("2020-01-01")
    frame["typed"] = "1.5"
    frame.loc[8_000:, "late"] = 2.0
    frame.index = pd.Index([f"r{row}" for row in range(9_000)], name="code")
    frame.to_parquet(tmp_path / "x.parquet")
    dataset = read(tmp_path / "x.parquet", truth="kind")
    assert dataset.names == ["x", "late", "typed"]
    assert (len(dataset.matrix), dataset.id_list[-1]) == (1_000, "r8999")
    assert dataset.truth.tolist() == [0, 1] * 500

    frame.loc["r8500", "typed"] = "oops"
    frame.to_parquet(tmp_path / "x.parquet")
    with pytest.raises(InputError, match="row 8501: 'oops'"):
        read(tmp_path / "x.parquet")
