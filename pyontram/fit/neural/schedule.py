"""How long and in what batches the members train."""

import math
from dataclasses import dataclass
from os import PathLike

import torch

from pyontram.data.inputs.image import Images
from pyontram.errors import check_count
from pyontram.fit.neural.terms import Architecture


@dataclass(frozen=True)
class Settings:
    """The arguments of ``fit`` that concern networks."""

    seed: int | None
    device: torch.device
    ensemble: int
    epochs: int | None
    progress: bool
    inference: bool
    checkpoint: str | PathLike | None
    distributed: bool

    def __post_init__(self) -> None:
        check_count("ensemble", self.ensemble, 1, 100)
        if self.epochs is not None:
            check_count("epochs", self.epochs, 1, 1_000_000)
        if self.seed is not None:
            check_count("seed", self.seed, 0, 2**63 - 1)


@dataclass(frozen=True)
class Schedule:
    """``check_every`` epochs the held-out loss is taken; ``patience`` epochs without a gain end the run."""

    epochs: int
    batch: int
    steps: int
    check_every: int
    patience: int

    @classmethod
    def choose(cls, architecture: Architecture, rows: int, epochs: int | None) -> "Schedule":
        """Choose for members that train on ``rows`` rows each."""
        branches = [branch for term in architecture.terms for branch in term.branches]
        if any(branch.network == "tuned" for branch in branches):
            batch, default = 16, max(3, math.ceil(2_000 / rows))
        elif any(isinstance(b.source, Images) and b.network != "frozen" for b in branches):
            batch, default = (64 if rows > 1_000 else 32), max(20, min(math.ceil(12_000 / rows), 100))
            if architecture.has_wide_cnn and architecture.heads:
                # Heads slow the outcome's learning. Giving them less weight instead would bias β.
                default += 4 * min(architecture.heads, 4)
        else:
            batch = 128 if rows < 5_000 else 256 if rows < 50_000 else 1024
            brief = rows > 50_000 or any(branch.network == "words" for branch in branches)
            default = max(20, math.ceil(600 / math.ceil(rows / batch))) // (1 + brief)
        steps = math.ceil(rows / batch)
        total = epochs or default
        check_every = max(1, total // 25)
        return cls(total, math.ceil(rows / steps), steps, check_every, max(total // 4, 3 * check_every))

    def rate(self, step: int) -> float:
        """Return the share of the full learning rate: up quickly, level, then down in a line."""
        total = self.epochs * self.steps
        return min(1.0, (step + 1) / max(total / 20, 5), 1.5 * (1 - step / total) + 0.01)
