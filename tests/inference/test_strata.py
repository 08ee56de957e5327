"""Strata with steps of their own, in scores, comparisons and the bootstrap."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyontram as pt
from tests.conftest import simulate


def test_strata_of_noise_do_not_improve_the_score(data):
    new = simulate(seed=1)
    plain, noisy = (
        pt.Coxph(f"Surv(time, event) {strata} ~ x", data, baseline="steps").fit().score(new, 0).loc["nll", "estimate"]
        for strata in ("", "| s")
    )
    assert plain - 0.02 < noisy < plain + 0.2


def test_pooled_steps_have_probabilities_that_sum_to_one(data):
    fit = pt.Colr("value | g ~ x", data[:40], baseline="steps").fit()
    for level in "abc":
        rows = data[:40].assign(x=0.3, g=level)
        scores = [fit.score(rows[at : at + 1], 0).loc["nll", "estimate"] for at in range(40)]
        assert np.exp(-np.array(scores)).sum() == pytest.approx(1)


def test_strata_with_the_same_steps_are_scored_as_they_are(data):
    fit = pt.Colr("y | s ~ x", data, baseline="steps").fit()
    assert_allclose(fit.score(data, 0).loc["nll", "estimate"], -fit.llf / len(data))


def test_other_rules_for_ties_are_not_sent_to_the_aic(data):
    fits = [pt.Coxph(f"Surv(time, event) ~ {x}", data, ties=t).fit() for x, t in [("x", "efron"), ("x + z", "breslow")]]
    with pytest.raises(pt.PyontramError, match="cannot be compared"):
        pt.anova(*fits)
    assert "cannot be compared" in str(pt.table(fits))


@pytest.mark.parametrize("cluster", [None, "pair"])
def test_the_bootstrap_keeps_matched_pairs_whole(cluster):
    rng = np.random.default_rng(0)
    x = np.tile([0, 1], 200)
    pairs = pd.DataFrame({"x": x, "pair": np.arange(400) // 2, "t": rng.exponential(np.exp(-x / 2)), "e": 1})
    fit = pt.Coxph("Surv(t, e) ~ x + strata(pair)", pairs, cluster=cluster).fit()
    draws = fit.bootstrap(100).draws["x"]
    # Each draw is the logit of a share of the 200 pairs.
    wins = 200 / (1 + np.exp(-draws))
    assert_allclose(wins, wins.round(), atol=1e-4)
    assert draws.std() == pytest.approx(fit.bse["x"], rel=0.2)


def test_separation_is_named_as_the_cause_of_missing_limits(data):
    with pytest.warns(pt.PyontramWarning, match="Separation"):
        fit = pt.Coxph("Surv(time, event) ~ x + lost", data.assign(lost=~data["event"]), baseline="steps").fit()
    with pytest.raises(pt.PyontramError, match="no standard error, so nor"):
        fit.predict_interval({"x": [0], "lost": [False]}, "survivor", [3])
