"""The rule behind baseline="auto", and the options that overrule it."""

import numpy as np
import pytest

import pyontram as pt
from pyontram.results import refits_of
from validation import baselines


@pytest.mark.parametrize(
    ("model", "response", "reason"),
    [
        (pt.Colr, "np.maximum(value, 2.5)", "tied at 2.5"),
        (pt.BoxCox, "I(value ** 9)", "smooth"),
        (pt.Lehmann, "I(value + 1e6 * (id == 0))", "far out"),
        (pt.Coxph, "Surv(time / 2, time, event)", "entry times"),
        (pt.Colr, "Surv(time / 2 * (x > 0), time, event)", "entry times"),
        (pt.Coxph, "Surv(time, event) | s", "each stratum"),
    ],
)
def test_steps_are_taken_and_the_summary_says_why(model, response, reason, data):
    fit = model(f"{response} ~ x", data).fit()
    assert fit.params.equals(model(f"{response} ~ x", data, baseline="steps").fit().params)
    assert reason in fit.fitted.choice and 'baseline="smooth" gives tram' in str(fit.summary())
    for kind in ("density", "hazard"):
        with pytest.raises(pt.PyontramError, match='baseline="smooth"'):
            fit.predict(data, kind, [3])


@pytest.mark.parametrize(
    ("model", "response"),
    [(pt.Colr, "value | s"), (pt.Coxph, "Surv(time, event)"), (pt.Coxph, "Surv(time, event) | z")],
)
def test_plain_outcomes_stay_smooth(model, response, data):
    fit = model(f"{response} ~ x", data).fit()
    assert fit.llf == model(f"{response} ~ x", data, baseline="smooth").fit().llf
    assert "h is smooth because" in str(fit.summary())


@pytest.mark.parametrize("option", [{"order": 6}, {"extrapolate": False}, {"log_first": False}, {"prob": (0.1, 0.9)}])
def test_an_option_of_the_smooth_h_asks_for_it(option, data):
    assert pt.Coxph("Surv(time, event) | s ~ x", data, **option).fit().fitted.likelihood == "density"
    for other in ({"baseline": "steps"}, {"ties": "efron"}):
        with pytest.raises(pt.PyontramError, match="Leave one out"):
            pt.Coxph("Surv(time, event) ~ x", data, **option, **other)


def test_strong_predictors_show_detail_that_the_outcome_alone_does_not():
    case = baselines.draw(96, most_rows=3_000)
    assert case.model("y ~ 1", case.data).fit().fitted.likelihood == "density"
    fit, smooth = case.fit(), case.fit(baseline="smooth")
    assert "a coefficient is off" in fit.fitted.choice and ((fit.params - smooth.params) / fit.bse).abs().max() > 3


def test_ties_are_never_ignored(data):
    assert pt.Coxph("Surv(time, event) ~ x", data, ties="breslow").fit().fitted.likelihood == "partial"
    with pytest.raises(pt.PyontramError, match="scale terms"):
        pt.Coxph("Surv(time, event) ~ x | z", data, ties="breslow")
    with pytest.raises(pt.PyontramError, match="Coxph"):
        pt.Colr("value ~ x", data, ties="breslow")


def test_refits_keep_the_first_kind_of_h(data):
    tied = np.arange(len(data)) < 30
    model = pt.Colr("value ~ x", data.assign(value=data["value"].mask(tied, 3.0)))
    assert refits_of(model.fit()).to(model.prepared.source.take(np.flatnonzero(~tied))).likelihood == "steps"
    model = pt.Colr("value ~ x", data.assign(value=data["value"].mask(np.arange(len(data)) < 10, 3.0)))
    assert refits_of(model.fit()).to(model.prepared.source.take(np.arange(150))).likelihood == "density"


def test_the_default_agrees_with_steps_on_random_outcomes():
    results = list(filter(None, (baselines.compare(seed, most_rows=400) for seed in range(25))))
    assert sum(result["agrees"] for result in results) >= len(results) - 1 >= 20
    assert 5 <= sum(result["smooth"] for result in results) <= 20
