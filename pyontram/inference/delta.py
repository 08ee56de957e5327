"""The delta method for any smooth function f of the predictive distribution.

With V = M·Mᵀ the covariance of all parameters and J the gradient of f, Var f̂ ≈ J·V·Jᵀ = ‖J·M‖². The columns of M are
independent moves of one standard error each, and J·M holds the *changes* of f along them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from pyontram.core.distribution import Distribution
from pyontram.core.moments import mean
from pyontram.errors import PyontramError, check_choice
from pyontram.fit.chain import moves_of
from pyontram.fit.record import Fitted
from pyontram.inference.gradients import Linearised, needs_gradients
from pyontram.predict.curves import CURVES, Curve, level_values
from pyontram.predict.rows import NewRows
from pyontram.predict.unplaced import warn_if_unplaced

STEP = 1e-4
"""In standard errors. The central difference is then good to about 1e-9 of the result."""


def spread(fitted: Fitted, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Return the function's change along each of a set of independent one-SE moves of the parameters."""
    fitted.uncertainty.require_predictions()
    if fitted.uncertainty.joint is None:
        raise PyontramError("With this many thresholds, only predictions and their averages have standard errors.")
    moves = moves_of(fitted.uncertainty.joint).T * STEP
    with np.errstate(invalid="ignore"):
        changes = np.stack([(function(move) - function(-move)) / (2 * STEP) for move in moves], axis=-1)
    # A value that is infinite on both sides, such as u at the top level, does not move.
    return np.where(np.isinf(function(0 * moves[0]))[..., None], 0.0, changes)


def summed(parts: list[tuple[NewRows, np.ndarray]], kind: str, at: Any) -> tuple[np.ndarray, np.ndarray, list[Any]]:
    """Return the weighted sum of the rows' predictions, its changes as from ``spread``, and its labels."""
    fitted = parts[0][0].fitted
    function, labels = quantity(fitted, kind, at)

    def total(move: np.ndarray | None) -> np.ndarray:
        return np.sum([weights @ function(rows.distribution(move)) for rows, weights in parts], axis=0)

    if kind == "quantile" and (fitted.steps is not None or np.isinf(total(None)).any()):
        raise PyontramError(
            "A quantile that moves in jumps, or lies beyond the follow-up, has no average with a standard error. Use "
            'type="cdf" or "mean", or predict_interval() for single rows.'
        )
    if fitted.step_origins is not None:
        warn_if_unplaced(parts[0][0], kind, np.array([np.inf]) if at is None else Curve(fitted, kind, at).values)
    if not needs_gradients(fitted):
        return total(None), spread(fitted, total), labels
    fitted.uncertainty.require_predictions()
    values = total(None)
    changes = [Linearised.of(rows, kind, at, function).summed_changes(weights) for rows, weights in parts]
    return values, np.sum(changes, axis=0), labels


def quantity(fitted: Fitted, kind: str, at: Any) -> tuple[Callable[[Distribution], np.ndarray], list[Any]]:
    """Return a smooth function of the distribution, ``(rows, values)``, and its columns' labels."""
    check_choice("type", kind, ("proba", *CURVES, "quantile", "mean", "latent"))
    if kind == "mean" and at is None:
        values = level_values(fitted)
        return lambda distribution: mean(distribution, values)[:, None], ["mean"]
    if kind == "latent":
        if fitted.ordinal is None:
            raise PyontramError('type="latent" is for an ordinal outcome. Use "mean" or "quantile".')
        cuts = np.arange(fitted.basis.size)[None]
        return lambda distribution: -distribution.trafo(cuts).numpy().mean(axis=1, keepdims=True), ["latent"]
    if kind == "quantile" and fitted.discrete:
        raise PyontramError('A discrete outcome\'s quantile moves in jumps and has no standard error. Use type="cdf".')
    curve = Curve(fitted, kind, at)
    return curve, curve.labels
