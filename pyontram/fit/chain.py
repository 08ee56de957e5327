"""The covariance of thousands of thresholds, in memory that is linear in their number.

Given the coefficients b, the errors of the thresholds form a Markov chain: their information is tridiagonal or, under
Cox's partial likelihood, the cumulative hazard has independent increments. So

    θ − θ̂ = loading·(b − b̂) + shared·ξ + e,        e_k = carry_k · e_(k−1) + √noise_k · ε_k,

with independent standard normal ξ and ε. ``shared`` is needed only where rows depend on one another in clusters.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import cholesky_banded, solve_banded
from scipy.sparse import csr_array

from pyontram.optimize.information import LEAST_SCALE


@dataclass(frozen=True)
class Chain:
    """``carry`` and ``noise`` have an entry per threshold, ``loading`` and ``shared`` a row."""

    carry: np.ndarray
    noise: np.ndarray
    loading: np.ndarray
    shared: np.ndarray

    @classmethod
    def of_information(cls, band: np.ndarray, loading: np.ndarray) -> "Chain":
        """Take the diagonal and subdiagonal of the thresholds' information."""
        backwards = np.stack([band[0, ::-1], np.append(band[1, -2::-1], 0.0)])
        diagonal, below = cholesky_banded(backwards, lower=True)[:, ::-1]
        return cls(-below / diagonal, diagonal**-2.0, loading, np.zeros((len(diagonal), 0)))

    @cached_property
    def own_variance(self) -> np.ndarray:
        """The variance of e."""
        return solve_banded((1, 0), [np.ones(len(self.noise)), np.append(-(self.carry[1:] ** 2), 0.0)], self.noise)

    def changes(self, gradients: np.ndarray, coefficient_moves: np.ndarray) -> np.ndarray:
        """From gradients in (θ, b), a row per quantity, to the changes along independent one-SE moves.

        ``coefficient_moves`` is M with M·Mᵀ the covariance of b.
        """
        by_theta = gradients[:, : len(self.noise)]
        own = solve_banded((0, 1), [-self.carry, np.ones(len(self.carry))], by_theta.T, check_finite=False).T
        return np.hstack([own * np.sqrt(self.noise), self._common(gradients, coefficient_moves)])

    def neighbour_variances(self, gradients: csr_array, coefficient_moves: np.ndarray) -> np.ndarray:
        """Return the variances of quantities that each depend on one threshold, or on two neighbours."""
        by_theta, variance = gradients[:, : len(self.noise)], self.own_variance
        own = by_theta.power(2) @ variance + 2 * (by_theta[:, 1:] * by_theta[:, :-1]) @ (self.carry[1:] * variance[:-1])
        return np.maximum(own, 0) + np.square(self._common(gradients, coefficient_moves)).sum(axis=1)

    def _common(self, gradients: np.ndarray | csr_array, coefficient_moves: np.ndarray) -> np.ndarray:
        by_theta, by_coefficient = gradients[:, : len(self.noise)], gradients[:, len(self.noise) :]
        return np.hstack([by_theta @ self.shared, (by_theta @ self.loading + by_coefficient) @ coefficient_moves])


def moves_of(covariance: np.ndarray) -> np.ndarray:
    """Return M with M·Mᵀ equal to a covariance, whatever the units of its variables."""
    errors = np.sqrt(np.abs(np.diag(covariance)))
    errors = np.where(errors > LEAST_SCALE, errors, 1.0)
    values, vectors = np.linalg.eigh(covariance / np.outer(errors, errors))
    return vectors * np.sqrt(np.maximum(values, 0)) * errors[:, None]
