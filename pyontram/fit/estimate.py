"""The estimated parameters, and how they combine with a row's terms. Owns every sign."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from pyontram.core.bases.smooth import Smooth
from pyontram.core.bases.steps import Steps
from pyontram.core.distribution import Basis, Distribution, tensor
from pyontram.core.family import Family
from pyontram.core.matrix import Matrix
from pyontram.core.stepwise import StepDistribution
from pyontram.fit.uncertainty import Uncertainty


class Predictors(Protocol):
    @property
    def strata(self) -> Matrix: ...
    @property
    def shift(self) -> Matrix: ...
    @property
    def scale(self) -> Matrix: ...
    @property
    def offset(self) -> np.ndarray | None: ...
    @property
    def curves(self) -> np.ndarray | None: ...
    @property
    def stratum(self) -> np.ndarray | None: ...


@dataclass(frozen=True)
class Estimate:
    """What a fitter found.

    Attributes:
        theta: The parameters of h, ``(1 + strata columns, basis size)``; the first row is the reference stratum's.
        beta: The coefficients of the shift.
        gamma: The coefficients of the scale.
        separated: Which of (β, γ) have no finite estimate.
        null_loglik: The log-likelihood without shift and scale terms.
        df: The number of free parameters.
    """

    theta: np.ndarray
    beta: np.ndarray
    gamma: np.ndarray
    uncertainty: Uncertainty
    separated: np.ndarray
    loglik: float = np.nan
    null_loglik: float = np.nan
    df: int = 0
    converged: bool = True
    iterations: int = 0

    @property
    def aic(self) -> float:
        """Akaike's information criterion, −2ℓ + 2·df."""
        return 2 * (self.df - self.loglik)

    @property
    def coefficients(self) -> np.ndarray:
        return np.append(self.beta, self.gamma)

    def moved(self, change: np.ndarray) -> "Estimate":
        """Return the estimate with ``change`` added to (θ, β, γ)."""
        theta, beta, gamma = np.split(change, np.cumsum([self.theta.size, len(self.beta)]))
        return replace(
            self, theta=self.theta + theta.reshape(self.theta.shape), beta=self.beta + beta, gamma=self.gamma + gamma
        )

    def distribution(self, family: Family, basis: Basis, rows: Predictors, counts: bool = False) -> Distribution:
        theta = self.theta[:1]
        if rows.strata.width:
            theta = theta + rows.strata.toarray() @ self.theta[1:]
        if rows.curves is not None:
            theta = theta + rows.curves
        if isinstance(basis, Smooth) and not basis.linear:  # a tie is exact, whatever rounding left of it
            theta = np.where(np.abs(theta) < 1e-11 * np.abs(theta).max(axis=1, keepdims=True), 0.0, theta)
        rate = np.exp(rows.scale.times(self.gamma) / 2)
        shift = rows.shift.times(self.beta) + (0 if rows.offset is None else rows.offset)
        location = family.sign * shift * (rate if family.scale_shift else 1)
        found = Distribution(
            family.link, basis, tensor(theta), tensor(rate[:, None]), tensor(location[:, None]), counts
        )
        if not isinstance(basis, Steps):
            return found
        stratum = np.zeros(1, np.int64) if rows.stratum is None else rows.stratum
        return StepDistribution(**vars(found), stratum=stratum[:, None])
