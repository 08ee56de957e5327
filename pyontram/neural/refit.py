"""β and its covariance beside networks. docs/intervals.md gives the reasoning and the evidence.

A network learns less than all of the confounding, and x absorbs the rest. Adjusting for the networks' own
estimate of E[x | B] as well leaves a bias that is only the product of two errors. What remains depends on which
outputs are used. Those of the member that held a row out adjust too little. Those of all members adjust more, but
carry the row's own outcome, which distorts β a little, or wildly if the networks memorise.
"""

from dataclasses import dataclass, replace

import numpy as np

from pyontram.errors import PyontramError
from pyontram.estimate import Estimate
from pyontram.matrix import Matrix
from pyontram.neural.calibration import Trained

LEAK_KEPT = 1 / 2
"""Share of the outcome's leak at which β was unbiased in simulations; it may move β by one standard error at most."""
DOUBT = 1 / 4
"""Share of each disagreement between the fits that counts as a standard deviation."""


@dataclass(frozen=True)
class Coefficients:
    """(β, γ), their covariance, and which of them are infinite."""

    values: np.ndarray
    covariance: np.ndarray
    separated: np.ndarray


def refit(trained: Trained) -> Coefficients:
    learnt, used = trained.learnt, trained.held_with_every_level
    outputs = np.concatenate([learnt.effects.sum(axis=2)[..., None], learnt.means.sum(axis=2)], axis=2)
    outputs -= outputs.mean(axis=1, keepdims=True)
    pooled, unseen = outputs.mean(axis=0)[used], trained.out_of_fold(outputs)[used]
    held_out, residuals, _ = _adjusted(trained, unseen)
    # The leak is the part of what training added to a row's outputs that follows the row's own residual.
    weighted = trained.rows.frequencies[used] * residuals
    leak = np.outer(residuals, weighted @ (pooled - unseen) / max(weighted @ residuals, 1e-300))
    clean, _, converged = _adjusted(trained, pooled - leak)
    if not converged:
        raise PyontramError(
            "The last fit, which gives the coefficients beside the networks, did not converge. Check that the "
            "model without its networks fits, and simplify it if not."
        )
    others = _adjusted(trained, pooled)[0], held_out
    move, gap = (np.where(clean.separated, 0.0, np.nan_to_num(other.values - clean.values)) for other in others)
    reach = np.nan_to_num(np.abs(move) / np.sqrt(np.diag(clean.covariance))).max()
    step = move * min(LEAK_KEPT, 1 / max(reach, 1e-300))
    doubt = DOUBT**2 * (np.outer(move, move) + np.outer(gap - step, gap - step))
    return Coefficients(clean.values + step, clean.covariance + doubt, clean.separated)


def explained(trained: Trained) -> np.ndarray:
    """Return the held-out R² of each shift column given the networks' inputs."""
    rows, held, strata = trained.rows, trained.held, trained.rows.strata.width
    x = (rows.shift.toarray() - trained.mean[strata:]) / trained.deviation[strata:]
    errors = x - trained.out_of_fold(trained.learnt.means.sum(axis=2))[:, strata:]
    weights = rows.frequencies
    spread = np.average((x - np.average(x, axis=0, weights=weights)) ** 2, axis=0, weights=weights)
    return 1 - np.average(errors[held] ** 2, axis=0, weights=weights[held]) / spread


def _adjusted(trained: Trained, outputs: np.ndarray) -> tuple[Coefficients, np.ndarray, bool]:
    """Fit exactly with the outputs as further columns; return also the score residuals, and whether it converged."""
    curves = None if trained.learnt.curves is None else trained.out_of_fold(trained.learnt.curves)
    rows = replace(trained.rows, curves=curves).take(trained.held_with_every_level)
    shifts, scales = rows.shift.width, rows.scale.width
    rows = replace(rows, shift=rows.shift.beside(Matrix.of(outputs)))
    problem = trained.problem(rows)
    found = problem.solve()[0]
    theta, curve, beta, gamma, constant = problem.split(found.point)
    covariance, separated = problem.covariance(found, rows.cluster is not None).coefficients, problem.drifting(found)

    linear = problem.kept["shift"][problem.kept["shift"] < shifts]
    source = np.r_[: len(linear), len(separated) - len(gamma) : len(separated)]
    target, size = np.append(linear, shifts + problem.kept["scale"]), shifts + scales
    result = Coefficients(np.full(size, np.nan), np.full((size, size), np.nan), np.zeros(size, bool))
    result.values[target] = np.append(beta[: len(linear)], gamma)
    result.covariance[np.ix_(target, target)] = covariance[np.ix_(source, source)]
    result.separated[target] = separated[source]

    kept = replace(rows.select(**problem.kept), curves=None if rows.curves is None else curve * rows.curves)
    estimate = Estimate(theta, beta, gamma, covariance, separated)
    distribution = estimate.distribution(trained.family, trained.basis, kept.shifted(np.full(len(rows), constant)))
    return result, distribution.location_score(rows.response).numpy(), found.converged
