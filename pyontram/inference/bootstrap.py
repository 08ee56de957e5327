"""The nonparametric bootstrap of a classical fit's coefficients."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyontram.data.partitions import Partitions
from pyontram.errors import check_count, warn
from pyontram.fit.classical.replicate import replicate
from pyontram.inference.refits import Refits
from pyontram.inference.wald import critical_value


@dataclass(frozen=True, repr=False)
class Bootstrap:
    """``draws`` has a row per replicate: NaN where a coefficient was not estimable, ±inf under separation."""

    draws: pd.DataFrame
    error_df: float = np.inf

    def __repr__(self) -> str:
        return f"{len(self.draws):,} resamples\n{self.bse.to_frame('se').join(self.conf_int())}"

    @property
    def bse(self) -> pd.Series:
        """Standard deviations of the finite draws."""
        return self.draws.where(np.isfinite(self.draws)).std()

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Percentile intervals, widened to those of t where clusters were resampled."""
        return percentile_limits(self.draws, alpha, self.error_df)


def percentile_limits(draws: pd.DataFrame, alpha: float, df: float) -> pd.DataFrame:
    """Return percentile limits. With G = df + 1 units, each lies further from the median by √(G/(G − 1))·t/z."""
    if not df:
        return pd.DataFrame(np.nan, draws.columns, ["lower", "upper"])
    widening = np.sqrt(1 + 1 / df) * critical_value(alpha, df) / critical_value(alpha, np.inf)
    ends = {"lower": (alpha / 2, "lower"), "upper": (1 - alpha / 2, "higher")}
    limits = pd.DataFrame({name: draws.quantile(p, interpolation=how) for name, (p, how) in ends.items()})
    if np.isinf(df):
        return limits
    median = draws.quantile(0.5, interpolation="nearest")
    return (limits.sub(median, axis=0) * widening).add(median, axis=0).fillna(limits)


def independent_units(weights: np.ndarray, cluster: np.ndarray | None, sampling: bool) -> np.ndarray | None:
    """Return each row's unit: its cluster or, under sampling weights, itself. ``None`` if weights count subjects."""
    return np.arange(len(weights)) if cluster is None and sampling else cluster


def resample(weights: np.ndarray, cluster: np.ndarray | None, generator: np.random.Generator) -> np.ndarray:
    """Return the rows' weights in one resample: of clusters, or of the subjects that the weights count."""
    if cluster is not None:
        codes, labels = pd.factorize(cluster)
        return weights * np.bincount(generator.integers(len(labels), size=len(labels)), minlength=len(labels))[codes]
    total = weights.sum()
    subjects = max(round(total), 2)
    return generator.multinomial(subjects, weights / total) * (total / subjects)


def bootstrap(refits: Refits, replicates: int, seed: Any) -> Bootstrap:
    fitted = refits.fitted
    fitted.uncertainty.require_classical(
        "The bootstrap", "Repeated rows would fall on both sides of the folds; use conf_int()."
    )
    check_count("replicates", replicates, 2, 1_000_000)
    rows, generator = refits.block, np.random.default_rng(seed)
    problem = refits.problem()
    units = independent_units(rows.frequencies, rows.cluster, fitted.uncertainty.sampling)
    draws = np.full((replicates, len(fitted.encoder.names)), np.nan)
    for draw in draws:
        weights = resample(rows.frequencies, units, generator)
        drawn = replace(rows, weights=weights, cluster=None).take(np.flatnonzero(weights))
        values, infinite = replicate(problem, Partitions([drawn]))
        draw[:] = np.where(infinite, np.copysign(np.inf, values), values)[len(values) - len(draw) :]
    if failed := int((~np.isfinite(draws)).any(axis=1).sum()):
        warn(
            f"In {failed} of {replicates} resamples a coefficient was infinite or not estimable; bse leaves these out."
        )
    return Bootstrap(pd.DataFrame(draws, columns=fitted.encoder.names), fitted.uncertainty.df)
