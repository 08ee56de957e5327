import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.integrate import quad
from scipy.special import gamma
from scipy.stats import kstest

import pyontram as pt

SMOOTH = [pt.Colr, pt.Coxph, pt.BoxCox, pt.Lehmann, pt.Lm, pt.Survreg]


@pytest.mark.parametrize("model", SMOOTH)
def test_types_agree_with_each_other(model, data):
    options = {"baseline": "smooth"} if model is pt.Coxph else {}
    fit, new, at = model("value | s ~ x + offset(w / 9) | z", data, **options).fit(), data[:4], np.array([1.5, 2.5, 4])

    def get(kind, where=at):
        return fit.predict(new, kind, where).to_numpy()

    assert_allclose(get("cdf") + get("survivor"), 1)
    assert_allclose(get("density"), (get("cdf", at + 1e-6) - get("cdf", at - 1e-6)) / 2e-6, rtol=1e-5)
    assert_allclose(get("hazard"), get("density") / get("survivor"))
    assert_allclose(get("cumhazard"), -np.log(get("survivor")))
    assert_allclose(get("odds"), get("cdf") / get("survivor"))
    for p in (0.001, 0.5, 0.99):
        assert_allclose(fit.predict(new.assign(value=get("quantile", [p])), "cdf"), p, rtol=1e-9)
    assert_allclose(fit.predict(new, "density", log=True), fit.loglikeobs(new))
    assert_allclose(fit.predict(new, "lp"), new["x"] * fit.params["x"])


def test_means_against_closed_forms_and_quadrature(data):
    assert_allclose(pt.Lm("value ~ x + g", data).fit().predict(), smf.ols("value ~ x + g", data).fit().predict())
    fit = pt.Survreg("Surv(time, event) ~ x", data).fit()
    intercept, slope, log_sigma = fit.location_scale()["estimate"]
    assert_allclose(fit.predict(type="mean"), np.exp(intercept + slope * data["x"]) * gamma(1 + np.exp(log_sigma)))
    fit = pt.Colr("value ~ x", data).fit()
    expected = quad(lambda y: y * fit.predict(data[:1], "density", [y]).iloc[0, 0], -5, 60, points=[1, 3, 9])[0]
    assert_allclose(fit.predict(data[:1], "mean"), expected, rtol=1e-5)


def test_restricted_mean_is_the_area_under_the_survivor_curve(data):
    fit, times = pt.Coxph("Surv(time, event) ~ x", data, log_first=True).fit(), np.linspace(0, 4, 4001)
    area = np.trapezoid(fit.predict(data[:3], "survivor", times), times)
    assert_allclose(fit.predict(data[:3], "mean", [4])[4], area, rtol=1e-5)
    assert (fit.predict_interval(data[:3], "mean", [4])["se"] < 0.2).all()
    with pytest.raises(pt.PyontramError, match="no default"):
        fit.predict(data)


def test_simulation_follows_the_fit(data):
    fit = pt.Coxph("value ~ x", data).fit()
    draws = fit.simulate(data[:1], 5000, seed=1).iloc[0]
    assert kstest(fit.predict(data[:1], "cdf", draws).iloc[0], "uniform").pvalue > 0.01
    fit = pt.Polr("y ~ x", data).fit()
    shares = fit.simulate(data[:1], 5000, seed=1).iloc[0].value_counts(normalize=True).sort_index()
    assert_allclose(shares, fit.predict(data[:1]).iloc[0], atol=0.02)


def test_ordinal_types_keep_labels_index_and_empty_levels(data):
    levels = ["none", "low", "mid", "unused", "high", "top"]
    data["grade"] = np.array(levels)[[1, 2, 4, 5]][data["y"]]
    with pytest.warns(pt.PyontramWarning, match="'none', 'unused'"):
        fit = pt.Polr("grade ~ x", data, levels=levels).fit()
    new = pd.DataFrame({"x": [-3, np.nan, 3]}, index=["a", "b", "a"])
    probability = fit.predict(new)
    assert list(probability.columns) == levels and probability.index.equals(new.index)
    assert (probability.iloc[0][["none", "unused"]] == 0).all()
    assert_allclose(fit.predict(new, "cdf"), probability.cumsum(axis=1))
    assert_allclose(fit.predict(new, "hazard"), probability / probability.iloc[:, ::-1].cumsum(axis=1).iloc[:, ::-1])
    assert fit.predict(new, "class").iloc[[0, 2]].tolist() == ["low", "top"]
    assert fit.predict(new, "quantile", [0.001, 0.999]).iloc[0].tolist() == ["low", "top"]
    assert fit.loglike({"x": [0], "grade": ["unused"]}) == -np.inf
    with pytest.raises(pt.PyontramError, match="no mean"):
        fit.predict(new, "mean")


@pytest.mark.parametrize(
    ("kind", "words"), [("class", "ordinal"), ("proba", "discrete"), ("quantile", "at="), ("surviver", "survivor")]
)
def test_types_without_meaning(kind, words, data):
    with pytest.raises(pt.PyontramError, match=words):
        pt.Colr("value ~ x", data).fit().predict(data, kind)


def test_survival_starts_at_one_but_a_tobit_keeps_its_mass_at_zero(data):
    assert (pt.Coxph("Surv(time, event) ~ x", data).fit().predict(data, "survivor", [0]) == 1).all(axis=None)
    data["cut"] = (data["value"] - 2.5).clip(lower=0)
    tobit = pt.Lm('Surv(cut, cut > 0, type="left") ~ 1', data).fit()
    assert tobit.predict(data[:1], "cdf", [0]).iloc[0, 0] == pytest.approx((data["cut"] == 0).mean(), abs=0.05)


@pytest.mark.parametrize(("model", "sign"), [(pt.Polr, -1), (pt.Colr, 1)])
def test_offset_is_a_shift_with_coefficient_one(model, sign, data):
    plain, shifted = (model(f"y ~ x{more}", data).fit() for more in ("", " + offset(x)"))
    assert_allclose(shifted.params + 1, plain.params, rtol=1e-6)
    moved = plain.predict({"x": [0, 1]}, "trafo", [1]).diff().iloc[1, 0]
    assert moved == pytest.approx(sign * plain.params["x"])


@pytest.mark.parametrize(
    ("dist", "sigma"), [("loglogistic", 0.95), ("loglogistic", 1.3), ("lognormal", 3), ("weibull", 3)]
)
def test_means_with_heavy_tails(dist, sigma, data):
    fit = pt.Survreg("value ~ 1", data, dist=dist, scale=sigma).fit()
    factors = {"loglogistic": 1 / np.sinc(sigma) if sigma < 1 else np.inf, "lognormal": np.exp(sigma**2 / 2)}
    expected = np.exp(fit.location_scale()["estimate"].item()) * factors.get(dist, gamma(1 + sigma))
    assert fit.predict(data[:1], "mean").item() == pytest.approx(expected, rel=1e-6)
