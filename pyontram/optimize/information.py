"""The observed information, dense or with tridiagonal thresholds, and its linear solves."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.linalg import cho_solve_banded, cholesky_banded

Solve = Callable[[np.ndarray], np.ndarray]


def equilibrate(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the matrix scaled to a unit diagonal, and the scale that does it."""
    size = np.sqrt(np.abs(np.diag(matrix)))
    scale = 1 / np.where(size > 1e-150, size, 1.0)
    return matrix * scale * scale[:, None], scale


def cholesky(matrix: np.ndarray, least_pivot: float = 0.0) -> np.ndarray | None:
    """Return the lower factor, or ``None`` if the matrix is not safely positive definite."""
    # torch, not SciPy: two libraries' thread pools would spin against each other between passes.
    factor, failed = torch.linalg.cholesky_ex(torch.from_numpy(matrix))
    return None if failed or (factor.diagonal().square() <= least_pivot).any() else factor.numpy()


def damped_cholesky(matrix: np.ndarray) -> np.ndarray:
    """Factor an equilibrated matrix, changed as little as makes it positive definite."""
    factor, ridge = cholesky(matrix, 1e-14), 1e-13
    if factor is None and cholesky(matrix + 1e-8 * np.eye(len(matrix))) is None:
        # Turn negative curvature round; a ridge that large would also stall every other direction.
        values, vectors = np.linalg.eigh(matrix)
        matrix = (vectors * np.abs(values)) @ vectors.T
    while factor is None:
        if cholesky(matrix + ridge * np.eye(len(matrix))) is not None:
            factor = cholesky(matrix + 2 * ridge * np.eye(len(matrix)))
        ridge *= 10
    return factor


def solve_factored(factor: np.ndarray, right: np.ndarray) -> np.ndarray:
    columns = torch.from_numpy(right).reshape(len(right), -1 if len(right) else 1)
    return torch.cholesky_solve(columns, torch.from_numpy(factor)).numpy().reshape(right.shape)


def solve_triangular(factor: np.ndarray, right: np.ndarray, upper: bool) -> np.ndarray:
    return torch.linalg.solve_triangular(torch.from_numpy(factor), torch.from_numpy(right), upper=upper).numpy()


@dataclass(frozen=True)
class Banded:
    """[[A, border], [borderᵀ, corner]], where ``band`` holds A's diagonal and subdiagonal.

    Each row touches two neighbouring thresholds only, so time and memory are linear in the levels.
    """

    band: np.ndarray
    border: np.ndarray
    corner: np.ndarray

    def __add__(self, other: "Banded") -> "Banded":
        return Banded(self.band + other.band, self.border + other.border, self.corner + other.corner)

    def diagonal(self) -> np.ndarray:
        return np.append(self.band[0], self.corner.diagonal())

    def eliminate(self) -> tuple[Solve, np.ndarray, np.ndarray]:
        """Return a solver for A, then A⁻¹·border and the Schur complement."""
        band, ridge = self.band, 1e-12
        while True:
            try:
                factor = cholesky_banded(band, lower=True, check_finite=False)
                break
            except np.linalg.LinAlgError:
                band = np.stack([self.band[0] + ridge * (1 + np.abs(self.band[0])), self.band[1]])
                ridge *= 10

        def solve(right: np.ndarray) -> np.ndarray:
            return cho_solve_banded((factor, True), right, check_finite=False)

        spread = solve(self.border)
        return (solve, spread, self.corner - (torch.from_numpy(self.border).T @ torch.from_numpy(spread)).numpy())

    def step(self, gradient: np.ndarray, free: np.ndarray) -> np.ndarray:
        """Return Newton's step. The thresholds are always free."""
        solve, spread, schur = self.eliminate()
        size = self.band.shape[1]
        free = free[size:]
        scaled, scale = equilibrate(schur[np.ix_(free, free)])
        rest = np.zeros(len(free))
        pull = gradient[size:] - np.einsum("ij,i->j", spread, gradient[:size])
        rest[free] = scale * solve_factored(damped_cholesky(scaled), scale * pull[free])
        return np.concatenate([solve(gradient[:size]) - np.einsum("ij,j->i", spread, rest), rest])


def invert(information: np.ndarray, active: np.ndarray, merge: bool = False) -> tuple[np.ndarray, np.ndarray, bool]:
    """Return the covariance, a basis of the directions without information, and whether ties were merged.

    ``active`` constraints are ignored unless the information is indefinite without them, or ``merge`` is set.
    """
    scaled, scale = equilibrate(information)
    merge = merge and len(active) > 0
    factor = None if merge else cholesky(scaled, 1e-13)
    if factor is not None:
        inverse = torch.cholesky_inverse(torch.from_numpy(factor)).numpy()
        return inverse * scale * scale[:, None], np.zeros((len(scale), 0)), False
    values, vectors = np.linalg.eigh(scaled)
    merged = merge or bool(values[0] < -1e-9 and len(active))
    if merged:
        face = tangent(active * scale)
        values, vectors = np.linalg.eigh(face.T @ scaled @ face)
        vectors = face @ vectors
    felt = values > 1e-13 * max(values[-1], 1)
    inverse = (vectors[:, felt] / values[felt]) @ vectors[:, felt].T
    return inverse * scale * scale[:, None], vectors[:, ~felt], merged


def tangent(active: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis of the directions that keep the constraints tight."""
    _, sizes, directions = np.linalg.svd(active / np.linalg.norm(active, axis=1, keepdims=True))
    return directions[np.count_nonzero(sizes > 1e-12) :].T
