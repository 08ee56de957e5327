"""β and its covariance beside networks. docs/intervals.md gives the reasoning and the evidence.

A network learns less than all of the confounding, and x absorbs the rest. Adjusting for the networks' own
estimate of E[x | B] as well leaves a bias that is only the product of two errors. What remains depends on
which outputs are used: those for rows that a member held out adjust too little, and those for rows that it
trained on tend to adjust too much. The estimate lies between the two, and their gap widens the interval.
"""

from dataclasses import dataclass, replace

import numpy as np

from pyontram.errors import PyontramError
from pyontram.matrix import Matrix
from pyontram.neural.calibration import Trained

TOWARDS_HELD_OUT = 1 / 5
"""Where the truth lay on average, in simulations, on the way from the in-sample to the held-out estimate."""
DOUBT = 1 / 4
"""The standard deviation given to that share: more than the simulations showed, for designs unlike them."""


@dataclass(frozen=True)
class Coefficients:
    """(β, γ), their covariance, and which of them are infinite."""

    values: np.ndarray
    covariance: np.ndarray
    separated: np.ndarray


def refit(trained: Trained) -> Coefficients:
    learnt = trained.learnt
    outputs = np.concatenate([learnt.effects.sum(axis=2)[..., None], learnt.means.sum(axis=2)], axis=2)
    outputs -= outputs.mean(axis=1, keepdims=True)
    curves = learnt.curves
    inside = _adjusted(trained, outputs.mean(axis=0), None if curves is None else curves.mean(axis=0), slice(None))
    held_curves = None if curves is None else trained.out_of_fold(curves)
    outside = _adjusted(trained, trained.out_of_fold(outputs), held_curves, trained.held_with_every_level)
    # A coefficient that is infinite on either side has no gap to speak of.
    gap = np.where(inside.separated | outside.separated, 0.0, np.nan_to_num(outside.values - inside.values))
    covariance = inside.covariance + DOUBT**2 * np.outer(gap, gap)
    return Coefficients(inside.values + TOWARDS_HELD_OUT * gap, covariance, inside.separated)


def explained(trained: Trained) -> np.ndarray:
    """Return the held-out R² of each shift column given the networks' inputs."""
    rows, held, strata = trained.rows, trained.held, trained.rows.strata.width
    x = (rows.shift.toarray() - trained.mean[strata:]) / trained.deviation[strata:]
    errors = x - trained.out_of_fold(trained.learnt.means.sum(axis=2))[:, strata:]
    weights = rows.frequencies
    spread = np.average((x - np.average(x, axis=0, weights=weights)) ** 2, axis=0, weights=weights)
    return 1 - np.average(errors[held] ** 2, axis=0, weights=weights[held]) / spread


def _adjusted(
    trained: Trained, outputs: np.ndarray, curves: np.ndarray | None, used: slice | np.ndarray
) -> Coefficients:
    """Fit exactly, with the networks' outputs as further columns."""
    rows, shifts = trained.rows, trained.rows.shift.width
    problem = trained.problem(replace(rows, shift=rows.shift.beside(Matrix.of(outputs)), curves=curves).take(used))
    found = problem.solve()[0]
    if not found.converged:
        raise PyontramError(
            "The last fit, which gives the coefficients beside the networks, did not converge. Check that the "
            "model without its networks fits, and simplify it if not."
        )
    linear = problem.kept["shift"][problem.kept["shift"] < shifts]
    size, fitted = shifts + rows.scale.width, len(found.point) - problem.objective.sizes[0]
    source = np.r_[: len(linear), fitted - len(problem.kept["scale"]) : fitted]
    target = np.append(linear, shifts + problem.kept["scale"])
    result = Coefficients(np.full(size, np.nan), np.full((size, size), np.nan), np.zeros(size, bool))
    result.values[target] = problem.natural_coefficients(found.point[-fitted:])[source]
    covariance = problem.covariance(found, robust=rows.cluster is not None).coefficients
    result.covariance[np.ix_(target, target)] = covariance[np.ix_(source, source)]
    result.separated[target] = problem.drifting(found)[source]
    return result
