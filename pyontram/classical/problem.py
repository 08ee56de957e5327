"""One maximum likelihood problem: rank, coordinates, constraints, the climb and the covariance."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from operator import attrgetter
from typing import Any

import numpy as np
import torch

from pyontram import limits
from pyontram.bases.thresholds import Thresholds
from pyontram.classical.chunks import Chunk, Chunker
from pyontram.classical.coordinates import Coordinates
from pyontram.classical.information import Banded, invert
from pyontram.classical.limiting import flat_directions, profiled
from pyontram.classical.newton import Maximum, maximise
from pyontram.classical.objective import Objective
from pyontram.classical.rank import survey
from pyontram.classical.robust import robust_covariance
from pyontram.classical.start import initial_baseline, take_census
from pyontram.distribution import Basis
from pyontram.errors import PyontramError
from pyontram.family import Family
from pyontram.matrix import Matrix
from pyontram.partitions import Partitions
from pyontram.rows import Rows

JOINT_UP_TO = 300
"""Thresholds up to which their own covariance is formed; past it, the information is kept banded."""


@dataclass(frozen=True)
class Covariance:
    """The covariance of (β, γ) and, unless there are too many thresholds, the ``joint`` one with θ.

    ``separated`` marks the coefficients that run off to infinity. The fields from ``robust`` on are as in ``Estimate``.
    """

    coefficients: np.ndarray
    joint: np.ndarray | None
    separated: np.ndarray
    merged_ties: bool = False
    robust: bool = False
    clusters: int | None = None
    units: int | None = None
    flat: np.ndarray | None = None
    finite: np.ndarray | None = None


class Problem:
    """Parameters are θ block by block, the weight of ``rows.curves`` if given, β, then γ.

    ``corners`` are the rows of the strata design at which h must be monotone. Collinear columns are
    dropped; ``kept`` holds the positions of the others. With ``free_constant`` the shift has an intercept
    of its own where h cannot supply one. With ``sampling`` the weights are sampling weights.
    """

    def __init__(
        self,
        family: Family,
        basis: Basis,
        rows: Partitions[Rows],
        corners: np.ndarray | None = None,
        device: torch.device | str = "cpu",
        free_constant: bool = False,
        sampling: bool = False,
    ) -> None:
        self.family, self.basis, self.sampling = family, basis, sampling
        self.census = census = take_census(rows, basis)
        strata = census.pilot.strata.width
        self.location = survey(rows, census.pilot, census.complete, _location)
        self.spread = survey(rows, census.pilot, census.complete, attrgetter("scale"))
        kept = self.location.kept
        self.kept = {"strata": kept[kept < strata], "shift": kept[kept >= strata] - strata, "scale": self.spread.kept}
        # Where r multiplies h alone, centring x changes the model unless the shift has an intercept.
        absorbed = not len(self.spread.kept) or family.scale_shift
        self.constant = free_constant and not absorbed
        select = partial(_select, self.kept, self.constant)
        self.pilot = pilot = select(census.pilot)
        self.blocks, self.curved = 1 + pilot.strata.width, pilot.curves is not None
        sizes = (self.blocks * basis.size + self.curved, pilot.shift.width, pilot.scale.width)
        self.plain = isinstance(basis, Thresholds) and sizes[0] == basis.size and not census.ranges
        banded = self.plain and basis.size > JOINT_UP_TO
        dense_size = sum(sizes[banded:])
        if dense_size > limits.PARAMETERS:
            raise PyontramError(
                f"The model has {sum(sizes):,} parameters, {sizes[0]:,} of them in h, past the limit of "
                f"{limits.PARAMETERS:,}. Use fewer strata or outcome levels, or a continuous model such as Colr."
            )
        shift = self.kept["shift"] + strata
        self.chunker = Chunker(
            basis,
            self.location.coordinates(pilot.strata, self.kept["strata"]),
            Coordinates.of(pilot.shift, np.zeros(sizes[1]))
            if self.constant
            else self.location.coordinates(pilot.shift, shift, centred=absorbed),
            self.spread.coordinates(pilot.scale, self.kept["scale"], centred=False),
            dense_size,
            device,
        )
        self.rows = rows.transform(partial(_select, self.kept, False))
        self.corners = None if corners is None else corners[:, self.kept["strata"]]
        self.chunks = rows.transform(select).transform(self.chunker)
        self.objective = Objective(family, sizes, banded)
        self.free = np.concatenate(
            [np.tile(~basis.fixed, self.blocks), np.ones(sum(sizes) - self.blocks * basis.size, bool)]
        )
        self.constraints = self._constraints(corners)
        self.unit = census.weight / census.rows

    def on(self, rows: Partitions[Rows], basis: Basis | None = None) -> "Problem":
        """Return the same problem for other rows with the columns of ``self.rows``."""
        return Problem(
            self.family, basis or self.basis, rows, self.corners, self.chunker.device, self.constant, self.sampling
        )

    def _constraints(self, corners: np.ndarray | None) -> np.ndarray:
        size = len(self.free)
        if self.plain:
            return np.zeros((0, size))  # every level has rows, so the likelihood itself keeps the order
        design = np.ones((1, 1))
        if corners is not None and self.blocks > 1:
            working = self.chunker.strata.columns(Matrix.of(corners).select(self.kept["strata"])).dense.numpy()
            design = np.column_stack([np.ones(len(corners)), working.T])
        rules = np.kron(design, self.basis.constraints())
        rules = np.pad(rules, ((0, self.curved), (0, size - rules.shape[1])))
        if self.curved:
            rules[-1, self.objective.sizes[0] - 1] = 1
        return rules

    def climb(self, start: np.ndarray, objective: Objective | None = None, **options: Any) -> Maximum:
        """Maximise over all rows; a shorter ``objective`` leaves the last parts out."""
        objective, size = objective or self.objective, len(start)
        settings: dict[str, Any] = {
            "function": partial(objective.total, self.chunks),
            "free": self.free[:size],
            "constraints": self.constraints[:, :size],
            "tolerance": 1e-12 * self.unit,
            "stale": 0.0 if self.census.rows < 50_000 else 1e-6,
            "flat": max(1e-9, 1e-13 * self.census.rows) * self.unit,
        }
        return maximise(start=start, **settings | options)

    def null(self) -> tuple[np.ndarray, float]:
        """Return θ and the log-likelihood without shift and scale terms."""
        theta = np.zeros(self.objective.sizes[0])
        theta[: self.basis.size] = initial_baseline(self.family, self.basis, self.census)
        if self.plain and self.pilot.offset is None:
            counts = self.census.outcome
            return theta, float((counts * np.log(counts / counts.sum())).sum())
        found = self._from_pilot(theta, replace(self.objective, sizes=(len(theta), 0, 0)))
        return (found.point if found.drift is None else theta), found.evaluation.value

    def solve(self) -> tuple[Maximum, float]:
        """Return the maximum, in working coordinates, and the log-likelihood of the null model."""
        theta, null_value = self.null()
        baseline, shifts, scales = self.objective.sizes
        objective = replace(self.objective, sizes=(baseline, shifts, 0))
        start = np.append(theta, np.zeros(shifts))
        found = self._from_pilot(start, objective, null_value)
        if self.family.link_name == "cauchit":
            # This likelihood can have several peaks, so climb from the logit fit too. That fit also tells of
            # separation, which does not depend on the link and shows only slowly in such heavy tails.
            logit = self.climb(start, replace(objective, family=replace(self.family, link_name="logit")))
            other = self.climb(logit.point, objective)
            found = other if other.evaluation.value > found.evaluation.value + 1e-6 * self.unit else found
            found = found if logit.drift is None else replace(found, converged=True, drift=logit.drift)
        if scales:
            found = self._with_scale(np.append(found.point if found.drift is None else start, np.zeros(scales)))
        return found, null_value

    def _from_pilot(self, start: np.ndarray, objective: Objective, floor: float = -np.inf) -> Maximum:
        if self.census.complete or not self.location.seen_in_pilot or 100 * len(start) > len(self.pilot):
            return self.climb(start, objective)
        on_pilot = partial(objective.total, self._pilot_chunks)
        near = self.climb(start, objective, function=on_pilot, tolerance=self.unit, iterations=7)
        if near.converged and near.evaluation.value > -np.inf:
            evaluation = objective.total(self.chunks, near.point)
            if evaluation.value > floor:
                found = self.climb(near.point, objective, evaluation=evaluation)
                if found.converged:
                    return found
        return self.climb(start, objective)

    @cached_property
    def _pilot_chunks(self) -> Partitions[list[Chunk]]:
        return Partitions([self.chunker(self.pilot)])

    def _with_scale(self, start: np.ndarray) -> Maximum:
        """Climb with z centred, where θ and γ are not entangled, then finish with z as given."""
        baseline, shifts, _ = self.objective.sizes
        both = self.family.scale_shift
        if not self.free.all() or (both and self.pilot.offset is not None):
            return self.climb(start)
        scale = self.chunker.scale
        centre = scale.columns(self.pilot.scale).dense.mean(dim=1).numpy()
        found = self.climb(start, replace(self.objective, scale_centre=centre))
        exponent = -centre @ found.point[baseline + shifts + len(scale.sparse) :] / 2
        if abs(exponent) > 150:
            raise PyontramError(
                "A scale term lies so far from zero that h at zero cannot be represented. Centre it, as center(year)."
            )
        factor = np.where(np.arange(len(start)) < baseline + both * shifts, np.exp(exponent), 1.0)
        if found.drift is not None or not found.converged:
            point = found.point * factor
            drift = None if found.drift is None else found.drift * factor
            return replace(found, point=point, evaluation=self.objective.total(self.chunks, point), drift=drift)
        polished = self.climb(found.point * factor)
        return replace(polished, iterations=found.iterations + polished.iterations)

    def with_scale_fixed(self, found: Maximum, gamma: np.ndarray) -> Maximum:
        """Climb again from a maximum, with γ held at the given values."""
        working = np.linalg.solve(self.chunker.scale.natural(np.eye(len(gamma))), gamma)
        start = np.append(found.point[: -len(gamma)], working)
        return self.climb(start, free=self.free & (np.arange(len(start)) < len(start) - len(gamma)))

    def natural(self, working: np.ndarray) -> np.ndarray:
        """Convert parameters, along the first axis, from working coordinates to the user's."""
        baseline, chunker = self.objective.sizes[0], self.chunker
        coefficients = self.natural_coefficients(working[baseline:])
        theta = working[: baseline - self.curved].reshape(self.blocks, self.basis.size, *working.shape[1:]).copy()
        theta[1:] = chunker.strata.natural(theta[1:])
        origin = self.family.sign * chunker.shift.origin(coefficients)
        theta[0] -= chunker.strata.origin(theta[1:]) + np.multiply.outer(self.basis.constant, origin)
        flat = theta.reshape(baseline - self.curved, *working.shape[1:])
        return np.concatenate([flat, working[baseline - self.curved : baseline], coefficients])

    def split(self, working: np.ndarray) -> tuple[np.ndarray, float, np.ndarray, np.ndarray, float]:
        """Return the user's θ by block, the weight of the curves, β, γ and the shift's own intercept."""
        baseline, shifts, _ = self.objective.sizes
        ends = np.cumsum([baseline - self.curved, self.curved, shifts - self.constant, self.constant])
        theta, curve, beta, constant, gamma = np.split(self.natural(working), ends)
        return theta.reshape(self.blocks, -1), float(curve.sum()), beta, gamma, float(constant.sum())

    def natural_coefficients(self, working: np.ndarray) -> np.ndarray:
        shifts = self.objective.sizes[1]
        return np.concatenate(
            [self.chunker.shift.natural(working[:shifts]), self.chunker.scale.natural(working[shifts:])]
        )

    def drifting(self, found: Maximum) -> np.ndarray:
        """Return which coefficients run off to infinity."""
        baseline = self.objective.sizes[0]
        if found.drift is None:
            return np.zeros(len(self.free) - baseline, bool)
        moves = np.abs(self.natural_coefficients(found.drift[baseline:])) * self._column_spreads()
        return (moves > 1e-5 * max(moves.max(initial=0), np.abs(found.drift[:baseline]).max())) | self.inverse(found)[1]

    def _column_spreads(self) -> np.ndarray:
        shift = self.kept["shift"] + self.census.pilot.strata.width
        variances = [np.diag(self.location.covariance)[shift], np.ones(int(self.constant))]
        return np.sqrt(np.concatenate([*variances, np.diag(self.spread.covariance)[self.kept["scale"]]]))

    def _flat(self, found: Maximum, unknown: np.ndarray) -> np.ndarray:
        working = profiled(found.evaluation.information, self.free, self.objective.sizes[0]) / self.census.weight
        back = np.linalg.inv(self.natural_coefficients(np.eye(len(working))))
        return flat_directions(back.T @ working @ back, self._column_spreads(), unknown)

    def inverse(self, found: Maximum) -> tuple[np.ndarray, np.ndarray, bool]:
        """Return rows of the inverse information, which coefficients lack any, and whether ties were merged.

        The rows are all of them or, if the information is banded, those of the coefficients.
        """
        information, baseline = found.evaluation.information, self.objective.sizes[0]
        if isinstance(information, Banded):
            _, spread, schur = information.eliminate()
            inverse, blind, _ = invert(schur, np.zeros((0, len(schur))))
            cross = (torch.from_numpy(inverse) @ torch.from_numpy(spread).T).numpy()
            return np.hstack([-cross, inverse]), (blind**2).sum(axis=1) > 1e-6, False
        free, rules = self.free, self.constraints
        tight = np.abs(rules @ found.point) < 1e-8 * np.abs(found.point[:baseline]).max()
        inverse = np.zeros_like(information)
        inverse[np.ix_(free, free)], blind, merged = invert(information[np.ix_(free, free)], rules[tight][:, free])
        return inverse, (blind[free[:baseline].sum() :] ** 2).sum(axis=1) > 1e-6, merged

    def covariance(self, found: Maximum, robust: bool = False) -> Covariance:
        """Return the inverse information or, with clusters, sampling weights or ``robust``, the robust covariance."""
        inverse, blind, merged = self.inverse(found)
        baseline, banded, clustered = self.objective.sizes[0], self.objective.banded, self.pilot.cluster is not None
        robust, units, fragile = robust or clustered or self.sampling, None, np.zeros_like(blind)
        if robust:
            between = robust_covariance(self, found, inverse)
            matrix, units, fragile = between.covariance, between.units, between.unknown[0 if banded else baseline :]
        else:
            convert = self.natural_coefficients if banded else self.natural
            matrix = convert(convert(inverse[:, baseline:] if banded else inverse).T)
        matrix = (matrix + matrix.T) / 2
        coefficients = matrix if banded else matrix[baseline:, baseline:].copy()
        separated = self.drifting(found)
        unknown, flat, finite = blind | separated | fragile, None, None
        if unknown.any():
            flat = np.vstack([self._flat(found, blind | separated), np.eye(len(unknown))[fragile]])
            finite = coefficients.copy()
        coefficients[unknown] = coefficients[:, unknown] = np.nan
        clusters = units if clustered else None
        return Covariance(
            coefficients, None if banded else matrix, separated, merged, robust, clusters, units, flat, finite
        )


def _select(kept: dict[str, np.ndarray], constant: bool, rows: Rows) -> Rows:
    rows = rows.select(**kept)
    return replace(rows, shift=rows.shift.beside(Matrix.of(np.ones((len(rows), 1))))) if constant else rows


def _location(rows: Rows) -> Matrix:
    return rows.strata.beside(rows.shift)
