"""Integrals over a predictive distribution: its mean and its continuous ranked probability score."""

from dataclasses import replace

import numpy as np

from pyontram.bases.smooth import Smooth
from pyontram.distribution import Distribution

# The trapezoid rule in s, with p = expit(s), is exact to rounding for a smooth quantile function.
_S = np.linspace(-30, 30, 481)
_P = 1 / (1 + np.exp(-_S))
_WEIGHTS = _P * _P[::-1] / (_P * _P[::-1]).sum()
_ROWS = 500


def quantile_grid(distribution: Distribution) -> np.ndarray:
    """Return the quantiles at the nodes; probability beyond a flat end of h is put at that end."""
    basis = distribution.basis
    assert isinstance(basis, Smooth)
    values = replace(distribution, counts=False).quantile(_P[None])
    lowest, highest = basis.unlocate(np.array([0.0, 1.0]))
    steps = distribution.theta[:, [1, -1]].numpy()
    values = np.where((steps[:, :1] <= 0), np.maximum(values, lowest), values)
    return np.where(steps[:, 1:] <= 0, np.minimum(values, highest), values)


def mean(distribution: Distribution, levels: np.ndarray | None) -> np.ndarray:
    """Return E[Y]; ``levels`` are the values of an ordinal outcome's levels."""
    if levels is not None:
        return distribution.log_density(np.arange(len(levels))[None]).exp().numpy() @ levels
    parts = (distribution.take(slice(at, at + _ROWS)) for at in range(0, len(distribution), _ROWS))
    return np.concatenate([np.zeros(0), *(_mean(part) for part in parts)])


def _mean(distribution: Distribution) -> np.ndarray:
    grid = quantile_grid(distribution)
    if not distribution.counts:
        return grid @ _WEIGHTS
    # A count is the ceiling of the latent value: sum P(Y > k) up to a cap, and integrate what lies beyond.
    cap = int(min(np.ceil(max(grid.max(), 0)), 5_000))
    steps = np.arange(cap, dtype=float)[None]
    within = (distribution.log_survivor(steps).exp().numpy() * (steps < grid[:, -1:])).sum(axis=1)
    return within + np.where(grid > cap, grid - cap + 0.5, 0) @ _WEIGHTS


def crps(distribution: Distribution, y: np.ndarray) -> np.ndarray:
    """Return ∫ (F(t) − [y ≤ t])² dt, as twice the integral of the quantile loss."""
    scores = []
    for at in range(0, len(distribution), _ROWS):
        grid = quantile_grid(distribution.take(slice(at, at + _ROWS)))
        error = (np.maximum(np.ceil(grid), 0) if distribution.counts else grid) - y[at : at + _ROWS, None]
        scores.append(2 * (error * ((error > 0) - _P)) @ _WEIGHTS)
    return np.concatenate(scores)
