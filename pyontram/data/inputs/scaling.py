"""Bring numeric columns to a scale on which a network trains well."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import yeojohnson

SAMPLE_ROWS = 20_000
"""Quantiles and powers are learnt from about this many rows at most."""
_ONE_SD = (0.16, 0.5, 0.84)
"""The quantiles of a normal variable at −1, 0 and 1 standard deviations."""
_POWERS = np.linspace(0, 2, 9)
"""The Yeo-Johnson powers that are tried: those that leave both tails unbounded."""
_FAR = 50
"""Spreads from the median beyond which an outlier has no more say in the power."""
_NO_OVERFLOW = 1e9
_BOUND = 6
"""What an unskewed value approaches in either tail. Saved models rely on it."""


@dataclass(frozen=True)
class Scaling:
    """Standardise each column; where ``power`` is not NaN, first remove its skew and tame its tails.

    With t = (x − median) / spread, a column becomes (6·tanh(ψ(t) / 6) − mean) / deviation, where ψ is the
    transformation of Yeo and Johnson (2000), Biometrika 87, 954–959. Each field has shape ``(columns,)``.
    """

    median: np.ndarray
    spread: np.ndarray
    power: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def learn(cls, values: np.ndarray, reshape: bool) -> "Scaling":
        """Learn from ``(rows, columns)``. Without ``reshape``, and for indicators, the scaling is linear."""
        sample = values[:: max(1, len(values) // SAMPLE_ROWS)]
        lower, median, upper = np.quantile(sample, _ONE_SD, axis=0)
        spread = np.where(upper > lower, (upper - lower) / 2, values.std(axis=0))
        spread = np.where(spread > 0, spread, 1.0)
        power = np.full(len(median), np.nan)
        indicator = np.array([((c == c.min()) | (c == c.max())).all() for c in values.T], dtype=bool)
        for j in np.flatnonzero(~indicator & reshape):
            power[j] = _most_normal_power(np.clip((sample[:, j] - median[j]) / spread[j], -_FAR, _FAR))
        # A rare indicator would become huge if it were scaled to unit variance.
        spread = np.where(indicator, np.where(np.ptp(values, axis=0) > 0, np.ptp(values, axis=0) / 2, 1.0), spread)
        shaped = cls(median, spread, power, np.zeros(len(median)), np.ones(len(median)))(values)
        deviation = shaped.std(axis=0)
        return cls(median, spread, power, shaped.mean(axis=0), np.where(indicator | (deviation == 0), 1.0, deviation))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Return the scaled ``(rows, columns)``."""
        values = (values - self.median) / self.spread
        for j in np.flatnonzero(~np.isnan(self.power)):
            unskewed = yeojohnson(np.clip(values[:, j], -_NO_OVERFLOW, _NO_OVERFLOW), self.power[j])
            values[:, j] = _BOUND * np.tanh(unskewed / _BOUND)
        return (values - self.mean) / self.deviation


def _most_normal_power(values: np.ndarray) -> float:
    """Return the power λ with the highest normal likelihood, (λ − 1)·mean(sign(t)·log(1 + |t|)) − log sd(ψ(t))."""
    jacobian = np.mean(np.sign(values) * np.log1p(np.abs(values)))
    return max(_POWERS, key=lambda p: (p - 1) * jacobian - np.log(yeojohnson(values, p).std() + 1e-300))
