"""Links and interval probabilities against mpmath."""

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from pyontram.core.links import LINKS
from pyontram.core.tensors import tensor

CDFS = {
    "logit": lambda z: 1 / (1 + mp.exp(-z)),
    "probit": mp.ncdf,
    "cloglog": lambda z: -mp.expm1(-mp.exp(z)),
    "loglog": lambda z: mp.exp(-mp.exp(-z)),
    "cauchit": lambda z: mp.mpf(0.5) + mp.atan(z) / mp.pi,
}
MIRRORS = {"cloglog": "loglog", "loglog": "cloglog"}


def exact(name, lower, upper):
    if lower > 0:
        name, lower, upper = MIRRORS.get(name, name), -upper, -lower
    return mp.log(CDFS[name](upper) - CDFS[name](lower))


@pytest.mark.parametrize("name", LINKS)
@given(lower=st.floats(-30, 30), width=st.floats(1e-3, 5))
def test_interval_and_its_derivatives(name, lower, width):
    upper = lower + width
    found = [float(part) for part in LINKS[name].interval(tensor([lower]), tensor([upper]))]
    with mp.workdps(60):
        orders = [(0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)]
        expected = [float(mp.diff(lambda a, b: exact(name, a, b), (lower, upper), order)) for order in orders]
    assert_allclose(found, expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("name", LINKS)
@pytest.mark.parametrize("z", [-1e4, -200, -40, -3, 0.3, 6, 40, 200, 1e4])
def test_open_intervals_hold_far_into_the_tails(name, z):
    z = np.clip(z, -200, 200) if "log" in name and name != "logit" else z
    below = LINKS[name].interval(tensor([-np.inf]), tensor([z]))
    above = LINKS[MIRRORS.get(name, name)].interval(tensor([-z]), tensor([np.inf]))
    with mp.workdps(200):
        expected = [float(mp.diff(lambda a: mp.log(CDFS[name](a)), z, order)) for order in range(3)]
    for found in ([below.value, below.upper, below.upper_upper], [above.value, -above.lower, above.lower_lower]):
        assert_allclose([float(part) for part in found], expected, rtol=1e-7, atol=1e-14)
    assert below.lower == below.lower_lower == below.lower_upper == above.upper == 0


@pytest.mark.parametrize("name", LINKS)
@given(z=st.floats(-5, 3))
def test_density_and_quantile(name, z):
    link = LINKS[name]
    with mp.workdps(80):
        expected = [float(mp.diff(lambda a: mp.log(mp.diff(CDFS[name], a)), z, order)) for order in range(3)]
    assert_allclose([float(part) for part in link.density(tensor([z]))], expected, rtol=1e-9, atol=1e-11)
    assert_allclose(link.quantile(link.log_cdf(tensor([z])).exp()), z, atol=1e-7)
