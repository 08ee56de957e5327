"""The delta method for any function of the predictive distribution, and intervals for predictions."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import chdtri, expit, ndtri
from scipy.stats import qmc

from pyontram import limits
from pyontram.core.bases.smooth import Smooth
from pyontram.core.bases.steps import Steps
from pyontram.core.distribution import Distribution, tensor
from pyontram.core.moments import mean
from pyontram.core.stepwise import QUANTILE_SLACK
from pyontram.errors import PyontramError, check_alpha, check_choice
from pyontram.fit.record import Fitted
from pyontram.inference.gradients import Linearised, needs_gradients
from pyontram.inference.wald import combine, critical_value
from pyontram.optimize.chain import moves_of
from pyontram.predict.curves import CURVES, Curve, is_time, level_values
from pyontram.predict.prediction import as_levels, chosen_type
from pyontram.predict.rows import NewRows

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

    if kind == "quantile" and (isinstance(fitted.basis, Steps) or np.isinf(total(None)).any()):
        raise PyontramError(
            "A quantile that moves in jumps, or lies beyond the follow-up, has no average with a standard error. Use "
            'type="cdf" or "mean", or predict_interval() for single rows.'
        )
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
    if kind == "quantile" and (fitted.ordinal is not None or fitted.encoder.parsed.form == "count"):
        raise PyontramError('A discrete outcome\'s quantile moves in jumps and has no standard error. Use type="cdf".')
    curve = Curve(fitted, kind, at)
    return curve, curve.labels


def predict_interval(rows: NewRows, kind: str | None, at: Any, alpha: float, simultaneous: bool) -> pd.DataFrame:
    """Return estimate, se, lower and upper by row and value, with limits formed on an unbounded scale."""
    check_alpha(alpha)
    fitted = rows.fitted
    kind = chosen_type(fitted, kind, at)
    critical = critical_value(alpha, fitted.uncertainty.df)
    if kind == "quantile" and not isinstance(fitted.basis, Smooth):
        return _step_quantiles(rows, at, critical)
    if kind == "lp":
        fitted.uncertainty.require_linear_predictor()
        weights = np.pad(rows.shift.toarray(), ((0, 0), (0, rows.scale.width)))
        value, error = (part[:, None] for part in combine(fitted, weights))
        reach = critical * error
        return _long(rows, ["lp"], estimate=value, se=error, lower=value - reach, upper=value + reach)
    basis, follow_up = fitted.basis, np.inf
    if kind == "quantile" and isinstance(basis, Smooth) and basis.reach and np.isfinite(follow_up := basis.follow_up):
        # A limit can lie within the follow-up where the estimate does not.
        rows = replace(rows, fitted=replace(fitted, basis=replace(basis, reach=replace(basis.reach, last=np.inf))))
    function, labels = quantity(fitted, kind, at)
    working, back = _working_scale(fitted, kind, at, function, rows.distribution())
    centre = working(rows.distribution())
    errors, changes = _errors(rows, kind, at, working)
    reach = (_simultaneous(changes, alpha, fitted.uncertainty.df) if simultaneous else critical) * errors
    with np.errstate(invalid="ignore"):
        ends = back(centre - reach), back(centre + reach)
        se = np.abs(back(centre + STEP * errors) - back(centre - STEP * errors)) / (2 * STEP)
    least = 0 if kind in ("quantile", "mean") and is_time(fitted) else -np.inf
    found = np.maximum([back(centre), np.minimum(*ends), np.maximum(*ends)], least)
    estimate, lower, upper = np.where(found > follow_up, np.inf, found)
    return _long(
        rows, labels, estimate=estimate, se=np.where(found[0] > follow_up, np.nan, se), lower=lower, upper=upper
    )


def _errors(
    rows: NewRows, kind: str, at: Any, function: Callable[[Distribution], np.ndarray]
) -> tuple[np.ndarray, Iterable[np.ndarray]]:
    """Return the standard errors and, in blocks of rows that are computed on demand, the changes behind them."""
    if needs_gradients(rows.fitted):
        rows.fitted.uncertainty.require_predictions()
        linearised = Linearised.of(rows, kind, at, function)
        return linearised.errors(), linearised.row_changes()
    changes = spread(rows.fitted, lambda move: function(rows.distribution(move)))
    return np.linalg.norm(changes, axis=2), [changes]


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
    if kind == "quantile" and (function(centre) > 0).all() and is_time(fitted):
        return lambda d: np.log(function(d)), np.exp
    return function, lambda values: values


def _logit_of_log(logs: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore"):
        return logs - np.log(-np.expm1(np.minimum(logs, 0)))


def _simultaneous(blocks: Iterable[np.ndarray], alpha: float, df: float) -> np.ndarray:
    """Return each row's quantile of the largest |t| over its values, by a fixed quasi-random rule."""
    quantiles, draws = [], None
    for changes in (row for block in blocks for row in block):
        errors = np.linalg.norm(changes, axis=1, keepdims=True)
        units = changes / np.where(errors > 0, errors, 1)
        if units.shape[1] > len(units):
            units = np.transpose(np.linalg.qr(units.T, mode="r"))  # the same correlations from fewer moves
        if draws is None:
            uniform = qmc.Sobol(units.shape[1] + 1, rng=0).random(2**15).T
            draws = ndtri(uniform[1:]) / (1 if np.isinf(df) else np.sqrt(chdtri(df, uniform[0]) / df))
        quantiles.append(np.quantile(np.abs(units @ draws).max(axis=0), 1 - alpha))
    return np.reshape(quantiles, (-1, 1))


def _step_quantiles(rows: NewRows, at: Any, critical: float) -> pd.DataFrame:
    """Return where the pointwise band of the CDF first reaches each probability (Brookmeyer and Crowley 1982).

    Under a step h, ``se`` is the standard error that would give an interval of that width.
    """
    fitted, basis = rows.fitted, rows.fitted.basis
    curve = Curve(fitted, "quantile", at)
    if isinstance(basis, Steps):
        used = np.isin(basis.stratum, 0 if rows.stratum is None else rows.stratum)
        points: Any = np.unique(basis.values[used & np.isfinite(basis.values)])
        last = basis.outcomes[basis.starts[1:] - 1][0 if rows.stratum is None else rows.stratum[:, None]]
        outcomes = np.append(points, np.inf)
    else:
        assert fitted.ordinal is not None
        points = [fitted.ordinal.levels[level] for level in fitted.ordinal.observed]
        outcomes, last = np.arange(len(points) + 1), np.inf
    if len(rows.table) * len(points) > limits.PREDICTION_CELLS // 10:
        raise PyontramError(f"Each row's limits need its band at {len(points):,} values. Ask for fewer rows at a time.")
    trafo = Curve(fitted, "trafo", points)
    u, errors = trafo(rows.distribution()), _errors(rows, "trafo", points, trafo)[0]
    found, targets = {}, fitted.family.link.quantile(tensor(curve.values)).numpy() - QUANTILE_SLACK
    for name, side in {"estimate": 0, "lower": critical, "upper": -critical}.items():
        reached = np.maximum.accumulate(u + side * errors, axis=1)
        found[name] = np.minimum(outcomes[np.column_stack([(reached < p).sum(axis=1) for p in targets])], last)
    if fitted.ordinal is not None:
        return as_levels(fitted, _long(rows, curve.labels, **found))
    with np.errstate(invalid="ignore"):
        se = (found["upper"] - found["lower"]) / (2 * critical)
    return _long(rows, curve.labels, estimate=found.pop("estimate"), se=se, **found)


def _long(rows: NewRows, labels: list[Any], **columns: np.ndarray) -> pd.DataFrame:
    index = pd.MultiIndex.from_product([rows.index.to_flat_index(), labels], names=["row", "at"])
    return pd.DataFrame({name: rows.expand(values).to_numpy().ravel() for name, values in columns.items()}, index)
