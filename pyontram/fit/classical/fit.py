"""Solve a classical problem, and say in the user's terms what is wrong with the result."""

from dataclasses import replace

import numpy as np

from pyontram.core.bases.steps import Steps
from pyontram.core.distribution import Basis
from pyontram.errors import PyontramError, listing
from pyontram.fit.classical.fitter import Fitter
from pyontram.fit.estimate import Estimate
from pyontram.optimize.newton import Maximum

PEAKS_DISAGREE = 0.1
"""The standard errors by which a coefficient must differ between two peaks for a warning."""


def estimate(problem: Fitter, found: Maximum, null_loglik: float) -> tuple[Estimate, list[str]]:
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
            "likelihood estimates. The maximum may not exist: look for an extreme value of a predictor, simplify the "
            "model, or lower order=."
        )
    elif found.drift is not None and not separated.any() and not problem.plain:
        notes.append(
            "Some parameters of h have no finite estimate (separation): a stratum lacks events or an extreme "
            "level, or part of the support has no data. Predictions there are limits; merge strata or levels, "
            "or lower order=."
        )
    if (rival := found.rival) is not None and len(beta):
        other = problem.split(np.pad(rival.point, (0, len(found.point) - len(rival.point))))[2]
        if not (np.abs(other - beta) <= PEAKS_DISAGREE * covariance.uncertainty.errors[: len(beta)]).all():
            notes.append(
                "Under truncation this likelihood has several peaks that disagree on the coefficients. The fit is the "
                f"highest found; the next lies {found.evaluation.value - rival.evaluation.value:.3g} lower in "
                'log-likelihood. Compare with baseline="steps", which for Coxph has a single peak, or lower order=.'
            )
    if covariance.merged_ties:
        notes.append("The information is not positive definite, so standard errors treat tied parameters of h as one.")
    result = Estimate(
        theta,
        beta,
        gamma,
        covariance.uncertainty,
        separated,
        found.evaluation.value,
        null_loglik,
        int(problem.free.sum()),
        found.converged,
        found.iterations,
    )
    return result, notes


def without_empty_steps(basis: Basis, result: Estimate) -> tuple[Basis, Estimate]:
    """Leave out the steps to which the maximum gives no probability, as it does to most under interval censoring."""
    if not isinstance(basis, Steps) or result.uncertainty.joint is None or len(result.theta) > 1:
        return basis, result
    theta, stratum = result.theta[0], basis.stratum[basis.has_threshold]
    rises = (np.diff(theta, prepend=-np.inf) > 1e-8) | (np.diff(stratum, prepend=-1) > 0)
    kept, parameters = ~basis.has_threshold, np.append(rises, np.ones(len(result.coefficients), bool))
    kept[basis.has_threshold] = rises
    joint = result.uncertainty.joint[np.ix_(parameters, parameters)]
    return basis.keeping(kept), replace(
        result, theta=result.theta[:, rises], uncertainty=replace(result.uncertainty, joint=joint)
    )


def coefficient_notes(result: Estimate, names: list[str]) -> list[str]:
    """Name the coefficients that are infinite or have no standard error."""
    notes = []
    if separated := [name for name, flag in zip(names, result.separated) if flag]:
        notes.append(
            f"Separation: the maximum likelihood estimate does not exist, since the fit improves without end as "
            f"the coefficients of {listing(separated, 30)} grow. They get no standard error or p-value. Merge "
            "rare levels or drop the predictor."
        )
    origin = result.uncertainty.origin
    blind = np.isnan(result.uncertainty.errors) & ~result.separated
    if origin.estimator != "none" and blind.any():
        which, unit = (
            listing([name for name, flag in zip(names, blind) if flag]),
            "cluster" if origin.clusters else "row",
        )
        notes.append(
            f"The estimates of {which} rest on a single {unit}: without it they are infinite or undefined, so they get "
            "no standard error. Merge rare levels, or leave these terms out if they are of no interest."
            if origin.estimator == "jackknife"
            else f"The data hold no information on {which}, which get no standard error. Simplify the model."
        )
    return notes
