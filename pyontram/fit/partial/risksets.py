"""Who is at risk at each event time, and sums over those sets at the cost of a sort."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.sparse import csr_array

from pyontram.core.bases.keys import keys, running_sum
from pyontram.core.bases.rounding import without_rounding
from pyontram.core.response import Response


@dataclass(frozen=True)
class RiskSets:
    """The distinct event ``times``, sorted within each ``stratum``, and the rows' places among them.

    Row i lives through the times ``first[i]`` to ``stop[i] − 1``. If it is an ``event``, that happens at ``stop[i]``.
    """

    times: np.ndarray
    stratum: np.ndarray
    first: np.ndarray
    stop: np.ndarray
    event: np.ndarray
    late_entry: bool

    @classmethod
    def of(cls, response: Response, stratum: np.ndarray) -> "RiskSets":
        """Read exact and right-censored times. A row is at risk in (entry, time]."""
        entry = np.full(len(response), -np.inf) if response.entry is None else response.entry
        entry, time = without_rounding(np.stack([entry, response.lower]))
        event = np.isfinite(response.upper)
        points = np.unique(keys(stratum, time)[event])
        stop = np.searchsorted(points, keys(stratum, time), "right") - event
        origin = np.searchsorted(points.real, stratum)
        first = origin if response.entry is None else np.searchsorted(points, keys(stratum, entry), "right")
        first = np.minimum(first, stop)
        return cls(points.imag.copy(), points.real.astype(np.int64), first, stop, event, bool((first > origin).any()))

    def __len__(self) -> int:
        return len(self.times)

    def sum_events(self, values: np.ndarray) -> np.ndarray:
        """From ``(rows, ...)`` to the sums over the rows that fail at each time, ``(times, ...)``."""
        return self._failing @ values

    def sum_survivors(self, values: np.ndarray) -> np.ndarray:
        """From ``(rows, ...)`` to the sums over the rows that live through each time, ``(times, ...)``."""
        total = np.zeros((len(self), *values.shape[1:]))
        for ends, run, backwards in self._halves:
            total += run(ends @ values, backwards=backwards)
        return total

    def sum_survived(self, values: np.ndarray) -> np.ndarray:
        """From ``(times, ...)`` to the sums over the times that each row lives through, ``(rows, ...)``."""
        total = np.zeros((len(self.stop), *values.shape[1:]))
        for ends, run, backwards in self._halves:
            rows = ends.indices  # each row has one end at most
            total[rows] += np.repeat(run(values, backwards=not backwards), np.diff(ends.indptr), axis=0)
        return total

    @cached_property
    def _failing(self) -> csr_array:
        return self._incidence(self.event, self.stop)

    def _incidence(self, chosen: np.ndarray, time: np.ndarray) -> csr_array:
        rows = np.flatnonzero(chosen)
        return csr_array((np.ones(len(rows)), (time[rows], rows)), shape=(len(self), len(chosen)))

    @cached_property
    def _halves(self) -> list[tuple[csr_array, Callable[..., np.ndarray], bool]]:
        """Write each row's stretch of times as parts that reach to an end of a block of times.

        A part is given by its other end, the running sum within the blocks, and whether it runs backwards. Without
        late entry the blocks are the strata. With it they have 1, 2, 4 ... times, and a stretch is the tail of one
        block and the head of the next. No sum is then a difference, which would cancel where late rows have far
        higher risks.
        """
        last, lives = self.stop - 1, self.first < self.stop
        if not self.late_entry:
            return [(self._incidence(lives, last), partial(running_sum, stratum=self.stratum), True)]
        # The highest bit in which two positions differ gives the size of the blocks that meet between them.
        level = np.maximum(np.frexp(self.first ^ last)[1] - 1, 0)
        parts: list[tuple[csr_array, Callable[..., np.ndarray], bool]] = []
        for bits in np.unique(level[lives]):
            chosen, run = lives & (level == bits), partial(_running_in_blocks, 2 ** int(bits))
            parts.append((self._incidence(chosen, last), run, True))
            parts.append((self._incidence(chosen & (self.first < last), self.first), run, False))
        return parts


def _running_in_blocks(size: int, values: np.ndarray, backwards: bool) -> np.ndarray:
    padded = np.concatenate([values, np.zeros((-len(values) % size, *values.shape[1:]))])
    blocks = padded.reshape(len(padded) // size, size, *values.shape[1:])[:, :: -1 if backwards else 1]
    np.cumsum(blocks, axis=1, out=blocks)
    return padded[: len(values)]
