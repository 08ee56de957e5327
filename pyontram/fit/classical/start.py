"""One cheap pass over the rows: their number and weight, and a feasible start for h."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pyontram.core.bases.thresholds import Thresholds
from pyontram.core.distribution import Basis, tensor
from pyontram.core.family import Family
from pyontram.core.rows import Rows
from pyontram.data.partitions import Partitions

PILOT_ROWS = 20_000
LEAST_PILOT = 4_000


@dataclass(frozen=True)
class Census:
    """``pilot`` is an evenly spaced sample of the rows, or all of them if ``complete``.

    ``outcome`` is the weight of each level or, for a continuous response, its range.
    """

    rows: int
    weight: float
    outcome: np.ndarray
    ranges: bool
    pilot: Rows
    truncated: bool

    @property
    def complete(self) -> bool:
        return len(self.pilot) == self.rows


def take_census(rows: Partitions[Rows], basis: Basis) -> Census:
    parts = [part for part in rows.collect(partial(_census, basis, len(rows.parts))) if part is not None]
    outcomes = np.array([part.outcome for part in parts])
    return Census(
        sum(part.rows for part in parts),
        sum(part.weight for part in parts),
        outcomes.sum(axis=0) if isinstance(basis, Thresholds) else np.array([outcomes.min(), outcomes.max()]),
        any(part.ranges for part in parts),
        Rows.stack([part.pilot for part in parts]),
        any(part.truncated for part in parts),
    )


def _census(basis: Basis, partitions: int, rows: Rows) -> Census | None:
    if not len(rows):
        return None
    response, ranges = rows.response, False
    if isinstance(basis, Thresholds):
        ranges = not response.known.all()
        ends = [response.upper, response.lower + 1][: 1 + ranges]
        outcome = np.mean([np.bincount(end, rows.weights, basis.size + 1) for end in ends], axis=0)
    else:
        point = response.point
        outcome = np.array([point.min(), point.max()])
    # An odd stride is less likely to keep step with a repeating pattern in the rows.
    total = len(rows) * partitions
    size = max(LEAST_PILOT, min(total // 10, PILOT_ROWS), min(total // 50, 10 * PILOT_ROWS))
    stride = total // size | 1
    pilot = rows if stride == 1 else rows.take(np.arange(0, len(rows), stride))
    truncated = any(end is not None and np.isfinite(end).any() for end in (response.entry, response.exit))
    weight = float(len(rows) if rows.weights is None else rows.weights.sum())
    return Census(len(rows), weight, outcome, ranges, pilot, truncated)


def initial_baseline(family: Family, basis: Basis, census: Census, shares: np.ndarray | None = None) -> np.ndarray:
    """Return parameters of h under which every row has a moderate probability; thresholds from ``shares`` if given."""
    pilot = census.pilot
    shift = 0.0 if pilot.offset is None else family.sign * pilot.offset.mean()
    if isinstance(basis, Thresholds):
        shares = np.cumsum(census.outcome)[:-1] / census.outcome.sum() if shares is None else shares
        return family.link.quantile(tensor(shares)).numpy() - shift
    t, extremes = (basis.locate(y)[0] for y in (pilot.response.point, census.outcome))
    t = t[np.isfinite(t)]
    centre, reach = t.mean(), np.abs(extremes[np.isfinite(extremes)] - t.mean()).max()
    if basis.fixed_slope is not None:
        slope = basis.fixed_slope * (basis.upper - basis.lower)
        centre = max(centre, extremes[1] - 4 / slope)
    else:
        slope = 1 / (max(t.std(), reach / 4) or 1.0)
    return np.append(family.link.median - slope * centre - shift, np.full(basis.order, slope / basis.order))
