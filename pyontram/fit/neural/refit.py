"""β and its covariance beside networks. docs/intervals.md gives the equations and the evidence.

A network learns less than all of the confounding, and x absorbs the rest. So a second learner, the sieve, searches the
inputs for whatever bears on x or the outcome, and β is estimated from the part of x that neither can explain.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyontram.fit.classical.covariance import Covariance
from pyontram.fit.neural.calibration import Trained
from pyontram.fit.neural.exact import exact_fit
from pyontram.fit.neural.folds import FOLDS
from pyontram.fit.neural.leverage import outcome_leverage, unshrink
from pyontram.fit.neural.orthogonal import orthogonal_step, spread_at_known_h, weighted
from pyontram.fit.neural.outputs import LEAST_EVIDENCE, Beyond, Outputs, beyond_the_span, evidence
from pyontram.fit.sieve.search import search
from pyontram.fit.sieve.span import Span
from pyontram.fit.sieve.units import Units

TANGLED = 0.05
"""A column with less than this share of its variance apart from the earlier ones is searched as that remainder."""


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
    """Estimate the coefficients. ``stores`` holds each term's encoded inputs, and ``inputs`` numbers their values."""
    curves, used = trained.learnt.curves, trained.held_with_every_level
    rows = replace(trained.rows, curves=None if curves is None else trained.out_of_fold(curves)).take(used)
    strata, shifts = rows.strata.width, rows.shift.width
    x, outputs = trained.standardised[used], Outputs.of_networks(trained)

    # 1. An exact fit to η and the useful heads, all held out, gives the outcome a linear form.
    units = Units.of(inputs[used], rows.frequencies, rows.cluster)
    heads = evidence(weighted(outputs.held_out[:, 1:], rows.frequencies), weighted(x, rows.frequencies), units.subjects)
    useful = np.append(True, heads > LEAST_EVIDENCE)
    held_out, moves = outputs.held_out[:, useful], outputs.moves[:, useful]
    first = exact_fit(trained, rows, held_out)
    finite = np.flatnonzero(np.isfinite(np.diag(first.covariance)[:shifts]))
    if not len(finite):
        return Coefficients(first.values, first.covariance, first.separated, np.zeros(len(first.values)), first.origin)
    # From here x is the strata, which can confound too, and then the columns with a finite β.
    columns = np.append(np.flatnonzero(np.ptp(x[:, :strata], axis=0) > 0), strata + finite)
    recoding = _untangling(x[:, columns])
    x, recoded_heads = x[:, columns] @ recoding, outputs.values[..., 1 + columns] @ recoding
    outputs = replace(outputs, values=np.concatenate([outputs.values[..., :1], recoded_heads], axis=2))
    of_beta = slice(-len(finite), None)

    # 2. The sieve searches the inputs. Its own prediction of η joins a second exact fit.
    weights, generator = rows.frequencies * first.precision, np.random.default_rng([seed, len(rows), 1])
    terms = [[store.descriptors(used) for store in term] for term in stores]
    targets = np.column_stack([x, first.working_outcome / first.working_outcome.std()])
    span = search(terms, units, targets, weights, generator)
    folds = outputs.folds if outputs.folds.any() else units.folds(FOLDS, generator)
    own = Outputs.of_span(span, first.working_outcome, folds)
    predictions, moves = np.hstack([held_out, own.held_out]), np.hstack([moves, own.moves])
    fit = exact_fit(trained, rows, predictions)

    # 3. One step makes β orthogonal to the span. It works in standard units, and β is in the user's.
    beyond = beyond_the_span(span, outputs, [values for term in terms for values in term], x, fit, generator)
    change, stepped = orthogonal_step(fit, rows, x, beyond, span)
    to_user, block = recoding[of_beta, of_beta] / trained.deviation[strata + finite, None], np.ix_(finite, finite)
    values, covariance, from_user = fit.values.copy(), fit.covariance.copy(), np.linalg.inv(to_user)
    values[finite] += to_user @ change[of_beta]
    # The step takes h as known. What its uncertainty adds is the rest of the exact fit's covariance.
    at_known_h = spread_at_known_h(fit, rows, x, predictions)[of_beta, of_beta]
    through_h = _positive_part(from_user @ covariance[block] @ from_user.T - at_known_h)
    covariance[block] = to_user @ (stepped[of_beta, of_beta] + through_h) @ to_user.T

    # 4. Unlearnt η flattens h, and β with it, unless the scale of h is fixed.
    if not trained.basis.fixed.any():
        parts = x, fit.scores / fit.expected, predictions, moves @ fit.slopes
        leverage = outcome_leverage(*(weighted(part, weights) for part in parts))
        is_beta = np.arange(len(values)) < shifts
        values, covariance = unshrink(values, covariance, leverage * is_beta)

    # 5. Where the inputs determine x, β is noise of any size, which predictions would multiply with the heads' errors.
    in_subjects = from_user @ covariance[block] @ from_user.T * np.average(fit.expected, weights=rows.frequencies)
    values[finite] -= to_user @ _uninformed(in_subjects) @ from_user @ values[finite]

    left = np.zeros(len(values))
    left[finite] = _left(span, x, held_out, beyond, weights)[of_beta]
    return Coefficients(values, covariance, fit.separated, left, fit.origin)


def explained(trained: Trained) -> np.ndarray:
    """Return the held-out R² of each shift column given the networks' inputs."""
    held, strata, weights = trained.held, trained.rows.strata.width, trained.rows.frequencies
    x = trained.standardised[:, strata:]
    errors = x - trained.out_of_fold(trained.learnt.means.sum(axis=2))[:, strata:]
    spread = np.average((x - np.average(x, axis=0, weights=weights)) ** 2, axis=0, weights=weights)
    return 1 - np.average(errors[held] ** 2, axis=0, weights=weights[held]) / spread


def _untangling(x: np.ndarray) -> np.ndarray:
    """Return the upper triangular T such that x·T has, for each tangled column, its standardised remainder.

    The product of a calendar year and a dose is nearly the dose itself, which would hide what confounds the product.
    """
    recoding, covariance = np.eye(x.shape[1]), np.atleast_2d(np.cov(x.T))
    for at in range(1, x.shape[1]):
        slopes = np.linalg.lstsq(covariance[:at, :at], covariance[:at, at])[0]
        remainder = covariance[at, at] - covariance[at, :at] @ slopes
        if 0 < remainder < TANGLED * covariance[at, at]:
            recoding[: at + 1, at] = np.append(-slopes, 1) / np.sqrt(remainder)
    return recoding


def _left(span: Span, x: np.ndarray, held_out: np.ndarray, beyond: Beyond, weights: np.ndarray) -> np.ndarray:
    """Return the share of each column's variance that the span explains beyond the networks and beyond chance."""

    def unexplained(values: np.ndarray, predictions: np.ndarray) -> np.ndarray:
        return ((values - predictions @ np.linalg.lstsq(predictions, values)[0]) ** 2).sum(axis=0)

    centred, draws = weighted(x, weights), span.draws[:-1].numpy()
    by_networks = unexplained(centred, weighted(held_out, weights))
    by_both = unexplained(span.residualise(x), beyond.held_out)
    noise = by_both / np.maximum(draws - span.chance, draws / 10)
    # Idle functions would explain noise·χ², on ``chance`` degrees of freedom.
    gain = by_networks - by_both - noise * span.chance
    evident = gain > LEAST_EVIDENCE * noise * np.sqrt(2 * span.chance)
    return evident * gain / (centred**2).sum(axis=0)


def _uninformed(covariance: np.ndarray) -> np.ndarray:
    """Return the share of an estimate to take off, in the directions where its variance v is above 1: 1 − 1 / v.

    The covariance is in units of one subject's. So only what rests on less than one subject is drawn towards 0.
    """
    variances, directions = np.linalg.eigh(np.nan_to_num(covariance))
    return (directions * (1 - 1 / np.maximum(variances, 1))) @ directions.T


def _positive_part(matrix: np.ndarray) -> np.ndarray:
    """Return the nearest covariance matrix to a difference of two."""
    values, vectors = np.linalg.eigh(np.nan_to_num(matrix))
    return (vectors * np.maximum(values, 0)) @ vectors.T
