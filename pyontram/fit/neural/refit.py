"""β and its covariance beside networks. docs/intervals.md gives the equations and the evidence.

A network learns less than all of the confounding, and x absorbs the rest. So a second learner, the sieve, searches the
inputs for whatever bears on x or the outcome, and β is estimated from the part of x that neither can explain.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyontram.fit.classical.fitter import Covariance
from pyontram.fit.neural.calibration import Trained
from pyontram.fit.neural.exact import exact_fit
from pyontram.fit.neural.leverage import outcome_leverage, unshrink
from pyontram.fit.neural.orthogonal import (
    LEAST_EVIDENCE,
    Beyond,
    Outputs,
    beyond_the_span,
    evidence,
    orthogonal_step,
    outside,
    spread_at_fixed_h,
)
from pyontram.fit.sieve.search import search
from pyontram.fit.sieve.span import Span


@dataclass(frozen=True)
class Coefficients:
    """(β, γ), their covariance, and which of them are infinite. ``origin`` says how the covariance arose.

    ``left`` is, for each, the share of its column's variance that the sieve explains and the networks do not.
    """

    values: np.ndarray
    covariance: np.ndarray
    separated: np.ndarray
    left: np.ndarray
    origin: Covariance


def refit(trained: Trained, stores: list[list[Any]], inputs: np.ndarray, seed: int) -> Coefficients:
    curves, used = trained.learnt.curves, trained.held_with_every_level
    rows = replace(trained.rows, curves=None if curves is None else trained.out_of_fold(curves)).take(used)
    strata, shifts, outputs = rows.strata.width, rows.shift.width, _outputs(trained)
    x = trained.standardised[used]

    # 1. An exact fit to the networks' held-out outputs gives the outcome a linear form.
    weigh = _Weigher(rows.frequencies)
    useful = np.append(True, evidence(weigh(outputs.held_out[:, 1:]), weigh(x)) > LEAST_EVIDENCE)
    held_out, moves = outputs.held_out[:, useful], outputs.moves[:, useful]
    first = exact_fit(trained, rows, held_out)
    known = np.flatnonzero(np.isfinite(np.diag(first.covariance)[:shifts]))
    if not len(known):
        return Coefficients(first.values, first.covariance, first.separated, np.zeros(len(first.values)), first.origin)
    columns = np.append(np.flatnonzero(np.ptp(x[:, :strata], axis=0) > 0), strata + known)
    x, outputs = x[:, columns], replace(outputs, values=outputs.values[..., np.append(0, 1 + columns)])

    # 2. The sieve searches the inputs. Its own prediction of η joins a second exact fit.
    weights, generator = rows.frequencies * first.precision, np.random.default_rng([seed, len(rows), 1])
    terms = [[store.descriptors(used) for store in term] for term in stores]
    span = search(terms, inputs[used], np.column_stack([x, first.working_outcome]), weights, generator)
    prediction, move = span.leave_one_out(first.working_outcome)
    predictions = np.column_stack([held_out, prediction])
    fit = exact_fit(trained, rows, predictions)

    # 3. One step makes β orthogonal to the span. It works in standard units, and β is in the user's.
    beyond = beyond_the_span(span, outputs, [values for term in terms for values in term], x, fit, generator)
    change, stepped = orthogonal_step(fit, rows, x, beyond, span)
    reported, units = slice(-len(known), None), trained.deviation[strata + known]
    values, covariance, block = fit.values.copy(), fit.covariance.copy(), np.ix_(known, known)
    values[known] += change[reported] / units
    # The step takes h as known. What its uncertainty adds is the part of the exact covariance that this leaves out.
    through_h = (
        covariance[block] * np.outer(units, units) - spread_at_fixed_h(fit, rows, x, predictions)[reported, reported]
    )
    covariance[block] = (stepped[reported, reported] + _positive_part(through_h)) / np.outer(units, units)

    # 4. Unlearnt η flattens h, and β with it, unless the scale of h is fixed.
    if not trained.basis.fixed.any():
        weigh, total_move = _Weigher(weights), np.column_stack([moves, move]) @ fit.slopes
        leverage = outcome_leverage(weigh(x), weigh(fit.scores / fit.expected), weigh(predictions), weigh(total_move))
        values, covariance = unshrink(values, covariance, leverage * (np.arange(len(values)) < shifts))

    left = np.zeros(len(values))
    left[known] = _left(span, x, held_out, beyond, weights)[reported]
    return Coefficients(values, covariance, fit.separated, left, fit.origin)


def explained(trained: Trained) -> np.ndarray:
    """Return the held-out R² of each shift column given the networks' inputs."""
    held, strata, weights = trained.held, trained.rows.strata.width, trained.rows.frequencies
    x = trained.standardised[:, strata:]
    errors = x - trained.out_of_fold(trained.learnt.means.sum(axis=2))[:, strata:]
    spread = np.average((x - np.average(x, axis=0, weights=weights)) ** 2, axis=0, weights=weights)
    return 1 - np.average(errors[held] ** 2, axis=0, weights=weights[held]) / spread


@dataclass(frozen=True)
class _Weigher:
    """Centres values and multiplies them by the root of their row's weight."""

    weights: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        centred = values - np.average(values, axis=0, weights=self.weights)
        return (np.sqrt(self.weights / self.weights.mean()) * centred.T).T


def _outputs(trained: Trained) -> Outputs:
    used, means = trained.held_with_every_level, trained.learnt.means.sum(axis=2)
    eta = trained.learnt.effects.sum(axis=2)[..., None] - means @ trained.beta[..., None]
    values = np.concatenate([eta, means], axis=2)
    values -= values.mean(axis=1, keepdims=True)
    return Outputs(values[:, used], np.where(trained.folds < len(values), trained.folds, 0)[used])


def _left(span: Span, x: np.ndarray, held_out: np.ndarray, beyond: Beyond, weights: np.ndarray) -> np.ndarray:
    """Return the share of each column's variance that the span explains beyond the networks and beyond chance."""

    def unexplained(values: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        return ((values - predictions @ np.linalg.lstsq(predictions, values)[0]) ** 2).sum(axis=0)

    weigh = _Weigher(weights)
    by_networks = unexplained(weigh(x), weigh(held_out))
    by_both = unexplained(outside(span, x), beyond.held_out)
    by_both /= np.maximum(1 - span.chance / span.draws[:-1].numpy(), 0.1)
    return np.maximum(by_networks - by_both, 0) / (weigh(x) ** 2).sum(axis=0)


def _positive_part(matrix: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(np.nan_to_num(matrix))
    return (vectors * np.maximum(values, 0)) @ vectors.T
