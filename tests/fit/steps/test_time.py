"""Time starts at 0, and the data say nothing past the follow-up."""

import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyontram as pt
from pyontram.results import refits_of

KINDS = ["smooth", "steps"]


@pytest.fixture
def times():
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    life = rng.exponential(10, 300) * np.exp(-x / 2)
    return pd.DataFrame({"x": x, "life": life, "time": np.minimum(life, 8), "event": life <= 8})


@pytest.mark.parametrize("baseline", KINDS)
def test_nothing_lies_before_time_zero(baseline, times):
    times.loc[:19, ["time", "event"]] = 0, False
    fit = pt.Coxph("Surv(time, event) ~ x", times, baseline=baseline).fit()
    assert (fit.predict(times, "survivor", [-1, 0]) == 1).all(axis=None)
    assert fit.simulate(times, 20, seed=0).min(axis=None) >= 0
    assert_allclose(fit.predict(times[:3], "mean", [0]), 0)
    for kind, at in (("quantile", [1e-6, 0.01]), ("mean", [0.01])):
        assert (fit.predict_interval(times[:3], kind, at)[["estimate", "lower"]] >= 0).all(axis=None)
    grid = np.linspace(0, 6, 6001)
    area = np.trapezoid(fit.predict(times[:3], "survivor", grid), grid)
    assert_allclose(fit.predict(times[:3], "mean", [6])[6], area, atol=1e-3)


def test_events_at_zero_lower_a_step_curve(times):
    times.loc[:29, ["time", "event"]] = 0, True
    assert_allclose(pt.Colr("Surv(time, event) ~ 1", times).fit().predict(times[:1], "survivor", [0]), 0.9)


def test_rows_that_are_left_censored_at_zero_lie_below_it(times):
    fit = pt.Lm("Surv(np.maximum(x, 0), x > 0, type='left') ~ 1", times).fit()
    assert fit.predict(times[:1], "cdf", [0]).iloc[0, 0] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("baseline", KINDS)
def test_an_interval_or_an_entry_from_zero_is_open(baseline, times):
    times = times.assign(lo=times["life"] // 4 * 4, hi=times["life"] // 4 * 4 + 4, zero=0)
    pairs = [
        ("Surv(lo, hi, type='interval2')", "Surv(open, hi, type='interval2')"),
        ("Surv(zero, time, event)", "Surv(time, event)"),
    ]
    times["open"] = times["lo"].where(times["lo"] > 0)
    for pair in pairs:
        assert_allclose(*(pt.Colr(f"{response} ~ x", times, baseline=baseline).fit().llf for response in pair))


@pytest.mark.parametrize("baseline", KINDS)
def test_a_quantile_past_the_follow_up_is_infinite(baseline, times):
    fit, new = pt.Coxph("Surv(time, event) ~ x", times, baseline=baseline).fit(), {"x": [0]}
    reached = fit.predict(new, "cdf", [8]).iloc[0, 0]
    before, after = fit.predict_interval(new, "quantile", [reached - 0.01, reached + 0.01]).itertuples()
    assert before.estimate <= 8 and after.lower <= 8 and after.estimate == after.upper == before.upper == np.inf
    assert fit.predict(new, "quantile", [reached + 0.01]).iloc[0, 0] == np.inf
    with pytest.raises(pt.PyontramError, match="do not determine a mean"):
        fit.predict(new, "mean", [np.inf])


def test_survreg_extrapolates_and_has_the_hazard_at_zero(times):
    fit, new = pt.Survreg("Surv(time, event) ~ 1", times, dist="exponential").fit(), times[:1]
    rate = times["event"].sum() / times["time"].sum()
    found = [
        fit.predict(new, kind, [at]).iloc[0, 0] for kind, at in (("quantile", 0.99), ("mean", np.inf), ("hazard", 0))
    ]
    assert_allclose(found, [np.log(100) / rate, 1 / rate, rate], rtol=1e-6)
    for scale, hazard in ((2, np.inf), (0.5, 0)):
        assert (
            pt.Survreg("Surv(time, event) ~ 1", times, scale=scale).fit().predict(new, "hazard", [0]).iloc[0, 0]
            == hazard
        )


def test_a_smooth_hazard_at_zero_is_its_limit(times):
    hazards = pt.Coxph("Surv(time, event) ~ x", times, baseline="smooth").fit().predict(times[:3], "hazard", [0, 1e-9])
    assert_allclose(hazards[0], hazards[1e-9], rtol=1e-6)


@pytest.mark.filterwarnings("ignore::pyontram.PyontramWarning")
@pytest.mark.parametrize(
    "options", [{"baseline": "steps"}, {"support": (1, 30), "order": 8}, {"log_first": True, "order": 1}]
)
@pytest.mark.parametrize("model", [pt.Colr, pt.Coxph])
def test_an_uncensored_outcome_stays_finite(model, options, times):
    times["y"] = times["life"] ** 3 if "log_first" in options else np.minimum(times["life"], 20)
    fit = model("y ~ x", times, **options).fit()
    values = fit.predict(times, "quantile", [1e-9, 1 - 1e-9]), fit.simulate(times, 5), fit.predict(times[:20], "mean")
    assert all(np.isfinite(part.to_numpy()).all() for part in values)


@pytest.mark.parametrize(
    "at",
    [
        pd.Timedelta(days=3),
        [1, datetime.timedelta(3)],
        np.array([3], "timedelta64[ns]"),
        pd.to_datetime(["2020-01-01"]),
        [datetime.date(2020, 1, 1)],
    ],
)
def test_a_duration_or_a_date_is_no_time(at, times):
    with pytest.raises(pt.PyontramError, match="at= must hold numbers"):
        pt.Survreg("Surv(time, event) ~ x", times).fit().predict(times, "survivor", at)


def entering_late(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=300)
    time = np.exp((rng.logistic(size=300) + 1.5 * x) / 2)
    rows = pd.DataFrame({"x": x, "time": time, "entry": time * rng.random(300), "event": 1})
    return pt.Colr("Surv(entry, time, event) ~ x", rows, log_first=True)


def test_the_highest_peak_is_kept_and_a_rival_is_named():
    with pytest.warns(pt.PyontramWarning, match="several peaks"):
        fit = entering_late(9).fit()
    refit, found = refits_of(fit).solve()
    rival = found.rival
    assert (
        rival.evaluation.value < fit.llf - 0.01 and abs(refit.parameters(rival.point).beta[0] - fit.params["x"]) > 0.05
    )
    assert refit.newton.maximise(refit.evaluate, rival.point).evaluation.value == pytest.approx(rival.evaluation.value)
