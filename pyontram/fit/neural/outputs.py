"""Predictions made without the row's own fold: the networks', and what they and a ridge add to the sieve's span."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from pyontram.fit.neural.calibration import Trained
from pyontram.fit.neural.exact import ExactFit
from pyontram.fit.sieve.ridge import ridge_by_fold, span_by_fold
from pyontram.fit.sieve.search import EVIDENCE, NARROW
from pyontram.fit.sieve.span import Span, single

LEAST_EVIDENCE = 3.0
"""The z-value from which an output counts as predicting its target. Others would only add noise to the correction."""


@dataclass(frozen=True)
class Outputs:
    """Each member's predictions for the rows, ``(members, rows, outputs)``; and which member held each row out."""

    values: np.ndarray
    folds: np.ndarray

    @classmethod
    def of_networks(cls, trained: Trained) -> "Outputs":
        """Return η and then a head for each linear column, centred, for the rows of the exact fit."""
        used, means = trained.held_with_every_level, trained.learnt.means.sum(axis=2)
        eta = trained.learnt.effects.sum(axis=2)[..., None] - means @ trained.beta[..., None]
        values = np.concatenate([eta, means], axis=2)
        values -= values.mean(axis=1, keepdims=True)
        return cls(values[:, used], np.where(trained.folds < len(values), trained.folds, 0)[used])

    @classmethod
    def of_span(cls, span: Span, outcome: np.ndarray, folds: np.ndarray) -> "Outputs":
        """Return the sieve's own prediction of the outcome."""
        return cls(span_by_fold(span, outcome, folds, int(folds.max()) + 1), folds)

    @property
    def held_out(self) -> np.ndarray:
        """Each row's outputs from the member that never saw it."""
        return self.values[self.folds, np.arange(len(self.folds))]

    @property
    def moves(self) -> np.ndarray:
        """What training on a row adds to its outputs: the other members' mean, less the held-out one."""
        members = len(self.values)
        return (self.values.sum(axis=0) - members * self.held_out) / max(members - 1, 1)


def evidence(outputs: np.ndarray, targets: np.ndarray, draws: np.ndarray | float) -> np.ndarray:
    """Return the z-value of each centred output's correlation with its own target, on so many draws."""
    noise = np.sqrt((outputs**2).sum(axis=0) * (targets**2).sum(axis=0) / draws)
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
        """Keep the predictions that ``columns`` marks."""
        return Beyond(self.held_out[:, columns], self.moves[:, columns])


def beyond_the_span(
    span: Span, outputs: Outputs, described: list[Tensor], x: np.ndarray, fit: ExactFit, generator: np.random.Generator
) -> Beyond:
    """Return what the networks know beyond the span and, for each wide input, what a ridge regression does."""
    members, targets = len(outputs.values), span.residualise(np.column_stack([fit.working_outcome, x]))
    draws = np.roll(span.draws.numpy(), 1)  # here the outcome comes first
    by_member = np.stack(np.split(span.residualise(np.hstack(list(outputs.values))), members, axis=1))
    # Projecting smears what a network memorised of other rows, and so hands each row this share of its own move.
    leak = (members - 1) / members * span.size / max(span.units - span.size, span.size)
    networks = Beyond.of(Outputs(by_member, outputs.folds), span, leak)
    parts = [networks.select(evidence(networks.held_out, targets, draws) > LEAST_EVIDENCE)]
    for descriptors in described:
        if descriptors.shape[1] > NARROW and members > 1:
            by_member = ridge_by_fold(span, descriptors, x, outputs.folds, members, generator)
            ridge = Beyond.of(Outputs(by_member, outputs.folds), span)
            # Signal spread thinly can bias β long before it is significant, so any sign of dependence will do.
            dependence = np.maximum(span.dependence(), evidence(ridge.held_out, targets[:, 1:], draws[1:]))
            parts.append(ridge.select((dependence > EVIDENCE) & ridge.held_out.any(axis=0)))
    return Beyond(np.hstack([part.held_out for part in parts]), np.hstack([part.moves for part in parts]))
