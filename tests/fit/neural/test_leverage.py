"""The correction against a learner whose answer is known: the posterior mean of a group's effect."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pyontram.fit.neural.leverage import Leverage, outcome_leverage, unshrink


def bayes_learner(beta, pull, other, seed, rows=200_000):
    """Return x, y and the outputs (η, m) of a learner that knows a row's u but for a normal error.

    Here x = u + ε and y = β·x + pull·u + v + noise, with an independent v whose unlearnt part has
    the variance ``other``. Trained on a row, the learner updates u and v by that row's x and y, exactly.
    """
    rng = np.random.default_rng(seed)
    prior = np.diag([0.3, other])
    known, unlearnt = rng.normal(size=(rows, 2)), rng.normal(size=(rows, 2)) @ np.sqrt(prior)
    loadings = np.array([[1, 0], [pull, 1]])
    residuals = unlearnt @ loadings.T + rng.normal(size=(rows, 2))
    x, rest = (known @ loadings.T + residuals).T
    gain = prior @ loadings.T @ np.linalg.inv(loadings @ prior @ loadings.T + np.eye(2))
    return x, beta * x + rest, (known @ loadings.T)[:, ::-1], ((known + residuals @ gain.T) @ loadings.T)[:, ::-1]


def normal_fit(x, y, held_out):
    """Return least squares on the scale of h, its covariance, the scores and the residual SD."""
    design = np.column_stack([x, held_out])
    values = np.linalg.lstsq(design, y, rcond=None)[0]
    sigma = (y - design @ values).std()
    return values / sigma, np.linalg.inv(design.T @ design), (y - design @ values) / sigma, sigma


@pytest.mark.parametrize(("beta", "pull", "other"), [(0.7, 1.5, 0.0), (0.0, -1.0, 0.5), (-1.0, 0.0, 0.5)])
def test_the_confounding_that_a_bayes_learner_leaves_is_removed(beta, pull, other):
    x, y, held_out, trained_on = bayes_learner(beta, pull, other, seed=0)
    values, covariance, scores, sigma = normal_fit(x, y, held_out)
    leverage = Leverage.measure(x[:, None], scores, held_out, trained_on - held_out)
    assert sigma * values[0] == pytest.approx(beta + pull * 0.3 / 1.3, abs=0.01)
    assert sigma * leverage.correct(values, covariance)[0] == pytest.approx(beta, abs=0.01)


def test_the_outcomes_leverage_is_the_unlearnt_share_of_its_variance():
    x, y, held_out, trained_on = bayes_learner(1.0, 0.0, 0.5, seed=1)
    values, covariance, scores, _ = normal_fit(x, y, held_out)
    leverage = outcome_leverage(x[:, None], scores, held_out, (trained_on - held_out) @ values[1:])
    assert leverage == pytest.approx(0.5 / 1.5, abs=0.01)
    estimate, variance = unshrink(values[:1], covariance[:1, :1], np.array([leverage]))
    assert values[0] < 0.85 and abs(estimate[0] - 1) < np.sqrt(variance[0, 0])


def test_a_memorised_column_gets_a_wide_interval_and_leaves_the_other_alone():
    rng, fits = np.random.default_rng(0), []
    held_out, residuals = rng.normal(size=(2, 20_000, 2))
    scores, values = rng.normal(size=20_000), np.array([1, 1, 0.5, 0.5])
    for own in (0.1, 0.5, 0.76, 0.96, 3):
        moved = held_out + residuals * [0.3, own]
        leverage = Leverage.measure(held_out + residuals, scores, held_out, moved - held_out)
        estimate, covariance = leverage.correct(values, 1e-4 * np.eye(4))
        fits.append([estimate[0], *np.sqrt(np.diag(covariance))])
    estimates, first, second = np.transpose(fits)
    assert_allclose(estimates, 1 - 0.5 * 0.3 / 0.7, atol=0.03)
    assert_allclose(first, first[0], atol=0.05)
    assert second[0] < second[1] < 5 < second[2:].min()
