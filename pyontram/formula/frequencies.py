"""What a transform learns from rows that each stand for several subjects: the same as from copies of the rows.

The copies are never made, since frequencies may run to millions.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyontram.formula import compat

State = dict[str, Any]


@dataclass(frozen=True)
class Tally:
    """The distinct values, in increasing order, and how often each occurs."""

    values: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, frequencies: np.ndarray | None) -> "Tally":
        values, positions = np.unique(x, return_inverse=True)
        return cls(values, np.bincount(positions, frequencies))

    @property
    def total(self) -> float:
        return float(self.counts.sum())

    def between(self, lowest: float, highest: float) -> "Tally":
        inside = (self.values >= lowest) & (self.values <= highest)
        if not inside.any():
            raise ValueError(f"no value lies between {lowest:g} and {highest:g}")
        return Tally(self.values[inside], self.counts[inside])

    def ranked(self, ranks: Any) -> np.ndarray:
        """Return the order statistics, counted from 0."""
        return self.values[np.minimum(np.searchsorted(self.counts.cumsum(), ranks, "right"), len(self.values) - 1)]

    def quantiles(self, probabilities: np.ndarray) -> np.ndarray:
        """Interpolate between order statistics at rank p (n − 1), the default of NumPy and R.

        >>> Tally.of(np.array([1.0, 2.0, 4.0]), np.array([3, 1, 1])).quantiles(np.array([0.5, 0.875])).tolist()
        [1.0, 3.0]
        """
        # Rounded, so that a quantile that falls on a value is that value and not a second knot beside it.
        rank, fraction = np.divmod(np.round(probabilities * (self.total - 1), 10), 1)
        return self.ranked(rank) + fraction * (self.ranked(rank + 1) - self.ranked(rank))


def _scale(state: State, given: dict[str, Any], tally: Tally) -> None:
    if given.get("center", True) is True:
        state["center"] = np.average(tally.values, weights=tally.counts)
    if given.get("scale", given.get("rescale")) is True:
        centred = tally.values - (0 if state["center"] is None else state["center"])
        state["scale"] = np.sqrt(tally.counts @ centred**2 / (tally.total - state["ddof"]))


def _poly(state: State, given: dict[str, Any], tally: Tally) -> None:
    """The three-term recurrence p[k+1] = (x − α[k]) p[k] − (‖p[k]‖² / ‖p[k−1]‖²) p[k−1] of orthogonal polynomials."""
    if given["raw"]:
        return
    x, alpha, norms = tally.values, state["alpha"], state["norms2"]
    previous, current = np.zeros(len(x)), np.ones(len(x))
    for k in range(given["degree"] + 1):
        norms[k] = tally.counts @ current**2
        alpha[k] = tally.counts @ (x * current**2) / norms[k]
        previous, current = current, (x - alpha[k]) * current - norms[k] / norms.get(k - 1, 1.0) * previous


def _bs(state: State, given: dict[str, Any], tally: Tally) -> None:
    if not given["df"]:
        return
    if given["extrapolation"] != "extend":
        tally = tally.between(state["lower_bound"], state["upper_bound"])
    ends = given["degree"] + 1
    inner = len(state["knots"]) - 2 * ends
    state["knots"][ends:-ends] = tally.quantiles(np.linspace(0, 1, inner + 2)[1:-1]).tolist()


def _cubic(state: State, given: dict[str, Any], tally: Tally) -> None:
    """The knots depend on the distinct values alone, so only the centring changes."""
    if isinstance(given["constraints"], str):
        beyond = "clip" if given["extrapolation"] == "clip" else "extend"
        free = compat.STATEFUL["cr"](tally.values, extrapolation=beyond, _state=state | {"constraints": None})
        state["constraints"] = np.array([[tally.counts @ c / tally.total for c in compat.unwrap(free)[0].values()]])


RECOUNT: dict[str, Callable[[State, dict[str, Any], Tally], None]] = {
    **dict.fromkeys(("scale", "center", "standardize"), _scale),
    **dict.fromkeys(("cr", "cc"), _cubic),
    "poly": _poly,
    "bs": _bs,
}
"""For each of formulaic's transforms, what corrects the state that it learnt without frequencies."""
