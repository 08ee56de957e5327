import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import linprog, minimize

import pyontram as pt
from pyontram import limits
from pyontram.fit.classical import chunks, fitter, problem, start
from pyontram.formula import design
from pyontram.optimize import newton
from pyontram.results import refits_of
from tests.conftest import simulate
from validation import cases

SMOOTH = [pt.Colr, pt.Coxph, pt.BoxCox, pt.Lehmann, pt.Lm, pt.Survreg]


def same(fit, other, rtol=1e-7):
    assert_allclose([fit.params, fit.bse], [other.params, other.bse], rtol=rtol, atol=1e-10)
    assert_allclose(fit.llf, other.llf, rtol=1e-10)


@pytest.mark.filterwarnings("ignore::pyontram.errors.PyontramWarning")
@given(st.integers(0, 10**6))
def test_random_models_have_true_derivatives_and_reach_a_maximum(seed):
    case, data = cases.random_case(seed)
    fit = cases.fit(case, data)
    solved, found = refits_of(fit).solve()
    assert found.converged
    assert_allclose(fit.loglike(), fit.llf, rtol=1e-10)
    # Between the start and the maximum no constraint is tight, so every direction is feasible.
    point = 0.7 * found.point + 0.3 * solved.layout.padded(solved.null()[0])
    step = np.random.default_rng(seed).normal(size=len(point)) * 1e-6
    centre, ahead, behind = (solved.evaluate(point + k * step) for k in (0, 1, -1))
    assert_allclose(centre.gradient @ step, (ahead.value - behind.value) / 2, rtol=1e-4, atol=1e-10)
    assert_allclose(centre.information @ step, (behind.gradient - ahead.gradient) / 2, rtol=1e-4, atol=1e-9)
    assert centre.value <= fit.llf + 1e-9


def test_constrained_maximum_equals_a_general_optimiser(data):
    solved, found = refits_of(pt.Colr("value ~ x", data, order=14, support=(1, 6)).fit()).solve()
    assert (np.abs(solved.newton.constraints @ found.point) < 1e-10).any()

    def loss(point):
        evaluation = solved.evaluate(point)
        return -evaluation.value, -evaluation.gradient

    bounds = [(None, None), *[(1e-12, None)] * 14, (None, None)]
    other = minimize(loss, np.r_[-4, [0.5] * 14, 0], jac=True, bounds=bounds, options={"ftol": 1e-15, "gtol": 1e-9})
    assert 0 <= found.evaluation.value + other.fun + 1e-9 < 1e-6


def test_two_levels_are_logistic_regression(data):
    fit = pt.Polr("event ~ x + z", data).fit()
    expected = sm.Logit(data["event"], sm.add_constant(data[["x", "z"]])).fit(disp=0, cov_type="HC0")
    assert_allclose([-fit.baseline.iloc[0], *fit.params], expected.params)
    assert_allclose(fit.robust().bse, expected.bse[1:])


@pytest.mark.parametrize("model", [pt.Polr, *SMOOTH])
def test_weights_are_copies(model, data):
    formula = ("y" if model is pt.Polr else "Surv(time, event)") + " | s ~ x + g"
    weighted, copied = (
        model(formula, data, weights="w").fit(),
        model(formula, data.loc[data.index.repeat(data["w"])]).fit(),
    )
    same(weighted, copied, 1e-6)
    assert_allclose(weighted.robust().bse, copied.robust().bse, rtol=1e-6)
    assert weighted.bic == pytest.approx(copied.bic)


@pytest.mark.parametrize("model", SMOOTH)
@pytest.mark.parametrize("unit", [1e-6, 1e9])
def test_units_do_not_matter(model, unit, data):
    plain, scaled = (
        model("value ~ x + g", data.assign(value=data["value"] * k, x=(data["x"] + 1e5) / k)).fit() for k in (1, unit)
    )
    assert_allclose([scaled.params / [unit, 1, 1], scaled.bse / [unit, 1, 1]], [plain.params, plain.bse], rtol=1e-6)
    assert_allclose(scaled.llf + len(data) * np.log(unit), plain.llf, rtol=1e-9)


@pytest.mark.parametrize("both", [False, True])
def test_scale_term_far_from_zero(both, data):
    near, far = (
        pt.Polr("y ~ x | year", data.assign(year=10 * data["z"] + k), scale_shift=both).fit() for k in (0, 2000)
    )
    assert_allclose(
        [far.llf, far.params.iloc[1], far.bse.iloc[1]], [near.llf, near.params.iloc[1], near.bse.iloc[1]], rtol=1e-6
    )


@pytest.mark.parametrize("model", [pt.Colr, pt.Coxph])
def test_heavy_ties(model, data):
    fit = model("tied ~ x", data.assign(tied=data["y"].clip(upper=2))).fit()
    assert fit.converged and fit.params["x"] / fit.bse["x"] < -3


@pytest.mark.parametrize("formula", ["y ~ x + C(k)", "y | s ~ x * C(k) | z", "value ~ x | C(k)"])
def test_sparse_columns_equal_dense_ones(formula, monkeypatch):
    data, model = simulate(4000).assign(k=lambda d: d["id"] % 41), pt.Polr if formula[0] == "y" else pt.Lm
    sparse = model(formula, data, cluster="id").fit()
    monkeypatch.setattr(design, "SPARSE_FROM", 10**6)
    same(sparse, model(formula, data, cluster="id").fit(), 1e-6)


def test_banded_thresholds_equal_dense_ones(data, monkeypatch):
    def results():
        fit = pt.Polr("value ~ x + g", data, link="probit").fit()
        return fit, fit.robust().bse, fit.conf_int(method="score")

    banded = results()
    monkeypatch.setattr(problem, "JOINT_UP_TO", 10**6)
    dense = results()
    assert banded[0].fitted.uncertainty.joint is None and dense[0].fitted.uncertainty.joint is not None
    same(banded[0], dense[0])
    assert_allclose(np.c_[banded[1:]], np.c_[dense[1:]], rtol=1e-6)


@pytest.mark.parametrize(("model", "response"), [(pt.Polr, "y"), (pt.Coxph, "Surv(time, event)")])
def test_chunks_and_pilot_sample_change_nothing(model, response, monkeypatch):
    data = simulate(30_000).assign(rare=lambda d: (d.index % 7 == 3) & (d.index < 200))
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 4_000)
    piecewise = model(f"{response} ~ x + g + rare", data).fit()
    monkeypatch.setattr(chunks, "CHUNK_ROWS", 10**6)
    monkeypatch.setattr(start, "LEAST_PILOT", 10**6)
    monkeypatch.setattr(start, "PILOT_ROWS", 10**6)
    same(piecewise, model(f"{response} ~ x + g + rare", data).fit(), 1e-6)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "cauchit"])
@given(st.integers(0, 10**6))
def test_separation_is_found_exactly_when_a_linear_programme_finds_it(link, seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"a": rng.integers(0, 4, 16), "b": np.arange(16) % 4 == 0})
    data["y"] = pd.qcut(2 * data["a"] + 3 * data["b"] + rng.logistic(size=16), 3, labels=False)
    x, cuts = data[["a", "b"]].to_numpy(float), np.eye(3)[:, :2]
    gains = np.vstack([np.c_[cuts[data["y"]], -x][data["y"] < 2], np.c_[-cuts[data["y"] - 1], x][data["y"] > 0]])
    separable = -linprog(-gains.sum(axis=0), -gains, np.zeros(len(gains)), bounds=(-1, 1)).fun > 1e-7
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = pt.Polr("y ~ a + b", data, link=link).fit()
    assert any("Separation" in str(w.message) for w in caught) == separable == fit.pvalues.isna().any()


def test_only_the_separated_coefficient_loses_its_p_value():
    data = simulate(50_000).assign(rare=lambda d: (d["y"] == 3) & (d.index < 20))
    with pytest.warns(pt.PyontramWarning, match="'rare' grow"):
        fit = pt.Polr("y ~ x + rare", data).fit()
    assert_allclose(fit.bse["x"], pt.Polr("y ~ x", data[~data["rare"]]).fit().bse["x"], rtol=1e-6)
    assert np.isnan(fit.pvalues["rare"]) and "+inf" in str(fit.summary()) and not fit.converged


@pytest.mark.parametrize("outcome", ["top", "value"])
@pytest.mark.parametrize("link", ["logit", "probit", "loglog"])
def test_separation_reached_in_one_long_step(outcome, link):
    data = simulate(2000)
    data = data.assign(top=data["value"].rank(ascending=False) <= 3, rare=data["value"] == data["value"].max())
    with pytest.warns(pt.PyontramWarning, match="of 'rare' grow"):
        pt.Polr(f"{outcome} ~ z + rare", data, link=link).fit()


@pytest.mark.parametrize("size", [1e3, 1e6, 1e9])
def test_a_far_row_that_agrees_is_not_separation(size, data):
    far = pd.concat([data, data[data["y"] == 3][:1].assign(x=size)])
    assert_allclose(pt.Polr("y ~ x + g", far).fit().bse, pt.Polr("y ~ x + g", data).fit().bse, rtol=1e-4)


@pytest.mark.parametrize(
    ("formula", "words"), [("value ~ x + poly(z, 60)", r"term poly\(z, 60\)"), ("value | g ~ x", "h by g")]
)
def test_a_design_past_the_limit_names_its_largest_part(formula, words, data, monkeypatch):
    monkeypatch.setattr(limits, "DESIGN_BYTES", 100_000)
    with pytest.raises(pt.PyontramError, match=words):
        pt.Colr(formula, data)


def test_non_convergence_is_reported(data, monkeypatch):
    monkeypatch.setattr(fitter, "Newton", partial(newton.Newton, iterations=1))
    with pytest.warns(pt.PyontramWarning, match="did not converge"):
        assert "NO" in str(pt.Polr("y ~ x", data).fit().summary())


def test_stratum_that_is_also_a_shift_is_dropped(data):
    with pytest.warns(pt.PyontramWarning, match=r"Dropped 's\[T.v\]'"):
        same(pt.Polr("y | s ~ x + s", data).fit(), pt.Polr("y | s ~ x", data).fit())


def test_prediction_that_needs_a_dropped_column_warns(data):
    seen = data[(data["g"] != "c") | (data["s"] == "u")]
    with pytest.warns(pt.PyontramWarning, match="Dropped"):
        fit = pt.Polr("y ~ g * s", seen).fit()
    assert fit.predict(seen).notna().all(axis=None)
    with pytest.warns(pt.PyontramWarning, match="do not determine"):
        fit.predict({"g": ["c"], "s": ["v"]})
