"""Rows as blocks of tensors that the objective reads again and again."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pyontram.core.bases.smooth import Smooth
from pyontram.core.bases.thresholds import Thresholds
from pyontram.core.distribution import Basis, narrow
from pyontram.core.rows import Rows
from pyontram.fit.classical.columns import Columns
from pyontram.fit.classical.coordinates import Coordinates

CHUNK_ROWS = 65_536
CHUNK_CELLS = 4_000_000


def row_blocks(rows: int, dense: int, parameters: int) -> list[slice]:
    """Cut rows into blocks that fit the cache, yet outweigh the cost of a Hessian per block."""
    size = max(min(max(CHUNK_ROWS, parameters**2 // 16), CHUNK_CELLS // max(dense, 1)), 2_048)
    count = -(-rows // size)
    return [slice(rows * k // count, rows * (k + 1) // count) for k in range(count)]


@dataclass(frozen=True)
class Piece:
    """Rows that contribute alike: a density (one end and a ``slope``) or an interval (two ends).

    ``pads`` are 0 or ±∞ and are added to u at each end. ``sign`` is −1 for a truncation term.
    """

    rows: slice | np.ndarray
    ends: tuple[Columns, ...]
    pads: tuple[Tensor, ...]
    slope: Columns | None
    shift: Columns
    scale: Columns
    offset: Tensor | None
    weights: Tensor | None
    sign: int = 1
    constant: float = 0.0


@dataclass(frozen=True)
class Chunk:
    pieces: list[Piece]
    rows: int
    weights: np.ndarray | None
    cluster: np.ndarray | None


@dataclass(frozen=True)
class Chunker:
    basis: Basis
    strata: Coordinates
    shift: Coordinates
    scale: Coordinates
    parameters: int
    device: torch.device | str = "cpu"

    def __call__(self, rows: Rows) -> list[Chunk]:
        dense = len(self.shift.dense) + len(self.scale.dense)
        if isinstance(self.basis, Smooth):
            dense += self.basis.size * (1 + self.strata.width)
        parts = (rows.take(block) for block in row_blocks(len(rows), dense, self.parameters))
        return [Chunk(self._pieces(part), len(part), part.weights, part.cluster) for part in parts]

    def _pieces(self, rows: Rows) -> list[Piece]:
        response = rows.response
        if isinstance(self.basis, Thresholds):
            pieces = [self._piece(rows, slice(None), (response.lower, response.upper))]
            if response.entry is not None and response.exit is not None:
                pieces.append(self._piece(rows, slice(None), (response.entry, response.exit), sign=-1))
            return pieces
        close, log_width = narrow(self.basis, response.lower, response.upper)
        constant = float((rows.frequencies * log_width)[close].sum())
        kinds: list[tuple[np.ndarray, tuple[np.ndarray, ...], dict[str, Any]]] = [
            (close, (response.point,), {"constant": constant}),
            (~close, (response.lower, response.upper), {}),
        ]
        if response.entry is not None and response.exit is not None:
            truncated = np.isfinite(response.entry) | np.isfinite(response.exit)
            kinds.append((truncated, (response.entry, response.exit), {"sign": -1}))
        return [
            self._piece(rows, slice(None) if mask.all() else np.flatnonzero(mask), ends, **extra)
            for mask, ends, extra in kinds
            if mask.any()
        ]

    def _piece(self, rows: Rows, which: slice | np.ndarray, ends: tuple[np.ndarray, ...], **extra: Any) -> Piece:
        rows = rows.take(which)
        strata = self.strata.columns(rows.strata, self.device).dense
        built = [self._end(end[which], strata, rows.curves, len(ends) == 1) for end in ends]
        return Piece(
            which,
            tuple(end for end, _, _ in built),
            tuple(pad for _, pad, _ in built),
            built[0][2],
            self.shift.columns(rows.shift, self.device),
            self.scale.columns(rows.scale, self.device),
            None if rows.offset is None else self._tensor(rows.offset.copy()),
            None if rows.weights is None else self._tensor(rows.weights.copy()),
            **extra,
        )

    def _end(
        self, y: np.ndarray, strata: Tensor, curves: np.ndarray | None, exact: bool
    ) -> tuple[Columns, Tensor, Columns | None]:
        size = self.basis.size
        if isinstance(self.basis, Thresholds):
            pads = np.concatenate([np.zeros(size), [np.inf, -np.inf]])
            index = np.clip(y, 0, size - 1).astype(np.int64)
            curve = np.empty((0, len(y))) if curves is None else curves[np.arange(len(y)), index][None]
            at = self._tensor(index)
            slots = ((at, None), *((at + size * block, value) for block, value in enumerate(strata, 1)))
            return Columns(self._tensor(curve), slots, size * len(slots)), self._tensor(pads.take(y)), None

        def expand(functions: np.ndarray) -> Columns:
            blocks = [self._tensor(functions)]
            blocks += [blocks[0] * value for value in strata]
            if curves is not None:
                blocks.append(self._tensor((curves.T * functions).sum(axis=0, keepdims=True)))
            return Columns(torch.cat(blocks) if len(blocks) > 1 else blocks[0])

        t, stretch = self.basis.locate(y)
        values, slopes = self.basis.design(t)
        pad = self._tensor(np.where(np.isfinite(t), 0.0, t))
        return expand(values), pad, expand(slopes * stretch) if exact else None

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.device)
