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

from pyontram.classical.chunks import Chunk
from pyontram.classical.newton import Maximum
from pyontram.classical.objective import Objective
from pyontram.classical.replicate import replicate
from pyontram.errors import PyontramError
from pyontram.estimate import JACKKNIFE_BELOW
from pyontram.partitions import Partitions
from pyontram.rows import Rows

if TYPE_CHECKING:
    from pyontram.classical.problem import Problem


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


def robust_covariance(problem: "Problem", found: Maximum, inverse: np.ndarray) -> Robust:
    """Return the covariance of the user's parameters, given rows of the inverse information in working ones."""
    rows, clustered = problem.census.rows, problem.pilot.cluster is not None
    convert = problem.natural_coefficients if problem.objective.banded else problem.natural
    if not clustered and problem.sampling and rows < JACKKNIFE_BELOW:
        return robust_covariance(problem.on(_rows_as_clusters(problem)), found, inverse)
    influence = partial(_influence, problem.objective, found.point, inverse, problem.sampling)
    parts = [part for chunks in problem.chunks.collect(influence) for part in chunks]
    if not clustered:
        matrix = convert(convert(np.sum(parts, axis=0)).T) * (rows / (rows - 1) if problem.sampling else 1)
        return Robust(matrix, np.zeros(len(matrix), bool), rows if problem.sampling else None)
    sums = pd.concat(parts).groupby(level=0, sort=False).sum()
    estimate, size = problem.natural(found.point), len(inverse)
    separated = np.append(np.zeros(problem.objective.sizes[0], bool), problem.drifting(found))

    def change_without(label: Any) -> np.ndarray:
        values, infinite = replicate(problem, problem.rows.transform(partial(_without, label)))
        # Coefficients that are infinite with all rows too keep their values, whose finite contrasts are of use.
        return np.where(infinite & ~separated, np.nan, values - estimate)[len(estimate) - size :]

    return between_units(pd.DataFrame(convert(sums.to_numpy().T).T, sums.index), change_without)


def _without(label: Any, rows: Rows) -> Rows:
    return rows.take(np.flatnonzero(pd.Index(rows.cluster) != label))


def _rows_as_clusters(problem: "Problem") -> Partitions[Rows]:
    rows = Rows.stack(problem.rows.collect(replace))
    return Partitions([replace(rows, cluster=np.arange(len(rows)))])


def _influence(
    objective: Objective, point: np.ndarray, inverse: np.ndarray, sampling: bool, chunks: list[Chunk]
) -> list:
    """Return per chunk the clusters' summed influence or, without clusters, its cross-product."""
    parts = []
    for chunk in chunks:
        influence = objective.scores(chunk, point, inverse)
        weighted = influence if chunk.weights is None else influence * chunk.weights[:, None]
        if chunk.cluster is None:
            # A frequency w stands for w independent rows; a sampling weight, for one row that counts w times.
            parts.append(weighted.T @ (weighted if sampling else influence))
        else:
            parts.append(pd.DataFrame(weighted).groupby(chunk.cluster, sort=False).sum())
    return parts
