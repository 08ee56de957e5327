"""Robust errors where the plain sandwich is too small, against refits and closed forms."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyontram as pt


def centres(treated, count=45):
    rng = np.random.default_rng(treated)
    data = pd.DataFrame({"g": np.repeat(np.arange(count), 8), "z": rng.normal(size=8 * count)})
    return data.assign(x=1 * (data["g"] < treated), y=rng.normal(size=count)[data["g"]] + rng.normal(size=len(data)))


@pytest.mark.parametrize("model", [pt.Lm, pt.Coxph])
def test_few_treated_among_many_clusters_get_the_jackknife(model):
    data, options = centres(3), {"baseline": "steps"} if model is pt.Coxph else {}
    fit = model("y ~ x", data, cluster="g", **options).fit()
    changes = [model("y ~ x", data[data["g"] != g], **options).fit().params["x"] - fit.params["x"] for g in range(45)]
    assert_allclose(fit.bse["x"], np.sqrt(np.square(changes).sum() * 44 / 45), rtol=0.02)
    assert "jackknife" in str(fit.summary())


@pytest.mark.parametrize("term", ["x", "C(g)"])
def test_a_coefficient_that_rests_on_one_of_many_clusters_has_no_error(term):
    with pytest.warns(pt.PyontramWarning, match="rest on a single cluster"):
        fit = pt.Lm(f"y ~ z + {term}", centres(1), cluster="g").fit()
    assert fit.bse.notna().tolist() == [True] + [False] * (len(fit.bse) - 1)


def test_a_coefficient_that_rests_on_one_sampled_row_has_no_error():
    data = centres(1).assign(x=lambda d: d.index == 7, w=1.5)
    with pytest.warns(pt.PyontramWarning, match="'x' rest on a single row"):
        assert pt.Lm("y ~ z + x", data, weights="w").fit().bse.notna().tolist() == [True, False]


def test_balanced_clusters_keep_the_sandwich():
    assert "jackknife" not in str(pt.Lm("y ~ x + z", centres(22), cluster="g").fit().summary())


def test_few_sampled_rows_with_a_collinear_column():
    data = centres(2)[:30].assign(twice=lambda d: 2 * d["z"], w=np.linspace(1, 2, 30))
    with pytest.warns(pt.PyontramWarning, match="Dropped 'twice'"):
        fit = pt.Lm("y ~ z + twice", data, weights="w").fit()
    assert_allclose(fit.bse, pt.Lm("y ~ z", data, weights="w").fit().bse, rtol=1e-6)


def test_matched_pairs_are_the_units_of_a_robust_cox_fit():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"s": np.repeat(np.arange(200), 2), "x": np.tile([0, 1], 200), "e": 1, "w": 1.5})
    data["t"] = rng.exponential(size=400) / np.exp(0.7 * data["x"])
    first = (np.diff(data["t"])[::2] < 0).sum()
    expected = np.sqrt((1 / first + 1 / (200 - first)) * 200 / 199)
    formula = "Surv(t, e) ~ x + strata(s)"
    for fit in (pt.Coxph(formula, data, weights="w").fit(), pt.Coxph(formula, data).fit().robust()):
        assert_allclose(fit.bse["x"], expected, rtol=1e-6)
