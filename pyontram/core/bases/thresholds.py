"""h for an ordinal outcome: one threshold between each two neighbouring levels."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad


@dataclass(frozen=True)
class Thresholds:
    """h(k) = θ_k for k = 0 … size − 1, with h(−1) = −∞ and h(size) = +∞."""

    size: int

    @property
    def constant(self) -> np.ndarray:
        """The change of θ that adds one to h."""
        return np.ones(self.size)

    @property
    def middle(self) -> np.ndarray:
        """Weights on θ that give a typical value of h."""
        return np.full(self.size, 1 / self.size)

    @property
    def fixed(self) -> np.ndarray:
        return np.zeros(self.size, dtype=bool)

    def increments(self) -> np.ndarray:
        """Return A such that h is monotone where Aθ ≥ 0."""
        return np.diff(np.eye(self.size), axis=0)

    def constraints(self) -> np.ndarray:
        return self.increments()

    def to_steps(self, theta: Tensor) -> Tensor:
        """Write θ as its first value and non-negative steps."""
        return torch.cat([theta[..., :1], theta.diff(dim=-1)], dim=-1)

    def from_steps(self, steps: Tensor) -> Tensor:
        return steps.cumsum(-1)

    def reported(self, theta: np.ndarray) -> np.ndarray:
        return theta

    def evaluate(self, theta: Tensor, y: np.ndarray) -> Tensor:
        """Return h(y) of shape ``(n, m)``, for θ of shape ``(n or 1, size)`` and y of ``(n or 1, m)``."""
        padded = pad(pad(theta, (1, 0), value=-np.inf), (0, 1), value=np.inf)
        index = torch.from_numpy(y.astype(np.int64) + 1)
        return padded[0][index] if len(padded) == 1 else padded.gather(1, index.expand(len(padded), -1))
