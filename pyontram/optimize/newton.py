"""Newton's method for a maximum under linear inequalities Ax ≥ 0. Knows no statistics."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import nnls

from pyontram.fit.classical.objective import Evaluation
from pyontram.optimize.information import (
    Banded,
    cholesky,
    damped_cholesky,
    equilibrate,
    solve_factored,
    solve_triangular,
    tangent,
)

MAX_ITERATIONS = 200
MOST_GAIN = 1e8
"""The most that one coordinate may promise, as a multiple of the function's value."""


@dataclass(frozen=True)
class Maximum:
    """``drift`` is a direction in which the function rises for ever towards a limit, if there is one.

    ``rival`` is a lower peak that a climb from another start has reached.
    """

    point: np.ndarray
    evaluation: Evaluation
    iterations: int
    converged: bool
    drift: np.ndarray | None = None
    rival: "Maximum | None" = None


def maximise(
    function: Callable[[np.ndarray], Evaluation],
    start: np.ndarray,
    free: np.ndarray,
    constraints: np.ndarray,
    tolerance: float,
    flat: float = 0.0,
    iterations: int = MAX_ITERATIONS,
    evaluation: Evaluation | None = None,
    stale: float = 0.0,
) -> Maximum:
    """Climb from a feasible ``start`` until a step promises less than ``tolerance``.

    Gains below ``flat`` count as none when deciding that the function has no maximum to reach. The last
    evaluation is saved if it would change the information by a share of less than ``stale``.
    """
    first = evaluation or function(start)
    if not _finite(first):
        return Maximum(start, first, 0, False)
    found = _climb(function, start, first, free, constraints, tolerance, flat, iterations, stale)
    if found.drift is not None or not found.converged or not free.any():
        return found
    # One long step can land so far out that nothing is left to gain, which looks like convergence.
    outward = _saturated_part(first, found.evaluation, found.point - start, free)
    if outward is None or (constraints @ outward < -1e-6 * np.abs(outward).max()).any():
        return found
    return (
        replace(found, drift=outward)
        if _stays_level(function(found.point + outward), found.evaluation, flat)
        else found
    )


def _climb(
    function: Callable[[np.ndarray], Evaluation],
    point: np.ndarray,
    current: Evaluation,
    free: np.ndarray,
    constraints: np.ndarray,
    tolerance: float,
    flat: float,
    iterations: int,
    stale: float,
) -> Maximum:
    previous, changed = np.inf, np.inf
    for iteration in range(iterations):
        step = _step(current, point, free, constraints)
        gain = float(current.gradient @ step)
        noise = 1e-13 * abs(current.value) + 100 * tolerance
        # Near a maximum the gains shrink quadratically; on the way to infinity, only geometrically.
        if 0.02 * previous < gain < flat:
            far = function(point + 10 * step)
            if _stays_level(far, current, flat) and far.gradient @ step > -gain / 100:
                return Maximum(point, current, iteration, True, step)
        if gain < -max(flat, tolerance):
            return Maximum(point, current, iteration, False)  # rounding has spoilt the step
        if gain < tolerance or (gain < 1e6 * tolerance and changed**2 * gain < stale**2 * previous):
            return Maximum(point + step, replace(current, value=current.value + gain / 2), iteration + 1, True)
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
        changed = _relative_change(current, trial) if stale and length == 1 else np.inf
        point, current, previous = point + length * step, trial, gain
    return Maximum(point, current, iterations, False)


def _relative_change(before: Evaluation, after: Evaluation) -> float:
    old, new = (e.information.diagonal() for e in (before, after))
    return float(np.max(np.abs(new - old) / np.maximum(np.abs(new), 1e-300)))


def _stays_level(far: Evaluation, near: Evaluation, flat: float) -> bool:
    return _finite(far) and far.value > near.value - 1e-13 * abs(near.value) - flat


def _saturated_part(first: Evaluation, last: Evaluation, moved: np.ndarray, free: np.ndarray) -> np.ndarray | None:
    """Return the part of the way that lies in directions whose curvature has vanished since the start."""
    before, after = first.information, last.information
    if isinstance(before, Banded) or isinstance(after, Banded):
        assert isinstance(before, Banded) and isinstance(after, Banded)
        _, spread, after = after.eliminate()
        size, before = len(spread), before.eliminate()[2]
    else:
        size, spread = 0, np.zeros((0, len(moved)))
    free = free[size:]
    before, scale = equilibrate(before[np.ix_(free, free)])
    after = after[np.ix_(free, free)] * scale * scale[:, None]
    if cholesky(after, 1e-7) is not None:
        return None
    sizes, axes = np.linalg.eigh(before)
    axes, sizes = axes[:, np.abs(sizes) > 1e-10], np.sqrt(np.abs(sizes[np.abs(sizes) > 1e-10]))
    ratios, turns = np.linalg.eigh((axes / sizes).T @ after @ (axes / sizes))
    turns = turns[:, np.abs(ratios) < 1e-7]
    along = turns.T @ (sizes * (axes.T @ (moved[size:][free] / scale)))
    outward = np.zeros(len(free))
    outward[free] = scale * ((axes / sizes) @ (turns @ along))
    return np.append(-spread @ outward, outward) if along.any() else None


def _finite(evaluation: Evaluation) -> bool:
    information = evaluation.information
    parts = vars(information).values() if isinstance(information, Banded) else [information]
    return bool(np.isfinite(evaluation.value) and all(np.isfinite(p).all() for p in (evaluation.gradient, *parts)))


def _step(evaluation: Evaluation, point: np.ndarray, free: np.ndarray, constraints: np.ndarray) -> np.ndarray:
    if isinstance(evaluation.information, Banded):
        return evaluation.information.step(evaluation.gradient, free)
    information = evaluation.information if free.all() else evaluation.information[np.ix_(free, free)]
    # A coordinate with slope but no curvature would step so far that rounding swamps the way back to its bound.
    least = evaluation.gradient[free] ** 2 / (MOST_GAIN * abs(evaluation.value) or np.inf)
    if (lacking := (least - np.abs(information.diagonal())).clip(min=0)).any():
        information = information + np.diag(lacking)
    scaled, scale = equilibrate(information)
    gradient, normals, slack = evaluation.gradient[free] * scale, constraints[:, free] * scale, constraints @ point
    lengths = np.linalg.norm(normals, axis=1)
    movable = lengths > 0
    normals, slack = normals[movable] / lengths[movable, None], slack[movable] / lengths[movable]
    for ridge in (0.0, 1e-10, 1e-8, 1e-6):
        damped = scaled + ridge * np.eye(len(scaled)) if ridge else scaled
        factor = damped_cholesky(damped)
        move = solve_factored(factor, gradient)
        if (slack + normals @ move >= 0).all():
            break
        move = _constrained(damped, factor, gradient, move, normals, slack)
        # A true solution gains at least its own curvature. Near singularity, rounding can spoil that.
        if gradient @ move > 0.5 * move @ damped @ move - 1e-12:
            break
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
    pulled = solve_triangular(factor, normals.T, upper=False)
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
    move = move + solve_triangular(factor.T, away[:, None], upper=True)[:, 0]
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
