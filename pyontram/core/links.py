"""The five latent distributions F_Z, in log space and with analytic derivatives."""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

Curve = tuple[Tensor, Tensor, Tensor]
"""A function's value, first derivative and second derivative."""


def log1mexp(gap: Tensor) -> Tensor:
    """Return log(1 − exp(−gap)), with an absolute error near machine precision."""
    return torch.log(-torch.expm1(-gap))


class Link(ABC):
    """A distribution on the real line, given by its two tails so that neither rounds away."""

    median = 0.0
    symmetric = True

    @abstractmethod
    def tail(self, z: Tensor) -> Curve:
        """Return log F(z) and its derivatives."""

    def mirrored_tail(self, z: Tensor) -> Curve:
        """Return log(1 − F(−z)), the lower tail of −Z, and its derivatives."""
        return self.tail(z)

    @abstractmethod
    def density(self, z: Tensor) -> Curve:
        """Return log f(z) and its derivatives."""

    @abstractmethod
    def quantile(self, p: Tensor) -> Tensor:
        """Return F⁻¹(p)."""

    def upper_quantile(self, p: Tensor) -> Tensor:
        """Return F⁻¹(1 − p), exactly also for tiny p."""
        return -self.quantile(p)

    def log_cdf(self, z: Tensor) -> Tensor:
        return self.tail(z)[0]

    def log_sf(self, z: Tensor) -> Tensor:
        return self.mirrored_tail(-z)[0]


class Logistic(Link):
    def tail(self, z: Tensor) -> Curve:
        above = torch.sigmoid(-z)
        return logsigmoid(z), above, -above * torch.sigmoid(z)

    def density(self, z: Tensor) -> Curve:
        below, above = torch.sigmoid(z), torch.sigmoid(-z)
        return 2 * logsigmoid(-z.abs()) + z.abs(), above - below, -2 * below * above

    def quantile(self, p: Tensor) -> Tensor:
        return torch.log(p) - torch.log1p(-p)


class Normal(Link):
    def tail(self, z: Tensor) -> Curve:
        ratio = math.sqrt(2 / math.pi) / torch.special.erfcx(-z / math.sqrt(2))
        # Far left, z + ratio cancels, so its asymptotic series takes over.
        small = z.square().reciprocal()
        series = -1 + small * (1 - small * (6 - 50 * small))
        return torch.special.log_ndtr(z), ratio, torch.where(z < -100, series, -ratio * (z + ratio))

    def density(self, z: Tensor) -> Curve:
        return -0.5 * (z.square() + math.log(2 * math.pi)), -z, torch.full_like(z, -1.0)

    def quantile(self, p: Tensor) -> Tensor:
        return torch.special.ndtri(p)


class Cauchy(Link):
    def tail(self, z: Tensor) -> Curve:
        smaller = torch.atan2(torch.ones_like(z), z.abs()) / math.pi
        value = torch.where(z < 0, torch.log(smaller), torch.log1p(-smaller))
        log_density, slope, _ = self.density(z)
        ratio = torch.exp(log_density - value)
        return value, ratio, ratio * (slope - ratio)

    def density(self, z: Tensor) -> Curve:
        inverse = (1 + z.square()).reciprocal()
        return torch.log(inverse / math.pi), -2 * z * inverse, 2 * inverse * (1 - 2 * inverse)

    def quantile(self, p: Tensor) -> Tensor:
        size = torch.tan(math.pi * torch.minimum(p, 1 - p)).reciprocal()
        return size * torch.sign(p - 0.5)


def _minimum_tail(z: Tensor) -> Curve:
    # Beyond ±700 each result equals its limit in float64, and exp would overflow or vanish.
    rate = torch.exp(z.clamp(-700, 700))
    ratio = rate / torch.expm1(rate)
    value = torch.where(z > 0, torch.log1p(-torch.exp(-rate)), z + torch.log(-torch.expm1(-rate) / rate))
    return value, ratio, ratio * (1 - ratio - rate)


def _maximum_tail(z: Tensor) -> Curve:
    rate = torch.exp(-z)
    return -rate, rate, -rate


class MinimumExtreme(Link):
    median = math.log(math.log(2))
    symmetric = False
    tail = staticmethod(_minimum_tail)
    mirrored_tail = staticmethod(_maximum_tail)

    def density(self, z: Tensor) -> Curve:
        rate = torch.exp(z)
        return z - rate, 1 - rate, -rate

    def quantile(self, p: Tensor) -> Tensor:
        return torch.log(-torch.log1p(-p))

    def upper_quantile(self, p: Tensor) -> Tensor:
        return torch.log(-torch.log(p))


class MaximumExtreme(Link):
    median = -MinimumExtreme.median
    symmetric = False
    tail = staticmethod(_maximum_tail)
    mirrored_tail = staticmethod(_minimum_tail)

    def density(self, z: Tensor) -> Curve:
        rate = torch.exp(-z)
        return -z - rate, rate - 1, -rate

    def quantile(self, p: Tensor) -> Tensor:
        return -torch.log(-torch.log(p))

    def upper_quantile(self, p: Tensor) -> Tensor:
        return -torch.log(-torch.log1p(-p))


LINKS: dict[str, Link] = {
    "logit": Logistic(),
    "probit": Normal(),
    "cloglog": MinimumExtreme(),
    "loglog": MaximumExtreme(),
    "cauchit": Cauchy(),
}
