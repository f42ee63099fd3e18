"""Rare types, ambiguous graphs and awkward output paths."""

import io
import os
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gpu_spectral.cli.datasets.dataset import given
from gpu_spectral.cli.errors import InputError
from gpu_spectral.cli.writers.drafts import drafts
from gpu_spectral.cli.writers.rows import _write_csv
from gpu_spectral.progress import Stages

X = np.random.default_rng(0).normal(size=(12, 2))
ROWS = range(len(X))
UUIDS = [uuid.UUID(int=2**128 - 1 - row) for row in ROWS]
RAW = [value.bytes for value in UUIDS]


def parquet(folder, **columns):
    pq.write_table(pa.table({**columns, "x": X[:, 0], "y": X[:, 1]}), folder / "x.parquet")
    return folder / "x.parquet"


@pytest.mark.parametrize(
    ("stored", "expected"),
    [
        (pa.array(RAW, pa.uuid()), [str(value) for value in UUIDS]),
        (pa.array(RAW, pa.binary(16)), [value.hex for value in UUIDS]),
        (pa.array([b"\xe9%d" % row for row in ROWS]), [f"\\xe9{row}" for row in ROWS]),
        (pa.array([f"r{row}" for row in ROWS], pa.string_view()), [f"r{row}" for row in ROWS]),
    ],
)
def test_parquet_keys_become_text(read, tmp_path, stored, expected):
    try:
        path = parquet(tmp_path, key=stored, other=stored)
    except pa.ArrowNotImplementedError:
        pytest.skip(f"this Arrow cannot write {stored.type}")
    assert read(path).id_list == expected
    assert read(path, truth="other").truth.tolist() == list(ROWS)
    assert read(path, graph=True, columns=["key,other"]).id_list == expected


def test_text_that_is_no_unicode(read, tmp_path):
    names = np.array([f"r{row}\udce9" for row in ROWS], ">U4")
    np.savez(path := tmp_path / "x.npz", X=X, names=names)
    assert read(path).id_list == [f"r{row}\ufffd" for row in ROWS]
    broken = pa.array([b"\xe9%d" % row for row in ROWS]).view(pa.string())
    with pytest.raises(InputError, match="not valid Parquet"):
        read(parquet(tmp_path, name=broken))


def test_parts_of_a_folder_may_differ_in_type(read, tmp_path):
    def save(part, **columns):
        pq.write_table(pa.table({**columns, "x": [0.5, 1.5]}), tmp_path / f"{part}.parquet")

    save(0, id=pa.array([7, 3], pa.int32()), kind=[None, None])
    save(1, id=[2**40, 5], kind=pa.array(["a", "b"]).dictionary_encode())
    dataset = read(tmp_path, truth="kind")
    assert (dataset.id_list, dataset.truth.tolist()) == ([7, 3, 2**40, 5], [-1, -1, 0, 1])
    save(2, id=["a", "b"], kind=["a", "b"])
    with pytest.raises(InputError, match=r"types.*id"):
        read(tmp_path)


@pytest.mark.parametrize("index", [range(100, 700), range(1200, 0, -2)])
def test_an_evenly_spaced_pandas_index_gives_the_ids(read, tmp_path, monkeypatch, index):
    monkeypatch.setattr("gpu_spectral.cli.readers.parquet.BATCH_BYTES", 1)
    frame = pd.DataFrame(np.tile(X, (50, 1)), index, ["x", "y"])
    frame[:280].to_parquet(tmp_path / "0.parquet")
    frame[280:].to_parquet(tmp_path / "1.parquet")
    dataset = read(tmp_path)
    assert (dataset.id_list, dataset.names) == (list(index), ["x", "y"])


def test_a_column_called_id_beats_a_leftover_index(read, tmp_path):
    frame = pd.DataFrame({"x": X[:, 0], "id": np.arange(12) * 7})
    frame[2:].to_parquet(tmp_path / "x.parquet")
    assert read(tmp_path).id_list == list(range(14, 84, 7))


def test_no_level_of_a_pandas_index_is_a_feature(read, tmp_path):
    index = pd.MultiIndex.from_product([range(3), range(4)], names=["a", "b"])
    pd.DataFrame(X, index, ["x", "y"]).to_parquet(tmp_path / "x.parquet")
    assert read(tmp_path).names == ["x", "y"]


def test_row_numbers_with_a_gap_are_no_feature(read):
    lines = (f"{x},{'' if row == 2 else row},{y}\n" for row, (x, y) in enumerate(X))
    np.testing.assert_array_equal(read("x,n,y\n" + "".join(lines)).matrix, X)


@pytest.mark.parametrize("content", ["a b # first\nb c\nc a\n", "a b\nb c\n\ufeffc a\n"])
def test_comments_and_marks_inside_an_edge_list(read, content):
    dataset = read(content, graph=True)
    assert (dataset.id_list, dataset.matrix.nnz) == (["a", "b", "c"], 6)


@pytest.mark.parametrize("cell", [{"a": 1}, ["a", "b"]])
def test_nested_cells_name_nothing(read, tmp_path, cell):
    path = parquet(tmp_path, id=[cell] * len(X))
    assert read(path).id_list == list(ROWS)
    for options in {"id": "id"}, {"truth": "id"}, {"graph": True, "columns": ["id,x"]}:
        with pytest.raises(InputError, match="several values"):
            read(path, **options)


@pytest.mark.parametrize("dtype", [">f8", ">i4", "f2", "g"])
def test_ids_classes_and_edges_of_any_number_type(read, tmp_path, dtype):
    np.save(
        path := tmp_path / "x.npy", np.array([[7, 1, 5], [3, 0, 2], [9, 1, 4], [1, 0, 8]], dtype)
    )
    dataset = read(path, id="1", truth="2")
    assert (dataset.id_list, dataset.truth.tolist()) == ([7, 3, 9, 1], [0, 1, 0, 1])
    assert list(map(int, read(path, graph=True).id_list)) == [7, 1, 3, 0, 9]


def test_records_with_vectors_and_edges_of_text(read, tmp_path):
    records = np.zeros(len(X), [("name", "S4"), ("place", "f8", (2,))])
    records["name"], records["place"] = [f"é{row}".encode() for row in ROWS], X
    np.save(path := tmp_path / "x.npy", records)
    assert read(path).id_list == [f"é{row}" for row in ROWS]
    np.testing.assert_array_equal(read(path).matrix, X)
    np.save(path, np.array([["a", "b"], ["c", "a"], ["b", "c"]]))
    assert read(path, graph=True).id_list == ["a", "b", "c"]
    for unusable in np.zeros(3, [("z", "c8")]), np.zeros((), [("a", "f8")]):
        np.save(path, unusable)
        with pytest.raises(InputError):
            read(path)


def test_ids_in_arrays_are_kept_and_are_no_features(read, tmp_path):
    np.savez(path := tmp_path / "x.npz", X=np.c_[X, ROWS], node_ids=np.arange(12) * 7)
    assert read(path).id_list == list(range(0, 84, 7))
    np.testing.assert_array_equal(read(path).matrix, X)
    np.savez(path, X=np.c_[np.arange(5, 17), X[:, 0]])
    assert (read(path).id_list, read(path).matrix.shape) == (list(range(5, 17)), (12, 1))


def test_whole_ids_among_floats_are_written_in_full():
    ids = given(pa.array([2e10, 12345678901234.0, 1.5, None]))
    _write_csv(stream := io.BytesIO(), ids, {"cluster": np.zeros(4, int)})
    assert stream.getvalue().split()[1:] == [b"20000000000,0", b"12345678901234,0", b"1.5,0", b",0"]


def test_an_adjacency_matrix_is_read_by_its_names(read):
    path = np.eye(5, k=1, dtype=int) + np.eye(5, k=-1, dtype=int)
    lines = [",".join(map(str, row)) + "\n" for row in path]
    assert read("a,b,c,d,e\n" + "".join(lines), graph=True).id_list == list("abcde")
    order = [2, 0, 1, 4, 3]
    body = "".join(f"{'abcde'[row]},{lines[row]}" for row in order)
    dataset = read(",a,b,c,d,e\n" + body, graph=True)
    assert dataset.id_list == list("cabed")
    np.testing.assert_array_equal(dataset.matrix, path[np.ix_(order, order)])
    with pytest.raises(InputError, match="different nodes"):
        read(",a,b,c,d,f\n" + body, graph=True)


def test_an_edges_own_id_is_no_node(read):
    dataset = read("edge_id,a,b\n10,1,2\n20,2,3\n35,3,1\n", graph=True)
    assert dataset.id_list == ["1", "2", "3"]


MARKET = "%%MatrixMarket matrix "


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("p edge 3 3\ne 1 2\ne 2 3\ne 3 1\n", "--columns 2,3"),
        ("1 -> 2\n2 -> 3\n3 -> 1\n3 -> 4\n1 -> 4\n", "--columns 1,3"),
        ("1 -- 2\n2 -- 3\n3 -- 1\n3 -- 4\n1 -- 4\n", "--columns 1,3"),
        ("0,1,0,0,1,1,0,1\n1,0,0,1,0,1,1,0\n" * 6, "neither an edge list nor"),
        (",a,b,c,d\n", "neither an edge list nor"),
        ("a,b\n1,2\n2,3\n".encode("utf-16-le"), "utf-16-le"),
        ('from,to,weight\na,b,1\n"b,c,2\nc,d,1\nd",a,3\n', "line 3 opens a quote"),
        (MARKET + "coordinate pattern general\n3 3 2\n1 2 5\n2 3 9\n", "3 fields"),
        (MARKET + "array real general\n2 2\n1 2\n3 4\n5 6\n7 8\n", "2 fields"),
        (MARKET + "coordinate real symmetric\n3 4 1\n2 1 1\n", "not square"),
    ],
)
def test_what_would_be_misread_is_refused(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content, graph=True)


def test_fractions_under_an_integer_header_are_kept(read):
    assert read(MARKET + "coordinate integer symmetric\n2 2 1\n2 1 1.5\n").matrix[0, 1] == 1.5


@pytest.mark.parametrize(
    "arguments",
    [
        ["x.npy", "-o", "loop.csv"],
        ["loop.csv", "-o", "out.csv"],
        ["x.npy", "--report", "-"],
        ["x.npy", "--plot", "pipe"],
    ],
)
def test_unusable_paths_are_mistakes(run, arguments):
    np.save("x.npy", X)
    Path("loop.csv").symlink_to("loop.csv")
    os.mkfifo("pipe")
    result = run("cluster", *arguments)
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert sorted(os.listdir()) == ["loop.csv", "pipe", "x.npy"]


def test_a_report_does_not_replace_redirected_output(tmp_path):
    saved = os.dup(1)
    try:
        with (tmp_path / "log").open("w") as log:
            os.dup2(log.fileno(), 1)
        with pytest.raises(InputError, match="shell"), drafts(None) as pending:
            pending.add("--report", tmp_path / "log")
    finally:
        os.dup2(saved, 1)
        os.close(saved)


def test_a_stage_entered_again_leaves_one_bar(capsys):
    stages = Stages(lambda: None, verbose=True)
    for _ in range(3):
        with stages("labels"):
            pass
    assert capsys.readouterr().err.count("labels") == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", ["auto", "standard"])
def test_a_value_too_large_to_standardise_is_refused(run, scale):
    np.save("x.npy", np.vstack([X, [[1e300, 0]]]))
    result = run("cluster", "x.npy", "-k", 2, "--scale", scale)
    assert result.status == 2
    assert "too large to standardise" in result.err
