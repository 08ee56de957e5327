"""Integrals over a predictive distribution: its mean and its continuous ranked probability score.

Under a continuous h they are integrals of the quantile function Q, as E[Y] = ∫ Q(p) dp.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor

from pyontram.core import stepwise
from pyontram.core.distribution import Distribution
from pyontram.core.tensors import tensor
from pyontram.errors import PyontramError, warn

# The trapezoid rule in s, with p = expit(s), is exact to rounding for a smooth quantile function.
_S = np.linspace(-25, 45, 561)
_P, _REST = expit(_S), expit(-_S)
_WEIGHTS = _P * _REST / (_P * _REST).sum()
_ROWS = 500
_FINITE_QUANTILES = 1e-300, 1 - 1e-16
_SUMMED_COUNTS = 5_000
_DIVERGES = 1 - 1e-9
"""The ratio of the last two terms from which their geometric series has no sum."""


def quantile_grid(distribution: Distribution, latent: Tensor | None = None) -> np.ndarray:
    """Return the quantiles at the nodes; probability beyond a flat end of h is put at that end."""
    basis, link = distribution.basis, distribution.link
    if latent is None:
        latent = torch.where(tensor(_S) < 0, link.quantile(tensor(_P)), link.upper_quantile(tensor(_REST)))
    values = distribution.outcome_at(latent)
    lowest, highest = basis.support
    flat = basis.flat_ends((distribution.theta if distribution.unmoved is None else distribution.unmoved).numpy())
    values = np.where(flat[:, :1], np.maximum(values, lowest), values)
    return np.maximum(np.where(flat[:, 1:], np.minimum(values, highest), values), basis.start)


def _integral(values: np.ndarray) -> np.ndarray:
    """Sum over the nodes and, as a geometric series, beyond them; that diverges where the mean is infinite."""
    with np.errstate(all="ignore"):
        ratio = np.nan_to_num(values[:, -1] / values[:, -2]) * _WEIGHTS[-1] / _WEIGHTS[-2]
        beyond = values[:, -1] * _WEIGHTS[-1] * ratio / (1 - ratio)
        return np.where((ratio > _DIVERGES) | (values[:, -1] == np.inf), np.inf, values @ _WEIGHTS + beyond)


def mean(distribution: Distribution, levels: np.ndarray | None) -> np.ndarray:
    """Return E[Y]; ``levels`` are the values of an ordinal outcome's levels."""
    if levels is not None:
        return distribution.log_density(np.arange(len(levels))[None]).exp().numpy() @ levels
    if not distribution.basis.continuous:
        return stepwise.restricted_mean(distribution, np.array([np.inf]))[:, 0]
    means, basis = _in_rows(distribution, lambda part, _: _mean(part)), distribution.basis
    if basis.reach is not None and not (basis.reach.censored or basis.linear) and (endless := np.isinf(means)).any():
        warn(
            "Beyond the data, h rises so slowly that some means are infinite. These are restricted to the largest "
            'observed value instead; baseline="steps" needs no such step.'
        )
        means[endless] = restricted_mean(distribution.take(endless), np.array([basis.reach.last]))[:, 0]
    return means


def _mean(distribution: Distribution) -> np.ndarray:
    grid = quantile_grid(distribution)
    if not distribution.counts:
        return _integral(grid)
    # A count is the ceiling of the latent value: sum P(Y > k) up to a cap, and integrate what lies beyond.
    cap = int(min(np.ceil(max(grid.max(), 0)), _SUMMED_COUNTS))
    steps = np.arange(cap, dtype=float)[None]
    within = (distribution.log_survivor(steps).exp().numpy() * (steps < grid[:, -1:])).sum(axis=1)
    return within + np.where(grid[:, -2] > cap, _integral(np.where(grid > cap, grid - cap + 0.5, 0)), 0)


def restricted_mean(distribution: Distribution, caps: np.ndarray) -> np.ndarray:
    """Return E[min(Y, cap)] for each cap, as the integral of the quantile function up to P(Y ≤ cap)."""
    if not distribution.basis.continuous:
        return stepwise.restricted_mean(distribution, caps)
    columns = []
    for cap in caps:
        if cap == np.inf:
            if np.isfinite(distribution.basis.follow_up):
                raise PyontramError(
                    f"Nothing was observed after {distribution.basis.follow_up:g}, so the data do not determine a "
                    "mean. Give a finite at= for the restricted mean, or fit Survreg, which extrapolates."
                )
            columns.append(mean(distribution, None))
            continue
        share = distribution.log_cdf(np.array([[cap]])).exp().numpy()
        below = _in_rows(distribution, partial(_below, share))
        columns.append(np.where(share[:, 0] > 0, share[:, 0] * np.minimum(below, cap), 0) + (1 - share[:, 0]) * cap)
    return np.column_stack(columns)


def _below(share: np.ndarray, distribution: Distribution, rows: slice) -> np.ndarray:
    """Return the mean of the lowest ``share`` of each distribution."""
    p = np.clip(share[rows] * _P, *_FINITE_QUANTILES)
    return quantile_grid(distribution, distribution.link.quantile(tensor(p))) @ _WEIGHTS


def _in_rows(distribution: Distribution, function: Callable[[Distribution, slice], np.ndarray]) -> np.ndarray:
    blocks = (slice(at, at + _ROWS) for at in range(0, len(distribution), _ROWS))
    return np.concatenate([np.zeros(0), *(function(distribution.take(rows), rows) for rows in blocks)])


def crps(distribution: Distribution, y: np.ndarray) -> np.ndarray:
    """Return ∫ (F(t) − [y ≤ t])² dt, as twice the integral of the quantile loss."""
    if not distribution.basis.continuous:
        return stepwise.crps(distribution, y)

    def score(part: Distribution, rows: slice) -> np.ndarray:
        grid = quantile_grid(part)
        error = (np.maximum(np.ceil(grid), 0) if part.counts else grid) - y[rows, None]
        return 2 * (error * np.where(error > 0, _REST, -_P)) @ _WEIGHTS

    return _in_rows(distribution, score)
