"""Scores of a predictive distribution against observed outcomes. Lower is better, but for accuracy and QWK.

    nll      −log p(y)
    crps     ∫ (F(t) − [y ≤ t])² dt
    rps      Σ_k (F(k) − [y ≤ k])² / (K − 1)
    brier    Σ_k (p(k) − [y = k])²
    qwk      1 − E(y − ŷ)² / E(y − ŷ′)², with ŷ the likeliest level and ŷ′ that of an independent row (Cohen 1968)

The first four are proper scoring rules (Gneiting and Raftery 2007, JASA 102, 359–378).
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyontram.core.moments import crps
from pyontram.errors import PyontramError, check_alpha, check_count, warn
from pyontram.fit.record import Fitted
from pyontram.inference import pooled_steps
from pyontram.inference.bootstrap import independent_units, percentile_limits, resample
from pyontram.predict.rows import NewRows, in_blocks

_RANGES = {"crps": (0, np.inf), "rps": (0, 1), "brier": (0, 2), "accuracy": (0, 1), "qwk": (-1, 1)}


@dataclass(frozen=True)
class Scored:
    """Per row: the scores that are means and, for an ordinal outcome, the observed and likeliest level."""

    losses: pd.DataFrame
    weights: np.ndarray
    cluster: np.ndarray | None = None
    sampling: bool = False

    @classmethod
    def of(cls, rows: NewRows) -> "Scored":
        """Score rows that have their outcome, by every rule that their censoring allows."""
        if not len(rows.table):
            raise PyontramError("No row has the outcome and all predictors, so there is nothing to score.")
        fitted, distribution = rows.fitted, rows.distribution()
        response = fitted.encoder.outcome.read(fitted.encoder.evaluator, rows.table)
        logs = rows.log_likelihood() if rows.stratum is None else pooled_steps.log_likelihood(rows, response)
        losses: dict[str, Any] = {"nll": -logs}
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
        """Each row's independent unit; ``None`` if the weights count subjects."""
        return independent_units(self.weights, self.cluster, self.sampling)

    def values(self, weights: np.ndarray) -> dict[str, float]:
        """Return each score under these weights of the rows."""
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
            units = self.units
            draws = pd.DataFrame([self.values(resample(self.weights, units, generator)) for _ in range(replicates)])
            limits = percentile_limits(draws, alpha, np.inf if units is None else len(pd.unique(units)) - 1)
            least, most = zip(*(_RANGES.get(name, (-np.inf, np.inf)) for name in limits.index))
            table = table.join(limits.clip(list(least), list(most), axis=0))
        return table


def table(rows: NewRows, replicates: int, alpha: float, seed: Any) -> pd.DataFrame:
    """Return the scores of new rows; ``rows`` and ``dropped`` count those scored and those with gaps."""
    found = Scored.of(rows).table(replicates, alpha, seed)
    report_gaps(rows)
    return found.assign(rows=len(rows.table), dropped=rows.table.incomplete)


def report_gaps(rows: NewRows) -> None:
    """Warn of the rows that are left out, and name the columns with gaps."""
    if dropped := rows.table.incomplete:
        gaps = ", ".join(f"{name}: {count:,}" for name, count in rows.table.missing.items())
        warn(f"{dropped:,} of {len(rows.index):,} rows are left out for missing values ({gaps}).")


def is_sampled(fitted: Fitted, weights: np.ndarray) -> bool:
    """Whether the weights of scored rows are sampling weights: as the fit's were or, if it had none, as they show."""
    return fitted.uncertainty.sampling if fitted.sample.weighted else bool((weights % 1).any())


def _levels(rows: NewRows) -> tuple[np.ndarray, np.ndarray]:
    """Return the probabilities of all declared levels, and the position of each row's own."""
    ordinal, encoder = rows.fitted.ordinal, rows.fitted.encoder
    assert ordinal is not None
    numbers = np.arange(len(ordinal.observed))[None]
    found = in_blocks(lambda part: part.log_density(numbers).exp(), rows.distribution(), len(ordinal.levels))
    probability = np.zeros((len(found), len(ordinal.levels)))
    probability[:, ordinal.observed] = found
    return probability, np.max(ordinal.ends(encoder.evaluator, rows.table), axis=0)
