"""Scores of a predictive distribution against observed outcomes. Lower is better, but for accuracy and QWK."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyontram.errors import PyontramError, check_alpha, check_count
from pyontram.fitted import Fitted
from pyontram.inference.bootstrap import independent_units, resample
from pyontram.moments import crps
from pyontram.prediction import NewRows, in_blocks


@dataclass(frozen=True)
class Scored:
    """Per row: the scores that are means and, for an ordinal outcome, the observed and likeliest level."""

    losses: pd.DataFrame
    weights: np.ndarray
    cluster: np.ndarray | None = None
    sampling: bool = False

    @classmethod
    def of(cls, rows: NewRows) -> "Scored":
        if not len(rows.table):
            raise PyontramError("No row has the outcome and all predictors, so there is nothing to score.")
        fitted, distribution = rows.fitted, rows.distribution()
        response = fitted.encoder.outcome.read(fitted.encoder.evaluator, rows.table)
        losses: dict[str, Any] = {"nll": -rows.log_likelihood()}
        if fitted.ordinal is None:
            if (response.known.all() or distribution.counts) and response.entry is None:
                losses["crps"] = crps(distribution, response.upper)
        elif (response.upper - response.lower <= 1).all():
            probability, observed = _levels(rows)
            error = probability - (np.arange(probability.shape[1]) == observed[:, None])
            losses["rps"] = np.square(error.cumsum(axis=1)).sum(axis=1) / (probability.shape[1] - 1)
            losses["brier"] = np.square(error).sum(axis=1)
            losses |= {
                "accuracy": probability.argmax(axis=1) == observed,
                "observed": observed,
                "predicted": probability.argmax(axis=1),
            }
        weights = np.ones(len(response)) if rows.table.weights is None else rows.table.weights
        return cls(pd.DataFrame(losses, dtype=float), weights, rows.table.cluster, is_sampled(fitted, weights))

    @property
    def units(self) -> np.ndarray | None:
        return independent_units(self.weights, self.cluster, self.sampling)

    def values(self, weights: np.ndarray) -> dict[str, float]:
        used, share = weights > 0, weights[weights > 0] / weights.sum()
        columns = {name: column.to_numpy()[used] for name, column in self.losses.items()}
        found = {name: float(share @ column) for name, column in columns.items()}
        if "observed" in found:
            a, b = columns["observed"], columns["predicted"]
            chance = share @ (a**2 + b**2) - 2 * found.pop("observed") * found.pop("predicted")
            found["qwk"] = 1 - share @ (a - b) ** 2 / chance if chance > 1e-12 else np.nan
        return found

    def table(self, replicates: int, alpha: float, seed: Any) -> pd.DataFrame:
        """Return each score with a percentile interval from resampling the scored rows."""
        check_alpha(alpha)
        check_count("replicates", replicates, 0, 1_000_000)
        table, generator = pd.DataFrame({"estimate": self.values(self.weights)}), np.random.default_rng(seed)
        if replicates:
            draws = pd.DataFrame(
                [self.values(resample(self.weights, self.units, generator)) for _ in range(replicates)]
            )
            table["lower"] = draws.quantile(alpha / 2, interpolation="lower")
            table["upper"] = draws.quantile(1 - alpha / 2, interpolation="higher")
        return table


def is_sampled(fitted: Fitted, weights: np.ndarray) -> bool:
    """Whether the weights of scored rows are sampling weights: as the fit's were or, if it had none, as they show."""
    return fitted.estimate.sampling if fitted.sample.weighted else bool((weights % 1).any())


def _levels(rows: NewRows) -> tuple[np.ndarray, np.ndarray]:
    """Return the probabilities of all declared levels, and the position of each row's own."""
    ordinal, encoder = rows.fitted.ordinal, rows.fitted.encoder
    assert ordinal is not None
    numbers = np.arange(len(ordinal.observed))[None]
    found = in_blocks(lambda part: part.log_density(numbers).exp(), rows.distribution(), len(ordinal.levels))
    probability = np.zeros((len(found), len(ordinal.levels)))
    probability[:, ordinal.observed] = found
    return probability, np.max(ordinal.ends(encoder.evaluator, rows.table), axis=0)


def calibration(rows: NewRows, bins: int) -> pd.DataFrame:
    """Compare predicted with observed shares: of Y ≤ level in bins of rows, or of Y below its own quantiles."""
    check_count("bins", bins, 2, 1_000)
    fitted, distribution = rows.fitted, rows.latent()
    response = fitted.encoder.outcome.read(fitted.encoder.evaluator, rows.table)
    weights = np.ones(len(response)) if rows.table.weights is None else rows.table.weights
    if not len(response):
        raise PyontramError("No row has the outcome and all predictors, so there is nothing to compare.")
    if fitted.ordinal is None:
        return _quantile_calibration(distribution, response, weights, np.arange(1, bins) / bins)
    parts = {}
    for cut in range(fitted.basis.size):
        if ((response.lower < cut) & (response.upper > cut)).any():
            raise PyontramError("Calibration needs each row's own level, not a range. Use score() for the log score.")
        predicted = distribution.log_cdf(np.array([[cut]])).exp().numpy()[:, 0]
        edges = np.quantile(predicted, np.arange(1, bins) / bins, weights=weights, method="inverted_cdf")
        sums = pd.DataFrame({"predicted": predicted, "observed": response.upper <= cut, "n": 1.0}).mul(weights, axis=0)
        sums = sums.groupby(np.searchsorted(edges, predicted)).sum()
        level = fitted.ordinal.levels[fitted.ordinal.observed[cut]]
        parts[level] = sums.assign(predicted=sums["predicted"] / sums["n"], observed=sums["observed"] / sums["n"])
    return pd.concat(parts, names=["at_most", "bin"])


def _quantile_calibration(distribution: Any, response: Any, weights: np.ndarray, p: np.ndarray) -> pd.DataFrame:
    lower, upper = (distribution.log_cdf(end[:, None]).exp().numpy() for end in (response.lower, response.upper))
    if response.entry is not None:
        start, end = (distribution.log_cdf(end[:, None]).exp().numpy() for end in (response.entry, response.exit))
        lower, upper = (lower - start) / (end - start), (upper - start) / (end - start)
    # A censored row or a count is spread evenly over the probabilities that it spans.
    below = np.where(upper > lower, np.clip((p - lower) / np.where(upper > lower, upper - lower, 1), 0, 1), upper <= p)
    return pd.DataFrame({"predicted": p, "observed": weights @ below / weights.sum(), "n": weights.sum()})
