"""Blocks of design columns in torch, and the weighted products that make a gradient and a Hessian."""

from dataclasses import dataclass

import torch
from torch import Tensor

_DENSIFY_UP_TO = 24
"""Width up to which scattering sparse columns and multiplying beats a sum by index."""


@dataclass(frozen=True)
class Columns:
    """``sparse`` columns, given by slots of (position, value) per row, then ``dense`` ones ``(k, n)``.

    A slot's value of ``None`` means one.
    """

    dense: Tensor
    slots: tuple[tuple[Tensor, Tensor | None], ...] = ()
    sparse: int = 0

    @property
    def width(self) -> int:
        """The number of columns."""
        return self.sparse + len(self.dense)

    def times(self, coefficients: Tensor) -> Tensor:
        """Return ``coefficients @ columns``; ``(..., width)`` gives ``(..., n)``."""
        parts = [_scaled(coefficients.index_select(-1, at), value) for at, value in self.slots]
        if len(self.dense) or not parts:
            parts.append(coefficients[..., self.sparse :] @ self.dense)
        return sum(parts[1:], parts[0])

    def total(self, weights: Tensor) -> Tensor:
        """Return each column's weighted sum."""
        if not self.slots:
            return self.dense @ weights
        sums = weights.new_zeros(self.sparse)
        for at, value in self.slots:
            sums.scatter_add_(0, at, _scaled(weights, value))
        return torch.cat([sums, self.dense @ weights]) if len(self.dense) else sums

    def cross(self, weights: Tensor, other: "Columns") -> Tensor:
        """Return Aᵀ diag(weights) B, with A these columns and B the other's."""
        if not self.slots and not other.slots:
            return _dense_cross(self.dense, weights, other.dense)
        result = weights.new_zeros(self.width, other.width)
        if len(self.dense) and len(other.dense):
            result[self.sparse :, other.sparse :] = _dense_cross(self.dense, weights, other.dense)
        if self.slots and len(other.dense):
            result[: self.sparse, other.sparse :] = self._sparse_cross(weights, other.dense)
        if other.slots and len(self.dense):
            result[self.sparse :, : other.sparse] = other._sparse_cross(weights, self.dense).T
        for row, row_value in self.slots:
            for column, column_value in other.slots:
                flat = torch.add(column, row, alpha=other.width)
                result.view(-1).scatter_add_(0, flat, _scaled(_scaled(weights, row_value), column_value))
        return result

    def _sparse_cross(self, weights: Tensor, dense: Tensor) -> Tensor:
        if self.sparse <= _DENSIFY_UP_TO:
            spread = weights.new_zeros(self.sparse, len(weights))
            for at, value in self.slots:
                spread.scatter_add_(0, at[None], _scaled(weights, value)[None])
            return spread @ dense.T
        result = weights.new_zeros(len(dense), self.sparse)
        for at, value in self.slots:
            result.scatter_add_(1, at.expand_as(dense), dense * _scaled(weights, value))
        return result.T


def _scaled(values: Tensor, factor: Tensor | None) -> Tensor:
    return values if factor is None else values * factor


def _dense_cross(left: Tensor, weights: Tensor, right: Tensor) -> Tensor:
    return (left * weights) @ right.T if len(left) <= len(right) else left @ (right * weights).T
