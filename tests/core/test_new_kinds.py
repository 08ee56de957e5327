"""A link or a basis that is one class and one line of registration works throughout the package."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import pyontram as pt
from pyontram.core.bases.basis import Functions
from pyontram.core.bases.continuous import ContinuousBasis, split_infinite
from pyontram.core.bases.kinds import KINDS
from pyontram.core.links import LINKS
from pyontram.core.links.link import Link


class SlowLogistic(Link):
    """F(z) = expit(z / 2)."""

    formula = "expit(({}) / 2)"

    def tail(self, z):
        below, above = torch.sigmoid(z / 2), torch.sigmoid(-z / 2)
        return torch.nn.functional.logsigmoid(z / 2), above / 2, -below * above / 4

    def density(self, z):
        below, above = torch.sigmoid(z / 2), torch.sigmoid(-z / 2)
        return self.log_cdf(z) + self.log_sf(z) - np.log(2), (above - below) / 2, -below * above / 2

    def quantile(self, p):
        return 2 * torch.logit(p)


@dataclass(frozen=True)
class Arcsinh(ContinuousBasis):
    """h(y) = θ₀ + θ₁·arcsinh(y)."""

    kind = "arcsinh"
    size = 2
    lower: float
    upper: float

    @classmethod
    def of(cls, recipe, marginal, name):
        return cls(*map(float, marginal.range))

    @property
    def support(self):
        return self.lower, self.upper

    def functions(self, y):
        y, infinite = split_infinite(y)
        values, slopes = [np.ones_like(y), np.arcsinh(y)], [np.zeros_like(y), 1 / np.hypot(1, y)]
        return Functions(np.stack(values), np.stack(slopes), infinite)


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setitem(LINKS, "slow", SlowLogistic())
    monkeypatch.setitem(KINDS, "arcsinh", Arcsinh)


def test_a_new_link(data, tmp_path):
    fit, logit = (pt.Polr("y ~ x + g", data, link=link).fit() for link in ("slow", "logit"))
    assert_allclose([fit.params, fit.bse], [2 * logit.params, 2 * logit.bse], rtol=1e-6)
    assert "expit((theta_k - x'beta) / 2)" in str(fit.summary())
    fit.save(tmp_path / "fit")
    assert_allclose(pt.load(tmp_path / "fit").predict(data), logit.predict(data), rtol=1e-6)
    with pytest.raises(pt.PyontramError, match="no formula"):
        fit.overlap()


@pytest.mark.parametrize("response", ["{}", "Surv({}, event)"])
def test_a_new_basis_is_the_linear_model_of_the_transformed_outcome(response, data):
    data["transformed"] = np.arcsinh(data["time"])
    fit = pt.BoxCox(f"{response.format('time')} | s ~ x | z", data, baseline="arcsinh").fit()
    linear = pt.Lm(f"{response.format('transformed')} | s ~ x | z", data).fit()
    assert_allclose([fit.params, fit.bse], [linear.params, linear.bse], rtol=1e-6)
    assert_allclose(fit.baseline, linear.baseline, rtol=1e-6)
    assert fit.loglike() == pytest.approx(fit.llf)
    quantiles, expected = (each.predict_interval(data[:3], type="quantile", at=[0.3]) for each in (fit, linear))
    assert_allclose(np.arcsinh(quantiles["estimate"]), expected["estimate"], rtol=1e-6)
    assert "arcsinh basis" in str(fit.summary())


def test_a_new_basis_is_saved_and_has_a_mean(data, tmp_path):
    pt.BoxCox("value ~ x", data, baseline="arcsinh").fit().save(tmp_path / "fit")
    fit = pt.load(tmp_path / "fit")
    intercept, slope = fit.baseline
    centre = (data["x"][:3] * fit.params["x"] - intercept) / slope
    assert_allclose(fit.predict(data[:3], type="mean"), np.sinh(centre) * np.exp(0.5 / slope**2), rtol=1e-6)
