"""Newton's method for a maximum under linear inequalities Ax ≥ 0. Knows no statistics."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import nnls

from pyontram.classical.information import (
    Banded,
    cholesky,
    damped_cholesky,
    equilibrate,
    solve_factored,
    tangent,
)
from pyontram.classical.objective import Evaluation

MAX_ITERATIONS = 200


@dataclass(frozen=True)
class Maximum:
    """``drift`` is a direction in which the function rises for ever towards a limit, if there is one."""

    point: np.ndarray
    evaluation: Evaluation
    iterations: int
    converged: bool
    drift: np.ndarray | None = None


def maximise(
    function: Callable[[np.ndarray], Evaluation],
    start: np.ndarray,
    free: np.ndarray,
    constraints: np.ndarray,
    tolerance: float,
    flat: float = 0.0,
    iterations: int = MAX_ITERATIONS,
    evaluation: Evaluation | None = None,
) -> Maximum:
    """Climb from a feasible ``start`` until a step promises less than ``tolerance``.

    Near a maximum the promised gains shrink quadratically. If they shrink only geometrically, below
    ``flat``, and the function stays level far along the step, there is no maximum to reach.
    """
    point, current, previous = start, evaluation or function(start), np.inf
    if not _finite(current):
        return Maximum(point, current, 0, False)
    for iteration in range(iterations):
        step = _step(current, point, free, constraints)
        gain = float(current.gradient @ step)
        noise = 1e-13 * abs(current.value) + 100 * tolerance
        if 0.02 * previous < gain < flat:
            far = function(point + 10 * step)
            level = _finite(far) and far.value > current.value - noise
            if level and far.gradient @ step > -gain / 100:
                return Maximum(point, current, iteration, True, step)
        if gain < tolerance:
            return Maximum(
                point + step, replace(current, value=current.value + gain / 2), iteration + 1, True
            )
        length = 1.0
        while True:
            trial = function(point + length * step)
            if _finite(trial) and trial.value > current.value + 1e-4 * length * gain - noise:
                break
            length /= 2 if length > 0.1 else 8
            if length < 1e-30:
                return Maximum(point, current, iteration, gain < flat)
        if gain < flat and gain > previous / 1.05 and trial.value <= current.value:
            return Maximum(point, current, iteration, True)  # rounding hides what is left
        point, current, previous = point + length * step, trial, gain
    return Maximum(point, current, iterations, False)


def _finite(evaluation: Evaluation) -> bool:
    information = evaluation.information
    parts = vars(information).values() if isinstance(information, Banded) else [information]
    return bool(
        np.isfinite(evaluation.value) and all(np.isfinite(p).all() for p in (evaluation.gradient, *parts))
    )


def _step(evaluation: Evaluation, point: np.ndarray, free: np.ndarray, constraints: np.ndarray) -> np.ndarray:
    if isinstance(evaluation.information, Banded):
        return evaluation.information.step(evaluation.gradient, free)
    information = evaluation.information if free.all() else evaluation.information[np.ix_(free, free)]
    scaled, scale = equilibrate(information)
    gradient, factor = evaluation.gradient[free] * scale, damped_cholesky(scaled)
    move = solve_factored(factor, gradient)
    normals, slack = constraints[:, free] * scale, constraints @ point
    if (slack + normals @ move < 0).any():
        lengths = np.linalg.norm(normals, axis=1)
        movable = lengths > 0
        normals, slack = normals[movable] / lengths[movable, None], slack[movable] / lengths[movable]
        move = _constrained(scaled, factor, gradient, move, normals, slack)
    step = np.zeros(len(point))
    step[free] = scale * move
    return step


def _constrained(
    information: np.ndarray,
    factor: np.ndarray,
    gradient: np.ndarray,
    move: np.ndarray,
    normals: np.ndarray,
    slack: np.ndarray,
) -> np.ndarray:
    """Maximise the quadratic model subject to slack + normals·d ≥ 0."""
    # With d = move + L⁻ᵀv this is the nearest point of a polyhedron, a non-negative least squares problem.
    pulled = solve_triangular(factor, normals.T, lower=True, check_finite=False)
    lengths = np.linalg.norm(pulled, axis=0)
    shortfall = -(slack + normals @ move) / lengths
    if shortfall.max(initial=0) <= 0:
        return move
    # The current point is feasible, which bounds the distance and so keeps the system well scaled.
    unit = max(np.linalg.norm(factor.T @ move), shortfall.max())
    system = np.vstack([pulled / lengths, shortfall / unit])
    multipliers = nnls(system, np.eye(len(system))[-1], maxiter=50 * len(slack) + 100)[0]
    residual = system @ multipliers
    away = unit * residual[:-1] / max(1 - residual[-1], 1e-3)
    move = move + solve_triangular(factor.T, away, check_finite=False)
    # On the face just found, solve again: it is exact, and there the undamped matrix may be definite.
    tight = multipliers > 0
    if not tight.any():
        return move
    face = tangent(normals[tight])
    onto = np.linalg.lstsq(normals[tight], -slack[tight], rcond=1e-12)[0]
    reduced = cholesky(face.T @ information @ face, 1e-14)
    if reduced is not None:
        exact = onto + face @ solve_factored(reduced, face.T @ (gradient - information @ onto))
        if (slack + normals @ exact > -1e-12 * (1 + np.abs(slack))).all() and gradient @ exact > -1e-12:
            return exact
    return move + np.linalg.lstsq(normals[tight], -slack[tight] - normals[tight] @ move, rcond=1e-12)[0]
