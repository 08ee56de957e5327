"""What the full and the partial likelihood share: the climb, separation and the covariance at a maximum."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from pyontram.core.distribution import Basis
from pyontram.core.family import Family
from pyontram.core.rows import Rows
from pyontram.data.partitions import Partitions
from pyontram.fit.chain import Chain
from pyontram.fit.classical.limiting import flat_directions, profiled
from pyontram.fit.classical.rank import Geometry
from pyontram.fit.classical.robust import implied_clusters, robust_covariance
from pyontram.fit.uncertainty import Origin, Uncertainty
from pyontram.optimize.evaluation import Evaluation
from pyontram.optimize.information import Banded, invert
from pyontram.optimize.newton import Maximum, Newton


@dataclass(frozen=True)
class Covariance:
    """The uncertainty at a maximum. ``separated`` marks the coefficients that run off to infinity.

    With ``merged_ties``, tied parameters of h had to be treated as one to invert the information.
    """

    uncertainty: Uncertainty
    separated: np.ndarray
    merged_ties: bool = False


class Fitter(ABC):
    """A likelihood of ``rows`` in working parameters (θ, β, γ) of these ``sizes``.

    ``kept`` holds the positions of the columns that are not collinear; ``location`` describes the strata and shift
    columns and ``spread`` the scale columns. There are ``count`` rows of total ``weight``. If ``chained``, the
    covariance of θ is not formed as a matrix.
    """

    family: Family
    basis: Basis
    sampling: bool
    clustered: bool
    chained: bool
    rows: Partitions[Rows]
    count: int
    weight: float
    kept: dict[str, np.ndarray]
    location: Geometry
    spread: Geometry
    sizes: tuple[int, int, int]
    free: np.ndarray
    constraints: np.ndarray
    blocks, curved, constant, merges_ties, matched, plain = 1, False, False, False, False, False

    @abstractmethod
    def on(self, rows: Partitions[Rows], basis: Basis | None = None) -> "Fitter":
        """Return the same problem for other rows with the columns of ``self.rows``."""

    @abstractmethod
    def evaluate(self, point: np.ndarray) -> Evaluation:
        """Return the log-likelihood with its gradient and information."""

    @abstractmethod
    def null(self) -> tuple[np.ndarray, float]:
        """Return θ and the log-likelihood without shift and scale terms."""

    @abstractmethod
    def solve(self) -> tuple[Maximum, float]:
        """Return the maximum, in working coordinates, and the log-likelihood of the null model."""

    @abstractmethod
    def natural(self, working: np.ndarray) -> np.ndarray:
        """Convert parameters, along the first axis, from working coordinates to the user's."""

    @abstractmethod
    def natural_coefficients(self, working: np.ndarray) -> np.ndarray:
        """The same for (β, γ) alone."""

    @abstractmethod
    def split(self, working: np.ndarray) -> tuple[np.ndarray, float, np.ndarray, np.ndarray, float]:
        """Return the user's θ by block, the weight of the curves, β, γ and the shift's own intercept."""

    @abstractmethod
    def influence(self, point: np.ndarray, inverse: np.ndarray) -> list:
        """Return ``robust.by_unit`` of ``inverse`` times the rows' scores, for each block of rows."""

    @abstractmethod
    def row_influence(self, point: np.ndarray, inverse: np.ndarray) -> np.ndarray:
        """Return ``inverse`` times each row's unweighted score, for all rows at once."""

    @abstractmethod
    def chain(self, found: Maximum, inverse: np.ndarray, robust: bool, implied: Rows | None) -> Chain | None:
        """Return the covariance of a ``chained`` θ, if it can be had."""

    @property
    def unit(self) -> float:
        return self.weight / self.count

    def rescaled(self, loglik: float, factor: float) -> float:
        """Return a log-likelihood for weights that are larger by a factor."""
        return factor * loglik

    def climb(self, start: np.ndarray, **options: Any) -> Maximum:
        """Maximise over all rows."""
        settings: dict[str, Any] = {
            "function": self.evaluate,
            "free": self.free[: len(start)],
            "constraints": self.constraints[:, : len(start)],
            "tolerance": 1e-12 * self.unit,
            "stale": 0.0 if self.count < 50_000 else 1e-6,
            "flat": max(1e-9, 1e-13 * self.count) * self.unit,
        }
        settings |= options
        function, at_start = settings.pop("function"), settings.pop("evaluation", None)
        return Newton(**settings).maximise(function, start, at_start)

    def drifting(self, found: Maximum) -> np.ndarray:
        """Return which coefficients run off to infinity."""
        baseline = self.sizes[0]
        if found.drift is None:
            return np.zeros(len(self.free) - baseline, bool)
        moves = np.abs(self.natural_coefficients(found.drift[baseline:])) * self._column_spreads()
        largest = max(moves.max(initial=0), np.abs(found.drift[:baseline]).max(initial=0))
        return (moves > 1e-5 * largest) | self.inverse(found)[1]

    def _column_spreads(self) -> np.ndarray:
        shift = self.location.kept[len(self.kept["strata"]) :]
        variances = [np.diag(self.location.covariance)[shift], np.ones(int(self.constant))]
        return np.sqrt(np.concatenate([*variances, np.diag(self.spread.covariance)[self.kept["scale"]]]))

    def _flat(self, found: Maximum, unknown: np.ndarray) -> np.ndarray:
        working = profiled(found.evaluation.information, self.free, self.sizes[0]) / self.weight
        back = np.linalg.inv(self.natural_coefficients(np.eye(len(working))))
        return flat_directions(back.T @ working @ back, self._column_spreads(), unknown)

    def tight(self, point: np.ndarray) -> np.ndarray:
        """Return which constraints hold with equality."""
        return np.abs(self.constraints @ point) < 1e-8 * np.abs(point[: self.sizes[0]]).max(initial=0)

    def inverse(self, found: Maximum) -> tuple[np.ndarray, np.ndarray, bool]:
        """Return rows of the inverse information, which coefficients lack any, and whether ties had to be merged.

        The rows are all of them or, if the information is banded, those of the coefficients.
        """
        information, baseline, free = found.evaluation.information, self.sizes[0], self.free
        if isinstance(information, Banded):
            _, spread, schur = information.eliminate()
            inverse, blind, _ = invert(schur, np.zeros((0, len(schur))))
            cross = (torch.from_numpy(inverse) @ torch.from_numpy(spread).T).numpy()
            return np.hstack([-cross, inverse]), (blind**2).sum(axis=1) > 1e-6, False
        inverse, active = np.zeros_like(information), self.constraints[self.tight(found.point)][:, free]
        inverse[np.ix_(free, free)], blind, merged = invert(information[np.ix_(free, free)], active, self.merges_ties)
        return inverse, (blind[free[:baseline].sum() :] ** 2).sum(axis=1) > 1e-6, merged and not self.merges_ties

    def covariance(self, found: Maximum, robust: bool = False) -> Covariance:
        """Return the inverse information or, with clusters, sampling weights or ``robust``, the robust covariance."""
        inverse, blind, merged = self.inverse(found)
        baseline, chained = self.sizes[0], self.chained
        robust, units, fragile = robust or self.clustered or self.sampling, None, np.zeros_like(blind)
        implied = implied_clusters(self) if robust else None
        if robust:
            between = robust_covariance(self, found, inverse, implied)
            matrix, units, fragile = between.covariance, between.units, between.unknown[0 if chained else baseline :]
        else:
            convert = self.natural_coefficients if chained else self.natural
            matrix = convert(convert(inverse[:, baseline:] if chained else inverse).T)
        matrix = (matrix + matrix.T) / 2
        coefficients = matrix if chained else matrix[baseline:, baseline:].copy()
        separated = self.drifting(found)
        unknown, flat, finite = blind | separated | fragile, None, None
        if unknown.any():
            flat = np.vstack([self._flat(found, blind | separated), np.eye(len(unknown))[fragile]])
            finite = coefficients.copy()
        coefficients[unknown] = coefficients[:, unknown] = np.nan
        chain = (
            self.chain(found, inverse, robust, implied) if chained and found.converged and not unknown.any() else None
        )
        origin = Origin(
            weights="sampling" if self.sampling else "frequency",
            clusters=units if self.clustered or self.matched else None,
        )
        if robust:
            origin = replace(origin, estimator="jackknife" if between.jackknife else "sandwich")
        df, joint = np.inf if units is None else units - 1, None if chained else matrix
        return Covariance(Uncertainty(coefficients, df, origin, joint, chain, flat, finite), separated, merged)
