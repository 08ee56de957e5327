"""The full likelihood as a problem: rank, coordinates, constraints and the way to its maximum."""

from dataclasses import replace
from functools import cached_property, partial
from operator import attrgetter
from typing import Any

import numpy as np
import torch

from pyontram import limits
from pyontram.core.bases.smooth import Smooth
from pyontram.core.bases.steps import StepOptions, Steps
from pyontram.core.bases.support import Ends, find_support
from pyontram.core.bases.thresholds import Thresholds
from pyontram.core.distribution import Basis, tensor
from pyontram.core.family import Family
from pyontram.core.matrix import Matrix
from pyontram.core.rows import Rows
from pyontram.data.partitions import HELD_CELLS, Partitions
from pyontram.errors import PyontramError
from pyontram.fit.chain import Chain
from pyontram.fit.classical.chunks import Chunk, Chunker
from pyontram.fit.classical.coordinates import Coordinates
from pyontram.fit.classical.fitter import Fitter
from pyontram.fit.classical.objective import Objective
from pyontram.fit.classical.rank import survey, survey_within
from pyontram.fit.classical.robust import by_unit, unit_numbers, unit_sums
from pyontram.fit.classical.robust_chain import Influence, robust_chain
from pyontram.fit.classical.start import initial_baseline, take_census
from pyontram.optimize.evaluation import Evaluation
from pyontram.optimize.information import Banded
from pyontram.optimize.newton import Maximum

JOINT_UP_TO = 300
"""Thresholds up to which their own covariance is formed; past it, the information is kept banded."""
LIFTS = (0.0, 3.0, -3.0)
"""Under truncation, what further starts add to h: they put more or less probability before the entry."""
UNSEEN_EXCESS = 0.1
"""A peak is spurious if it puts this much more probability than another before the first entry. It gains its height
from a flat h where nothing was observed, and its β is far from that of the step fit."""
RIVAL_WITHIN = 4.0
"""A peak this near the highest in log-likelihood is its rival, and so is the peak that the usual start leads to."""


class Problem(Fitter):
    """Parameters are θ block by block, the weight of ``rows.curves`` if given, β, then γ.

    ``corners`` are the rows of the strata design at which h must be monotone. Collinear columns are
    dropped; ``kept`` holds the positions of the others. With ``free_constant`` the shift has an intercept
    of its own where h cannot supply one. With ``sampling`` the weights are sampling weights. Steps are found
    afresh from the rows, and then fitted as the thresholds of an ordinal model.
    """

    def __init__(
        self,
        family: Family,
        basis: Basis | StepOptions,
        rows: Partitions[Rows],
        corners: np.ndarray | None = None,
        device: torch.device | str = "cpu",
        free_constant: bool = False,
        sampling: bool = False,
    ) -> None:
        given, self.support = rows, None
        if isinstance(basis, Steps | StepOptions):
            options = basis.options if isinstance(basis, Steps) else basis
            self.support = find_support(Ends.merge(rows.collect(_ends)), replace(options, ties=None))
            basis, self.merges_ties = self.support.steps, True
            rows = rows.transform(partial(coded, basis))
        self.family, self.basis, self.sampling = family, basis, sampling
        self.census = census = take_census(rows, basis)
        self.count, self.weight, self.clustered = census.rows, census.weight, census.pilot.cluster is not None
        strata = census.pilot.strata.width
        if isinstance(basis, Steps) and census.pilot.stratum is not None:
            self.location = survey_within(rows, basis.options.strata)
        else:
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
        self.sizes = sizes = (self.blocks * basis.size + self.curved, pilot.shift.width, pilot.scale.width)
        ordered = not census.ranges and pilot.response.entry is None if self.support is None else self.support.banded
        self.plain = isinstance(basis, Thresholds) and sizes[0] == basis.size and ordered
        self.chained = banded = self.plain and basis.size > JOINT_UP_TO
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
        self.rows = given.transform(partial(_select, self.kept, False))
        self.corners = None if corners is None else corners[:, self.kept["strata"]]
        self.chunks = rows.transform(select).transform(self.chunker)
        self.objective = Objective(family, sizes, banded)
        self.free = np.concatenate(
            [np.tile(~basis.fixed, self.blocks), np.ones(sum(sizes) - self.blocks * basis.size, bool)]
        )
        self.constraints = self._constraints(corners)

    def on(self, rows: Partitions[Rows], basis: Basis | None = None) -> "Problem":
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

    def evaluate(self, point: np.ndarray) -> Evaluation:
        return self.objective.total(self.chunks, point)

    def climb(self, start: np.ndarray, objective: Objective | None = None, **options: Any) -> Maximum:
        """Maximise over all rows; a shorter ``objective`` leaves the last parts out."""
        return super().climb(start, **{"function": partial((objective or self.objective).total, self.chunks)} | options)

    def initial(self) -> np.ndarray:
        """Return a θ from which to start."""
        shares = None if self.support is None else self.support.shares
        theta = initial_baseline(self.family, self.basis, self.census, shares)
        return np.pad(theta, (0, self.sizes[0] - len(theta)))

    def null(self) -> tuple[np.ndarray, float]:
        theta = self.initial()
        if self.plain and self.support is None and self.pilot.offset is None:
            counts = self.census.outcome
            return theta, float((counts * np.log(counts / counts.sum())).sum())
        found = self._from_pilot(theta, replace(self.objective, sizes=(len(theta), 0, 0)))
        return (found.point if found.drift is None else theta), found.evaluation.value

    def solve(self) -> tuple[Maximum, float]:
        theta, null_value = self.null()
        baseline, shifts, scales = self.objective.sizes
        objective = replace(self.objective, sizes=(baseline, shifts, 0))
        start = np.append(theta, np.zeros(shifts))
        found = self._from_pilot(start, objective, null_value)
        if not self.family.link.log_concave:
            # This likelihood can have several peaks, so climb from the logit fit too. That fit also tells of
            # separation, which does not depend on the link and shows only slowly in such heavy tails.
            logit = self.climb(start, replace(objective, family=replace(self.family, link_name="logit")))
            other = self.climb(logit.point, objective)
            found = other if other.evaluation.value > found.evaluation.value + 1e-6 * self.unit else found
            found = found if logit.drift is None else replace(found, converged=True, drift=logit.drift)
        if isinstance(self.basis, Smooth) and self.census.truncated:
            found = self._highest_peak(found, objective)
            if shifts:
                null_objective = replace(objective, sizes=(baseline, 0, 0))
                null_value = self._highest_peak(self.climb(theta, null_objective), null_objective).evaluation.value
        if scales:
            found = self._with_scale(np.append(found.point if found.drift is None else start, np.zeros(scales)))
        return found, null_value

    def _highest_peak(self, found: Maximum, objective: Objective) -> Maximum:
        """Climb from other starts too, as a truncated likelihood can have several peaks."""
        start = np.pad(self.initial(), (0, objective.sizes[1]))
        untruncated = partial(objective.total, self.chunks.transform(_without_truncation))
        starts = [self.climb(start, function=untruncated, iterations=20).point]
        starts += [start + lift * np.pad(self.basis.constant, (0, len(start) - self.basis.size)) for lift in LIFTS]
        peaks = [peak for peak in (found, *(self.climb(point, objective) for point in starts)) if peak.converged]
        if not peaks:
            return found
        unseen = [self._before_first_entry(peak.point) for peak in peaks]
        peaks = [peak for peak, share in zip(peaks, unseen) if share <= min(unseen) + UNSEEN_EXCESS]
        level = max(peak.evaluation.value for peak in peaks) - 1e-4 * self.unit
        best = next(peak for peak in peaks if peak.evaluation.value > level)
        lower = [peak for peak in peaks if peak.evaluation.value <= level and peak.drift is None]
        lower = [peak for peak in lower if peak is found or peak.evaluation.value > level - RIVAL_WITHIN * self.unit]
        return replace(best, rival=max(lower, key=lambda peak: peak.evaluation.value, default=None))

    def _before_first_entry(self, point: np.ndarray) -> float:
        """Return a typical row's probability of an outcome before any row has entered."""
        entry, offset = self.pilot.response.entry, self.pilot.offset
        first = np.array([[-np.inf if entry is None else entry.min()]])
        h = self.basis.evaluate(tensor(point[None, : self.basis.size]), first)
        return float(self.family.link.log_cdf(h + (0 if offset is None else self.family.sign * offset.mean())).exp())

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
        baseline, chunker = self.objective.sizes[0], self.chunker
        coefficients = self.natural_coefficients(working[baseline:])
        theta = working[: baseline - self.curved].reshape(self.blocks, self.basis.size, *working.shape[1:]).copy()
        theta[1:] = chunker.strata.natural(theta[1:])
        origin = self.family.sign * chunker.shift.origin(coefficients)
        theta[0] -= chunker.strata.origin(theta[1:]) + np.multiply.outer(self.basis.constant, origin)
        flat = theta.reshape(baseline - self.curved, *working.shape[1:])
        return np.concatenate([flat, working[baseline - self.curved : baseline], coefficients])

    def split(self, working: np.ndarray) -> tuple[np.ndarray, float, np.ndarray, np.ndarray, float]:
        baseline, shifts, _ = self.objective.sizes
        ends = np.cumsum([baseline - self.curved, self.curved, shifts - self.constant, self.constant])
        theta, curve, beta, constant, gamma = np.split(self.natural(working), ends)
        return theta.reshape(self.blocks, -1), float(curve.sum()), beta, gamma, float(constant.sum())

    def natural_coefficients(self, working: np.ndarray) -> np.ndarray:
        shifts = self.objective.sizes[1]
        return np.concatenate(
            [self.chunker.shift.natural(working[:shifts]), self.chunker.scale.natural(working[shifts:])]
        )

    def influence(self, point: np.ndarray, inverse: np.ndarray) -> list:
        parts = self.chunks.collect(partial(_influence, self.objective, point, inverse, self.sampling))
        return [part for chunks in parts for part in chunks]

    def row_influence(self, point: np.ndarray, inverse: np.ndarray) -> np.ndarray:
        chunks = [chunk for part in self.chunks.collect(list) for chunk in part]
        return np.vstack([self.objective.scores(chunk, point, inverse) for chunk in chunks])

    def chain(self, found: Maximum, inverse: np.ndarray, robust: bool, implied: Rows | None) -> Chain | None:
        information = found.evaluation.information
        assert isinstance(information, Banded)
        if robust and self.rows.lazy and self.count * (3 + sum(self.sizes[1:])) > HELD_CELLS:
            return None  # the sandwich needs every row's scores at once
        spread = information.eliminate()[1]
        theta, coefficients = np.split(self.natural(np.vstack([-spread, np.eye(spread.shape[1])])), [len(spread)])
        try:
            chain = Chain.of_information(information.band, theta @ np.linalg.inv(coefficients))
        except np.linalg.LinAlgError:
            return None
        if not robust:
            return chain
        chunks = [chunk for part in self.chunks.collect(list) for chunk in part]
        unit, factors = unit_numbers(Rows.stack(self.rows.collect(replace)), self.sampling)
        by_row = self.row_influence(found.point, inverse)
        at, scores = map(np.hstack, zip(*(self.objective.threshold_scores(chunk, found.point) for chunk in chunks)))
        end, row = np.nonzero(scores)
        influence = Influence.of_scores(chain, unit[row], at[end, row], scores[end, row] * factors[row])
        return robust_chain(chain, influence, unit_sums(self.natural_coefficients(by_row.T).T, unit, factors))


def coded(steps: Steps, rows: Rows) -> Rows:
    """Return the rows with their response as ranges of thresholds."""
    return replace(rows, response=steps.coded(rows.response, rows.stratum_numbers))


def _ends(rows: Rows) -> Ends:
    return Ends.of(rows.response, rows.stratum_numbers, rows.frequencies)


def _without_truncation(chunks: list[Chunk]) -> list[Chunk]:
    return [replace(chunk, pieces=[piece for piece in chunk.pieces if piece.sign > 0]) for chunk in chunks]


def _influence(
    objective: Objective, point: np.ndarray, inverse: np.ndarray, sampling: bool, chunks: list[Chunk]
) -> list:
    return [
        by_unit(objective.scores(chunk, point, inverse), chunk.weights, chunk.cluster, sampling) for chunk in chunks
    ]


def _select(kept: dict[str, np.ndarray], constant: bool, rows: Rows) -> Rows:
    rows = rows.select(**kept)
    return replace(rows, shift=rows.shift.beside(Matrix.of(np.ones((len(rows), 1))))) if constant else rows


def _location(rows: Rows) -> Matrix:
    return rows.strata.beside(rows.shift)
