"""Which h can serve an outcome that is truncated in nearly every row.

A row that is seen only if Y > a contributes P(Y = y | Y > a, x), which depends on h(a). Steps lie at observed values,
so they put h = −∞ at the first entry, and the truncation would be ignored. That changes nothing under proportional
hazards, where h(a) cancels. Under any other model it biases β, unless enough untruncated rows show h before a.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from pyontram.core.bases.marginal import Marginal
from pyontram.core.bases.recipe import Recipe
from pyontram.core.bases.smooth import CLASSICAL_SUPPORT, Smooth
from pyontram.core.family import Family
from pyontram.core.rows import Rows
from pyontram.data.partitions import Partitions
from pyontram.data.table import Table
from pyontram.errors import PyontramError
from pyontram.fit.classical.problem import Problem
from pyontram.formula.groups import Groups
from pyontram.formula.outcome import Continuous
from pyontram.formula.training import Training

ENOUGH_UNTRUNCATED = 30
"""So many rows of a stratum, or half of them, show h beyond the other rows' truncation points."""
FAR_BETTER = 0.01
"""The gain in log-likelihood per row for which the default basis is kept; long tails give that, rounding does not."""


def hidden_from_steps(family: Family, training: Training, outcome: Continuous, groups: Groups | None) -> bool:
    """Whether truncation hides a part of h on which the coefficients depend."""
    parsed = training.parsed
    if not parsed.roles.keys() & {"entry", "exit"} or not (parsed.shift or parsed.scale or parsed.networks):
        return False
    rows, entered, exited = np.sum(training.tables.collect(partial(_counts, training, outcome, groups)), axis=0)
    truncated = {"entry": entered, "exit": exited}
    cancels = None if parsed.scale else family.link.cancels_at
    enough = np.minimum(ENOUGH_UNTRUNCATED, rows / 2)
    return any((rows - count < enough).any() for side, count in truncated.items() if side != cancels)


def _counts(training: Training, outcome: Continuous, groups: Groups | None, table: Table) -> list[np.ndarray]:
    """Count each stratum's rows, those with an entry and those with a right truncation point."""
    response, evaluator = outcome.read(training.evaluator, table), training.evaluator
    stratum = np.zeros(len(table), int) if groups is None else groups.numbers(evaluator, table)
    ends = [np.full(len(table), np.inf) if end is None else end for end in (response.entry, response.exit)]
    kinds = [np.ones(len(table)), *map(np.isfinite, ends)]
    return [np.bincount(stratum, kind, 1 if groups is None else len(groups)) for kind in kinds]


def smooth_recipe(family: Family, recipe: Recipe, marginal: Marginal, rows: Rows, name: str) -> Recipe:
    """Return the recipe of the classical smooth h, unless the default one fits the ``rows`` far better.

    The default basis follows the distribution of the values that were seen, which falls steeply to 0 at a truncation
    point where the true h does not.
    """
    default = replace(recipe, baseline="smooth")
    classical = replace(default, prob=CLASSICAL_SUPPORT)
    try:
        bases = [Smooth.of(candidate, marginal, name) for candidate in (default, classical)]
    except PyontramError:
        return default
    peaks = [Problem(family, basis, Partitions([rows])).solve()[0] for basis in bases]
    by_default, by_classical = (peak.evaluation.value if peak.converged else -np.inf for peak in peaks)
    return classical if by_classical > by_default - FAR_BETTER * rows.frequencies.sum() else default
