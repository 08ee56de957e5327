"""What censoring leaves undetermined under a step h is never reported as certain."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import lognorm

import pyontram as pt
from pyontram import limits

FIRST = {"x": [0]}


@pytest.fixture(scope="module")
def limited():
    """Simulated log-normal values, rounded, with a detection limit at 2."""
    rng = np.random.default_rng(0)
    x = rng.integers(0, 2, 600)
    y = np.exp(rng.normal(1 + x / 2))
    data = pd.DataFrame({"x": x, "y": np.maximum(y, 2).round(), "seen": y > 2})
    return pt.BoxCox('Surv(y, seen, type="left") ~ x', data, baseline="steps").fit()


def visits(strata=""):
    """Simulated exponential times of mean 11, seen every 8 months or, in stratum b, every 6."""
    rng = np.random.default_rng(1)
    data = pd.DataFrame({"x": rng.integers(0, 2, 500), "s": rng.choice(["a", "b"], 500)})
    gap = np.where((data["s"] == "b") & bool(strata), 6, 8)
    lower = np.minimum(np.floor(rng.exponential(11, 500) / gap) * gap, 24)
    data = data.assign(lo=lower, hi=np.where(lower < 24, lower + gap, np.nan))
    return pt.Coxph(f'Surv(lo, hi, type="interval2") {strata} ~ x', data, baseline="steps").fit()


def test_limits_below_a_detection_limit_hold_the_truth(limited, tmp_path):
    truth = lognorm(1, scale=np.e)
    limited.save(tmp_path / "fit")
    for fit in (limited, pt.load(tmp_path / "fit")):
        below, at_limit = fit.predict_interval(FIRST, "cdf", [1.9, 2]).itertuples()
        assert below.lower == 0 < truth.cdf(1.9) < below.upper == at_limit.upper and below.se > at_limit.se
        (quartile,) = fit.predict_interval(FIRST, "quantile", [0.25]).itertuples()
        assert quartile.lower < truth.ppf(0.25) < quartile.upper


@pytest.mark.parametrize("simultaneous", [False, True])
def test_limits_between_visits_span_the_step_of_each_stratum(simultaneous):
    new = {"x": [0, 0], "s": ["a", "b"]}
    table = visits("| s").predict_interval(new, "survivor", [3, 6, 7, 8, 12], simultaneous=simultaneous)
    assert_allclose(table.loc[0, "lower"][[3, 6, 7]], table.loc[(0, 8), "lower"])
    assert_allclose(table.loc[1, "lower"][[3, 7]], table.loc[1, "lower"][[6, 12]])
    assert (table.xs(3, level="at")["lower"] < np.exp(-3 / 11)).all() and (table.xs(3, level="at")["upper"] == 1).all()


def test_limits_of_a_quantile_span_their_groups_of_values(monkeypatch):
    monkeypatch.setattr(limits, "STEPS", 12)
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"x": rng.integers(0, 2, 5000), "y": rng.logistic(size=5000)})
    fit = pt.Colr("y ~ x", data, baseline="steps").fit()
    p = np.linspace(0.2, 0.8, 7)
    table, truth = fit.predict_interval(FIRST, "quantile", p), np.log(p / (1 - p))
    assert fit.fitted.steps.grouped and ((table["lower"] < truth) & (truth < table["upper"])).all()


def test_point_predictions_warn_only_between_visits():
    fit = visits()
    for kind, at in [("survivor", [3]), ("quantile", [0.5]), ("mean", [12])]:
        with pytest.warns(pt.PyontramWarning, match="Censoring hides"):
            fit.predict(FIRST, kind, at)
    with pytest.warns(pt.PyontramWarning, match="Censoring hides"):
        fit.marginal_effects(type="cdf", at=[3])
    assert fit.predict(FIRST, "survivor", [0]).iloc[0, 0] == 1
    assert fit.predict(FIRST, "survivor", [8]).iloc[0, 0] == pytest.approx(np.exp(-8 / 11), abs=0.06)
    assert fit.predict_interval(FIRST, "quantile", [0.4])["lower"].item() == 0


@pytest.mark.parametrize("baseline", ["steps", "smooth"])
def test_a_mean_capped_after_the_follow_up_warns(baseline, data):
    short = data.assign(event=data["event"] & (data["time"] < 3), time=data["time"].clip(upper=3))
    fit = pt.Coxph("Surv(time, event) ~ x", short, baseline=baseline).fit()
    assert 2 < fit.predict(FIRST, "mean", [3]).iloc[0, 0] < 3
    with pytest.warns(pt.PyontramWarning, match="after 3"):
        fit.predict(FIRST, "mean", [100])


def test_a_curve_ends_with_the_follow_up_of_its_stratum(data):
    end = np.where(data["s"] == "u", 2.5, 4)
    short = data.assign(event=data["event"] & (data["time"] < end), time=np.minimum(data["time"], end))
    fit = pt.Coxph("Surv(time, event) | s ~ x", short, baseline="steps").fit()
    lines = fit.plot.curves({"x": [0, 0], "s": ["u", "v"]}, "survivor").lines
    assert [line.get_xdata().max() for line in lines] == [2.5, 4]
    plt.close("all")
