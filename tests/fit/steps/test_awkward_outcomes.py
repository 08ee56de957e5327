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
