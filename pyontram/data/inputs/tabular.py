"""Columns of the frame as a network's input: scaled numbers and indicators."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.stats import yeojohnson
from torch import Tensor

from pyontram import limits
from pyontram.data.table import Table
from pyontram.errors import PyontramError
from pyontram.formula.design import Design
from pyontram.formula.evaluate import Evaluator


class Features:
    """A matrix in memory."""

    def __init__(self, values: np.ndarray) -> None:
        self.values = torch.from_numpy(np.ascontiguousarray(values, dtype=np.float32))

    def batch(self, rows: Tensor, device: torch.device) -> Any:
        return self.values[rows].to(device)


@dataclass(frozen=True)
class Scaling:
    """Standardise each column; where ``power`` is not NaN, first remove its skew and tame its tails."""

    median: np.ndarray
    spread: np.ndarray
    power: np.ndarray
    mean: np.ndarray
    deviation: np.ndarray

    @classmethod
    def learn(cls, values: np.ndarray, reshape: bool) -> "Scaling":
        sample = values[:: max(1, len(values) // 20_000)]
        lower, median, upper = np.quantile(sample, [0.16, 0.5, 0.84], axis=0)
        spread = np.where(upper > lower, (upper - lower) / 2, values.std(axis=0))
        spread = np.where(spread > 0, spread, 1.0)
        power = np.full(len(median), np.nan)
        indicator = np.array([((c == c.min()) | (c == c.max())).all() for c in values.T], dtype=bool)
        for j in np.flatnonzero(~indicator & reshape):
            power[j] = _most_normal_power(np.clip((sample[:, j] - median[j]) / spread[j], -50, 50))
        # A rare indicator would become huge if it were scaled to unit variance.
        spread = np.where(indicator, np.where(np.ptp(values, axis=0) > 0, np.ptp(values, axis=0) / 2, 1.0), spread)
        shaped = cls(median, spread, power, np.zeros(len(median)), np.ones(len(median)))(values)
        deviation = shaped.std(axis=0)
        return cls(median, spread, power, shaped.mean(axis=0), np.where(indicator | (deviation == 0), 1.0, deviation))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        values = (values - self.median) / self.spread
        for j in np.flatnonzero(~np.isnan(self.power)):
            values[:, j] = 6 * np.tanh(yeojohnson(np.clip(values[:, j], -1e9, 1e9), self.power[j]) / 6)
        return (values - self.mean) / self.deviation


@dataclass(frozen=True)
class Tabular:
    """The columns of a design, then the columns whose cells are ``vectors``, scaled."""

    design: Design
    vectors: list[str]
    scaling: Scaling

    @classmethod
    def learn(cls, design: Design, vectors: list[str], evaluator: Evaluator, table: Table, reshape: bool) -> "Tabular":
        values = _gather(design, vectors, evaluator, table)
        return cls(design, vectors, Scaling.learn(values, reshape and values.shape[1] <= 200))

    @property
    def width(self) -> int:
        return len(self.scaling.mean)

    def encode(self, evaluator: Evaluator, table: Table) -> Features:
        values = _gather(self.design, self.vectors, evaluator, table)
        if values.shape[1] != self.width:
            raise PyontramError(f"The vectors in {self.vectors} have another length than in the fit. Check them.")
        return Features(self.scaling(values))


def _most_normal_power(values: np.ndarray) -> float:
    """Return the Yeo-Johnson power of highest likelihood, among those that leave both tails unbounded."""
    powers, jacobian = np.linspace(0, 2, 9), np.mean(np.sign(values) * np.log1p(np.abs(values)))
    return max(powers, key=lambda p: (p - 1) * jacobian - np.log(yeojohnson(values, p).std() + 1e-300))


def _gather(design: Design, vectors: list[str], evaluator: Evaluator, table: Table) -> np.ndarray:
    widest = max(design.blocks, key=lambda block: block.width).term if design.blocks else ""
    limits.check_bytes(24 * len(table) * len(design.kept), f"the network input {widest}")
    parts = [design.build(evaluator, table).toarray()]
    for name in vectors:
        try:
            values = np.stack(list(table.columns[name]), dtype=float).reshape(len(table), -1)
        except (TypeError, ValueError):
            raise PyontramError(f"The cells of {name!r} must be numeric vectors of one length.") from None
        table.refuse(~np.isfinite(values).all(axis=1), f"{name} is not finite", "Correct or drop these rows.")
        parts.append(values)
    return np.hstack(parts)
