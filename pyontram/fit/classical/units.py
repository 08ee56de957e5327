"""Sums of the rows' influence over the independent units: clusters, sampled rows, or the subjects that rows count."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from pyontram.core.rows import Rows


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
    """From ``(rows, q)`` to ``(units, q)``, with the results of ``unit_numbers``."""
    return csr_array((factors, (unit, np.arange(len(unit))))) @ influence
