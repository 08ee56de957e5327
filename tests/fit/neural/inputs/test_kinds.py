import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyontram as pt
from pyontram.fit.neural.inputs.kinds import KINDS
from tests.fit.neural.inputs.series import Series


@pytest.fixture
def registered():
    KINDS.insert(0, Series)
    yield
    if Series in KINDS:
        KINDS.remove(Series)


@pytest.mark.parametrize("term", ["cs(visits)", "ci(visits, g)"])
def test_a_new_kind_is_one_file_and_one_line(term, data, registered, tmp_path):
    rng = np.random.default_rng(0)
    data["visits"] = [x + rng.normal(0, 0.2, rng.integers(2, 9)) for x in data["x"]]
    fit = pt.Polr(f"y ~ {term} + z", data).fit(seed=0, ensemble=2, epochs=30, progress=False)
    assert "MLP on a series" in str(fit.summary())
    assert np.corrcoef(fit.contributions(data)[term], data["x"])[0, 1] > 0.8
    assert 0 < fit.bse["z"] < 0.5

    fit.save(tmp_path / "model")
    assert_array_equal(pt.load(tmp_path / "model").predict(data[:5]), fit.predict(data[:5]))
    KINDS.remove(Series)
    with pytest.raises(pt.PyontramError, match="unknown kind 'series'"):
        pt.load(tmp_path / "model")


def test_each_kind_has_a_name_of_its_own():
    assert len({kind.kind for kind in KINDS}) == len(KINDS)
