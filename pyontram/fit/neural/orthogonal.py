"""The step from the exact fit to β: a weighted regression on the part of x that the inputs do not explain.

With w the working outcome, V its precision and P the projection on the sieve's span, z = (I − P)·x and

    β̃ = β̂ + (z'Vz)⁻¹ z'V w,        Var β̃ = (z'Vz)⁻¹ z'V Var(w) V z (z'Vz)⁻¹.

Any η in the span drops out of this exactly, however many functions the span has (Cattaneo, Jansson and Newey 2018).
What the networks know beyond the span enters as further columns, with a correction for their leverage.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from torch import Tensor

from pyontram.core.rows import Rows
from pyontram.fit.neural.exact import ExactFit
from pyontram.fit.neural.leverage import Leverage
from pyontram.fit.sieve.ridge import ridge_by_fold
from pyontram.fit.sieve.search import EVIDENCE, NARROW
from pyontram.fit.sieve.span import Span, single

LEAST_EVIDENCE = 3.0
"""The z-value from which an output counts as predicting its target. Others would only add noise to the correction."""
ROUNDING = 1e-10
"""Per row, what is added to z'Vz so that a column inside the span gets a huge variance and not an error."""


@dataclass(frozen=True)
class Outputs:
    """Each member's η and heads for the rows, ``(members, rows, 1 + columns)``; and who held each row out."""

    values: np.ndarray
    folds: np.ndarray

    @property
    def held_out(self) -> np.ndarray:
        return self.values[self.folds, np.arange(len(self.folds))]

    @property
    def moves(self) -> np.ndarray:
        """What training on a row adds to its outputs: the other members' mean, less the held-out one."""
        members = len(self.values)
        return (self.values.sum(axis=0) - members * self.held_out) / max(members - 1, 1)


def outside(span: Span, values: np.ndarray) -> np.ndarray:
    """Return (I − P)·values, multiplied by the root of the weights."""
    return span.outside(span.root * single(values)).double().numpy()


def evidence(outputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the z-value of each centred output's correlation with its own target."""
    noise = np.sqrt((outputs**2).sum(axis=0) * (targets**2).sum(axis=0) / len(targets))
    return (outputs * targets).sum(axis=0) / np.maximum(noise, np.finfo(float).tiny)


@dataclass(frozen=True)
class Beyond:
    """Held-out predictions that lie outside the span, and their ``moves``; in the span's weighted form."""

    held_out: np.ndarray
    moves: np.ndarray

    @classmethod
    def of(cls, outputs: Outputs, span: Span, leak: float = 0.0) -> "Beyond":
        """Take outputs that lie outside the span member by member, less a ``leak`` of each row's own move."""
        held_out, moves = (span.outside(single(part)).double().numpy() for part in (outputs.held_out, outputs.moves))
        return cls(held_out - leak * moves, moves + leak * moves)

    def select(self, columns: np.ndarray) -> "Beyond":
        return Beyond(self.held_out[:, columns], self.moves[:, columns])


def beyond_the_span(
    span: Span, outputs: Outputs, described: list[Tensor], x: np.ndarray, fit: ExactFit, generator: np.random.Generator
) -> Beyond:
    """Return what the networks know beyond the span and, for each wide input, what a ridge regression does."""
    members, targets = len(outputs.values), outside(span, np.column_stack([fit.working_outcome, x]))
    by_member = np.stack(np.split(outside(span, np.hstack(list(outputs.values))), members, axis=1))
    # Projecting smears what a network memorised of other rows, and so hands each row this share of its own move.
    leak = (members - 1) / members * span.size / max(span.units - span.size, span.size)
    networks = Beyond.of(Outputs(by_member, outputs.folds), span, leak)
    parts = [networks.select(evidence(networks.held_out, targets) > LEAST_EVIDENCE)]
    for descriptors in described:
        if descriptors.shape[1] > NARROW and members > 1:
            by_member = ridge_by_fold(span, descriptors, x, outputs.folds, members, generator)
            ridge = Beyond.of(Outputs(by_member, outputs.folds), span)
            # Signal spread thinly can bias β long before it is significant, so any sign of dependence will do.
            parts.append(
                ridge.select(np.maximum(span.dependence(), evidence(ridge.held_out, targets[:, 1:])) > EVIDENCE)
            )
    return Beyond(np.hstack([part.held_out for part in parts]), np.hstack([part.moves for part in parts]))


def orthogonal_step(
    fit: ExactFit, rows: Rows, x: np.ndarray, beyond: Beyond, span: Span
) -> tuple[np.ndarray, np.ndarray]:
    """Return the change in the coefficients of the standardised columns ``x``, and the covariance of the result."""
    root, width = span.root.double().numpy(), x.shape[1]
    z, outcome = np.hsplit(outside(span, np.column_stack([x, fit.working_outcome])), [width])
    held_out, design = beyond.held_out, np.hstack([z, beyond.held_out])
    leverage = Leverage.measure(z, root[:, 0] * fit.scores / fit.expected, held_out, beyond.moves)
    one_subject = 1 / max(rows.frequencies.mean(), 1)
    values = _damped(design, width, one_subject) @ outcome[:, 0]
    influence = root * _damped(design, width, 0.0).T
    change, covariance = leverage.correct(values, spread(fit, rows, influence))

    # The search stopped somewhere. What it left is taken to be as large as what its marginal functions found.
    marginal = span.marginal.double().numpy()
    earlier = np.hstack([z + marginal @ (marginal.T @ (root * x)), held_out])
    earlier_outcome = outcome[:, 0] + marginal @ (marginal.T @ (root[:, 0] * fit.working_outcome))
    moved = (values - _damped(earlier, width, one_subject) @ earlier_outcome)[:width]
    by_chance = np.diag(spread(fit, rows, influence - root * _damped(earlier, width, 0.0).T))[:width]
    doubt = np.sign(moved) * np.sqrt(np.maximum(moved**2 - by_chance, 0))
    return change, covariance + np.outer(doubt, doubt)


def spread_at_fixed_h(fit: ExactFit, rows: Rows, x: np.ndarray, predictions: np.ndarray) -> np.ndarray:
    """Return the covariance that the exact fit's coefficients of ``x`` would have if the shape of h were known."""
    weights = rows.frequencies * fit.precision
    root, design = np.sqrt(weights / weights.mean())[:, None], np.hstack([x, predictions])
    design = root * (design - np.average(design, axis=0, weights=weights))
    return spread(fit, rows, root * _damped(design, x.shape[1], 0.0).T[:, : x.shape[1]])


def spread(fit: ExactFit, rows: Rows, influence: np.ndarray) -> np.ndarray:
    """Return the covariance of Σ influenceᵢ·wᵢ: from the model, or a sandwich if the exact fit's is robust."""
    influence = influence / fit.expected[:, None]
    if not fit.origin.uncertainty.robust:
        return influence.T @ (influence * (np.maximum(fit.observed, 0) / rows.frequencies)[:, None])
    sums = influence * fit.scores[:, None]
    if rows.cluster is not None:
        sums = pd.DataFrame(sums).groupby(rows.cluster, sort=False).sum().to_numpy()
    return sums.T @ sums * len(sums) / (len(sums) - 1)


def _damped(design: np.ndarray, width: int, damping: float) -> np.ndarray:
    """Return (D'D + Λ)⁻¹ D', where Λ adds ``damping`` for the first ``width`` columns.

    One subject's worth of damping leaves an identified coefficient as it is, and keeps one that the inputs determine
    from taking a wild value that would spoil the predictions.
    """
    ridge = ROUNDING * len(design) + damping * (np.arange(design.shape[1]) < width)
    return np.linalg.solve(design.T @ design + np.diag(ridge), design.T)
