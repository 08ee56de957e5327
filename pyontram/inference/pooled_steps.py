"""The log score of a fit whose strata have steps of their own, on the steps of all strata together.

A stratum has fewer steps than the whole sample, so each holds more probability, and scoring a value by its own
stratum's step would reward any stratification, even by noise. Here a step's probability is shared evenly among the
pooled steps that it stands for. With k the number of a pooled step, and k_j that of the stratum's step j,

    F(k) = F(k_j) + (k − k_j)/(k_(j+1) − k_j) · (F(k_(j+1)) − F(k_j))        for k_j ≤ k < k_(j+1).
"""

from dataclasses import replace

import numpy as np

from pyontram.core.bases.keys import keys
from pyontram.core.bases.steps import Steps
from pyontram.core.response import Response
from pyontram.predict.rows import NewRows


def log_likelihood(rows: NewRows, response: Response) -> np.ndarray:
    """Return each row's log-probability of the pooled steps that hold it, ``(rows,)``."""
    steps = rows.fitted.steps
    assert steps is not None and rows.stratum is not None
    values = keys(0, np.unique(steps.values))
    pooled = Steps.at(values, values, replace(steps.options, strata=1), steps.censored, steps.grouped)
    found = pooled.positions(response, np.zeros(len(response), int))
    distribution, stratum = rows.latent(), rows.stratum[:, None]
    numbers = np.searchsorted(pooled.values, steps.values)
    first, last = steps.starts[stratum], steps.starts[stratum + 1] - 1

    def log_probability(lower: np.ndarray, upper: np.ndarray) -> np.ndarray:
        k = np.column_stack([lower, upper])
        j = np.searchsorted(keys(steps.stratum, numbers), keys(stratum, k), "right") - 1
        j = np.minimum(j, last - 1)  # a stratum's last step stands for all pooled steps from there on
        following = j + 1
        start = np.where(j < first, -1, numbers[j])
        end = np.where(following == last, pooled.size, numbers[following])
        share = (k - start) / np.maximum(end - start, 1)
        ends = np.where(j < first, -np.inf, steps.values[j]), steps.values[following]
        cdf, survivor = (
            (1 - share) * tail(ends[0]).exp().numpy() + share * tail(ends[1]).exp().numpy()
            for tail in (distribution.log_cdf, distribution.log_survivor)
        )
        # The difference is taken in the tail where it does not cancel.
        probability = np.where(cdf[:, 0] < 0.5, cdf[:, 1] - cdf[:, 0], survivor[:, 0] - survivor[:, 1])
        with np.errstate(divide="ignore"):
            return np.log(probability)

    held = log_probability(found.lower, found.upper)
    return held if found.entry is None or found.exit is None else held - log_probability(found.entry, found.exit)
