"""The latent value u, and the log-likelihood that follows from it: the one place where the model is written down.

    P(Y ≤ y) = F(u(y)),        u(y) = r·h(y) + s·(xβ + η + offset),        r = exp(zγ/2).

s = ±1 is the family's sign, and under ``scale_shift`` r multiplies the shift too (Siegfried, Kook and Hothorn 2023).
A row contributes (Hothorn, Möst and Bühlmann 2018)

    log f(u(y)) + log u′(y)                if y is exact,
    log(F(u(upper)) − F(u(lower)))         if it is known to lie in (lower, upper],

less the second expression at its truncation points. Newton's objective, the networks' loss and the predictive
distribution all take u from ``Terms.latent`` and these expressions from ``contribution``.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pyontram.core.family import Family
from pyontram.core.links.link import Link


class Terms(NamedTuple):
    """What the predictors do to h: u = rate·h + location. Both broadcast against h, and no ``rate`` means 1."""

    rate: Tensor | None
    location: Tensor

    @classmethod
    def of(cls, family: Family, shift: Tensor, scale: Tensor | None = None) -> "Terms":
        """Take the ``shift`` xβ + η + offset and the ``scale`` zγ.

        >>> polr = Family("Polr", "", "logit", sign=-1)
        >>> Terms.of(polr, shift=torch.tensor([2.0])).latent(torch.tensor([0.5])).tolist()
        [-1.5]
        """
        rate = None if scale is None else torch.exp(scale / 2)
        signed = shift if family.sign > 0 else -shift
        return cls(rate, rate * signed if rate is not None and family.scale_shift else signed)

    def scaled(self, h: Tensor) -> Tensor:
        """Return r·h, which for h′ is u′."""
        return h if self.rate is None else self.rate * h

    def latent(self, h: Tensor) -> Tensor:
        """Return u."""
        return self.scaled(h) + self.location


class Contribution(NamedTuple):
    """Each row's ℓ, with ``first[a]`` = ∂ℓ/∂u_a and ``second[a][b]`` = ∂²ℓ/∂u_a∂u_b at its one or two ends."""

    value: Tensor
    first: list[Tensor]
    second: list[list[Tensor]]


def contribution(link: Link, u: Sequence[Tensor], slope: Tensor | None = None) -> Contribution:
    """Return the log-likelihood of rows of one sort, with its analytic derivatives.

    Args:
        u: Two tensors, at the lower and the upper end of an interval; or one, at an exact value.
        slope: u′ at an exact value. Without it the density is that of the latent variable.
    """
    if len(u) == 1:
        value, first, second = link.density(u[0])
        return Contribution(value if slope is None else value + torch.log(slope), [first], [[second]])
    found = link.interval(*u)
    hessian = [[found.lower_lower, found.lower_upper], [found.lower_upper, found.upper_upper]]
    return Contribution(found.value, [found.lower, found.upper], hessian)


class Observed(NamedTuple):
    """u at what was observed, for rows of any sort. All tensors have one shape.

    Attributes:
        truncation: u at the two truncation points, or nothing.
        exact: Which rows are exact, at ``upper``; ``None`` if there are none.
        slope: u′ there.
    """

    lower: Tensor
    upper: Tensor
    truncation: Sequence[Tensor] = ()
    exact: Tensor | None = None
    slope: Tensor | None = None


def log_likelihood(link: Link, u: Observed, steepest: float = math.inf) -> Tensor:
    """Return each row's log-likelihood. Autograd gets its analytic gradient, with ∂ℓ/∂u cut off at ``steepest``."""
    value = _LogProbability.apply(link, u.lower, u.upper, u.exact, steepest)
    if u.exact is not None and u.slope is not None:
        value = value + torch.where(u.exact, u.slope, 1.0).clamp(min=0).log()
    if u.truncation:
        value = value - _LogProbability.apply(link, *u.truncation, None, steepest)
    return value


def location_score(link: Link, u: Observed) -> Tensor:
    """Return the derivative of each row's log-likelihood in a constant that is added to u."""
    _, by_lower, by_upper = _either_sort(link, u.lower, u.upper, u.exact)
    if not u.truncation:
        return by_lower + by_upper
    by_entry, by_exit = contribution(link, u.truncation).first
    return by_lower + by_upper - (by_entry + by_exit)


def _either_sort(link: Link, lower: Tensor, upper: Tensor, exact: Tensor | None) -> tuple[Tensor, Tensor, Tensor]:
    """Return ℓ without log u′, and its derivatives at the two ends. What cannot happen has ℓ = −∞."""
    value, (by_lower, by_upper), _ = contribution(link, [lower, upper])
    value = torch.where(lower >= upper, -math.inf, value)
    if exact is None:
        return value, by_lower, by_upper
    density, (by_value,), _ = contribution(link, [upper])
    density = torch.where(torch.isinf(upper), -math.inf, density)
    return torch.where(exact, density, value), torch.where(exact, 0.0, by_lower), torch.where(exact, by_value, by_upper)


class _LogProbability(torch.autograd.Function):
    """``_either_sort`` for autograd, whose own derivatives fail in the tails and at infinite ends."""

    @staticmethod
    def forward(ctx: Any, link: Link, lower: Tensor, upper: Tensor, exact: Tensor | None, steepest: float) -> Tensor:
        value, by_lower, by_upper = _either_sort(link, lower, upper, exact)
        ctx.save_for_backward(by_lower, by_upper)
        ctx.steepest = steepest
        return value

    @staticmethod
    def backward(ctx: Any, *incoming: Tensor) -> tuple[None, Tensor, Tensor, None, None]:
        by_lower, by_upper = ctx.saved_tensors
        damped = incoming[0] / ((by_lower + by_upper).abs() / ctx.steepest).clamp(min=1)
        return None, damped * by_lower, damped * by_upper, None, None
