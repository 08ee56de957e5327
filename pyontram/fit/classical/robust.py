"""Covariances that rest on independent units, not on the model: the sandwich and the jackknife.

The units are the clusters or, under sampling weights without clusters, the rows. With G of them, d_g the summed
influence of unit g (the inverse information times its weighted score) and b_(g) the estimate without it,

    sandwich     V = G/(G − 1) Σ d_g d_gᵀ                          (Binder 1983)
    jackknife    V = (G − 1)/G Σ (b_(g) − b)(b_(g) − b)ᵀ           (CV3 of MacKinnon, Nielsen and Webb 2023)

The sandwich is too small where units are few or unequal, so below 40 the jackknife takes its place. Both are
referred to t with G − 1 degrees of freedom.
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


def between_units(influence: pd.DataFrame, change_without: Callable[[Any], np.ndarray]) -> Robust:
    """Return the sandwich or, for few units, the jackknife.

    Args:
        influence: A row d_g per unit, indexed by its label.
        change_without: From a label to b_(g) − b, with NaN where b_(g) does not exist.
    """
    count, linear = len(influence), influence.to_numpy()
    if count < 2:
        raise PyontramError("cluster has a single value; cluster-robust standard errors need several.")
    if count >= JACKKNIFE_BELOW:
        return Robust(linear.T @ linear * count / (count - 1), np.zeros(linear.shape[1], bool), count)
    changes = np.array([change_without(label) for label in influence.index])
    unknown = np.isnan(changes)
    # The threshold of an extreme level that one unit alone has is infinite without it. −d_g is its linear stand-in.
    changes = np.where(unknown, -linear, changes)
    return Robust(changes.T @ changes * (count - 1) / count, unknown.any(axis=0), count)


def robust_covariance(problem: "Fitter", found: Maximum, inverse: np.ndarray) -> Robust:
    """Return the covariance of the user's parameters, given rows of the inverse information in working ones."""
    rows, clustered = problem.count, problem.clustered
    convert = problem.natural_coefficients if problem.chained else problem.natural
    if not clustered and problem.sampling and rows < JACKKNIFE_BELOW:
        return robust_covariance(problem.on(_rows_as_clusters(problem)), found, inverse)
    parts = problem.influence(found.point, inverse)
    if not clustered:
        matrix = convert(convert(np.sum(parts, axis=0)).T) * (rows / (rows - 1) if problem.sampling else 1)
        return Robust(matrix, np.zeros(len(matrix), bool), rows if problem.sampling else None)
    sums = pd.concat(parts).groupby(level=0, sort=False).sum()
    estimate, size = problem.natural(found.point), len(inverse)
    separated = np.append(np.zeros(problem.sizes[0], bool), problem.drifting(found))

    def change_without(label: Any) -> np.ndarray:
        values, infinite = replicate(problem, problem.rows.transform(partial(_without, label)))
        # Coefficients that are infinite with all rows too keep their values, whose finite contrasts are of use.
        return np.where(infinite & ~separated, np.nan, values - estimate)[len(estimate) - size :]

    return between_units(pd.DataFrame(convert(sums.to_numpy().T).T, sums.index), change_without)


def _without(label: Any, rows: Rows) -> Rows:
    return rows.take(np.flatnonzero(pd.Index(rows.cluster) != label))


def _rows_as_clusters(problem: "Fitter") -> Partitions[Rows]:
    rows = Rows.stack(problem.rows.collect(replace))
    return Partitions([replace(rows, cluster=np.arange(len(rows)))])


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
