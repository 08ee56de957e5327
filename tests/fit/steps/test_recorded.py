"""Steps against survival::coxph and rms::orm, whose answers record.R wrote down."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyontram as pt

HERE = Path(__file__).parent
RECORDED = json.loads((HERE / "recorded.json").read_text(encoding="utf-8"))
DATA = pd.read_csv(HERE / "simulated.csv")
COX = {
    "efron": ("Surv(time, event) ~ x + g", {}),
    "breslow": ("Surv(time, event) ~ x + g", {"ties": "breslow"}),
    "strata_entry": ("Surv(entry, time, event) | s ~ x + g", {}),
    "offset": ("Surv(time, event) ~ x + g + offset(o)", {}),
    "clusters": ("Surv(entry, time, event) | s ~ x + g", {"cluster": "id"}),
    "sampling": ("Surv(entry, time, event) ~ x + g", {"weights": "w"}),
    "counts_breslow": ("Surv(time, event) ~ x + g", {"weights": "count", "ties": "breslow"}),
    "counts_efron": ("Surv(time, event) ~ x + g", {"weights": "count"}),
}
ORM = {
    "logit": (pt.Colr, "y"),
    "probit": (pt.BoxCox, "y"),
    "right": (pt.Colr, "Surv(time, event)"),
    "left": (pt.Colr, "Surv(np.maximum(y, limit), y > limit, type='left')"),
}


def cox(name):
    formula, options = COX[name]
    return pt.Coxph(formula, DATA, baseline="steps", **options).fit()


@pytest.mark.parametrize("name", COX)
def test_partial_likelihood_equals_coxph(name):
    fit, theirs = cox(name), RECORDED[name]
    df = fit.fitted.uncertainty.df
    without_correction = 1 / np.sqrt(1 + 1 / df)
    assert_allclose([fit.params, fit.bse * without_correction], [theirs["coef"], theirs["se"]], rtol=1e-6)
    assert fit.llf == pytest.approx(theirs["loglik"], abs=1e-6)


@pytest.mark.parametrize("name", ["efron", "breslow", "strata_entry"])
def test_curves_and_residuals_equal_coxph(name):
    fit, theirs = cox(name), RECORDED[name]
    limits = ["estimate", "lower", "upper"]
    assert_allclose(fit.predict_interval(DATA[:1], "survivor", [0, 3, 9])[limits], theirs["survivor"], atol=1e-6)
    median = [np.inf if value == "NA" else value for value in theirs["median"]]
    assert fit.predict_interval(DATA[:1], "quantile", [0.5])[limits].iloc[0].tolist() == median
    for kind in ("martingale", "coefficient_score", "dfbeta"):
        assert_allclose(fit.residuals(type=kind), theirs[kind], atol=1e-6)
    assert_allclose(fit.residuals(), -np.array(theirs["martingale"]), atol=1e-6)
    for kind in ("schoenfeld", "scaled_schoenfeld"):  # R lists the events by time
        assert_allclose(np.sort(fit.residuals(type=kind).dropna(), axis=0), np.sort(theirs[kind], axis=0), atol=1e-6)


@pytest.mark.parametrize("name", ORM)
def test_full_likelihood_equals_orm(name):
    (model, response), theirs = ORM[name], RECORDED[name]
    fit = model(f"{response} ~ x + g", DATA, baseline="steps").fit()
    assert_allclose([-model.preset.sign * fit.params, fit.bse], [theirs["coef"], theirs["se"]], rtol=1e-5)
    assert fit.llf == pytest.approx(theirs["loglik"], abs=1e-5)
    assert fit.loglike() == pytest.approx(fit.llf)
