"""What the networks have not learnt, measured by how far a row moves its own outputs. See docs/intervals.md.

A learner that weighs its evidence well follows a row's residual by the share of that residual which is signal still
unlearnt, and not noise. Comparing the members that trained on a row with the one that did not gives that share.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eig

SHRINKAGE = 3 / 4
"""Unlearnt η with leverage h shrinks β by 1 − h to this power: 1/2 for a normal outcome, up to 1 for a binary one."""
SHRINKAGE_DOUBT = 1 / 2
"""Share of the correction for shrinkage that counts as a standard deviation."""
LEVERAGE_DOUBT = 1 / 4
"""Share by which the leverage may be off, as a standard deviation."""
UNSEEN = 1 / 4
"""Over √n, the share of the confounding that may lie outside what the networks can express, and has no leverage."""
MOST_LEVERAGE = 3 / 4
"""The corrections diverge at 1. This leaves room for the doubt, which is then four times the correction."""


@dataclass(frozen=True)
class Leverage:
    """``means`` turns the outputs into E[x | B]. The others are moves of the outputs per unit of a residual:
    ``of_x`` of the linear columns' and ``of_outcome`` of the working outcome's. ``unseen`` is a doubtful further
    part of ``of_x``.
    """

    means: np.ndarray
    of_x: np.ndarray
    of_outcome: np.ndarray
    unseen: np.ndarray

    @classmethod
    def measure(
        cls, x: np.ndarray, scores: np.ndarray, held_out: np.ndarray, trained_on: np.ndarray, weights: np.ndarray
    ) -> "Leverage":
        """Regress what training on a row adds to its outputs on the row's held-out residuals."""
        root = np.sqrt(weights)[:, None]

        def regress(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
            return np.linalg.lstsq(root * columns, root * values, rcond=None)[0]

        def centred(values: np.ndarray) -> np.ndarray:
            return values - np.average(values, axis=0, weights=weights)

        x, outputs = centred(x), centred(held_out)
        means = regress(x, outputs)
        residuals = x - outputs @ means
        moves = regress(centred(trained_on - held_out), np.column_stack([scores, residuals]))
        learnt = (weights[:, None] * x).T @ outputs
        spread = (weights[:, None] * residuals).T @ residuals
        unseen = UNSEEN / np.sqrt(subjects(weights)) * np.linalg.pinv(spread, hermitian=True) @ learnt
        return cls(
            means, _capped(moves[1:], means, MOST_LEVERAGE), moves[0] * np.average(scores**2, weights=weights), unseen
        )

    def confounding(self, of_x: np.ndarray) -> np.ndarray:
        """Return the map from the outputs' coefficients to the bias of the linear ones, under the given leverage."""
        of_x = _capped(of_x, self.means, (1 + LEVERAGE_DOUBT) * MOST_LEVERAGE)
        return np.linalg.solve(np.eye(len(of_x)) - of_x @ self.means, of_x)

    def correct(
        self, values: np.ndarray, covariance: np.ndarray, shifts: np.ndarray, shrinks: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Correct a held-out fit, and return its coefficients and their covariance without those of the outputs.

        ``values`` are β, γ, then the outputs' coefficients. ``shifts`` are the columns of x that have a β, and
        ``shrinks`` says whether the scale of h is free, so that unlearnt η flattens it.
        """
        size = len(values) - len(self.means)

        def transform(bias: np.ndarray) -> np.ndarray:
            matrix = np.eye(size, len(values))
            matrix[: len(shifts), size:] = -bias[shifts]
            return matrix

        confounding = self.confounding(self.of_x)
        central = transform(confounding)
        estimate, variance = central @ values, central @ covariance @ central.T
        for doubted in ((1 + LEVERAGE_DOUBT) * self.of_x, self.of_x + self.unseen):
            change = transform(self.confounding(doubted)) - central
            variance += change @ (np.outer(values, values) + covariance) @ change.T

        eta = values[size:] + self.means @ confounding @ values[size:]
        leverage = np.clip(self.of_outcome @ eta, 0, MOST_LEVERAGE * shrinks)
        stretch = np.where(np.arange(size) < len(shifts), (1 - leverage) ** -SHRINKAGE, 1.0)
        doubt = SHRINKAGE_DOUBT * (stretch - 1) * estimate
        return stretch * estimate, np.outer(stretch, stretch) * variance + np.outer(doubt, doubt)


def subjects(weights: np.ndarray) -> float:
    """Return how many subjects the rows stand for: at least one each, however the weights are scaled."""
    return max(float(weights.sum()), len(weights))


def _capped(of_x: np.ndarray, means: np.ndarray, most: float) -> np.ndarray:
    """Scale down the directions of x whose leverage exceeds ``most``, and leave the others alone."""
    own = of_x @ means
    if np.abs(np.linalg.eigvals(own)).max(initial=0) <= most:
        return of_x
    values, left, right = eig(own, left=True)
    over = np.abs(values) > most
    left, right = left[:, over].conj().T, right[:, over]
    excess = right * (1 - most / np.abs(values[over]))
    return of_x - (excess @ np.linalg.solve(left @ right, left @ of_x)).real
