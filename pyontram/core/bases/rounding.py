"""Values of the outcome that differ by floating-point rounding alone, as 0.1 + 0.2 and 0.3 do, are tied."""

import numpy as np

ROUNDING = 1e-11
"""The share of a value, or of the outcome's range if that is less, within which another value is the same."""


def slack(values: np.ndarray, extent: float) -> np.ndarray:
    """Return how far rounding may have moved each of the values of an outcome whose range is ``extent``."""
    return ROUNDING * np.minimum(np.abs(values), extent)


def without_rounding(values: np.ndarray) -> np.ndarray:
    """Replace each run of nearly equal values by its least.

    >>> without_rounding(np.array([0.1 + 0.2, 0.3, 1.0, np.inf])).tolist()
    [0.3, 0.3, 1.0, inf]
    """
    finite, result = np.isfinite(values), values.copy()
    distinct, position = np.unique(values[finite], return_inverse=True)
    if len(distinct):
        apart = np.append(True, np.diff(distinct) > slack(distinct[1:], np.ptp(distinct)))
        result[finite] = distinct[apart][np.cumsum(apart) - 1][position]
    return result
