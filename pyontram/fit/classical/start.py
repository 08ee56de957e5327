"""One cheap pass over the rows: their number and weight, a sample of them, and a feasible start for h."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from pyontram.core.bases.basis import Basis, Outcomes
from pyontram.core.family import Family
from pyontram.core.rows import Rows
from pyontram.data.partitions import Partitions

LEAST_PILOT = 4_000
PILOT_ROWS = 20_000
"""The pilot is a tenth of the rows up to this size, and from there a fiftieth up to ten times this size."""


@dataclass(frozen=True)
class Census:
    """What is known of the rows before a fit.

    Attributes:
        levels: The weight of each level of an ordinal response; a range gives half to each of its ends.
        extremes: The least and the largest value of a continuous one.
        ranges: Whether some rows are known only to lie in a range of levels.
        pilot: An evenly spaced sample of the rows.
    """

    rows: int
    weight: float
    levels: np.ndarray
    extremes: np.ndarray
    ranges: bool
    truncated: bool
    pilot: Rows

    @property
    def complete(self) -> bool:
        """Whether the pilot holds all rows."""
        return len(self.pilot) == self.rows


def take_census(rows: Partitions[Rows], basis: Basis) -> Census:
    """Return the census of rows whose response is coded for the basis."""
    parts = [part for part in rows.collect(partial(_census, basis, len(rows.parts))) if part is not None]
    extremes = np.concatenate([part.extremes for part in parts])
    return Census(
        rows=sum(part.rows for part in parts),
        weight=sum(part.weight for part in parts),
        levels=np.sum([part.levels for part in parts], axis=0),
        extremes=np.array([extremes.min(), extremes.max()]) if len(extremes) else extremes,
        ranges=any(part.ranges for part in parts),
        truncated=any(part.truncated for part in parts),
        pilot=Rows.stack([part.pilot for part in parts]),
    )


def _census(basis: Basis, partitions: int, rows: Rows) -> Census | None:
    if not len(rows):
        return None
    response, levels, extremes, ranges = rows.response, np.zeros(0), np.zeros(0), False
    if response.ordinal:
        ranges = not response.known.all()
        ends = [response.upper, response.lower + 1] if ranges else [response.upper]
        levels = np.mean([np.bincount(end, rows.weights, basis.size + 1) for end in ends], axis=0)
    else:
        point = response.point
        extremes = np.array([point.min(), point.max()])
    stride = _pilot_stride(len(rows) * partitions)
    pilot = rows if stride == 1 else rows.take(np.arange(0, len(rows), stride))
    truncated = any(np.isfinite(end).any() for end in response.truncation)
    weight = float(len(rows) if rows.weights is None else rows.weights.sum())
    return Census(len(rows), weight, levels, extremes, ranges, truncated, pilot)


def _pilot_stride(rows: int) -> int:
    """Return an odd stride, which is less likely to keep step with a repeating pattern in the rows."""
    size = max(LEAST_PILOT, min(rows // 10, PILOT_ROWS), min(rows // 50, 10 * PILOT_ROWS))
    stride = rows // size
    return stride if stride % 2 == 1 else stride + 1


def initial_theta(family: Family, basis: Basis, census: Census, shares: np.ndarray | None = None) -> np.ndarray:
    """Return one block of θ under which every row has a moderate probability; thresholds from ``shares`` if given."""
    pilot = census.pilot
    if shares is None:
        shares = np.cumsum(census.levels)[:-1] / census.levels.sum()
    theta = basis.initial(family.link, Outcomes(pilot.response, census.extremes, shares))
    return theta if pilot.offset is None else theta - family.sign * pilot.offset.mean() * basis.constant
