"""A function's value and its first two derivatives at one point."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import add

import numpy as np

from pyontram.optimize.information import Banded


@dataclass(frozen=True)
class Evaluation:
    """f(x), its ``gradient`` of shape ``(p,)``, and the ``information``, which is minus its Hessian."""

    value: float
    gradient: np.ndarray
    information: np.ndarray | Banded

    def __add__(self, other: "Evaluation") -> "Evaluation":
        information = add(self.information, other.information)
        return Evaluation(self.value + other.value, self.gradient + other.gradient, information)

    @property
    def finite(self) -> bool:
        """Whether the value and all derivatives are numbers."""
        information = self.information
        blocks = vars(information).values() if isinstance(information, Banded) else [information]
        return bool(np.isfinite(self.value) and all(np.isfinite(part).all() for part in (self.gradient, *blocks)))


Function = Callable[[np.ndarray], Evaluation]
