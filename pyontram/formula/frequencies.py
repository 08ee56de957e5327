"""What a transform learns from rows that each stand for several subjects: the same as from copies of the rows.

The copies are never made, since frequencies may run to millions.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from pyontram.core.bases.marginal import Tally
from pyontram.formula import compat

State = dict[str, Any]


class Counted(Tally):
    """Distinct values with their frequencies, and the order statistics of all their copies."""

    @classmethod
    def of(cls, values: np.ndarray, weights: np.ndarray | None) -> "Counted":
        """Count the values; without ``weights``, each row once."""
        return cls(**vars(Tally.of(values, weights)))

    @property
    def total(self) -> float:
        """The number of copies."""
        return float(self.weights.sum())

    def between(self, lowest: float, highest: float) -> "Counted":
        """Return the part within a closed range."""
        inside = (self.values >= lowest) & (self.values <= highest)
        if not inside.any():
            raise ValueError(f"no value lies between {lowest:g} and {highest:g}")
        return Counted(self.values[inside], self.weights[inside])

    def ranked(self, ranks: Any) -> np.ndarray:
        """Return the order statistics, counted from 0."""
        return self.values[np.minimum(np.searchsorted(self.weights.cumsum(), ranks, "right"), len(self.values) - 1)]

    def quantiles(self, probabilities: np.ndarray) -> np.ndarray:
        """Interpolate between order statistics at rank p (n − 1), the default of NumPy and R.

        >>> Counted.of(np.array([1.0, 2.0, 4.0]), np.array([3, 1, 1])).quantiles(np.array([0.5, 0.875])).tolist()
        [1.0, 3.0]
        """
        # Rounded, so that a quantile that falls on a value is that value and not a second knot beside it.
        rank, fraction = np.divmod(np.round(probabilities * (self.total - 1), 10), 1)
        return self.ranked(rank) + fraction * (self.ranked(rank + 1) - self.ranked(rank))


def _scale(state: State, given: dict[str, Any], tally: Counted) -> None:
    if given.get("center", True) is True:
        state["center"] = np.average(tally.values, weights=tally.weights)
    if given.get("scale", given.get("rescale")) is True:
        centred = tally.values - (0 if state["center"] is None else state["center"])
        state["scale"] = np.sqrt(tally.weights @ centred**2 / (tally.total - state["ddof"]))


def _poly(state: State, given: dict[str, Any], tally: Counted) -> None:
    """The three-term recurrence p[k+1] = (x − α[k]) p[k] − (‖p[k]‖² / ‖p[k−1]‖²) p[k−1] of orthogonal polynomials."""
    if given["raw"]:
        return
    x, alpha, norms = tally.values, state["alpha"], state["norms2"]
    previous, current = np.zeros(len(x)), np.ones(len(x))
    for k in range(given["degree"] + 1):
        norms[k] = tally.weights @ current**2
        alpha[k] = tally.weights @ (x * current**2) / norms[k]
        previous, current = current, (x - alpha[k]) * current - norms[k] / norms.get(k - 1, 1.0) * previous


def _bs(state: State, given: dict[str, Any], tally: Counted) -> None:
    if not given["df"]:
        return
    if given["extrapolation"] != "extend":
        tally = tally.between(state["lower_bound"], state["upper_bound"])
    ends = given["degree"] + 1
    inner = len(state["knots"]) - 2 * ends
    state["knots"][ends:-ends] = tally.quantiles(np.linspace(0, 1, inner + 2)[1:-1]).tolist()


def _cubic(state: State, given: dict[str, Any], tally: Counted) -> None:
    """The knots depend on the distinct values alone, so only the centring changes."""
    if isinstance(given["constraints"], str):
        beyond = "clip" if given["extrapolation"] == "clip" else "extend"
        free = compat.STATEFUL["cr"](tally.values, extrapolation=beyond, _state=state | {"constraints": None})
        state["constraints"] = np.array([[tally.weights @ c / tally.total for c in compat.unwrap(free)[0].values()]])


RECOUNT: dict[str, Callable[[State, dict[str, Any], Counted], None]] = {
    **dict.fromkeys(("scale", "center", "standardize"), _scale),
    **dict.fromkeys(("cr", "cc"), _cubic),
    "poly": _poly,
    "bs": _bs,
}
"""For each of formulaic's transforms, what corrects the state that it learnt without frequencies."""
