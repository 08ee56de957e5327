"""The nonparametric bootstrap of a classical fit's coefficients."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyontram.bases.thresholds import Thresholds
from pyontram.classical.problem import Problem
from pyontram.errors import PyontramError, check_alpha, check_count, warn
from pyontram.inference.refits import Refits
from pyontram.partitions import Partitions
from pyontram.response import Response
from pyontram.rows import Rows


@dataclass(frozen=True, repr=False)
class Bootstrap:
    """``draws`` has a row per replicate: NaN where a coefficient was not estimable, ±inf under separation."""

    draws: pd.DataFrame

    def __repr__(self) -> str:
        return f"{len(self.draws):,} resamples\n{self.bse.to_frame('se').join(self.conf_int())}"

    @property
    def bse(self) -> pd.Series:
        """Standard deviations of the finite draws."""
        return self.draws.where(np.isfinite(self.draws)).std()

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Percentile intervals."""
        check_alpha(alpha)
        limits = {"lower": (alpha / 2, "lower"), "upper": (1 - alpha / 2, "higher")}
        return pd.DataFrame({name: self.draws.quantile(p, interpolation=how) for name, (p, how) in limits.items()})


def resample(weights: np.ndarray, cluster: np.ndarray | None, generator: np.random.Generator) -> np.ndarray:
    """Return the rows' weights in one resample: of clusters, or of the subjects that the weights count."""
    if cluster is not None:
        codes, labels = pd.factorize(cluster)
        return weights * np.bincount(generator.integers(len(labels), size=len(labels)), minlength=len(labels))[codes]
    total = weights.sum()
    subjects = max(round(total), 2)
    return generator.multinomial(subjects, weights / total) * (total / subjects)


def bootstrap(refits: Refits, replicates: int, seed: Any) -> Bootstrap:
    refits.fitted.require_classical(
        "The bootstrap", "Repeated rows would fall on both sides of the folds; use conf_int()."
    )
    check_count("replicates", replicates, 2, 1_000_000)
    rows, generator = refits.block, np.random.default_rng(seed)
    draws = np.full((replicates, len(refits.fitted.encoder.names)), np.nan)
    for draw in draws:
        weights = resample(rows.frequencies, rows.cluster, generator)
        try:
            _refit(refits, replace(rows, weights=weights, cluster=None).take(np.flatnonzero(weights)), draw)
        except PyontramError:
            continue
    if failed := int((~np.isfinite(draws)).any(axis=1).sum()):
        warn(
            f"In {failed} of {replicates} resamples a coefficient was infinite or not estimable; bse leaves these out."
        )
    return Bootstrap(pd.DataFrame(draws, columns=refits.fitted.encoder.names))


def _refit(refits: Refits, rows: Rows, draw: np.ndarray) -> None:
    basis, response = refits.fitted.basis, rows.response
    if isinstance(basis, Thresholds):  # a resample can miss a level
        seen = np.union1d(response.upper, response.lower + 1)
        if len(seen) < 2:
            return
        basis = Thresholds(len(seen) - 1)
        rows = replace(
            rows,
            response=Response(np.searchsorted(seen, response.lower + 1) - 1, np.searchsorted(seen, response.upper)),
        )
    problem = Problem(refits.fitted.family, basis, Partitions([rows]), refits.corners)
    found = problem.solve()[0]
    # Once a column is dropped, those that it was collinear with mean something else.
    if found.converged and len(problem.kept["shift"]) + len(problem.kept["scale"]) == len(draw):
        values = problem.natural_coefficients(found.point[problem.objective.sizes[0] :])
        draw[:] = np.where(problem.drifting(found), np.copysign(np.inf, values), values)
