import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.datasets import engel

import pyontram as pt


@pytest.mark.parametrize(("model", "response"), [(pt.Colr, "{}"), (pt.BoxCox, "Surv({}, seen)"), (pt.Coxph, "{}")])
def test_values_that_differ_by_rounding_are_one_step(model, response):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.normal(size=400), "before": rng.normal(7, 1, 400).round(1)})
    data["change"] = (data["before"] + rng.normal(0.1 * data["x"], 0.12)).round(1) - data["before"]
    data = data.assign(clean=data["change"].round(1), seen=rng.random(400) < 0.8)
    raw, clean = (model(f"{response.format(y)} ~ x", data, baseline="steps").fit() for y in ("change", "clean"))
    assert data["change"].nunique() > data["clean"].nunique()
    assert_allclose([*raw.params, raw.llf, raw.loglike()], [*clean.params, clean.llf, clean.loglike()])
    at = np.unique(data["clean"])
    assert_allclose(*(fit.predict(data[:2], type="cdf", at=at) for fit in (raw, clean)))


@pytest.mark.parametrize("visits", [2, 6])
def test_a_few_fixed_visits_get_steps(visits):
    rng = np.random.default_rng(0)
    x, gap = rng.integers(0, 2, 600), 24 / visits
    lo = np.minimum(10 * rng.exponential(size=600) / np.exp(0.8 * x) // gap, visits) * gap
    data = pd.DataFrame({"x": x, "lo": lo, "hi": np.where(lo < 24, lo + gap, np.nan)})
    assert "distinct ends" in pt.Coxph('Surv(lo, hi, type="interval2") ~ x', data).fit().fitted.choice


def test_the_summary_says_when_a_kept_smooth_h_differs_from_steps():
    data = engel.load_pandas().data
    default, steps = (pt.BoxCox("foodexp ~ income", data, baseline=kind).fit() for kind in ("auto", "steps"))
    gap = abs(default.params - steps.params).iloc[0] / steps.bse.iloc[0]
    assert f"moves a coefficient by about {gap:.2g} standard errors" in default.fitted.choice


def test_a_far_row_between_two_finite_steps_is_no_separation():
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=60), [60, 140])
    assert pt.Colr("y ~ x", {"x": x, "y": x + rng.logistic(size=62)}, baseline="steps").fit().converged


@pytest.mark.parametrize(
    ("response", "seen"),
    [("Truncated(y, left=0.05)", "y > 0"), ("Truncated(y, right=0.25)", "y < 0.25"), ("Surv(a, z, e)", "z > a")],
)
def test_truncation_of_every_row_is_not_ignored(response, seen):
    rng = np.random.default_rng(0)
    x = rng.normal(size=3000)
    z = x + rng.normal(size=3000)
    data = pd.DataFrame({"x": x, "z": z, "y": z.round(1), "a": rng.uniform(size=3000), "e": 1}).query(seen)
    fit = pt.BoxCox(f"{response} ~ x", data).fit()
    assert abs(fit.params["x"] - 1) < 2 * fit.bse["x"] < 0.4
    with pytest.raises(pt.PyontramError, match="are truncated"):
        pt.BoxCox(f"{response} ~ x", data, baseline="steps")


def test_shared_steps_follow_a_long_tail():
    rng = np.random.default_rng(5)
    data = pd.DataFrame({"x": rng.normal(size=3000), "a": rng.uniform(size=3000)})
    data["y"] = np.maximum(np.exp(0.9 * (data["x"] + rng.logistic(size=3000))) - 1, 0)
    fit, at = pt.Colr("y | a ~ x", data).fit(), [20, 50, 200]
    observed = [(data["y"] > value).mean() for value in at]
    assert_allclose(fit.predict(data, type="survivor", at=at).mean(), observed, atol=0.012)
    truth = np.exp(0.9 * (2 + np.log(9))) - 1
    assert fit.predict({"x": [2], "a": [0.5]}, type="quantile", at=[0.9]).iloc[0, 0] == pytest.approx(truth, rel=0.4)


def test_a_shared_step_that_is_empty_in_a_stratum_is_scored_by_the_next():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.normal(size=400), "a": np.arange(400) % 3, "y": rng.integers(0, 5, 400)})
    fit = pt.Colr("y | a ~ x", data.query("y != 2 or a == 0"), baseline="steps").fit()
    assert fit.fitted.encoder.groups is None
    new = pd.DataFrame({"x": 0.0, "a": 2, "y": [2, 3]})
    assert_allclose(fit.loglikeobs(new), np.log(np.diff(fit.predict(new, type="cdf", at=[1, 3]))[:, 0]))


def test_the_likelihood_beside_a_network_is_scored_in_the_same_way():
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.normal(size=400), "z": rng.normal(size=400), "g": rng.choice(list("ab"), 400)})
    data["t"], data["e"] = np.round(rng.exponential(size=400) * 5 / np.exp(0.5 * data["x"])), rng.random(400) < 0.7
    fit = pt.Coxph("Surv(t, e) | g ~ x + cs(z)", data).fit(seed=0, epochs=3, ensemble=2, progress=False)
    assert np.isfinite(fit.llf)
    assert fit.llf == pytest.approx(fit.loglike())
