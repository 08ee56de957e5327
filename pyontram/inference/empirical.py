"""The share of outcomes up to a value, from censored rows and without a model."""

import numpy as np

from pyontram.core.response import Response
from pyontram.errors import PyontramError

MOST_PASSES = 10_000
SETTLED = 1e-8
"""The total probability that a pass of Turnbull's iteration may still move."""


def share_up_to(response: Response, weights: np.ndarray, y: float) -> float:
    """Estimate P(Y ≤ y): by Kaplan–Meier or, for intervals, by Turnbull's method. NaN where follow-up ends before y."""
    lower, upper, entry = response.lower, response.upper, response.entry
    if response.exit is not None and np.isfinite(response.exit).any():
        raise PyontramError("Under right truncation the observed risk is not identified. Use score().")
    if entry is None and not ((lower < y) & (upper > y)).any():
        return float(np.average(upper <= y, weights=weights))
    censored = upper == np.inf
    if y > np.where(censored, lower, upper).max() and censored[lower == lower.max()].any():
        return np.nan
    if (censored | (lower == upper)).all():
        times, survival = kaplan_meier(lower, ~censored, entry, weights)
        return float(1 - survival[times <= y].min(initial=1))
    if entry is not None:
        raise PyontramError("Calibration takes late entry beside right censoring only. Use score().")
    return _turnbull(lower.astype(float), upper.astype(float), weights, y)


def kaplan_meier(
    time: np.ndarray, event: np.ndarray, entry: np.ndarray | None, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct times, and the estimate of P(Y > time) at each (Kaplan and Meier 1958).

    It is Π (1 − d_j/n_j) over the times so far, with d_j the weight of the events and n_j that of the rows at risk.
    """
    times, place = np.unique(time, return_inverse=True)
    at_risk = np.bincount(place, weights)[::-1].cumsum()[::-1]
    if entry is not None:
        first = np.searchsorted(times, entry, side="right")
        at_risk -= np.bincount(first, weights, len(times) + 1)[::-1].cumsum()[::-1][1:]
    hazard = np.bincount(place, weights * event) / at_risk
    return times, np.cumprod(np.maximum(1 - hazard, 0))


def _turnbull(lower: np.ndarray, upper: np.ndarray, weights: np.ndarray, y: float) -> float:
    """Iterate the self-consistency equation (Turnbull 1976) on the innermost intervals (left, right].

    Their probabilities satisfy p_j = p_j · Σ_i w_i·[j in row i]/P_i, with Σ w_i = 1 and P_i the probability of row i.
    """
    lower = np.where(lower == upper, np.nextafter(upper, -np.inf), lower)
    starts, right = np.unique(lower), np.unique(upper)
    left = starts[np.searchsorted(starts, right) - 1]
    innermost = np.append(True, left[1:] >= right[:-1])
    left, right = left[innermost], right[innermost]
    first, last = np.searchsorted(right, lower, side="right"), np.searchsorted(right, upper, side="right")
    mass, size = np.full(len(right), 1 / len(right)), len(right) + 1
    for _ in range(MOST_PASSES):
        total = np.append(0, mass.cumsum())
        share = weights / weights.sum() / (total[last] - total[first])
        # Each row adds its share to the intervals from its first up to its last.
        factors = (np.bincount(first, share, size) - np.bincount(last, share, size)).cumsum()[:-1]
        previous, mass = mass, mass * factors
        if np.abs(mass - previous).sum() < SETTLED:
            break
    # The data do not place the mass within an innermost interval; one that holds y is shared out evenly.
    with np.errstate(invalid="ignore"):
        part = np.select([right <= y, left >= y], [1.0, 0.0], (y - left) / (right - left))
    return float(mass @ part)
