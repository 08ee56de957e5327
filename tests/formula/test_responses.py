import re

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy.stats import norm

import pyontram as pt


def test_each_kind_of_row_has_its_closed_form(data):
    kind = np.arange(len(data)) % 4
    data["lo"] = np.choose(kind, [data["value"], np.nan, data["value"] - 0.3, data["value"] - 0.2])
    data["hi"] = np.choose(kind, [data["value"], data["value"] + 0.5, np.inf, data["value"] + 0.2])
    fit = pt.Lm('Truncated(Surv(lo, hi, type="interval2"), left=-0.5, right=30) ~ x', data).fit()
    table = fit.location_scale()["estimate"]
    law = norm(table["(Intercept)"] + table["x"] * data["x"], np.exp(table["log(sigma)"]))
    mass = law.cdf(data["hi"].clip(upper=30)) - law.cdf(data["lo"].fillna(-0.5))
    expected = np.log(np.where(kind == 0, law.pdf(data["value"]), mass) / (law.cdf(30) - law.cdf(-0.5)))
    assert_allclose(fit.loglikeobs(), expected, atol=1e-9)
    assert_allclose(fit.llf, expected.sum())
    assert "100 exact, 100 right-censored, 100 left-censored, 100 interval-censored" in " ".join(
        str(fit.summary()).split()
    )


@pytest.mark.parametrize("width", [1e-3, 1e-5, 1e-9, 1e-13])
def test_narrow_intervals_approach_exact_values(width, data):
    data = data.assign(lo=data["value"] - width / 2, hi=data["value"] + width / 2)
    exact = pt.Coxph("value ~ x", data, support=(1, 6)).fit()
    fit = pt.Coxph('Surv(lo, hi, type="interval2") ~ x', data, support=(1, 6)).fit()
    assert_allclose([fit.params, fit.bse], [exact.params, exact.bse], rtol=1e-5)
    assert_allclose(fit.llf - np.log(data["hi"] - data["lo"]).sum(), exact.llf, atol=1e-3)


def test_counts_are_unit_intervals(data):
    data["n"] = np.floor(data["value"] * 2 - 3).clip(lower=0)
    data["lo"] = (data["n"] - 1).where(data["n"] > 0)
    fit = pt.Colr("Count(n) ~ x", data, support=(0, 8)).fit()
    assert_allclose(fit.llf, pt.Colr('Surv(lo, n, type="interval2") ~ x', data, support=(0, 8)).fit().llf)
    probability = fit.predict(data[:5], "proba", range(200))
    assert_allclose(probability.sum(axis=1), 1)
    assert_allclose(fit.predict(data[:5], "mean"), probability @ np.arange(200), rtol=1e-8)
    assert_allclose(fit.predict(data[:5], "quantile", [0.7])[0.7], (probability.cumsum(axis=1) < 0.7).sum(axis=1))


def test_range_of_levels(data):
    data["top"] = data["y"].where(data.index % 3 > 0, np.minimum(data["y"] + 1, 3)).mask(data.index % 10 == 0)
    fit = pt.Polr("Between(y, top) ~ x", data).fit()
    within = (np.arange(4) >= data[["y"]].to_numpy()) & (np.arange(4) <= data[["top"]].fillna(3).to_numpy())
    assert_allclose(fit.llf, np.log((fit.predict(data) * within).sum(axis=1)).sum())
    assert "in a range of levels" in str(fit.summary())


@pytest.mark.parametrize(
    ("response", "words"),
    [
        ("Surv(time, status)", "Surv(time, status == 2)"),
        ("Surv(time, g)", "g == 'c'"),
        ("Surv(late, time, event)", "entry is not before the exit or observed value in row 7"),
        ('Surv(late, time, type="interval2")', "above the upper in row 7"),
        ("Surv(time, time < 0)", "Every row"),
        ('Surv(time, event, type="mstate")', "interval2"),
        ('Surv(time, exp(log(x)) + 9, type="interval2")', "is undefined"),
        ("Surv(time, C(event))", "one number per row"),
        ("Count(time)", "whole number"),
        ("x", "zero or negative"),
        ("g", "one number per row"),
        ("I(0 * x + 1)", "one distinct"),
    ],
)
def test_impossible_responses(response, words, data):
    data = data.assign(status=1 + data["event"], late=np.where(data.index == 7, 99, 0.1))
    with pytest.raises(pt.PyontramError, match=re.escape(words)):
        pt.Survreg(f"{response} ~ z", data).fit()


@pytest.mark.parametrize("model", [pt.Coxph, pt.Survreg])
@pytest.mark.parametrize("stratum", ["a", "c"])
def test_stratum_without_events(model, stratum, data):
    data["event"] &= data["g"] != stratum
    with pytest.warns(pt.PyontramWarning) as caught:
        fit = model("Surv(time, event) | g ~ x", data, **{"support": (1, 6)} if model is pt.Coxph else {}).fit()
    assert f"g = {stratum}" in str(caught[0].message)
    rest = model(
        "Surv(time, event) | g ~ x", data[data["g"] != stratum], **{"support": (1, 6)} if model is pt.Coxph else {}
    ).fit()
    assert_allclose(fit.params, rest.params, rtol=1e-4)
    assert_allclose(fit.bse, rest.bse, rtol=1e-3)


@pytest.mark.parametrize("start", [2.2, 2.5, 2.8, 3.1])
@pytest.mark.parametrize("stratum", ["a", "c"])
def test_a_stratum_whose_events_start_late_is_no_separation(start, stratum, data):
    data["event"] &= (data["g"] != stratum) | (data["time"] > start)
    fit = pt.Coxph("Surv(time, event) | g ~ x + z", data).fit()
    partial = sm.PHReg(data["time"], data[["x", "z"]], data["event"], strata=data["g"]).fit()
    assert_allclose([fit.params, fit.bse], [partial.params, partial.bse], atol=0.02)


@pytest.mark.parametrize("strata", ["I(x > 0)", "log(z)", "C(x > 0)"])
def test_strata_with_events_raise_no_alarm(strata, data):
    assert not pt.Coxph(f"Surv(time, event) | {strata} ~ g", data, order=3).fit().fitted.notes


@pytest.mark.parametrize("model", [pt.Colr, pt.Coxph, pt.Lehmann])
@pytest.mark.parametrize("outlier", [1e4, 1e6])
def test_an_outlier_that_crowds_the_default_basis_is_named(model, outlier, data):
    data.loc[0, "value"] = outlier
    with pytest.warns(pt.PyontramWarning, match="sliver|no finite estimate") as caught:
        fit = model("value ~ x", data, baseline="smooth").fit()
    assert "outlier" in str(caught[0].message) and fit.llf == pytest.approx(fit.loglike())


@pytest.mark.parametrize("model", [pt.Colr, pt.Coxph, pt.Lehmann, pt.BoxCox])
def test_the_maximum_is_reached_however_far_out_an_outlier_lies(model, data):
    def maximum(outlier):
        data.loc[0, "value"] = outlier
        with pytest.warns(pt.PyontramWarning, match="sliver|no finite estimate"):
            return model("value ~ x", data, baseline="smooth").fit().llf

    # The other rows are then a point to the basis, so only its stretch changes, by the same factor in every density.
    assert maximum(1e9) - maximum(1e12) == pytest.approx(len(data) * np.log(1e3), abs=1e-3)
