"""The predictive distribution that every model shares: P(Y ≤ y) = F(rate·h(y) + location)."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pyontram.core.bases.smooth import Smooth
from pyontram.core.bases.thresholds import Thresholds
from pyontram.core.links.link import Link
from pyontram.core.response import Response

Basis = Thresholds | Smooth

NARROW = 2e-5
"""Share of the support below which an interval's probability is taken as density times width. That is
exact to about 1e-10, where the difference of two CDF values would cancel."""


def tensor(values: Any) -> Tensor:
    """Copy to float64, so that torch never holds a view of the user's data."""
    return torch.from_numpy(np.array(values, dtype=np.float64, order="C"))


def narrow(basis: Smooth, lower: np.ndarray, upper: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return which rows are evaluated as a density, and the log of their width (0 where exact)."""
    close, log_width = lower == upper, np.zeros(len(lower))
    bounded = np.flatnonzero(~close & np.isfinite(lower) & np.isfinite(upper))
    if len(bounded):
        close[bounded] = basis.locate(upper[bounded])[0] - basis.locate(lower[bounded])[0] < NARROW
        log_width[bounded] = np.log(upper[bounded] - lower[bounded])
    return close, log_width


@dataclass(frozen=True)
class Distribution:
    """One distribution per row.

    ``theta`` has shape ``(n or 1, size)``; ``rate`` and ``location`` have ``(n, 1)``. Methods take y or p of
    shape ``(n or 1, m)`` and return ``(n, m)``. For an ordinal outcome, y is the number of the level.
    """

    link: Link
    basis: Basis
    theta: Tensor
    rate: Tensor
    location: Tensor
    counts: bool = False
    unmoved: Tensor | None = None
    """``theta`` at the estimate, if it has been moved to take a derivative."""

    def __len__(self) -> int:
        return len(self.location)

    @property
    def discrete(self) -> bool:
        return self.counts or isinstance(self.basis, Thresholds)

    def take(self, rows: Any) -> "Distribution":
        theta = self.theta if len(self.theta) == 1 else self.theta[rows]
        unmoved = self.unmoved if self.unmoved is None or len(self.unmoved) == 1 else self.unmoved[rows]
        return replace(self, theta=theta, unmoved=unmoved, rate=self.rate[rows], location=self.location[rows])

    def trafo(self, y: np.ndarray) -> Tensor:
        if self.counts:
            y = np.where(y < 0, -np.inf, np.floor(y))
        return self.rate * self.basis.evaluate(self.theta, y) + self.location

    def log_cdf(self, y: np.ndarray) -> Tensor:
        return self.link.log_cdf(self.trafo(y))

    def log_survivor(self, y: np.ndarray) -> Tensor:
        return self.link.log_sf(self.trafo(y))

    def log_between(self, lower: np.ndarray, upper: np.ndarray) -> Tensor:
        """Return log P(lower < Y ≤ upper)."""
        below, above = self.trafo(lower), self.trafo(upper)
        return torch.where(below >= above, -np.inf, self.link.interval(below, above).value)

    def log_density(self, y: np.ndarray) -> Tensor:
        """Return the log of the density or, for a discrete outcome, of P(Y = y)."""
        if isinstance(self.basis, Thresholds) or self.counts:
            return self.log_between(np.ceil(y) - 1, y)
        u = self.trafo(y)
        slope = (self.rate * self.basis.derivative(self.theta, y)).clamp(min=0)
        return torch.where(torch.isinf(u), -np.inf, self.link.density(u)[0] + torch.log(slope))

    def log_hazard(self, y: np.ndarray) -> Tensor:
        if isinstance(self.basis, Thresholds) or self.counts:
            return self.log_density(y) - self.log_survivor(np.ceil(y) - 1)
        u = self.trafo(y)
        slope = (self.rate * self.basis.derivative(self.theta, y)).clamp(min=0)
        # Far left the hazard is the density, whose logarithm holds where the hazard itself rounds to 0.
        log_hazard = torch.where(u < -30, self.link.density(u)[0], torch.log(self.link.mirrored_tail(-u)[1]))
        return torch.where(u == -np.inf, -np.inf, log_hazard + torch.log(slope))

    def quantile(self, p: np.ndarray) -> np.ndarray:
        """Return the smallest y with P(Y ≤ y) ≥ p."""
        target = (self.link.quantile(tensor(p)) - self.location) / self.rate
        if isinstance(self.basis, Thresholds):
            cuts = self.theta[0] if len(self.theta) == 1 else self.theta
            return torch.searchsorted(cuts.contiguous(), target.contiguous()).numpy()
        y = self.basis.invert(self.theta.numpy(), target.numpy())
        if (reach := self.basis.reach) is not None:
            # Probability beyond a flat end of h lies at that end, unless censoring leaves it open.
            lowest, highest = self.basis.unlocate(np.array([0.0, 1.0]))
            y = np.where((y == -np.inf) & (p > 0), lowest, y)
            y = np.where((y == np.inf) & (p < 1) & (not reach.censored), highest, y)
            y = np.where(y > self.basis.follow_up, np.inf, np.maximum(y, reach.start))
        return np.maximum(np.ceil(y), 0) if self.counts else y

    def bounds(self, response: Response) -> tuple[Tensor, Tensor]:
        """Return the ends of the latent interval that each row stands for, each ``(n, 1)``; equal for a density."""
        return self.trafo(response.lower[:, None]), self.trafo(response.upper[:, None])

    def location_score(self, response: Response) -> Tensor:
        """Return the derivative of each row's contribution in ``location``, of shape ``(n,)``."""

        def slope(lower: np.ndarray, upper: np.ndarray) -> Tensor:
            found = self.link.interval(self.trafo(lower[:, None]), self.trafo(upper[:, None]))
            return (found.lower + found.upper)[:, 0]

        score = slope(response.lower, response.upper)
        if isinstance(self.basis, Smooth):
            close = torch.from_numpy(narrow(self.basis, response.lower, response.upper)[0])
            score = torch.where(close, self.link.density(self.trafo(response.point[:, None]))[1][:, 0], score)
        if response.entry is not None and response.exit is not None:
            score = score - slope(response.entry, response.exit)
        return score

    def shift_score(self, response: Response, scale_shift: bool) -> Tensor:
        """Return the derivative in the signed shift, which under ``scale_shift`` is ``location`` over the rate."""
        return self.location_score(response) * (self.rate[:, 0] if scale_shift else 1)

    def log_likelihood(self, response: Response) -> Tensor:
        """Return each row's contribution, of shape ``(n,)``."""
        lower, upper = response.lower[:, None], response.upper[:, None]
        value = self.log_between(lower, upper)
        if isinstance(self.basis, Smooth) and not self.counts:
            close, log_width = narrow(self.basis, response.lower, response.upper)
            exact = self.log_density(response.point[:, None]) + tensor(log_width[:, None])
            value = torch.where(torch.from_numpy(close[:, None]), exact, value)
        if response.entry is not None and response.exit is not None:
            value = value - self.log_between(response.entry[:, None], response.exit[:, None])
        return value[:, 0]
