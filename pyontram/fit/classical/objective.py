"""The log-likelihood with its analytic gradient and Hessian, in float64, summed over chunks in order."""

from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pyontram.core.family import Family
from pyontram.data.partitions import Partitions
from pyontram.fit.classical.chunks import Chunk, Piece
from pyontram.fit.classical.columns import Columns
from pyontram.optimize.evaluation import Evaluation
from pyontram.optimize.information import Banded


class Local(NamedTuple):
    """Per row: ℓ, its derivatives in u at each end, and the derivatives of u in its three parts."""

    value: Tensor
    first: list[Tensor]
    second: list[list[Tensor]]
    rate: Tensor | None
    pull: Tensor | None
    """∂u/∂(shift), apart from the family's sign; ``None`` means one."""
    stretch: list[Tensor]
    """∂u/∂(zγ) at each end."""
    slope: Tensor | None


@dataclass(frozen=True)
class Objective:
    """u = r·h + sign·shift with r = exp((zγ − origin)/2), as a function of (θ, β, γ) of these ``sizes``.

    A size of zero leaves that part out. ``scale_centre`` is the z at which r = 1.
    """

    family: Family
    sizes: tuple[int, int, int]
    banded: bool = False
    scale_centre: np.ndarray | None = None

    def total(self, chunks: Partitions[list[Chunk]], parameters: np.ndarray) -> Evaluation:
        parts = chunks.collect(partial(self._partition, parameters))
        return reduce(add, (part for part in parts if part is not None))

    def _partition(self, parameters: np.ndarray, chunks: list[Chunk]) -> Evaluation | None:
        parts = (self._piece(piece, parameters) for chunk in chunks for piece in chunk.pieces)
        return reduce(add, parts) if chunks else None

    def _scale_columns(self, piece: Piece) -> Columns:
        if self.scale_centre is None:
            return piece.scale
        dense = piece.scale.dense
        return replace(piece.scale, dense=dense - dense.new_tensor(self.scale_centre)[:, None])

    def _local(self, piece: Piece, parameters: np.ndarray) -> Local:
        theta, beta, gamma = piece.pads[0].new_tensor(parameters).split(self.sizes)
        sign, rate, pull, stretch = self.family.sign, None, None, []
        shift = piece.shift.times(sign * beta) if len(beta) else theta.new_zeros(())
        if piece.offset is not None:
            shift = torch.add(shift, piece.offset, alpha=sign)
        u = [end.times(theta) for end in piece.ends]
        if len(gamma):
            rate = torch.exp(self._scale_columns(piece).times(gamma) / 2)
            pull = rate if self.family.scale_shift else None
            u = [rate * (h if pull is None else h + shift) for h in u]
            stretch = [part / 2 for part in u]
        if pull is None:
            u = [part.add_(shift) for part in u]
        if piece.slope is None:
            found = self.family.link.interval(*(part.add_(pad) for part, pad in zip(u, piece.pads)))
            second = [[found.lower_lower, found.lower_upper], [found.lower_upper, found.upper_upper]]
            return Local(found.value, [found.lower, found.upper], second, rate, pull, stretch, None)
        value, first, bend = self.family.link.density(u[0])
        slope = piece.slope.times(theta)
        return Local(value + torch.log(_times(slope, rate)), [first], [[bend]], rate, pull, stretch, slope)

    def _piece(self, piece: Piece, parameters: np.ndarray) -> Evaluation:
        local, weights, sign = self._local(piece, parameters), piece.weights, self.family.sign
        rate, pull, ends = local.rate, local.pull, piece.ends
        first = [_times(part, weights) for part in local.first]
        second = [[_times(part, weights) for part in row] for row in local.second]
        by_end = [reduce(add, row) for row in second]
        (_, shifts, scales), total = self.sizes, sum(self.sizes)

        gradient = [reduce(add, (end.total(_times(part, rate)) for end, part in zip(ends, first)))]
        baseline = self._baseline(piece, second, None if rate is None else rate.square())
        if piece.slope is not None and local.slope is not None:
            inverse = local.slope.reciprocal()
            gradient[0] += piece.slope.total(_times(inverse, weights))
            baseline -= piece.slope.cross(_times(inverse.square(), weights), piece.slope)
        border = baseline.new_zeros(self.sizes[0], total - self.sizes[0])
        corner = baseline.new_zeros(shifts + scales, shifts + scales)
        if shifts:
            x = piece.shift
            gradient.append(sign * x.total(_times(reduce(add, first), pull)))
            for end, part in zip(ends, by_end):
                border[:, :shifts].add_(end.cross(_times(part, rate, pull), x), alpha=sign)
            corner[:shifts, :shifts] = x.cross(_times(reduce(add, by_end), pull, pull), x)
        if scales:
            z = self._scale_columns(piece)
            linear = [reduce(add, map(torch.mul, row, local.stretch)) for row in second]
            curved = [part + slope / 2 for part, slope in zip(linear, first)]
            score = reduce(add, map(torch.mul, first, local.stretch))
            gradient.append(
                z.total(score if piece.slope is None else score + (0.5 if weights is None else weights / 2))
            )
            for end, part in zip(ends, curved):
                border[:, shifts:] += end.cross(_times(part, rate), z)
            corner[shifts:, shifts:] = z.cross(reduce(add, map(torch.mul, curved, local.stretch)), z)
            if shifts:
                mixed = reduce(add, linear) if pull is None else reduce(add, curved) * pull
                corner[:shifts, shifts:] = sign * piece.shift.cross(mixed, z)
                corner[shifts:, :shifts] = corner[:shifts, shifts:].T
        band, edge, rest = (-piece.sign * part.cpu().numpy() for part in (baseline, border, corner))
        information = (
            Banded(band, edge, rest) if self.banded else np.vstack([np.hstack([band, edge]), np.hstack([edge.T, rest])])
        )
        value = piece.sign * float(_times(local.value, weights).sum()) + piece.constant
        return Evaluation(value, piece.sign * torch.cat(gradient).cpu().numpy(), information)

    def _baseline(self, piece: Piece, second: list[list[Tensor]], rate: Tensor | None) -> Tensor:
        """Return the Hessian's block for θ; if banded, its diagonal and subdiagonal."""
        own = [_times(second[e][e], rate) for e in range(len(second))]
        if len(own) == 1:
            return piece.ends[0].cross(own[0], piece.ends[0])
        (lower, upper), joint = piece.ends, _times(second[0][1], rate)
        if self.banded:
            return torch.stack([lower.total(own[0]) + upper.total(own[1]), lower.total(joint)])
        mixed = lower.cross(joint, upper)
        return lower.cross(own[0], lower) + upper.cross(own[1], upper) + mixed + mixed.T

    def scores(self, chunk: Chunk, parameters: np.ndarray, combinations: np.ndarray) -> np.ndarray:
        """Return ``combinations @ score`` for each unweighted row, with shape ``(rows, combinations)``."""
        result = np.zeros((chunk.rows, len(combinations)))
        for piece in chunk.pieces:
            local = self._local(piece, parameters)
            theta, beta, gamma = local.value.new_tensor(combinations).split(self.sizes, dim=1)
            part = reduce(add, (end.times(theta) * _times(g, local.rate) for end, g in zip(piece.ends, local.first)))
            part += piece.shift.times(self.family.sign * beta) * _times(reduce(add, local.first), local.pull)
            if piece.slope is not None and local.slope is not None:
                part += piece.slope.times(theta) / local.slope
            if local.stretch:
                score = reduce(add, map(torch.mul, local.first, local.stretch))
                part += piece.scale.times(gamma) * (score + 0.5 * (piece.slope is not None))
            result[piece.rows] += piece.sign * part.T.cpu().numpy()
        return result

    def threshold_scores(self, chunk: Chunk, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the thresholds that each row touches and its unweighted scores for them, each ``(ends, rows)``."""
        touched, scores = [], []
        for piece in chunk.pieces:
            local = self._local(piece, parameters)
            touched += [end.slots[0][0] for end in piece.ends]
            scores += [piece.sign * _times(first, local.rate) for first in local.first]
        return torch.stack(touched).cpu().numpy(), torch.stack(scores).cpu().numpy()


def _times(values: Tensor, *factors: Tensor | None) -> Tensor:
    return reduce(torch.mul, (factor for factor in factors if factor is not None), values)
