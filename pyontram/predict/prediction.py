"""New data to predictive distributions, and those to one row of output per row of input."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
import torch

from pyontram import limits
from pyontram.core.bases.smooth import Smooth
from pyontram.core.bases.steps import Steps
from pyontram.core.distribution import Distribution
from pyontram.core.matrix import Matrix
from pyontram.core.moments import mean, restricted_mean
from pyontram.data.partitions import is_dask
from pyontram.data.table import Table, as_frame
from pyontram.errors import PyontramError, check_choice, name_rows, warn
from pyontram.fit.record import Fitted
from pyontram.formula.outcome import Continuous

CURVES = ("cdf", "survivor", "density", "hazard", "cumhazard", "odds", "trafo")
TYPES = ("proba", "class", *CURVES, "quantile", "mean", "lp")
EXTRAPOLATED = 0.05
"""The probability beyond the follow-up from which an unrestricted mean gets a warning."""


@dataclass(frozen=True)
class NewRows:
    """The complete rows of new data, as terms.

    ``offset`` includes the networks' shift; ``by_member`` is that shift, ``(members, rows, terms)``.
    """

    fitted: Fitted
    index: pd.Index
    table: Table
    strata: Matrix
    shift: Matrix
    scale: Matrix
    offset: np.ndarray | None
    curves: np.ndarray | None = None
    by_member: np.ndarray | None = None
    stratum: np.ndarray | None = None

    @classmethod
    def of(
        cls,
        fitted: Fitted,
        data: Any,
        inputs: Mapping[str, Any] | None = None,
        outcome: bool = False,
        weights: Any = None,
        cluster: str | None = None,
    ) -> "NewRows":
        frame, encoder, ensemble = as_frame(data), fitted.encoder, fitted.ensemble
        table = encoder.table(frame, inputs, outcome, weights, cluster)
        strata, shift = (d.build(encoder.evaluator, table, everything=True) for d in (encoder.strata, encoder.shift))
        stratum = encoder.stratum(table)
        _check_estimable(fitted, strata.beside(shift), table, stratum)
        strata, shift = strata.select(encoder.strata.kept), shift.select(encoder.shift.kept)
        rows = cls(
            fitted,
            frame.index,
            table,
            strata,
            shift,
            encoder.scale.build(encoder.evaluator, table),
            encoder.offset(table),
            stratum=stratum,
        )
        if ensemble is None or not len(table):
            return rows
        learnt = ensemble.learnt(encoder.evaluator, table)
        by_member = ensemble.calibration.shifts(learnt)
        table.refuse(
            ~np.isfinite(by_member).all(axis=(0, 2)), "A network's output is not finite", "Check these inputs."
        )
        return replace(
            rows,
            offset=by_member.mean(axis=0).sum(axis=1) + (0 if rows.offset is None else rows.offset),
            curves=ensemble.calibration.curves(learnt),
            by_member=by_member,
        )

    @cached_property
    def _at_estimate(self) -> Distribution:
        return self.distribution()

    def distribution(self, change: np.ndarray | None = None) -> Distribution:
        """Return the predictive distribution; ``change`` is added to the parameters, for a derivative."""
        fitted = self.fitted
        estimate = fitted.estimate if change is None else fitted.estimate.moved(change)
        found = estimate.distribution(fitted.family, fitted.basis, self, fitted.encoder.parsed.form == "count")
        if change is not None:
            return replace(found, unmoved=self._at_estimate.theta)
        if self.strata.width:
            steps = fitted.basis.to_steps(found.theta)[:, 1:].numpy()
            self.table.refuse(
                (steps < -1e-7 * np.abs(fitted.estimate.theta).max()).any(axis=1),
                "h would decrease",
                "Their strata variables lie outside the range of the fit, where the model is not defined.",
            )
        return found

    def latent(self) -> Distribution:
        """Return the distribution on which responses are read: a count is then the interval that it stands for."""
        return replace(self.distribution(), counts=False)

    def expand(self, values: np.ndarray, columns: Any = None, name: str | None = None) -> Any:
        """Put back the incomplete rows as NaN, under the caller's index."""
        if self.table.kept is not None:
            full = np.full((len(self.index), *values.shape[1:]), np.nan)
            full[self.table.kept] = values
            values = full
        return (
            pd.Series(values, self.index, name=name) if values.ndim == 1 else pd.DataFrame(values, self.index, columns)
        )

    def log_likelihood(self) -> np.ndarray:
        encoder = self.fitted.encoder
        response = encoder.outcome.read(encoder.evaluator, self.table)
        return self.latent().log_likelihood(response).numpy()


def _check_estimable(fitted: Fitted, design: Matrix, table: Table, stratum: np.ndarray | None) -> None:
    encoder = fitted.encoder
    kept = np.array(encoder.strata.kept + [len(encoder.strata.all_names) + at for at in encoder.shift.kept], dtype=int)
    wrong = np.zeros(len(table), bool)
    for position, alias in zip(np.setdiff1d(np.arange(design.width), kept), fitted.aliases):
        relation = np.zeros(design.width)
        constants, relation[kept] = np.split(alias, [len(alias) - len(kept)])
        constant, relation[position] = constants[0 if stratum is None else stratum], -1
        size = np.abs(design.times(np.maximum(relation, 0))) + np.abs(design.times(np.minimum(relation, 0)))
        wrong |= np.abs(design.times(relation) + constant) > 1e-4 * (size + np.abs(constant)) + 1e-9
    if wrong.any():
        warn(
            f"The prediction for {name_rows(table.index[wrong])} depends on a column that the fit had to drop, so "
            "the data do not determine it. It takes that coefficient as 0."
        )


def in_blocks(function: Callable[[Distribution], Any], distribution: Distribution, width: int) -> np.ndarray:
    """Apply a function that gives ``width`` values per row, a few rows at a time."""
    if len(distribution) * width > limits.PREDICTION_CELLS:
        raise PyontramError(
            f"This prediction has {len(distribution) * width:,} cells, past the limit of "
            f"{limits.PREDICTION_CELLS:,}. Predict fewer rows at a time, or fewer values with at=."
        )
    size = max(200_000 // max(width, 1), 1)
    starts = range(0, max(len(distribution), 1), size)
    return np.concatenate([np.asarray(function(distribution.take(slice(at, at + size)))) for at in starts])


class Curve:
    """One type of prediction, at given values, as a function of the distribution."""

    def __init__(self, fitted: Fitted, kind: str, at: Any, log: bool = False) -> None:
        self.fitted, self.kind, self.log = fitted, "density" if kind == "proba" else kind, log
        ordinal = fitted.ordinal
        if kind == "proba" and ordinal is None and fitted.encoder.parsed.form != "count":
            raise PyontramError('type="proba" needs a discrete outcome. Use "cdf" or "density", with at=.')
        if kind == "mean" and (ordinal is not None or fitted.encoder.parsed.form == "count"):
            raise PyontramError('type="mean" takes at=, the cap of a restricted mean, for a continuous outcome only.')
        if kind in ("density", "hazard") and isinstance(fitted.basis, Steps) and fitted.encoder.parsed.form != "count":
            raise PyontramError(
                f'This fit has a step h, so the outcome has no {kind}. Refit with baseline="smooth", or ask for '
                'type="cdf", "survivor" or "cumhazard".'
            )
        if at is None and (ordinal is None or kind == "quantile"):
            what = "probabilities" if kind == "quantile" else "values of the outcome"
            raise PyontramError(f'type="{kind}" needs at=, a list of {what}.')
        self.labels = list(ordinal.levels) if at is None and ordinal else np.ravel(np.array(at, dtype=object)).tolist()
        self.absent = np.zeros(len(self.labels), bool)
        if ordinal is not None and kind != "quantile":
            positions = ordinal.positions(np.array(self.labels, dtype=object), "at=")
            if (positions < 0).any():
                raise PyontramError("at= has a missing value. List levels of the outcome.")
            self.values, self.absent = ordinal.rank[positions], ~np.isin(positions, ordinal.observed)
            return
        if any(isinstance(v, date | timedelta | np.datetime64 | np.timedelta64) for v in np.ravel(at)):
            raise PyontramError(
                f"at= must hold numbers in the unit of {fitted.outcome_name}, not dates or durations. For days, "
                "divide a duration by pandas.Timedelta(days=1)."
            )
        self.values = pd.to_numeric(pd.Series(self.labels), errors="coerce").to_numpy(dtype=float)
        if np.isnan(self.values).any() or (kind == "quantile" and ((self.values < 0) | (self.values > 1)).any()):
            raise PyontramError(f"at= must hold {'probabilities' if kind == 'quantile' else 'numbers'}, not {at!r}.")
        if kind == "mean" and is_time(fitted) and (self.values < 0).any():
            raise PyontramError(f"Time starts at 0, so at= must not be negative for a restricted mean; got {at!r}.")

    def __call__(self, distribution: Distribution) -> np.ndarray:
        if self.kind == "quantile":
            return distribution.quantile(self.values[None])
        if self.kind == "mean":
            return restricted_mean(distribution, self.values)
        return self.evaluate(distribution, self.values[None], self.absent)

    def evaluate(self, distribution: Distribution, y: np.ndarray, absent: np.ndarray) -> np.ndarray:
        outcome, basis, rate = self.fitted.encoder.outcome, self.fitted.basis, self.kind in ("density", "hazard")
        if isinstance(basis, Smooth) and isinstance(outcome, Continuous):
            before = (y < basis.start) | ((y == 0) & (outcome.starts_at_zero and not rate))
            y = np.where(before, -np.inf, y)
        if self.kind == "trafo":
            return distribution.trafo(y).numpy()
        if self.kind in ("density", "hazard"):
            value = getattr(distribution, f"log_{self.kind}")(y)
            value = torch.where(torch.from_numpy(absent), -np.inf, value)
            if isinstance(basis, Smooth) and basis.log and not distribution.counts and (y == 0).any():
                value = torch.where(torch.from_numpy(y == 0), _log_hazard_at_zero(distribution), value)
        elif self.kind == "cumhazard":
            # Where the hazard is too small to hold, its logarithm is still that of the CDF.
            lower = distribution.log_cdf(y)
            value = torch.where(lower < -40, lower, torch.log(-distribution.log_survivor(y)))
        elif self.kind == "odds":
            value = distribution.log_cdf(y) - distribution.log_survivor(y)
        else:
            value = getattr(distribution, f"log_{self.kind}")(y)
        return (value if self.log else value.exp()).numpy()


def _log_hazard_at_zero(distribution: Distribution) -> torch.Tensor:
    """Return the limit under a logarithm, where the hazard near 0 is a power of y: infinite, constant or 0."""
    nearer, near = distribution.log_hazard(np.array([[1e-290, 1e-200]])).split(1, dim=1)
    return torch.where((nearer - near).abs() < 1e-6, near, torch.where(nearer > near, np.inf, -np.inf))


def is_time(fitted: Fitted) -> bool:
    """Whether the outcome cannot be negative."""
    outcome = fitted.encoder.outcome
    return isinstance(outcome, Continuous) and (outcome.log or outcome.starts_at_zero or outcome.time)


def level_values(fitted: Fitted) -> np.ndarray | None:
    """Return the observed levels of an ordinal outcome as numbers; a mean needs them."""
    if fitted.ordinal is None:
        return None
    if any(isinstance(level, str) for level in fitted.ordinal.levels):
        raise PyontramError('The levels are text, so they have no mean. Use type="proba", or number the levels.')
    return np.array(fitted.ordinal.levels, dtype=float)[fitted.ordinal.observed]


def chosen_type(fitted: Fitted, kind: str | None, at: Any) -> str:
    """Return the type asked for, or the default."""
    if kind == "median":
        raise PyontramError('For the median, use type="quantile", at=[0.5].')
    if kind is None and at is None and fitted.sample.kinds.get("right-censored"):
        raise PyontramError(
            'Under censoring a mean rests on extrapolation, so it is no default. Ask for type="survivor" or, for the '
            'restricted mean, type="mean", with times in at=; or for type="quantile", at=[0.5].'
        )
    return kind or ("proba" if fitted.ordinal else "mean" if at is None else "cdf")


def predict(fitted: Fitted, data: Any, kind: str | None, at: Any, log: bool, inputs: Mapping[str, Any] | None) -> Any:
    """Return a frame with a column per level or value of ``at``, or a series."""
    kind = chosen_type(fitted, kind, at)
    check_choice("type", kind, TYPES)
    if is_dask(data):
        by_partition = partial(predict, fitted, kind=kind, at=at, log=log, inputs=None)
        return data.map_partitions(by_partition, meta=by_partition(data._meta), enforce_metadata=False)
    if log and kind in ("class", "quantile", "mean", "lp", "trafo"):
        raise PyontramError(f'log=True applies to probabilities, densities and hazards, not to type="{kind}".')
    if at is not None and kind in ("class", "lp"):
        raise PyontramError(f'type="{kind}" takes no at=.')
    if kind == "class" and fitted.ordinal is None:
        raise PyontramError('type="class" needs an ordinal outcome. Use type="quantile", at=[0.5] for the median.')
    if kind == "lp" and fitted.family.classifier:
        raise PyontramError(f'{fitted.family.name} has no linear predictor. Use type="proba".')
    if kind in CURVES and at is None and fitted.ordinal is None:
        return _at_own_response(fitted, data, kind, log, inputs)
    rows = NewRows.of(fitted, data, inputs)
    if kind == "lp":
        networks = 0 if rows.by_member is None else rows.by_member.mean(axis=0).sum(axis=1)
        return rows.expand(rows.shift.times(fitted.estimate.beta) + networks, name=kind)
    distribution = rows.distribution()
    if kind == "mean" and at is None:
        values = level_values(fitted)
        _warn_if_improper(distribution)
        width = 1 if isinstance(fitted.basis, Steps) else 1 + fitted.basis.size  # steps are summed in their own blocks
        return rows.expand(in_blocks(lambda part: mean(part, values), distribution, width), name=kind)
    if kind == "class":
        numbers = np.arange(fitted.basis.size + 1)[None]
        likeliest = in_blocks(lambda part: part.log_density(numbers).argmax(1), distribution, numbers.size)
        return as_levels(fitted, rows.expand(likeliest, name=kind))
    curve = Curve(fitted, kind, at, log)
    result = rows.expand(in_blocks(curve, distribution, len(curve.labels)), curve.labels)
    return as_levels(fitted, result) if kind == "quantile" else result


def _at_own_response(fitted: Fitted, data: Any, kind: str, log: bool, inputs: Mapping[str, Any] | None) -> pd.Series:
    encoder, frame = fitted.encoder, as_frame(data)
    if "value" not in encoder.parsed.roles or not set(encoder.parsed.outcomes) <= set(frame.columns):
        raise PyontramError(f'type="{kind}" needs at=, a list of values of the outcome, or each row\'s own outcome.')
    rows = NewRows.of(fitted, frame, inputs, outcome=True)
    y = encoder.evaluator.numbers(encoder.parsed.roles["value"], rows.table)[:, None]
    return rows.expand(Curve(fitted, kind, 0, log).evaluate(rows.distribution(), y, np.zeros(1, bool))[:, 0], name=kind)


def _warn_if_improper(distribution: Distribution) -> None:
    if isinstance(basis := distribution.basis, Smooth) and len(distribution):
        ends = replace(distribution, basis=replace(basis, reach=None)).quantile(np.array([[1e-4, 1 - 1e-4]]))
        beyond = distribution.log_survivor(np.array([[basis.follow_up]])).exp().max()
        if beyond > EXTRAPOLATED:
            warn(
                f"Up to {beyond:.0%} of the probability lies after {basis.follow_up:g}, the last observed value, so "
                "this mean rests on extrapolation. Give at= for the restricted mean."
            )
        elif np.isinf(np.maximum(ends, basis.start)).any():
            warn(
                "h is flat beyond an end of its support, so some probability lies at infinity and the mean does not "
                "exist. This is the restricted mean, with that probability put at the end; a median needs no such step."
            )


def as_levels(fitted: Fitted, numbers: Any) -> Any:
    """Turn the numbers of observed levels into the levels: numbers stay numbers, text becomes ordered."""
    if (ordinal := fitted.ordinal) is None:
        return numbers
    if isinstance(numbers, pd.DataFrame):
        columns = {at: as_levels(fitted, numbers.iloc[:, at]).array for at in range(numbers.shape[1])}
        return pd.DataFrame(columns, numbers.index).set_axis(numbers.columns, axis=1)
    codes = np.append(ordinal.observed, -1)[numbers.fillna(-1).to_numpy(dtype=int)]
    levels = pd.Categorical.from_codes(codes, ordinal.levels, ordered=True)
    text = any(isinstance(level, str) for level in ordinal.levels)
    return pd.Series(levels if text else np.asarray(levels), numbers.index, name=numbers.name)


def simulate(rows: NewRows, draws: int, seed: Any) -> pd.DataFrame:
    generator = np.random.default_rng(seed)
    values = in_blocks(lambda part: part.quantile(generator.random((len(part), draws))), rows.distribution(), draws)
    return as_levels(rows.fitted, rows.expand(values, range(draws)))
