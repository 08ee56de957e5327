"""β and its covariance beside networks. docs/intervals.md gives the reasoning and the evidence.

A network learns less than all of the confounding, and x absorbs the rest. Adjusting for the networks' own
estimate of E[x | B] as well leaves a bias that is only the product of two errors. An exact fit does so with
held-out outputs, which no row's own outcome has touched, and is then corrected for that product.
"""

from dataclasses import dataclass, replace

import numpy as np

from pyontram.classical.newton import Maximum
from pyontram.classical.problem import Problem
from pyontram.errors import PyontramError
from pyontram.estimate import Estimate
from pyontram.matrix import Matrix
from pyontram.neural.calibration import Trained
from pyontram.neural.leverage import Leverage, subjects
from pyontram.rows import Rows

LEAST_EVIDENCE = 3.0
"""The z-value from which a head counts as predicting its column. Others would only add noise to the correction."""


@dataclass(frozen=True)
class Coefficients:
    """(β, γ), their covariance, and which of them are infinite."""

    values: np.ndarray
    covariance: np.ndarray
    separated: np.ndarray


def refit(trained: Trained) -> Coefficients:
    curves, used = trained.learnt.curves, trained.held_with_every_level
    rows = replace(trained.rows, curves=None if curves is None else trained.out_of_fold(curves)).take(used)
    x, shifts, scales = trained.standardised[used], rows.shift.width, rows.scale.width
    held_out, trained_on = _outputs(trained)
    adjusted = replace(rows, shift=rows.shift.beside(Matrix.of(held_out)))
    problem = trained.problem(adjusted)
    found = problem.solve()[0]
    if not found.converged:
        raise PyontramError(
            "The last fit, which gives the coefficients beside the networks, did not converge. Check that the "
            "model without its networks fits, and simplify it if not."
        )
    estimate, scores = _estimate(trained, problem, found, adjusted)

    kept = problem.kept["shift"]
    linear, outputs = kept[kept < shifts], kept[kept >= shifts] - shifts
    size, gamma = len(estimate.separated), len(estimate.gamma)
    reported = np.r_[: len(linear), size - gamma : size]
    order = np.r_[reported, len(linear) : len(kept)]
    # The covariance has a row for the shift's free constant, which ``estimate.coefficients`` lacks.
    values = np.concatenate([estimate.beta[: len(linear)], estimate.gamma, estimate.beta[len(linear) :]])
    covariance = estimate.covariance[np.ix_(order, order)]
    # The leverage is measured in standard units, where ranks are judged fairly, and β is in the user's.
    positions = rows.strata.width + linear
    units = np.append(trained.deviation[positions], np.ones(len(order) - len(linear)))
    leverage = Leverage.measure(x, scores, held_out[:, outputs], trained_on[:, outputs], rows.frequencies)
    values, corrected = leverage.correct(
        units * values, np.outer(units, units) * np.nan_to_num(covariance), positions, not trained.basis.fixed.any()
    )
    units, unknown = units[: len(reported)], np.isnan(covariance[: len(reported), : len(reported)])

    target, total = np.append(linear, shifts + problem.kept["scale"]), shifts + scales
    result = Coefficients(np.full(total, np.nan), np.full((total, total), np.nan), np.zeros(total, bool))
    result.values[target] = values / units
    result.covariance[np.ix_(target, target)] = np.where(unknown, np.nan, corrected / np.outer(units, units))
    result.separated[target] = estimate.separated[reported]
    return result


def explained(trained: Trained) -> np.ndarray:
    """Return the held-out R² of each shift column given the networks' inputs."""
    held, strata, weights = trained.held, trained.rows.strata.width, trained.rows.frequencies
    x = trained.standardised[:, strata:]
    errors = x - trained.out_of_fold(trained.learnt.means.sum(axis=2))[:, strata:]
    spread = np.average((x - np.average(x, axis=0, weights=weights)) ** 2, axis=0, weights=weights)
    return 1 - np.average(errors[held] ** 2, axis=0, weights=weights[held]) / spread


def _outputs(trained: Trained) -> tuple[np.ndarray, np.ndarray]:
    """Return η and the useful heads, from the member that held each row out and from those that trained on it."""
    used, means = trained.held_with_every_level, trained.learnt.means.sum(axis=2)
    eta = trained.learnt.effects.sum(axis=2)[..., None] - means @ trained.beta[..., None]
    outputs = np.concatenate([eta, means], axis=2)
    outputs -= outputs.mean(axis=1, keepdims=True)
    held_out = trained.out_of_fold(outputs)[used]
    others = len(outputs) - 1
    trained_on = (outputs.sum(axis=0)[used] - held_out) / others if others else held_out

    x, heads, weights = trained.standardised[used], held_out[:, 1:], trained.rows.frequencies[used]
    x = x - np.average(x, axis=0, weights=weights)
    noise = np.sqrt((weights @ x**2) * (weights @ heads**2) / subjects(weights))
    useful = np.append(True, weights @ (x * heads) > LEAST_EVIDENCE * noise)
    return held_out[:, useful], trained_on[:, useful]


def _estimate(trained: Trained, problem: Problem, found: Maximum, rows: Rows) -> tuple[Estimate, np.ndarray]:
    """Return the exact fit, and the derivative of each row's log-likelihood in its shift."""
    theta, curve, beta, gamma, constant = problem.split(found.point)
    covariance = problem.covariance(found, rows.cluster is not None)
    estimate = Estimate(theta, beta, gamma, covariance.coefficients, covariance.separated)
    kept = replace(rows.select(**problem.kept), curves=None if rows.curves is None else curve * rows.curves)
    distribution = estimate.distribution(trained.family, trained.basis, kept.shifted(np.full(len(rows), constant)))
    return estimate, trained.family.sign * distribution.shift_score(rows.response, trained.family.scale_shift).numpy()
