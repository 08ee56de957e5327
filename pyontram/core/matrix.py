"""A design matrix held column by column, without copying the frame's own arrays."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Matrix:
    """``dense`` maps a column's position to its values.

    Each of the ``slots`` is a pair (position, value) of arrays, giving one entry per row: that is how a
    factor with many levels takes the room of two columns.
    """

    rows: int
    width: int = 0
    dense: dict[int, np.ndarray] = field(default_factory=dict)
    slots: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)

    @classmethod
    def of(cls, array: np.ndarray) -> "Matrix":
        """Take the columns of an array ``(rows, width)``."""
        return cls(len(array), array.shape[1], dict(enumerate(array.T)))

    def take(self, rows: Any) -> "Matrix":
        """Return some of the rows."""
        count = len(range(self.rows)[rows]) if isinstance(rows, slice) else len(rows)
        dense = {position: values[rows] for position, values in self.dense.items()}
        return Matrix(count, self.width, dense, [(at[rows], values[rows]) for at, values in self.slots])

    def select(self, keep: Any) -> "Matrix":
        """Keep the columns at the given increasing positions."""
        if len(keep) == self.width:
            return self
        moved = np.full(self.width, -1)
        moved[keep] = np.arange(len(keep))
        dense = {int(moved[at]): values for at, values in self.dense.items() if moved[at] >= 0}
        slots = [(np.maximum(moved[at], 0), values * (moved[at] >= 0)) for at, values in self.slots]
        return Matrix(self.rows, len(keep), dense, slots if len(dense) < len(keep) else [])

    def beside(self, other: "Matrix") -> "Matrix":
        """Return these columns followed by the other's."""
        dense = self.dense | {at + self.width: values for at, values in other.dense.items()}
        slots = self.slots + [(at + self.width, values) for at, values in other.slots]
        return Matrix(self.rows, self.width + other.width, dense, slots)

    def times(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the product with a vector ``(width,)``, of shape ``(rows,)``."""
        total = np.zeros(self.rows)
        for position, values in self.dense.items():
            total += coefficients[position] * values
        for positions, values in self.slots:
            total += coefficients[positions] * values
        return total

    def toarray(self) -> np.ndarray:
        """Return the dense array ``(rows, width)``."""
        array = np.zeros((self.rows, self.width), order="F")
        for position, values in self.dense.items():
            array[:, position] = values
        for positions, values in self.slots:
            array[np.arange(self.rows), positions] += values
        return array
