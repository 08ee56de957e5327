"""Which kind of h a model gets: the rule behind ``baseline="auto"``, and how fine the steps are.

The rule looks at the outcome alone, so that models with different predictors get the same kind and can be compared.
It fits both kinds without predictors. β solves Σ x·(score residual) = 0 under either, so if the two fits' residuals
differ by a share d of their size, the two β differ by about d standard errors at random; and if one set is the other
times 1 + b, they differ by about the share b. ``validation/baselines.py`` measures how well that works.
"""

from dataclasses import replace

import numpy as np

from pyontram import limits
from pyontram.bases.marginal import Marginal, Tally
from pyontram.bases.recipe import Recipe
from pyontram.bases.smooth import Smooth
from pyontram.bases.steps import StepOptions, Steps
from pyontram.classical.problem import Problem
from pyontram.distribution import Distribution
from pyontram.errors import PyontramError
from pyontram.estimate import Estimate
from pyontram.family import Family
from pyontram.formula.encoder import Encoder
from pyontram.formula.groups import Groups
from pyontram.formula.parse import Parsed
from pyontram.formula.table import Table
from pyontram.formula.training import Sample
from pyontram.matrix import Matrix
from pyontram.partitions import HELD_CELLS, Partitions
from pyontram.rows import Rows

TIED_SHARE, TIED_ROWS = 0.05, 10
CURVE_MISS, CURVE_ERRORS = 0.025, 3
RESIDUAL_NOISE, RESIDUAL_SLOPE = 0.08, 0.012
"""The largest d and b. With few events each is relaxed by what chance alone gives."""
TRIAL_ROWS, TRIAL_STEPS = 5_000, 250


def outcome_rows(encoder: Encoder, table: Table) -> Rows:
    """Return the rows without their predictors."""
    none = Matrix(len(table))
    return Rows(encoder.outcome.read(encoder.evaluator, table), none, none, none, weights=table.weights)


def choose(
    family: Family,
    recipe: Recipe,
    parsed: Parsed,
    groups: Groups | None,
    outcomes: Partitions[Rows],
    marginal: Marginal,
) -> tuple[bool, str]:
    """Return whether to take steps, and the reason as a clause."""
    factors = groups is not None and not groups.numeric
    if family.name == "Coxph" and factors:
        return True, "each stratum needs a baseline of its own"
    if family.name == "Coxph" and "entry" in parsed.roles and (groups is not None or not parsed.strata):
        return True, "the rows have entry times, before which a smooth h is poorly determined"
    rows = _thinned(Rows.stack(outcomes.collect(_thinned)))
    exact = Tally.of(rows.response.upper[rows.response.known], rows.frequencies[rows.response.known])
    if exact.weights.max(initial=0) >= max(TIED_ROWS, TIED_SHARE * exact.weights.sum()):
        share = exact.weights.max() / exact.weights.sum()
        return True, f"{share:.0%} of the exact values are tied at {exact.values[exact.weights.argmax()]:g}"
    try:
        smooth = recipe.build(marginal, parsed.response)
    except PyontramError:
        return True, "the smooth basis cannot be built for these values"
    if smooth.inner is not None and marginal.crowded(len(smooth.inner.coefficients) - 1):
        return True, "a few values lie so far out that the rest fall into a small part of the smooth basis"
    misfit = _misfit(family, smooth, rows)
    return misfit is not None, misfit or "it follows the outcome's own distribution, which has no heavy ties"


def _thinned(rows: Rows) -> Rows:
    """Return at most ``TRIAL_ROWS`` rows of the same total weight, evenly spread over the outcome's distribution."""
    if len(rows) <= TRIAL_ROWS:
        return replace(rows, weights=rows.frequencies)
    order = np.lexsort((rows.response.point, rows.response.known))
    weights = np.cumsum(rows.frequencies[order])
    picked = order[np.searchsorted(weights, (np.arange(TRIAL_ROWS) + 0.5) * weights[-1] / TRIAL_ROWS)]
    return replace(rows.take(picked), weights=np.full(TRIAL_ROWS, weights[-1] / TRIAL_ROWS))


def _misfit(family: Family, smooth: Smooth, rows: Rows) -> str | None:
    """Say how the smooth fit without predictors departs from the step fit, if it does."""
    try:
        by_steps = Problem(family, StepOptions(TRIAL_STEPS), Partitions([rows]))
    except PyontramError:
        return None  # a single step holds all intervals
    steps, found = by_steps.basis, by_steps.climb(by_steps.initial())
    assert isinstance(steps, Steps)
    by_smooth = Problem(family, smooth, Partitions([rows]))
    peak = by_smooth.climb(by_smooth.initial())
    if not peak.converged:
        return "the smooth fit without predictors does not converge"
    stepped, curved = _without_predictors(by_steps, found.point, rows), _without_predictors(by_smooth, peak.point, rows)

    edges, u = steps.edges[None, :-1], stepped.theta[0]
    miss = (curved.take(slice(1)).log_cdf(edges)[0].exp() - family.link.log_cdf(u).exp()).abs().numpy()
    joint = by_steps.covariance(found).joint
    assert joint is not None
    errors = family.link.density(u)[0].exp().numpy() * np.sqrt(np.abs(np.diag(joint)))
    if (clear := miss > np.maximum(CURVE_MISS, CURVE_ERRORS * errors)).any():
        return f"the smooth fit misses the outcome's own distribution by {100 * miss[clear].max():.1f} points"

    weights, events = rows.frequencies, rows.frequencies[np.isfinite(rows.response.upper)].sum()
    exact, near = (fit.location_score(rows.response).numpy() for fit in (stepped, curved))
    size = weights @ exact**2
    noise, slope = np.sqrt(weights @ (near - exact) ** 2 / size), abs(weights @ (near * exact) / size - 1)
    if noise <= max(RESIDUAL_NOISE, 1 / np.sqrt(events)) and slope <= RESIDUAL_SLOPE + 1 / events:
        return None
    return f"the smooth fit's residuals are {noise:.0%} off those of the outcome's ranks, enough to move a coefficient"


def _without_predictors(problem: Problem, theta: np.ndarray, rows: Rows) -> Distribution:
    none = np.zeros(0)
    return Estimate(theta[None], none, none, none, none).distribution(problem.family, problem.basis, rows)


def step_options(family: Family, recipe: Recipe, encoder: Encoder, sample: Sample, lazy: bool) -> StepOptions:
    """Return how the steps are found: by the partial likelihood where it applies, and in groups where they must be."""
    parsed, strata = encoder.parsed, 1 if encoder.groups is None else len(encoder.groups)
    if strata == sample.used:
        raise PyontramError(
            "Every stratum has a single row, which is too small for a baseline of its own and leaves nothing to "
            "compare. Remove an identifier from the strata, or pass it as cluster=."
        )
    beyond_memory = lazy and sample.used * (3 + len(encoder.names)) > HELD_CELLS
    shared = bool(parsed.strata) and encoder.groups is None
    obstacles = {
        "networks": parsed.networks,
        "scale terms": parsed.scale,
        "a number among the strata": shared,
        "left or interval censoring, or right truncation": any(
            sample.kinds.get(kind) for kind in ("left-censored", "interval-censored", "right-truncated")
        ),
        "a Dask frame too large to gather": beyond_memory,
    }
    obstacle = next((name for name, present in obstacles.items() if present), None)
    if family.name == "Coxph" and obstacle is None:
        return StepOptions(limits.STEPS, strata, recipe.ties or "efron")
    if recipe.ties is not None:
        raise PyontramError(
            f"ties= is for the partial likelihood, which does not apply with {obstacle}. Leave it out, and pass "
            'baseline="steps" for the full likelihood.'
        )
    if shared:
        return StepOptions(limits.SHARED_STEPS)
    most = limits.NETWORK_STEPS if parsed.networks else limits.DASK_STEPS if beyond_memory else limits.STEPS
    return StepOptions(most, strata)
