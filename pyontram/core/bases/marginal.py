"""The marginal distribution of a continuous response, from which a basis takes its support."""

from dataclasses import dataclass

import numpy as np

from pyontram import limits
from pyontram.core.bases.inner import InnerMap
from pyontram.core.response import Response
from pyontram.errors import PyontramError

EPSILON = np.sqrt(np.finfo(float).eps)
CROWDED_SHARE, CROWDED_VALUES = 0.95, 10
LEAST_DEGREE = 6
RISE_WHERE_FLAT = 0.1
"""What the inner map gains over a cell without events, so that it rises strictly."""


@dataclass(frozen=True)
class Tally:
    """Distinct values in increasing order, and the weight at each."""

    values: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray | None) -> "Tally":
        """Tally values with their weights, or with ones."""
        if weights is None:
            distinct, counts = np.unique(values, return_counts=True)
            return cls(distinct, counts.astype(float))
        distinct, position = np.unique(values, return_inverse=True)
        return cls(distinct, np.bincount(position, weights, len(distinct)))

    @classmethod
    def merge(cls, parts: list["Tally"]) -> "Tally":
        """Join several tallies."""
        if len(parts) == 1:
            return parts[0]
        return cls.of(np.concatenate([p.values for p in parts]), np.concatenate([p.weights for p in parts]))

    def from_on(self, points: np.ndarray) -> np.ndarray:
        """Return the weight at or above each point."""
        above = np.append(np.cumsum(self.weights[::-1])[::-1], 0.0)
        return above[np.searchsorted(self.values, points)]


def tally(response: Response, weights: np.ndarray | None) -> list[Tally]:
    """Tally events, right-censored times and entry times; other censored rows are events at their point."""
    point, event = response.point, np.isfinite(response.upper)
    entry = point if response.entry is None else response.entry
    late = np.isfinite(entry) & (response.entry is not None)
    parts = (point, event), (point, ~event), (entry, late)
    return [Tally.of(values[rows], None if weights is None else weights[rows]) for values, rows in parts]


class Marginal:
    """The empirical distribution function or, for a ``survival`` response, that of Kaplan and Meier."""

    def __init__(self, tallies: list[list[Tally]], rows: int, survival: bool) -> None:
        self.events, censored, entries = (Tally.merge(list(parts)) for parts in zip(*tallies))
        self.survival = survival
        self.times = self.events.values
        everything = np.concatenate([self.times[[0, -1]], censored.values])
        self.range = everything.min(), everything.max()
        self.size = max(rows, self.events.weights.sum() + censored.weights.sum())
        if survival:
            at_risk = self.events.from_on(self.times) + censored.from_on(self.times)
            at_risk = np.maximum(at_risk - entries.from_on(self.times), self.events.weights)
            self.cdf = 1 - np.cumprod(1 - self.events.weights / at_risk)
        else:
            self.cdf = np.cumsum(self.events.weights) / self.events.weights.sum()

    def support(self, prob: tuple[float, float]) -> tuple[float, float]:
        """Return the ends of the classical basis."""
        if self.survival and prob == (0, 1):
            return float(self.range[0]), float(self.range[1])
        return self._quantile(prob[0]), self._quantile(prob[1])

    def _quantile(self, p: float) -> float:
        """Interpolate between ranks, as for repeated values; otherwise invert the distribution function."""
        weights = self.events.weights
        if not self.survival and np.array_equal(weights, np.rint(weights)):
            rank = p * (weights.sum() - 1)
            below, above = self.times[np.cumsum(weights).searchsorted([np.floor(rank), np.ceil(rank)], "right")]
            return float(below + (above - below) * (rank - np.floor(rank)))
        goal = p * self.cdf[-1]
        at = np.searchsorted(self.cdf, goal - EPSILON)
        if self.survival and abs(self.cdf[at] - goal) < EPSILON:
            following = self.times[at + 1] if at + 1 < len(self.times) else self.range[1]
            return float(self.times[at] + following) / 2
        return float(self.times[at])

    def crowded(self, degree: int) -> bool:
        """Whether many distinct values, and 95% of the events, share one cell of the inner map's grid."""
        cell = ((self.times - self.times[0]) / np.ptp(self.times) * degree).astype(int)
        weights = np.bincount(cell, self.events.weights)
        return bool(
            weights.max() > CROWDED_SHARE * weights.sum()
            and np.count_nonzero(cell == weights.argmax()) > CROWDED_VALUES
        )

    def inner_map(self) -> InnerMap:
        """Return g of the default basis."""
        degree = LEAST_DEGREE + int(np.ceil(np.sqrt(self.size)))
        if degree > limits.INNER_DEGREE:
            raise PyontramError(
                f"The weights sum to {self.size:.3g}, past the limit of the default basis, whose degree is "
                "the root of that sum. Ask for the classical basis with prob=(0.1, 0.9) or support=."
            )
        grid = np.linspace(self.times[0], self.times[-1], degree + 1)
        share = self.cdf[np.searchsorted(self.times, grid, "right") - 1]
        share = np.clip(share, 1 / self.size if self.survival else 0, (self.size - 1) / self.size)
        logits = np.log(share) - np.log1p(-share)
        flat = np.concatenate([[0], np.cumsum(np.diff(logits) < EPSILON)])
        return InnerMap(logits + RISE_WHERE_FLAT * flat, float(grid[0]), float(grid[-1]))
