"""The correction against a learner whose answer is known: the posterior mean of a group's effect."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import pyontram as pt
from pyontram.fit.neural.leverage import Leverage
from tests.conftest import simulate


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
    leverage = Leverage.measure(x[:, None], scores, held_out, trained_on, np.ones(len(x)))
    assert sigma * values[0] == pytest.approx(beta + pull * 0.3 / 1.3, abs=0.01)
    assert sigma * leverage.correct(values, covariance, np.arange(1), False)[0] == pytest.approx(beta, abs=0.01)


def test_the_outcomes_leverage_is_the_unlearnt_share_of_its_variance():
    x, y, held_out, trained_on = bayes_learner(1.0, 0.0, 0.5, seed=1)
    values, covariance, scores, _ = normal_fit(x, y, held_out)
    leverage = Leverage.measure(x[:, None], scores, held_out, trained_on, np.ones(len(x)))
    assert leverage.of_outcome @ values[1:] == pytest.approx(0.5 / 1.5, abs=0.01)
    estimate, variance = leverage.correct(values, covariance, np.arange(1), True)
    assert values[0] < 0.85 and abs(estimate[0] - 1) < np.sqrt(variance[0, 0])


@given(st.integers(0, 10**6), st.floats(0, 3))
def test_weights_are_frequencies_and_the_covariance_is_one(seed, strength):
    rng = np.random.default_rng(seed)
    x, held_out, scores = rng.normal(size=(60, 2)), rng.normal(size=(60, 3)), rng.normal(size=60)
    x += held_out[:, 1:]
    trained_on = held_out + strength * (np.column_stack([scores, x]) - held_out)
    counts, values = rng.integers(1, 4, 60), rng.normal(size=5)
    parts = x, scores, held_out, trained_on
    weighted, repeated = (
        Leverage.measure(*data).correct(values, np.eye(5), np.arange(2), True)
        for data in ((*parts, counts), (*(part.repeat(counts, axis=0) for part in parts), np.ones(counts.sum())))
    )
    for found, expected in zip(weighted, repeated):
        assert_allclose(found, expected, rtol=1e-6, atol=1e-6)
    assert np.linalg.eigvalsh(weighted[1]).min() > 0


def test_a_memorised_column_gets_a_wide_interval_and_leaves_the_other_alone():
    rng, fits = np.random.default_rng(0), []
    held_out, residuals = rng.normal(size=(2, 20_000, 2))
    scores, values = rng.normal(size=20_000), np.array([1, 1, 0.5, 0.5])
    for own in (0.1, 0.5, 0.76, 0.96, 3):
        moved = held_out + residuals * [0.3, own]
        leverage = Leverage.measure(held_out + residuals, scores, held_out, moved, np.ones(20_000))
        estimate, covariance = leverage.correct(values, 1e-4 * np.eye(4), np.arange(2), False)
        fits.append([estimate[0], *np.sqrt(np.diag(covariance))])
    estimates, first, second = np.transpose(fits)
    assert_allclose(estimates, 1 - 0.5 * 0.3 / 0.7, atol=0.03)
    assert_allclose(first, first[0], atol=0.05)
    assert second[0] < second[1] < 5 < second[2:].min()


def test_the_origin_of_a_scale_term_does_not_matter():
    data = simulate(500).assign(x=lambda d: d["x"] + d["z"], age=lambda d: d["y"] % 3 / 4 + d["w"])
    fits = (
        pt.Polr("y ~ cs(z) + x | age", frame, scale_shift=True).fit(seed=0, progress=False, epochs=15)
        for frame in (data, data.assign(age=data["age"] + 20))
    )
    near, far = fits
    assert abs(near.params.iloc[1]) > 0.1
    assert far.params["x"] * np.exp(10 * far.params.iloc[1]) == pytest.approx(near.params["x"], rel=1e-3)


def test_the_scale_of_the_weights_does_not_move_a_clustered_fit():
    data = simulate(500).assign(x=lambda d: d["x"] + d["z"])
    ones, tiny = (
        pt.Polr("y ~ cs(z) + x", data, weights=np.full(500, weight), cluster="id").fit(
            seed=0, progress=False, epochs=15
        )
        for weight in (1, 1e-3)
    )
    assert_allclose([tiny.params, tiny.bse], [ones.params, ones.bse], rtol=1e-4)


def test_units_and_origin_of_a_column_do_not_matter():
    data = simulate(500).assign(x=lambda d: d["x"] + d["z"])
    first, second = (
        pt.Polr("y | s ~ cs(z) + x + g", frame).fit(seed=0, progress=False, epochs=15)
        for frame in (data, data.assign(x=data["x"] * 1e6 + 2e7))
    )
    units = np.where(first.params.index == "x", 1e6, 1)
    assert_allclose([second.params * units, second.bse * units], [first.params, first.bse], rtol=1e-3)


def test_a_column_that_the_input_determines_gets_an_interval_that_says_so():
    data = simulate(1000).assign(echo=lambda d: np.sin(3 * d["z"]))
    fit = pt.Polr("y ~ cs(z) + echo + x", data).fit(seed=0, progress=False)
    assert fit.bse["echo"] > 1 and fit.bse["x"] < 0.1


def test_a_separated_column_leaves_the_others_their_intervals():
    data = simulate(500)
    data["top"] = (data["y"] == 3) & (data["x"] > 1.4)
    with pytest.warns(pt.PyontramWarning, match="top"):
        fit = pt.Polr("y ~ cs(z) + x + top", data).fit(seed=0, progress=False, epochs=15)
    assert fit.bse.isna().tolist() == [False, True] and abs(fit.params["x"] - 1) < 3 * fit.bse["x"] < 0.5


def test_only_a_single_member_is_said_to_be_uncorrected(data):
    for members in (1, 2):
        fit = pt.Polr("y ~ cs(z) + x", data).fit(seed=0, progress=False, epochs=8, ensemble=members)
        assert ("with one member" in " ".join(str(fit.summary()).split())) == (members == 1)
        assert fit.bse.notna().all()
