"""What the data still determine where some coefficients are infinite or without information.

If the reference level is separated, all the other levels' coefficients run off together, and their differences are
finite. A combination c'b is estimable if c is orthogonal to every direction in which the likelihood is flat.
"""

import numpy as np

from pyontram.optimize.information import Banded, invert

FLAT = 1e-7
"""The information per subject, on standardised columns, below which a direction counts as flat."""


def profiled(information: np.ndarray | Banded, free: np.ndarray, baseline: int) -> np.ndarray:
    """Return the information on the coefficients that is left when the first ``baseline`` parameters are estimated."""
    if isinstance(information, Banded):
        return information.eliminate()[2]
    theta = np.flatnonzero(free[:baseline])
    inverse, border = (
        invert(information[np.ix_(theta, theta)], np.zeros((0, len(theta))))[0],
        information[theta, baseline:],
    )
    return information[baseline:, baseline:] - border.T @ inverse @ border


def flat_directions(information: np.ndarray, spread: np.ndarray, unknown: np.ndarray) -> np.ndarray:
    """Return the flat directions as rows.

    Args:
        information: On the user's coefficients, per unit of weight.
        spread: The standard deviations of their columns.
        unknown: Which of them are infinite or have no information.
    """
    at = np.flatnonzero(unknown)
    sizes, axes = np.linalg.eigh(information[np.ix_(at, at)] / np.outer(spread[at], spread[at]))
    axes = axes[:, sizes < FLAT]
    # A coefficient that no flat direction moves is unknown for another reason, and so stays unknown.
    axes = np.hstack([axes, np.eye(len(at))[:, np.linalg.norm(axes, axis=1) < 1e-4]])
    directions = np.zeros((axes.shape[1], len(unknown)))
    directions[:, at] = axes.T / spread[at]
    return directions
