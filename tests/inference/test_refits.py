"""What is kept of a fit for the methods that need its rows."""

import pickle

import pytest
from numpy.testing import assert_allclose

import pyontram as pt
from pyontram.results import refits_of


@pytest.mark.parametrize(
    ("model", "formula"),
    [(pt.Polr, "y | s ~ x + g"), (pt.Colr, "value ~ x + g | z"), (pt.Coxph, "Surv(time, event) | s ~ x + g")],
)
def test_robust_errors_and_profiles_do_not_solve_again(model, formula, data, monkeypatch):
    fit = model(formula, data).fit()
    problem, maximum = refits_of(fit).solved()
    assert_allclose(problem.evaluate(maximum.point).value, fit.llf)
    monkeypatch.setattr(type(problem), "solve", lambda self: pytest.fail("The model was solved again."))
    assert_allclose(fit.robust().bse, fit.bse, rtol=0.3)
    assert_allclose(fit.conf_int(method="profile"), fit.conf_int(), atol=0.05)


def test_a_pickled_fit_can_still_refit(data):
    """Parallel searches in scikit-learn send fits between processes."""
    fit = pt.Polr("y ~ x + g", data).fit()
    assert_allclose(pickle.loads(pickle.dumps(fit)).cross_validate(2, 0), fit.cross_validate(2, 0))
