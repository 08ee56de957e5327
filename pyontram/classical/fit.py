"""Solve a classical problem, and say in the user's terms what is wrong with the result."""

import numpy as np

from pyontram.classical.newton import Maximum
from pyontram.classical.problem import Problem
from pyontram.errors import PyontramError, listing
from pyontram.estimate import Estimate


def estimate(problem: Problem, found: Maximum, null_loglik: float) -> tuple[Estimate, list[str]]:
    """Return the estimate at a maximum, and notes on how it was reached."""
    if not np.isfinite(found.evaluation.value):
        raise PyontramError(
            "The likelihood is zero or undefined wherever the fit can start. Look for extreme values of the "
            "outcome or the offset, or try another link."
        )
    theta, _, beta, gamma, _ = problem.split(found.point)
    covariance, notes = problem.covariance(found), []
    separated = covariance.separated
    if not found.converged:
        notes.append(
            f"The fit did not converge in {found.iterations} iterations, so these numbers are not the maximum "
            "likelihood estimates. The maximum may not exist: simplify the model, or lower order=."
        )
    elif found.drift is not None and not separated.any():
        notes.append(
            "Some parameters of h have no finite estimate (separation): a stratum lacks events or an extreme "
            "level, or part of the support has no data. Predictions there are limits; merge strata or levels, "
            "or lower order=."
        )
    if covariance.merged_ties:
        notes.append("The information is not positive definite, so standard errors treat tied parameters of h as one.")
    result = Estimate(
        theta,
        beta,
        gamma,
        covariance.coefficients,
        separated,
        covariance.joint,
        found.evaluation.value,
        null_loglik,
        int(problem.free.sum()),
        found.converged,
        found.iterations,
        covariance.robust,
        covariance.clusters,
        covariance.units,
        covariance.flat,
        covariance.finite,
    )
    return result, notes


def coefficient_notes(result: Estimate, names: list[str], has_errors: bool) -> list[str]:
    """Name the coefficients that are infinite or have no standard error."""
    notes = []
    if separated := [name for name, flag in zip(names, result.separated) if flag]:
        notes.append(
            f"Separation: the maximum likelihood estimate does not exist, since the fit improves without end as "
            f"the coefficients of {listing(separated, 30)} grow. They get no standard error or p-value. Merge "
            "rare levels or drop the predictor."
        )
    blind = np.isnan(np.diag(result.covariance)) & ~result.separated
    if has_errors and blind.any():
        which, unit = (
            listing([name for name, flag in zip(names, blind) if flag]),
            "cluster" if result.clusters else "row",
        )
        notes.append(
            f"The estimates of {which} rest on a single {unit}: without it they are infinite or undefined, so they get "
            "no standard error. Merge rare levels, or leave these terms out if they are of no interest."
            if result.jackknife
            else f"The data hold no information on {which}, which get no standard error. Simplify the model."
        )
    return notes
