"""Models that an earlier release stored must open whole."""

import gzip
import pickle
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from gpu_spectral.estimators import storage
from tests.stored.write import results


@pytest.mark.parametrize("version", range(1, storage.FORMAT + 1))
def test_a_stored_model_gives_what_it_gave(version):
    with gzip.open(Path(__file__).with_name(f"format{version}.pickle.gz")) as file:
        frozen = pickle.load(file)
    assert frozen
    for stored, new, expected in frozen:
        model = pickle.loads(stored)
        assert model.report_.rows == 40
        for found, wanted in zip(results(model, new), expected, strict=True):
            np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=1e-5, err_msg=repr(model))
        if hasattr(model, "relabel"):
            assert set(model.relabel(2)) == {0, 1}


def test_no_two_storable_classes_share_a_name():
    names = Counter(kind.__name__ for kind in storage.storable_classes())
    assert names["Graph"] == 1
    assert [name for name, count in names.items() if count > 1] == []
