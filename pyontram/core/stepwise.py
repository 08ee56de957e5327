"""The predictive distribution under a step h, and the sums that give its means and its ranked probability score."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor

from pyontram.core.bases.keys import keys
from pyontram.core.bases.steps import Steps
from pyontram.core.distribution import Distribution, tensor
from pyontram.core.response import Response
from pyontram.errors import PyontramError

SUMMED_EXACTLY = 2_000
MERGED_WITHIN = 0.01
"""Past ``SUMMED_EXACTLY`` steps an integral merges those whose h lies this close, which costs about 1e-6 of it."""
QUANTILE_SLACK = 1e-9
"""A step that reaches p exactly, as the empirical distribution's do, must not be missed by rounding."""
_CELLS = 500_000


@dataclass(frozen=True, kw_only=True)
class StepDistribution(Distribution):
    """Methods take values of the outcome. ``stratum`` has shape ``(n, 1)``, or ``(1, 1)`` if all rows share one."""

    basis: Steps
    stratum: np.ndarray

    def take(self, rows: Any) -> "StepDistribution":
        stratum = self.stratum if len(self.stratum) == 1 else self.stratum[rows]
        return replace(cast(StepDistribution, super().take(rows)), stratum=stratum)

    @property
    def ordinal(self) -> Distribution:
        """The same distribution for the numbers of the thresholds."""
        return Distribution(self.link, self.basis, self.theta, self.rate, self.location)

    def threshold(self, y: np.ndarray) -> np.ndarray:
        """Return the number of the threshold that is h(y)."""
        position = self.basis.last_at_or_below(np.floor(y) if self.counts else y, self.stratum)
        return self.basis.threshold(position, self.stratum)

    def trafo(self, y: np.ndarray) -> Tensor:
        return self.ordinal.trafo(self.threshold(y))

    def quantile(self, p: np.ndarray) -> np.ndarray:
        target = (self.link.quantile(tensor(p)) - self.location) / self.rate - QUANTILE_SLACK
        if len(self.theta) != 1:
            return self.basis.outcomes[torch.searchsorted(self.theta.contiguous(), target.contiguous()).numpy()]
        cuts = keys(self.basis.stratum[self.basis.has_threshold], self.theta[0].numpy())
        return self.basis.outcomes[np.searchsorted(cuts, keys(self.stratum, target.numpy())) + self.stratum]

    def bounds(self, response: Response) -> tuple[Tensor, Tensor]:
        return self.ordinal.bounds(self.basis.coded(response, self.stratum[:, 0]))

    def location_score(self, response: Response) -> Tensor:
        if self.basis.options.ties is None:
            return self.ordinal.location_score(self.basis.coded(response, self.stratum[:, 0]))
        # Under the partial likelihood this is the martingale residual.
        entry = np.full(len(response), -np.inf) if response.entry is None else response.entry
        hazards = self.trafo(np.column_stack([entry, response.lower])).exp()
        return tensor(np.isfinite(response.upper)) - (hazards[:, 1] - hazards[:, 0])

    def log_likelihood(self, response: Response) -> Tensor:
        """Return the log-probability of the steps that hold each row."""
        return self.ordinal.log_likelihood(self.basis.coded(response, self.stratum[:, 0]))

    def stretches(self) -> Iterator[tuple[np.ndarray, "Stretches"]]:
        """Yield a few rows of one stratum at a time, with the stretches on which their distribution is constant."""
        stratum = np.broadcast_to(self.stratum[:, 0], len(self))
        order = np.argsort(stratum, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(stratum[order])) + 1) if len(order) else []:
            number = stratum[rows[0]]
            values = self.basis.outcomes[self.basis.starts[number] : self.basis.starts[number + 1]]
            first = self.basis.starts[number] - number
            found = Stretches.of(values, first, self.theta[:, first : first + len(values) - 1].numpy())
            for block in np.array_split(rows, -(-len(rows) * len(found.ends) // _CELLS)):
                yield block, found

    def on_stretches(self, rows: np.ndarray, stretches: "Stretches") -> Tensor:
        """Return u for these rows on each stretch."""
        h = stretches.h if len(stretches.h) == 1 else stretches.h[rows]
        return self.rate[rows] * tensor(h) + self.location[rows]


@dataclass(frozen=True)
class Stretches:
    """One stratum's h, of shape ``(n or 1, m)``, between the m + 1 ``ends``.

    The threshold numbered ``first + k`` is the share ``part[k]`` of the stretch ``member[k]``.
    """

    ends: np.ndarray
    h: np.ndarray
    first: int
    member: np.ndarray
    part: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, first: int, h: np.ndarray) -> "Stretches":
        size = h.shape[1]
        if size <= SUMMED_EXACTLY or len(h) > 1:
            return cls(values, h, first, np.arange(size), np.ones(size))
        opens = np.diff(np.floor(h[0] / MERGED_WITHIN), prepend=-np.inf) != 0
        opens[-1] = True  # the last may be endless, or have no width
        member, widths = np.cumsum(opens) - 1, np.append(np.diff(values[:-1]), 1.0)
        part = widths / np.bincount(member, widths)[member]
        return cls(values[np.append(opens, True)], np.bincount(member, part * h[0])[None], first, member, part)

    def widths_below(self, caps: np.ndarray) -> np.ndarray:
        """Return how much of each stretch lies below each cap, ``(caps, stretches)``."""
        return np.diff(np.minimum(self.ends, caps[:, None]), axis=1)


def restricted_mean(distribution: StepDistribution, caps: np.ndarray) -> np.ndarray:
    """Return E[min(Y, cap)], as the lowest value plus the integral of P(Y > y) up to the cap."""
    means = np.empty((len(distribution), len(caps)))
    for rows, stretches in distribution.stretches():
        if np.isinf(np.minimum(stretches.ends[-1], caps)).any():
            raise PyontramError(
                "The curve does not reach 0 by the last observed time, so the data do not determine a mean. Give a "
                "finite at= for the restricted mean."
            )
        survival = distribution.link.log_sf(distribution.on_stretches(rows, stretches)).exp().numpy()
        means[rows] = np.minimum(stretches.ends[0], caps) + survival @ stretches.widths_below(caps).T
    return means


def crps(distribution: StepDistribution, y: np.ndarray) -> np.ndarray:
    """Return ∫ (F(t) − [y ≤ t])² dt. Probability beyond the last finite value is put there."""
    scores = np.empty(len(y))
    for rows, stretches in distribution.stretches():
        ends = np.minimum(stretches.ends, stretches.ends[np.isfinite(stretches.ends)].max(initial=y[rows].min()))
        stretches = replace(stretches, ends=ends)
        cdf = distribution.link.log_cdf(distribution.on_stretches(rows, stretches)).exp().numpy()
        below = stretches.widths_below(y[rows])
        outside = np.abs(y[rows] - np.clip(y[rows], ends[0], ends[-1]))
        scores[rows] = outside + (cdf**2 * below + (1 - cdf) ** 2 * (np.diff(ends) - below)).sum(axis=1)
    return scores
