"""What the networks have not learnt, measured by how far a row moves its own outputs. See docs/intervals.md.

A learner that weighs its evidence well follows a row's residual by the share of that residual which is signal still
unlearnt, and not noise. Comparing the members that trained on a row with the one that did not gives that share.
All arrays here have a line for each row, are centred, and are multiplied by the root of the row's weight.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eig

LEVERAGE_DOUBT = 1 / 4
"""Share by which the leverage may be off, as a standard deviation."""
SHRINKAGE = 3 / 4
"""Unlearnt η with leverage L shrinks β by 1 − L to this power: 1/2 for a normal outcome, up to 1 for a binary one."""
SHRINKAGE_DOUBT = 1 / 2
"""Share of the correction for shrinkage that counts as a standard deviation."""
MOST_LEVERAGE = 3 / 4
"""The corrections diverge at 1. This leaves room for the doubt, which is then four times the correction."""


@dataclass(frozen=True)
class Leverage:
    """``means`` ``(outputs, columns)`` turns the held-out outputs into E[x | B]. ``of_x`` ``(columns, outputs)`` is
    how far the outputs move when a member trains on a row, per unit of that row's residual in x.
    """

    means: np.ndarray
    of_x: np.ndarray

    @classmethod
    def measure(cls, x: np.ndarray, scores: np.ndarray, held_out: np.ndarray, moves: np.ndarray) -> "Leverage":
        """Regress what training on a row adds to its outputs on the row's held-out residuals."""
        means = _regress(x, held_out)
        of_x = _regress(moves, np.column_stack([scores, x - held_out @ means]))[1:]
        return cls(means, _capped(of_x, means, MOST_LEVERAGE))

    def correct(self, values: np.ndarray, covariance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Take the coefficients of x and then of the outputs; return those of x, corrected, and their covariance.

        With A = ``of_x``, H = A·``means`` and c the outputs' coefficients, the bias is (I − H)⁻¹·A·c.
        """
        central = self._transform(self.of_x)
        change = self._transform((1 + LEVERAGE_DOUBT) * self.of_x) - central
        doubt = change @ (np.outer(values, values) + covariance) @ change.T
        return central @ values, central @ covariance @ central.T + doubt

    def _transform(self, of_x: np.ndarray) -> np.ndarray:
        identity = np.eye(len(of_x))
        return np.hstack([identity, -np.linalg.solve(identity - of_x @ self.means, of_x)])


def outcome_leverage(x: np.ndarray, working: np.ndarray, held_out: np.ndarray, move: np.ndarray) -> float:
    """Return L: how far training on a row moves its η, per unit of its ``working`` residual ψ / W."""
    residuals = x - held_out @ _regress(x, held_out)
    return float(np.clip(_regress(move, np.column_stack([working, residuals]))[0], 0, MOST_LEVERAGE))


def unshrink(values: np.ndarray, covariance: np.ndarray, leverage: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Undo the pull towards 0 that unlearnt η exerts, as any omitted predictor does in a model with a fixed noise."""
    stretch = (1 - leverage) ** -SHRINKAGE
    doubt = np.nan_to_num(SHRINKAGE_DOUBT * (stretch - 1) * values)
    return stretch * values, np.outer(stretch, stretch) * covariance + np.outer(doubt, doubt)


def _regress(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return np.linalg.lstsq(columns, values, rcond=1e-6)[0]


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
