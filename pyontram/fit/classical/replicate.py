"""The same model fitted to some of its rows, as the jackknife and the bootstrap need it."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from pyontram.core.bases.steps import Steps
from pyontram.core.bases.thresholds import Thresholds
from pyontram.core.response import Response
from pyontram.core.rows import Rows
from pyontram.data.partitions import Partitions
from pyontram.errors import PyontramError
from pyontram.fit.classical.rank import Geometry

if TYPE_CHECKING:
    from pyontram.fit.classical.fitter import Fitter


def replicate(problem: "Fitter", rows: Partitions[Rows]) -> tuple[np.ndarray, np.ndarray]:
    """Return the user's parameters from these rows, in the order of ``problem``, and which run off to infinity.

    ``rows`` have the columns of ``problem.rows``. A parameter that they do not identify is NaN.
    """
    basis, size = problem.basis, len(problem.free)
    values, infinite = np.full(size, np.nan), np.zeros(size, bool)
    source = np.arange(basis.size if problem.sizes[0] else 0)
    if type(basis) is Thresholds:  # the rows can miss a level, whose two thresholds then coincide
        seen = np.unique(np.concatenate(rows.collect(_levels)))
        if len(seen) < 2:
            return values, infinite
        source, rows = _renumbered(seen, source), rows.transform(partial(_with_levels, seen))
        basis = replace(basis, size=len(seen) - 1)
    try:
        other = problem.on(rows, basis)
        found = other.solve()[0]
    except PyontramError:
        return values, infinite
    if not found.converged:
        return values, infinite
    if isinstance(basis, Steps) and isinstance(other.basis, Steps) and len(source):
        steps, stratum = basis.values[basis.has_threshold], basis.stratum[basis.has_threshold]
        source = other.basis.threshold(other.basis.last_at_or_below(steps, stratum), stratum)
    positions, baseline = _positions(problem, other, source), other.sizes[0]
    drifting = np.append(np.zeros(baseline, bool), other.drifting(found))
    if found.drift is not None:
        moves = np.abs(other.natural(found.drift)[:baseline])
        drifting[:baseline] = moves > 1e-5 * np.abs(found.drift).max()
    known = positions >= 0
    values[known], infinite[known] = other.natural(found.point)[positions[known]], drifting[positions[known]]
    return values, infinite


def _levels(rows: Rows) -> np.ndarray:
    return np.union1d(rows.response.upper, rows.response.lower + 1)


def _renumbered(seen: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Return the number of each cut among the ``seen`` levels; cut k lies just above level k."""
    return np.searchsorted(seen, cuts, side="right") - 1


def _with_levels(seen: np.ndarray, rows: Rows) -> Rows:
    response = Response(*(_renumbered(seen, end) for end in vars(rows.response).values() if end is not None))
    return replace(rows, response=response, curves=None if rows.curves is None else rows.curves[:, seen[:-1]])


def _positions(problem: "Fitter", other: "Fitter", source: np.ndarray) -> np.ndarray:
    """Return where each parameter of ``problem`` stands among those of ``other``; −1 if it is not identified."""
    size, strata = other.basis.size, problem.blocks - 1
    location, level_known = _identified(other.location)
    scale, spread_known = _identified(other.spread)
    blocks = np.append(0 if level_known else -1, np.where(location[:strata] < 0, -1, location[:strata] + 1))
    known = (blocks[:, None] >= 0) & (source >= 0) & (source < size) & spread_known
    theta = np.where(known, blocks[:, None] * size + source, -1).ravel()
    baseline, shifts, _ = other.sizes
    known = (location[strata:] >= 0) & (spread_known or not problem.family.scale_shift)
    beta = np.where(known, baseline + location[strata:] - (other.blocks - 1), -1)
    constant = [baseline + shifts - 1 if other.constant and level_known else -1] * problem.constant
    gamma = np.where(scale >= 0, baseline + shifts + scale, -1)
    return np.concatenate([theta, [baseline - 1] * problem.curved, beta, constant, gamma]).astype(int)


def _identified(design: Geometry) -> tuple[np.ndarray, bool]:
    """Return each column's place among the kept ones, and whether the intercept keeps its meaning.

    Once a column is dropped, those that it was collinear with mean something else, and get the place −1 too.
    """
    places, spread = np.full(len(design.mean), -1), np.sqrt(np.abs(np.diag(design.covariance)))
    dropped = np.setdiff1d(np.arange(len(places)), design.kept)
    constants, slopes = np.hsplit(np.abs(design.aliases), [design.aliases.shape[1] - len(design.kept)])
    shares = slopes * spread[design.kept]
    involved = (shares > 1e-6 * spread[dropped, None]).any(axis=0)
    places[design.kept] = np.where(involved, -1, np.arange(len(design.kept)))
    return places, bool((constants <= 1e-6 * spread[dropped, None]).all())
