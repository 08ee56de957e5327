from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pyontram as pt
from pyontram.core.bases.continuous import ContinuousBasis
from pyontram.core.bases.kinds import KINDS
from pyontram.core.bases.smooth import Smooth


@dataclass(frozen=True)
class Line(ContinuousBasis):
    """A straight line, of which the schema knows nothing."""

    kind = "line"
    size = 2

    ends: np.ndarray

    @classmethod
    def of(cls, recipe, marginal, name):
        return cls(np.array([1.0, 7.0]))

    @property
    def support(self):
        return tuple(self.ends)

    def functions(self, y):
        return Smooth(1, *self.ends).functions(y)


def test_a_registered_kind_of_h_is_saved_without_an_entry(data, tmp_path, monkeypatch):
    monkeypatch.setitem(KINDS, "line", Line)
    fit = pt.Colr("Surv(time, event) ~ x", data, baseline="line").fit()
    fit.save(tmp_path / "model")
    loaded = pt.load(tmp_path / "model")
    assert loaded.fitted.basis.reach == fit.fitted.basis.reach is not None
    assert_array_equal(loaded.predict(data[:5], "cdf", [2, 3]), fit.predict(data[:5], "cdf", [2, 3]))
    monkeypatch.delitem(KINDS, "line")
    with pytest.raises(pt.PyontramError, match="unknown kind 'line'"):
        pt.load(tmp_path / "model")
