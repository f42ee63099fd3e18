import csv
import io
from dataclasses import dataclass

import numpy as np
import pytest

# `make gpu-check` installs nothing, so what only the command needs may be absent.
pytest.importorskip("pyarrow")
pytest.importorskip("PIL")

from gpu_spectral.cli import main
from gpu_spectral.cli.datasets.loading import load
from gpu_spectral.cli.options.groups import Input


@pytest.fixture
def read(tmp_path):
    """Load text, bytes or a path as the command would."""

    def read(content, name="input.txt", **options):
        path = content
        if isinstance(content, str | bytes):
            path = tmp_path / name
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        dataset = load(Input(str(path), **options), tmp_path)
        dataset.id_list = [value for run in dataset.ids() for value in run.to_pylist()]
        return dataset

    return read


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return list(csv.DictReader(io.StringIO(self.out)))

    @property
    def labels(self):
        return np.array([int(row["cluster"]) for row in self.rows])


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Run the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return Result(status, *capsys.readouterr())

    return run
