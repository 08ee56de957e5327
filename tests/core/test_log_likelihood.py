"""The shared likelihood against the model written out with torch's own normal distribution and autograd."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from pyontram.core.family import Family
from pyontram.core.likelihood import Observed, Terms, location_score, log_likelihood
from pyontram.core.tensors import tensor


@pytest.mark.parametrize("sign", [-1, 1])
@pytest.mark.parametrize("scale_shift", [False, True])
def test_exact_censored_and_truncated_rows(sign, scale_shift):
    rng, normal = np.random.default_rng(0), torch.distributions.Normal(tensor(0), tensor(1))
    shift, scale = (tensor(rng.normal(size=20) / 2).requires_grad_() for _ in range(2))
    h, slope, exact = tensor(np.sort(rng.normal(size=(4, 20)), axis=0)), tensor(rng.random(20)), torch.arange(20) < 8

    rate = (scale / 2).exp()
    u = rate * (h + sign * shift) if scale_shift else rate * h + sign * shift
    entry, lower, upper, exit_ = normal.cdf(u)
    expected = torch.where(exact, normal.log_prob(u[2]) + (rate * slope).log(), (upper - lower).log())
    expected = expected - (exit_ - entry).log()

    family = Family("", "", "probit", sign, scale_shift)
    terms = Terms.of(family, shift, scale)
    ends = terms.latent(h)
    observed = Observed(ends[1], ends[2], [ends[0], ends[3]], exact, terms.scaled(slope))
    found = log_likelihood(family.link, observed)
    assert_allclose(found.detach(), expected.detach(), rtol=1e-9)
    gradients = [torch.autograd.grad(value.sum(), [shift, scale]) for value in (found, expected)]
    assert_allclose(*map(torch.stack, gradients), rtol=1e-7)
    by_shift = location_score(family.link, observed) * sign * (rate if scale_shift else 1)
    assert_allclose(by_shift.detach(), gradients[1][0], rtol=1e-7)
