"""Whether a function has no maximum, but rises for ever towards a limit in some direction: its *drift*."""

import numpy as np

from pyontram.optimize.evaluation import Evaluation, Function
from pyontram.optimize.information import Banded, cholesky, equilibrate

VALUE_ROUNDING = 1e-13
"""The relative error of a computed value of the function."""
LOOK_AHEAD = 10
"""In Newton's steps, how far ahead the function is probed."""
TURNED_BACK = 100
"""Ahead, a slope back of more than the gain over this shows a maximum in between."""
VANISHED = 1e-7
"""Curvature that has fallen to this share of what it was at the start has vanished."""
NO_CURVATURE = 1e-10
"""An eigenvalue below this, of a matrix with a unit diagonal, was zero from the start."""
CONSTRAINT_ROUNDING = 1e-6
"""The share of a direction's size by which it may seem to leave the feasible region."""

Visit = tuple[np.ndarray, Evaluation]
"""A point, and the evaluation there."""


def rises_for_ever(function: Function, point: np.ndarray, here: Evaluation, step: np.ndarray, flat: float) -> bool:
    """Whether, many steps ahead, the function has neither fallen nor turned back."""
    ahead = function(point + LOOK_AHEAD * step)
    return _stays_level(ahead, here, flat) and ahead.gradient @ step > -(here.gradient @ step) / TURNED_BACK


def drift_after_long_step(
    function: Function, start: Visit, end: Visit, free: np.ndarray, constraints: np.ndarray, flat: float
) -> np.ndarray | None:
    """Return the drift of a climb that seems to have converged, if it has one.

    One long step can land so far out that nothing is left to gain. The curvature has then vanished in that direction,
    and the function stays level if one goes as far again.
    """
    (origin, at_start), (point, at_end) = start, end
    outward = _without_curvature(point - origin, at_start.information, at_end.information, free)
    if outward is None or (constraints @ outward < -CONSTRAINT_ROUNDING * np.abs(outward).max()).any():
        return None
    return outward if _stays_level(function(point + outward), at_end, flat) else None


def _stays_level(ahead: Evaluation, here: Evaluation, flat: float) -> bool:
    return ahead.finite and ahead.value > here.value - VALUE_ROUNDING * abs(here.value) - flat


def _without_curvature(
    way: np.ndarray, before: np.ndarray | Banded, after: np.ndarray | Banded, free: np.ndarray
) -> np.ndarray | None:
    """Return the part of the ``way`` that lies in directions whose curvature has vanished, if there is one."""
    if isinstance(before, Banded) or isinstance(after, Banded):
        assert isinstance(before, Banded) and isinstance(after, Banded)
        # The banded coordinates follow the others, at their best given those.
        start, end = before.eliminate(), after.eliminate()
        banded = len(end.slopes)
        outward = _without_curvature(way[banded:], start.schur, end.schur, free[banded:])
        return None if outward is None else np.append(-end.slopes @ outward, outward)

    before, scale = equilibrate(before[np.ix_(free, free)])
    after = after[np.ix_(free, free)] * scale * scale[:, None]
    if cholesky(after, VANISHED) is not None:
        return None
    # In coordinates in which the curvature at the start is the identity, the eigenvalues at the end are ratios.
    curvatures, axes = np.linalg.eigh(before)
    curved = np.abs(curvatures) > NO_CURVATURE
    axes, roots = axes[:, curved], np.sqrt(np.abs(curvatures[curved]))
    ratios, directions = np.linalg.eigh((axes / roots).T @ after @ (axes / roots))
    vanished = directions[:, np.abs(ratios) < VANISHED]
    distances = vanished.T @ (roots * (axes.T @ (way[free] / scale)))
    outward = np.zeros(len(free))
    outward[free] = scale * ((axes / roots) @ (vanished @ distances))
    return outward if distances.any() else None
