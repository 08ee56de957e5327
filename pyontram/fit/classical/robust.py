"""Covariances that rest on independent units, not on the model: the sandwich and the jackknife.

The units are the clusters or, under sampling weights without clusters, the rows. With G of them, d_g the summed
influence of unit g (the inverse information times its weighted score) and b_(g) the estimate without it,

    sandwich     V = G/(G − 1) Σ d_g d_gᵀ                          (Binder 1983)
    jackknife    V = (G − 1)/G Σ (b_(g) − b)(b_(g) − b)ᵀ           (CV3 of MacKinnon, Nielsen and Webb 2023)

The sandwich is too small where units are few or unequal, so below 40 the jackknife takes its place. It does so too
where a few of many units hold the information on some coefficient. Only those are then left out; for the others,
b_(g) − b is −d_g to first order. Both are referred to t with G − 1 degrees of freedom.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from pyontram.core.rows import Rows
from pyontram.data.partitions import Partitions
from pyontram.errors import PyontramError
from pyontram.fit.classical.leverage import dominant_clusters, has_dominant_row
from pyontram.fit.classical.replicate import replicate
from pyontram.fit.uncertainty import JACKKNIFE_BELOW
from pyontram.optimize.newton import Maximum

if TYPE_CHECKING:
    from pyontram.fit.classical.fitter import Fitter


@dataclass(frozen=True)
class Robust:
    """``unknown`` marks the parameters that have no finite estimate once some unit is left out."""

    covariance: np.ndarray
    unknown: np.ndarray
    units: int | None
    jackknife: bool = False


def between_units(
    influence: pd.DataFrame, change_without: Callable[[Any], np.ndarray], dominates: pd.DataFrame | None = None
) -> Robust:
    """Return the sandwich or, for few or dominant units, the jackknife.

    Args:
        influence: A row d_g per unit, indexed by its label.
        change_without: From a label to b_(g) − b, with NaN where b_(g) does not exist.
        dominates: Which units dominate which coefficient, in columns labelled by its position in d_g.
    """
    count, linear = len(influence), influence.to_numpy()
    if count < 2:
        raise PyontramError("cluster has a single value; cluster-robust standard errors need several.")
    if count < JACKKNIFE_BELOW:
        refitted = {label: change_without(label) for label in influence.index}
    else:
        refitted = {} if dominates is None else _without_dominant(dominates, change_without)
    if not refitted:
        return Robust(linear.T @ linear * count / (count - 1), np.zeros(linear.shape[1], bool), count)
    changes = -linear * count / (count - 1)  # the others are 1/G of the data on average
    changes[influence.index.get_indexer(list(refitted))] = list(refitted.values())
    unknown = np.isnan(changes)
    # The threshold of an extreme level that one unit alone has is infinite without it. −d_g is its linear stand-in.
    changes = np.where(unknown, -linear, changes)
    return Robust(changes.T @ changes * (count - 1) / count, unknown.any(axis=0), count, jackknife=True)


def _without_dominant(dominates: pd.DataFrame, change_without: Callable[[Any], np.ndarray]) -> dict[Any, np.ndarray]:
    """Return b_(g) − b for each unit that dominates a coefficient, until that is found to have no standard error.

    The unit that dominates most goes first: with an effect for each cluster, the reference settles them all at once.
    """
    dominates = dominates[dominates.any(axis=1)]
    refitted, still_known = {}, np.ones(dominates.shape[1], bool)
    for unit in np.argsort(-dominates.to_numpy().sum(axis=1), kind="stable"):
        if dominates.iloc[unit, still_known].any():
            refitted[dominates.index[unit]] = change = change_without(dominates.index[unit])
            still_known &= ~np.isnan(change[dominates.columns])
    return refitted


def implied_clusters(problem: "Fitter") -> Rows | None:
    """Return all rows with their units as clusters, where none were given and the rows' sandwich would not do.

    The rows of a matched set are not independent: their scores share a few comparisons. And where rows are the units,
    few or dominant ones need the jackknife, as clusters do.
    """
    if problem.clustered or (problem.rows.lazy and problem.count >= JACKKNIFE_BELOW):
        return None
    rows = Rows.stack(problem.rows.collect(replace))
    if problem.matched:
        return replace(rows, cluster=rows.stratum)
    if problem.sampling and (len(rows) < JACKKNIFE_BELOW or has_dominant_row(rows, problem.location, problem.spread)):
        return replace(rows, cluster=np.arange(len(rows)))
    return None


def robust_covariance(problem: "Fitter", found: Maximum, inverse: np.ndarray, implied: Rows | None) -> Robust:
    """Return the covariance of the user's parameters, given rows of the inverse information in working ones."""
    convert = problem.natural_coefficients if problem.chained else problem.natural
    if implied is None:
        rows, parts = problem.rows, problem.influence(found.point, inverse)
    else:
        by_row = problem.row_influence(found.point, inverse)
        rows, parts = Partitions([implied]), [by_unit(by_row, implied.weights, implied.cluster, problem.sampling)]
    if implied is None and not problem.clustered:
        count = problem.count
        matrix = convert(convert(np.sum(parts, axis=0)).T) * (count / (count - 1) if problem.sampling else 1)
        return Robust(matrix, np.zeros(len(matrix), bool), count if problem.sampling else None)
    sums = pd.concat(parts).groupby(level=0, sort=False).sum()
    estimate, size = problem.natural(found.point), len(inverse)
    separated = np.append(np.zeros(problem.sizes[0], bool), problem.drifting(found))

    def change_without(label: Any) -> np.ndarray:
        values, infinite = replicate(problem, rows.transform(partial(_without, label)))
        # Coefficients that are infinite with all rows too keep their values, whose finite contrasts are of use.
        return np.where(infinite & ~separated, np.nan, values - estimate)[len(estimate) - size :]

    dominates = dominant_clusters(rows, problem.location, problem.spread)
    positions = np.arange(size - sum(problem.sizes[1:]), size)
    dominates.columns = np.delete(positions, [problem.sizes[1] - 1] * problem.constant)
    return between_units(pd.DataFrame(convert(sums.to_numpy().T).T, sums.index), change_without, dominates)


def _without(label: Any, rows: Rows) -> Rows:
    return rows.take(np.flatnonzero(pd.Index(rows.cluster) != label))


def by_unit(
    influence: np.ndarray, weights: np.ndarray | None, cluster: np.ndarray | None, sampling: bool
) -> np.ndarray | pd.DataFrame:
    """From the rows' unweighted influence to the clusters' sums or, without clusters, its cross-product."""
    weighted = influence if weights is None else influence * weights[:, None]
    if cluster is None:
        # A frequency w stands for w independent rows; a sampling weight, for one row that counts w times.
        return weighted.T @ (weighted if sampling else influence)
    return pd.DataFrame(weighted).groupby(cluster, sort=False).sum()


def unit_numbers(rows: Rows, sampling: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's unit, and the factor on its influence that gives the same sums of squares as ``by_unit``."""
    if rows.cluster is not None:
        return pd.factorize(rows.cluster)[0], rows.frequencies
    return np.arange(len(rows)), rows.frequencies if sampling else np.sqrt(rows.frequencies)


def unit_sums(influence: np.ndarray, unit: np.ndarray, factors: np.ndarray) -> np.ndarray:
    return csr_array((factors, (unit, np.arange(len(unit))))) @ influence
