"""The means and the ranked probability score under a step h: sums over the stretches on which it is constant."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from pyontram.core.distribution import Distribution
from pyontram.core.likelihood import Terms
from pyontram.core.tensors import tensor
from pyontram.errors import PyontramError

SUMMED_EXACTLY = 2_000
MERGED_WITHIN = 0.01
"""Past ``SUMMED_EXACTLY`` steps an integral merges those whose h lies this close, which costs about 1e-6 of it."""
_CELLS = 500_000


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
        """Take a stratum's values and thresholds, and merge neighbours if there are very many."""
        size = h.shape[1]
        if size <= SUMMED_EXACTLY or len(h) > 1:
            return cls(values, h, first, np.arange(size), np.ones(size))
        opens = np.diff(np.floor(h[0] / MERGED_WITHIN), prepend=-np.inf) != 0
        opens[-1] = True  # the last may be endless, or have no width
        member, widths = np.cumsum(opens) - 1, np.append(np.diff(values[:-1]), 1.0)
        part = widths / np.bincount(member, widths)[member]
        return cls(values[np.append(opens, True)], np.bincount(member, part * h[0])[None], first, member, part)

    def latent(self, distribution: Distribution, rows: np.ndarray) -> Tensor:
        """Return u on each stretch, for some rows of the distribution."""
        terms = Terms(distribution.rate[rows], distribution.location[rows])
        return terms.latent(tensor(self.h if len(self.h) == 1 else self.h[rows]))

    def widths_below(self, caps: np.ndarray) -> np.ndarray:
        """Return how much of each stretch lies below each cap, ``(caps, stretches)``."""
        return np.diff(np.minimum(self.ends, caps[:, None]), axis=1)


def stretches_of(distribution: Distribution) -> Iterator[tuple[np.ndarray, Stretches]]:
    """Yield a few rows of one stratum at a time, with the stretches on which their distribution is constant."""
    stratum = np.broadcast_to(distribution.stratum[:, 0], len(distribution))
    order = np.argsort(stratum, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(stratum[order])) + 1) if len(order) else []:
        values, first = distribution.basis.jumps(stratum[rows[0]])
        found = Stretches.of(values, first, distribution.theta[:, first : first + len(values) - 1].numpy())
        for block in np.array_split(rows, math.ceil(len(rows) * len(found.ends) / _CELLS)):
            yield block, found


def restricted_mean(distribution: Distribution, caps: np.ndarray) -> np.ndarray:
    """Return E[min(Y, cap)], as the lowest value plus the integral of P(Y > y) up to the cap."""
    means = np.empty((len(distribution), len(caps)))
    for rows, stretches in stretches_of(distribution):
        if np.isinf(np.minimum(stretches.ends[-1], caps)).any():
            raise PyontramError(
                "The curve does not reach 0 by the last observed time, so the data do not determine a mean. Give a "
                "finite at= for the restricted mean."
            )
        survival = distribution.link.log_sf(stretches.latent(distribution, rows)).exp().numpy()
        means[rows] = np.minimum(stretches.ends[0], caps) + survival @ stretches.widths_below(caps).T
    return means


def crps(distribution: Distribution, y: np.ndarray) -> np.ndarray:
    """Return ∫ (F(t) − [y ≤ t])² dt. Probability beyond the last finite value is put there."""
    scores = np.empty(len(y))
    for rows, stretches in stretches_of(distribution):
        ends = np.minimum(stretches.ends, stretches.ends[np.isfinite(stretches.ends)].max(initial=y[rows].min()))
        stretches = replace(stretches, ends=ends)
        cdf = distribution.link.log_cdf(stretches.latent(distribution, rows)).exp().numpy()
        below = stretches.widths_below(y[rows])
        outside = np.abs(y[rows] - np.clip(y[rows], ends[0], ends[-1]))
        scores[rows] = outside + (cdf**2 * below + (1 - cdf) ** 2 * (np.diff(ends) - below)).sum(axis=1)
    return scores
