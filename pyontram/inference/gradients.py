"""Gradients of predictions in all parameters, where there are too many thresholds to move one at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack, kron

from pyontram import limits
from pyontram.core.bases.keys import keys
from pyontram.core.bases.recipe import StepOptions
from pyontram.core.bases.steps import Steps
from pyontram.core.distribution import Distribution
from pyontram.core.matrix import Matrix
from pyontram.core.stepwise import stretches_of
from pyontram.core.tensors import tensor
from pyontram.errors import PyontramError
from pyontram.fit.chain import moves_of
from pyontram.fit.record import Fitted
from pyontram.predict.curves import Curve, level_values
from pyontram.predict.rows import NewRows

_CELLS = 2_000_000
_MEANS_AT_ONCE = 200
_LEAST_GAP = 1e-7
_NUDGE = 1e-4
"""Of the gap between a threshold and its nearer neighbour."""


def needs_gradients(fitted: Fitted) -> bool:
    """Whether the fit has too many thresholds for a central difference along each."""
    return fitted.uncertainty.chain is not None or (fitted.steps is not None and not fitted.encoder.strata.kept)


@dataclass(frozen=True)
class Linearised:
    """A prediction with a column per value in ``at``. Gradients have a row per (row, value), and columns (θ, β, γ).

    ``function`` gives a curve, which at each value depends on two neighbouring thresholds at most. Without one the
    prediction is the mean, restricted to each of ``at``.
    """

    fitted: Fitted
    distribution: Distribution
    shift: Matrix
    scale: Matrix
    at: np.ndarray
    function: Callable[[Distribution], np.ndarray] | None

    @classmethod
    def of(cls, rows: NewRows, kind: str, at: Any, function: Callable[[Distribution], np.ndarray]) -> "Linearised":
        """Linearise a prediction of type ``kind``. An ordinal mean is that of steps at the levels."""
        fitted, distribution = rows.fitted, rows.distribution()
        if kind == "latent":
            raise PyontramError('With this many levels, ask for type="mean" or "cdf" instead of "latent".')
        values = np.array([np.inf]) if kind == "mean" and at is None else Curve(fitted, kind, at).values
        if kind == "mean" and (levels := level_values(fitted)) is not None:
            numbers = keys(0, np.arange(len(levels)))
            steps = replace(Steps.at(numbers, numbers, StepOptions(len(levels)), False, False), values=levels)
            distribution = replace(distribution, basis=steps)
        return cls(fitted, distribution, rows.shift, rows.scale, values, None if kind == "mean" else function)

    def summed_changes(self, weights: np.ndarray) -> np.ndarray:
        """Return the changes of the rows' weighted sum along independent one-SE moves, ``(values, moves)``."""
        if self.function is None:
            return self._changes(self._of_means(weights[None]))
        total = np.zeros((len(self.at), self.fitted.layout.size))
        for rows, part in self._blocks(self._coefficients + 2):
            total += (kron(weights[None, rows], eye_array(len(self.at))) @ part._of_curves()).toarray()
        return self._changes(total)

    def row_changes(self) -> Iterator[np.ndarray]:
        """Yield the changes of a few rows at a time, ``(rows, values, moves)``."""
        size = self.fitted.layout.size
        if len(self.distribution) * len(self.at) * size > limits.PREDICTION_CELLS:
            raise PyontramError(
                f"These limits need the error of {size:,} parameters for each of {len(self.distribution):,} rows and "
                f"{len(self.at):,} values, which is past the limit of a prediction. Ask for fewer rows at a time."
            )
        for _, part in self._blocks(size):
            count = len(part.distribution)
            gradients = part._of_means(np.eye(count)) if self.function is None else part._of_curves().toarray()
            yield self._changes(gradients).reshape(count, len(self.at), -1)

    def errors(self) -> np.ndarray:
        """Return the standard errors, ``(rows, values)``."""
        chain, variances = self.fitted.uncertainty.chain, [np.zeros(0)]
        if self.function is None:
            variances += [np.square(changes).sum(axis=2).ravel() for changes in self.row_changes()]
        elif chain is None:
            blocks = self._blocks(len(self._moves))
            variances += [np.square(part._of_curves() @ self._moves).sum(axis=1) for _, part in blocks]
        else:
            blocks = self._blocks(self._coefficients + chain.shared.shape[1] + 2)
            variances += [chain.neighbour_variances(part._of_curves(), self._moves) for _, part in blocks]
        return np.sqrt(np.concatenate(variances)).reshape(-1, len(self.at))

    @property
    def _coefficients(self) -> int:
        return self.shift.width + self.scale.width

    @cached_property
    def _moves(self) -> np.ndarray:
        """M with M·Mᵀ the joint covariance or, beside a chain, that of the coefficients."""
        uncertainty = self.fitted.uncertainty
        return moves_of(uncertainty.covariance if uncertainty.joint is None else uncertainty.joint)

    def _changes(self, gradients: np.ndarray) -> np.ndarray:
        """From gradients J, ``(quantities, parameters)``, to the changes J·M."""
        chain = self.fitted.uncertainty.chain
        return gradients @ self._moves if chain is None else chain.changes(gradients, self._moves)

    def _blocks(self, width: int) -> Iterator[tuple[slice, "Linearised"]]:
        """Yield a few rows at a time, where each row and value takes ``width`` cells of memory."""
        size = int(np.clip(_CELLS // (width * len(self.at)), 1, _MEANS_AT_ONCE if self.function is None else _CELLS))
        for rows in (slice(start, start + size) for start in range(0, len(self.distribution), size)):
            parts: dict[str, Any] = {
                name: getattr(self, name).take(rows) for name in ("distribution", "shift", "scale")
            }
            yield rows, replace(self, **parts)

    def _of_curves(self) -> csr_array:
        """Return the gradients of the curve, ``(rows · values, parameters)``."""
        distribution, size = self.distribution, self.fitted.basis.size
        assert self.function is not None
        theta, shape = distribution.theta[0].numpy(), (len(distribution), len(self.at))
        ends = np.stack([self.at - 1, self.at])[:, None]
        if distribution.basis.step_options is not None:
            ends = np.stack([distribution.code(y) for y in ends])
            ends[0] = np.where(distribution.counts & (ends[0] != ends[1]), ends[0], -1)
        ends = np.broadcast_to(ends, (2, *shape))
        finite, ends = (ends >= 0) & (ends < size), np.clip(ends, 0, size - 1)

        # Of two neighbours one is even and one odd, so two differences give the slopes in all thresholds.
        gaps = np.abs(np.diff(theta, prepend=np.inf, append=np.inf))
        nudge, slopes = _NUDGE * np.clip(np.minimum(gaps[1:], gaps[:-1]), _LEAST_GAP, 1), np.zeros(ends.shape)
        for parity in (0, 1):
            move = nudge * (np.arange(size) % 2 == parity)
            above, below = (self.function(replace(distribution, theta=tensor([theta + m]))) for m in (move, -move))
            with np.errstate(invalid="ignore"):
                slope = np.nan_to_num(above - below, nan=0, posinf=0, neginf=0) / (2 * nudge[ends])
            slopes += np.where(finite & (ends % 2 == parity), slope, 0)
        cells = np.tile(np.arange(ends[0].size), 2)
        by_theta = csr_array((slopes.ravel(), (cells, ends.ravel())), shape=(ends[0].size, size))
        by_coefficient = self._by_coefficient(slice(None), slopes.sum(axis=0), (slopes * theta[ends]).sum(axis=0))
        return hstack([by_theta, csr_array(by_coefficient.reshape(ends[0].size, self._coefficients))], format="csr")

    def _of_means(self, weights: np.ndarray) -> np.ndarray:
        """Return the gradients of sums of the rows' means, with a row of ``weights`` for each sum."""
        distribution = self.distribution
        total = np.zeros((len(weights), len(self.at), self.fitted.layout.size))
        for rows, stretches in stretches_of(distribution):
            u, widths = stretches.latent(distribution, rows), stretches.widths_below(self.at)
            by_h = -(distribution.rate[rows] * distribution.link.density(u)[0].exp()).numpy()
            by_stretch = (weights[:, rows] @ by_h)[:, None] * widths
            own = slice(stretches.first, stretches.first + len(stretches.member))
            total[..., own] += by_stretch[..., stretches.member] * stretches.part
            by_coefficient = self._by_coefficient(rows, by_h @ widths.T, (by_h * stretches.h) @ widths.T)
            total[..., self.fitted.layout.coefficients] += np.tensordot(weights[:, rows], by_coefficient, 1)
        return total.reshape(-1, total.shape[2])

    def _by_coefficient(self, rows: Any, by_constant: np.ndarray, by_factor: np.ndarray) -> np.ndarray:
        """From the slopes in a constant added to h, and in a factor on h, to those in (β, γ); ``(rows, values, p)``.

        With u = r·h + location and r = exp(zγ/2), β moves the location alone, and γ acts as a factor on h. Under
        ``scale_shift`` r multiplies the location too.
        """
        family = self.fitted.family
        by_location = by_constant / self.distribution.rate[rows].numpy()
        by_shift = family.sign * (by_constant if family.scale_shift else by_location)
        by_scale = by_factor / 2
        if family.scale_shift:
            by_scale = by_scale + by_location * self.distribution.location[rows].numpy() / 2
        parts = (by_shift, self.shift), (by_scale, self.scale)
        return np.concatenate([by[..., None] * design.take(rows).toarray()[:, None] for by, design in parts], axis=2)
