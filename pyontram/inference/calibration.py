"""Predicted beside observed shares. What is observed never draws on the model, so that a wrong model fails."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyontram.core.response import Response
from pyontram.errors import PyontramError, check_count
from pyontram.inference import empirical
from pyontram.inference.scores import report_gaps
from pyontram.predict.curves import Curve
from pyontram.predict.rows import NewRows


def table(rows: NewRows, bins: int, at: Any) -> pd.DataFrame:
    """Compare P(Y ≤ at) within groups of risk or, for exact values without ``at``, each p with the share below it."""
    check_count("bins", bins, 2, 1_000)
    if not len(rows.table):
        raise PyontramError("No row has the outcome and all predictors, so there is nothing to compare.")
    report_gaps(rows)
    fitted = rows.fitted
    response = fitted.encoder.outcome.read(fitted.encoder.evaluator, rows.table)
    weights = np.ones(len(response)) if rows.table.weights is None else rows.table.weights
    if at is None and fitted.ordinal is not None:
        at = [fitted.ordinal.levels[level] for level in fitted.ordinal.observed[:-1]]
    elif at is None and (response.known.all() or fitted.encoder.parsed.form == "count"):
        return _by_quantile(rows, response, weights, np.arange(1, bins) / bins)
    elif at is None:
        at = _median_event(response, weights)
    curve, parts = Curve(fitted, "cdf", at), {}
    for label, y, risk in zip(curve.labels, curve.values, curve(rows.distribution()).T):
        compare = partial(_group, rows, response, weights, y, risk)
        parts[label] = _by_risk(risk, weights, bins, compare)
    return pd.concat(parts, names=["at_most", "bin"])


def _median_event(response: Response, weights: np.ndarray) -> float:
    """Return the median of the outcomes that are not right-censored."""
    seen = np.isfinite(response.upper)
    if not seen.any():
        raise PyontramError("Every row is censored, so there is no typical time of an event. Give one as at=.")
    return float(np.quantile(response.upper[seen], 0.5, weights=weights[seen], method="inverted_cdf"))


def _by_risk(risk: np.ndarray, weights: np.ndarray, bins: int, compare: Callable[[np.ndarray], list]) -> pd.DataFrame:
    """Return what ``compare`` finds in each of ``bins`` groups of equal weight, sorted by risk."""
    edges = np.quantile(risk, np.arange(1, bins) / bins, weights=weights, method="inverted_cdf")
    groups = np.searchsorted(edges, risk)
    found = {group: compare(np.flatnonzero(groups == group)) for group in np.unique(groups)}
    return pd.DataFrame(list(found.values()), list(found), ["predicted", "observed", "n"])


def _group(rows: NewRows, response: Response, weights: np.ndarray, y: float, risk: np.ndarray, at: np.ndarray) -> list:
    """Return the mean risk, the observed share up to ``y`` and the weight of the rows ``at``."""
    response, weights, risk = response.take(at), weights[at], risk[at]
    if response.entry is not None and np.isfinite(start := response.entry.min()):
        # The data say nothing of the time before the group's first entry, so both sides are conditional on reaching it.
        before = Curve(rows.fitted, "cdf", [start])(rows.distribution().take(at))[:, 0]
        risk = np.maximum(risk - before, 0) / (1 - before)
    return [np.average(risk, weights=weights), empirical.share_up_to(response, weights, y), weights.sum()]


def _by_quantile(rows: NewRows, response: Response, weights: np.ndarray, p: np.ndarray) -> pd.DataFrame:
    """Return the share of rows with F(y | x) ≤ p, which is p under the true model."""
    distribution = rows.latent()
    lower, upper = (distribution.link.log_cdf(end).exp().numpy() for end in distribution.bounds(response))
    if response.entry is not None and response.exit is not None:
        start, end = (distribution.log_cdf(end[:, None]).exp().numpy() for end in (response.entry, response.exit))
        lower, upper = (lower - start) / (end - start), (upper - start) / (end - start)
    # A value with a probability of its own is spread evenly over the probabilities that it spans.
    below = np.where(upper > lower, np.clip((p - lower) / np.where(upper > lower, upper - lower, 1), 0, 1), upper <= p)
    return pd.DataFrame({"predicted": p, "observed": weights @ below / weights.sum(), "n": weights.sum()})
