"""The delta method for any function of the predictive distribution, and intervals for predictions."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri
from scipy.stats import qmc

from pyontram.classical.information import equilibrate
from pyontram.distribution import Distribution, tensor
from pyontram.errors import PyontramError, check_alpha, check_choice
from pyontram.fitted import Fitted
from pyontram.formula.outcome import Continuous
from pyontram.inference.wald import combine
from pyontram.moments import mean
from pyontram.prediction import CURVES, Curve, NewRows, as_levels, chosen_type, level_values

STEP = 1e-4
"""In standard errors. The central difference is then good to about 1e-9 of the result."""


def spread(fitted: Fitted, function: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Return the function's change along each of a set of independent one-SE moves of the parameters."""
    estimate = fitted.estimate
    if fitted.ensemble is not None:
        raise PyontramError(
            "Beside a network only the linear coefficients have standard errors; a prediction or marginal effect also "
            "depends on the network, whose error is unknown. Use predict() and conf_int()."
        )
    if estimate.joint is None:
        raise PyontramError("With this many levels the thresholds' covariance is not formed. Use Colr for intervals.")
    if np.isnan(estimate.covariance).any():
        raise PyontramError(
            "Some coefficients have no standard error, so nor have predictions. See the summary's notes."
        )
    scaled, scale = equilibrate(estimate.joint)
    values, vectors = np.linalg.eigh(scaled)
    moves = (vectors * np.sqrt(np.maximum(values, 0)) / scale[:, None]).T * STEP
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

    return total(None), spread(fitted, total), labels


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
    if kind == "quantile" and (fitted.ordinal is not None or fitted.encoder.parsed.form == "count"):
        raise PyontramError('A discrete outcome\'s quantile moves in jumps and has no standard error. Use type="cdf".')
    curve = Curve(fitted, kind, at)
    return curve, curve.labels


def predict_interval(rows: NewRows, kind: str | None, at: Any, alpha: float, simultaneous: bool) -> pd.DataFrame:
    """Return estimate, se, lower and upper by row and value, with limits formed on an unbounded scale."""
    check_alpha(alpha)
    fitted = rows.fitted
    kind = chosen_type(fitted, kind, at)
    if kind == "quantile" and fitted.ordinal is not None:
        return _level_quantiles(rows, at, alpha)
    if kind == "lp" and fitted.ensemble is None:
        weights = np.pad(rows.shift.toarray(), ((0, 0), (0, rows.scale.width)))
        value, error = (part[:, None] for part in combine(fitted, weights))
        reach = -ndtri(alpha / 2) * error
        return _long(rows, ["lp"], estimate=value, se=error, lower=value - reach, upper=value + reach)
    function, labels = quantity(fitted, kind, at)
    working, back = _working_scale(fitted, kind, at, function, rows.distribution())
    centre, changes = (working(rows.distribution()), spread(fitted, lambda move: working(rows.distribution(move))))
    errors = np.linalg.norm(changes, axis=2)
    reach = (_simultaneous(changes, errors, alpha) if simultaneous else -ndtri(alpha / 2)) * errors
    with np.errstate(invalid="ignore"):
        ends = back(centre - reach), back(centre + reach)
        se = np.abs(back(centre + STEP * errors) - back(centre - STEP * errors)) / (2 * STEP)
    return _long(rows, labels, estimate=back(centre), se=se, lower=np.minimum(*ends), upper=np.maximum(*ends))


def _working_scale(
    fitted: Fitted, kind: str, at: Any, function: Any, centre: Distribution
) -> tuple[Any, Callable[[np.ndarray], np.ndarray]]:
    link = fitted.family.link
    through_u = {
        "cdf": lambda u: link.log_cdf(u).exp(),
        "survivor": lambda u: link.log_sf(u).exp(),
        "cumhazard": lambda u: -link.log_sf(u),
        "odds": lambda u: (link.log_cdf(u) - link.log_sf(u)).exp(),
    }
    if kind in through_u:
        return Curve(fitted, "trafo", at), lambda u: through_u[kind](tensor(u)).numpy()
    discrete = fitted.ordinal is not None or fitted.encoder.parsed.form == "count"
    if kind in ("proba", "density", "hazard"):
        logs = Curve(fitted, kind, at, log=True)
        return (lambda d: _logit_of_log(logs(d)), expit) if discrete else (logs, np.exp)
    if kind == "quantile" and (function(centre) > 0).all() and _is_time(fitted):
        return lambda d: np.log(function(d)), np.exp
    return function, lambda values: values


def _is_time(fitted: Fitted) -> bool:
    outcome = fitted.encoder.outcome
    return isinstance(outcome, Continuous) and (outcome.log or outcome.starts_at_zero)


def _logit_of_log(logs: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return logs - np.log(-np.expm1(np.minimum(logs, 0)))


def _simultaneous(changes: np.ndarray, errors: np.ndarray, alpha: float) -> np.ndarray:
    """Return each row's quantile of the largest |Z| over its values, by a fixed quasi-random rule."""
    normals = ndtri(qmc.Sobol(changes.shape[2], rng=0).random(2**15)).T
    units = changes / np.where(errors > 0, errors, 1)[..., None]
    return np.array([np.quantile(np.abs(row @ normals).max(axis=0), 1 - alpha) for row in units]).reshape(-1, 1)


def _level_quantiles(rows: NewRows, at: Any, alpha: float) -> pd.DataFrame:
    """Return the levels at which the pointwise band of the CDF reaches each probability."""
    fitted, cuts = rows.fitted, np.arange(rows.fitted.basis.size)[None]
    curve, u = Curve(fitted, "quantile", at), rows.distribution().trafo(cuts).numpy()
    errors = np.linalg.norm(spread(fitted, lambda move: rows.distribution(move).trafo(cuts).numpy()), axis=2)
    target = fitted.family.link.quantile(tensor(curve.values)).numpy()
    sides = {"estimate": 0, "lower": -ndtri(alpha / 2), "upper": ndtri(alpha / 2)}
    found = {name: ((u + side * errors)[:, :, None] < target).sum(axis=1) for name, side in sides.items()}
    return as_levels(fitted, _long(rows, curve.labels, **found))


def _long(rows: NewRows, labels: list[Any], **columns: np.ndarray) -> pd.DataFrame:
    index = pd.MultiIndex.from_product([rows.index.to_flat_index(), labels], names=["row", "at"])
    return pd.DataFrame({name: rows.expand(values).to_numpy().ravel() for name, values in columns.items()}, index)
