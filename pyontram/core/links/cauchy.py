"""The cauchit link, F(z) = 1/2 + arctan(z)/π, whose heavy tails forgive outlying rows."""

import math

import torch
from torch import Tensor

from pyontram.core.links.link import Derivatives, Link


class Cauchy(Link):
    """The standard Cauchy distribution. It has no mean, so residuals are centred at its median."""

    formula = "1/2 + arctan({})/pi"
    log_concave = False

    def tail(self, z: Tensor) -> Derivatives:
        smaller = torch.atan2(torch.ones_like(z), z.abs()) / math.pi
        value = torch.where(z < 0, torch.log(smaller), torch.log1p(-smaller))
        log_density, slope, _ = self.density(z)
        ratio = torch.exp(log_density - value)
        return value, ratio, ratio * (slope - ratio)

    def density(self, z: Tensor) -> Derivatives:
        inverse = (1 + z.square()).reciprocal()
        return torch.log(inverse / math.pi), -2 * z * inverse, 2 * inverse * (1 - 2 * inverse)

    def quantile(self, p: Tensor) -> Tensor:
        size = torch.tan(math.pi * torch.minimum(p, 1 - p)).reciprocal()
        return size * torch.sign(p - 0.5)
