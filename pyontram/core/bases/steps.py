"""h as a step function: the thresholds of an ordinal model whose levels are values of the outcome."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pyontram.core.bases.keys import keys
from pyontram.core.bases.rounding import slack
from pyontram.core.bases.thresholds import Thresholds
from pyontram.core.response import Response


@dataclass(frozen=True)
class StepOptions:
    """All that is needed to find the steps of any rows.

    A stratum's values are grouped if there are more than ``most``. ``ties`` is the rule of Cox's partial likelihood,
    and ``None`` under the full likelihood.
    """

    most: int
    strata: int = 1
    ties: str | None = None


@dataclass(frozen=True)
class Steps(Thresholds):
    """The outcome takes the ``values`` alone; those of stratum s are ``values[starts[s] : starts[s + 1]]``.

    Each but the last of a stratum has a threshold, which is h from that value up to the next. The last is +∞ where
    probability is left beyond the data; unless rows were right-``censored``, a quantile or mean counts that as the
    value before. A value stands for all outcomes from the edge before it, exclusive, to its own in ``edges``.
    """

    values: np.ndarray
    edges: np.ndarray
    starts: np.ndarray
    options: StepOptions
    censored: bool
    grouped: bool = False

    @classmethod
    def at(cls, values: np.ndarray, edges: np.ndarray, options: StepOptions, censored: bool, grouped: bool) -> "Steps":
        """Take sorted ``keys``. A stratum that has none, as in a resample, gets the single value +∞."""
        absent = keys(np.setdiff1d(np.arange(options.strata), values.real), np.inf)
        values, edges = (np.sort(np.append(part, absent)) for part in (values, edges))
        starts = np.searchsorted(values.real, np.arange(options.strata + 1))
        size = len(values) - options.strata
        return cls(size, values.imag.copy(), edges.imag.copy(), starts, options, censored, grouped)

    @cached_property
    def stratum(self) -> np.ndarray:
        """The stratum of each value."""
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))

    @cached_property
    def has_threshold(self) -> np.ndarray:
        return np.append(np.diff(self.stratum) == 0, False)

    @cached_property
    def outcomes(self) -> np.ndarray:
        """The values as quantiles and means report them."""
        values = self.values.copy()
        if not self.censored:
            beyond = np.flatnonzero(np.isinf(values))
            values[beyond] = values[beyond - 1]
        return values

    @cached_property
    def _extent(self) -> float:
        finite = self.edges[np.isfinite(self.edges)]
        return float(np.ptp(finite)) if len(finite) else 0.0

    @cached_property
    def _value_keys(self) -> np.ndarray:
        return keys(self.stratum, self.values)

    def increments(self) -> np.ndarray:
        return super().increments()[np.diff(self.stratum[self.has_threshold]) == 0]

    def keeping(self, kept: np.ndarray) -> "Steps":
        """Return the steps with only the ``kept`` values, of which each stratum needs one."""
        starts = np.searchsorted(self.stratum[kept], np.arange(len(self.starts)))
        size = int(kept.sum()) - self.options.strata
        return replace(self, size=size, values=self.values[kept], edges=self.edges[kept], starts=starts)

    def last_at_or_below(self, y: np.ndarray, stratum: np.ndarray) -> np.ndarray:
        """Return the position of that value; one before the stratum's first if there is none."""
        return np.searchsorted(self._value_keys, keys(stratum, y + slack(y, self._extent)), "right") - 1

    def threshold(self, position: np.ndarray, stratum: np.ndarray) -> np.ndarray:
        """Return the number of the threshold at a value's position: −1 where h is −∞, and ``size`` where it is +∞."""
        inside = np.where(position >= self.starts[stratum + 1] - 1, self.size, position - stratum)
        return np.where(position < self.starts[stratum], -1, inside)

    def positions(self, response: Response, stratum: np.ndarray) -> Response:
        """Return a response as ranges of positions. A range that holds no value takes the step that holds it."""
        top = self.starts[stratum + 1] - 1
        least_upper = keys(stratum, response.upper - slack(response.upper, self._extent))
        holding = np.minimum(np.searchsorted(keys(self.stratum, self.edges), least_upper), top)
        lower, upper = (self.last_at_or_below(end, stratum) for end in (response.lower, response.upper))
        lower, upper = np.where(lower < upper, [lower, upper], [holding - 1, holding])
        if response.entry is None or response.exit is None:
            return Response(lower, upper)
        entry, exit_ = (self.last_at_or_below(end, stratum) for end in (response.entry, response.exit))
        return Response(lower, upper, np.minimum(entry, lower), np.maximum(exit_, upper))

    def coded(self, response: Response, stratum: np.ndarray) -> Response:
        """Return a response as ranges of thresholds, which is how the ordinal likelihood reads it."""
        ends = vars(self.positions(response, stratum)).values()
        return Response(*(self.threshold(end, stratum) for end in ends if end is not None))
