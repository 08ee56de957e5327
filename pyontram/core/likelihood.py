"""Log-likelihood of a row, and its derivatives, from its latent bounds.

An exact observation contributes ``link.density`` at u(y), plus log u′(y). Every other one contributes
log(F(upper) − F(lower)), and truncation subtracts a term of the same form.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from pyontram.core.links import Curve, Link, Logistic, log1mexp


class Interval(NamedTuple):
    """log(F(upper) − F(lower)), with its gradient and Hessian in the two ends."""

    value: Tensor
    lower: Tensor
    upper: Tensor
    lower_lower: Tensor
    lower_upper: Tensor
    upper_upper: Tensor


def interval(link: Link, lower: Tensor, upper: Tensor) -> Interval:
    """Return the log-probability of (lower, upper]. An end may be infinite; crossed ends give NaN.

    >>> from pyontram.links import Normal
    >>> lower = torch.tensor([-41.0, 40.0], dtype=torch.float64)
    >>> interval(Normal(), lower, lower + 1).value.round().tolist()
    [-805.0, -805.0]
    """
    if isinstance(link, Logistic):
        return _logistic_interval(lower, upper)
    # Right of the median both CDF values round to one, so the mirror image is evaluated there.
    right = (lower > link.median) | (upper == math.inf)
    near = torch.where(right, -lower, upper).clamp(max=1e150)
    far = torch.where(right, -upper, lower)
    log_near, near_slope, near_bend = _tail(link, near, right)
    log_far, far_slope, far_bend = _tail(link, far.clamp(min=-1e150), right)
    gap = torch.where((far == -math.inf) | (log_far == -math.inf), math.inf, log_near - log_far)
    odds = torch.expm1(gap).reciprocal()
    felt = odds != 0
    pull = torch.where(felt, odds * far_slope, 0.0)
    push = (1 + odds) * near_slope
    near_near = (1 + odds) * near_bend - odds * push * near_slope
    far_far = torch.where(felt, -odds * far_bend - (1 + odds) * pull * far_slope, 0.0)
    return Interval(
        log_near + log1mexp(gap),
        -torch.where(right, push, pull),
        torch.where(right, pull, push),
        torch.where(right, near_near, far_far),
        push * pull,
        torch.where(right, far_far, near_near),
    )


def _tail(link: Link, z: Tensor, mirrored: Tensor) -> Curve:
    if link.symmetric:
        return link.tail(z)
    value, slope, bend = (torch.where(mirrored, *pair) for pair in zip(link.mirrored_tail(z), link.tail(z)))
    return value, slope, bend


def _logistic_interval(lower: Tensor, upper: Tensor) -> Interval:
    # F(u) − F(l) = F(u) · F(−l) · (1 − exp(l − u)) holds in both tails, at half the work.
    share = torch.expm1(lower - upper).neg_()
    odds = (1 - share).div_(share)
    above, below = torch.sigmoid(-upper), torch.sigmoid(lower)
    joint = odds / share
    return Interval(
        logsigmoid(upper).add_(logsigmoid(-lower)).add_(share.log_()),
        (below + odds).neg_(),
        above + odds,
        torch.addcmul(joint, below, torch.sigmoid(-lower)).neg_(),
        joint,
        torch.addcmul(joint, above, torch.sigmoid(upper)).neg_(),
    )
