"""h for a continuous outcome: a Bernstein polynomial of g(y), continued by its tangents.

The linear and log-linear transformations are the case of order 1.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize.elementwise import find_root
from torch import Tensor

from pyontram.core.bases.inner import InnerMap


@dataclass(frozen=True)
class Reach:
    """What the data say of the outcome's range.

    None lies below ``start``, which is 0 for a time. ``last`` is the largest value observed, and ``censored`` says that
    some rows are known only to lie above theirs.
    """

    start: float
    last: float
    censored: bool


@dataclass(frozen=True)
class Smooth:
    """h(y) = B(t), where t runs from 0 to 1 as g(y) runs from ``lower`` to ``upper``.

    The parameters are the first Bernstein coefficient and the increments from each to the next.
    ``reported`` turns them into the coefficients themselves or, if ``linear``, an intercept and a slope.
    """

    order: int
    lower: float
    upper: float
    log: bool = False
    inner: InnerMap | None = None
    extrapolate: bool = False
    linear: bool = False
    fixed_slope: float | None = None
    reach: Reach | None = None

    @property
    def start(self) -> float:
        """The least possible outcome."""
        return -np.inf if self.reach is None else self.reach.start

    @property
    def follow_up(self) -> float:
        """The value past which the data say nothing of h. A linear h extrapolates by design."""
        return self.reach.last if self.reach is not None and self.reach.censored and not self.linear else np.inf

    @property
    def size(self) -> int:
        return self.order + 1

    @property
    def constant(self) -> np.ndarray:
        """The change of the parameters that adds one to h."""
        return np.eye(self.size)[0]

    @property
    def middle(self) -> np.ndarray:
        """Weights on the parameters that give a typical value of h."""
        return self.design(np.array([0.5]))[0][:, 0]

    @property
    def fixed(self) -> np.ndarray:
        return (np.arange(self.size) > 0) & (self.fixed_slope is not None)

    def increments(self) -> np.ndarray:
        """Return A such that h is monotone where Aθ ≥ 0."""
        return np.eye(self.size)[1:]

    def constraints(self) -> np.ndarray:
        """Return the increments and, to extrapolate, h″ = 0 at both ends as pairs of inequalities."""
        steps = self.increments()
        if not self.extrapolate or self.order < 2:
            return steps
        bends = np.unique(np.diff(steps, axis=0)[[0, -1]], axis=0)
        return np.vstack([steps, bends, -bends])

    def to_steps(self, theta: Tensor) -> Tensor:
        return theta

    def from_steps(self, steps: Tensor) -> Tensor:
        return steps

    def reported(self, theta: np.ndarray) -> np.ndarray:
        """Convert parameters, along the first axis, to those that users see."""
        if not self.linear:
            return np.cumsum(theta, axis=0)
        slope = theta[1] / (self.upper - self.lower)
        return np.stack([theta[0] - slope * self.lower, slope])

    def locate(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return t and dt/dy. Under a logarithm, y ≤ 0 lies at t = −∞."""
        finite = np.isfinite(y) & (y > 0) if self.log else np.isfinite(y)
        safe = np.where(finite, y, 1.0)
        if self.inner is not None:
            value, slope = self.inner(safe)
        else:
            value, slope = (np.log(safe), 1 / safe) if self.log else (safe, np.ones_like(safe))
        width = self.upper - self.lower
        return np.where(finite, (value - self.lower) / width, np.where(y > 0, np.inf, -np.inf)), slope / width

    def design(self, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the basis functions at t and their derivatives in t, each ``(size, *t.shape)``.

        The function of increment j is P(Binomial(order, t) ≥ j). An infinite t counts as 0.
        """
        t = np.where(np.isfinite(t), t, 0.0)
        inside = np.clip(t, 0, 1)
        values, slopes = np.ones((self.size, *t.shape)), np.zeros((self.size, *t.shape))
        power = np.ones_like(inside)
        for j in range(self.order):
            slopes[j + 1] = math.comb(self.order - 1, j) * 1.0 * power
            power *= inside
        power, rest, above = np.ones_like(inside), 1 - inside, np.zeros_like(inside)
        for j in range(self.order, 0, -1):
            slopes[j] *= power
            values[j] = above + inside * slopes[j]
            above += slopes[j]
            power *= rest
        slopes *= self.order
        values[1] += self.order * np.minimum(t, 0)
        values[-1] += self.order * np.maximum(t - 1, 0)
        return values, slopes

    def evaluate(self, theta: Tensor, y: np.ndarray) -> Tensor:
        """Return h(y) of shape ``(n, m)``, for θ of shape ``(n or 1, size)`` and y of ``(n or 1, m)``."""
        t = self.locate(y)[0]
        return _combine(theta, self.design(t)[0]) + torch.from_numpy(np.where(np.isfinite(t), 0.0, t))

    def derivative(self, theta: Tensor, y: np.ndarray) -> Tensor:
        """Return h′(y), shaped as in ``evaluate``."""
        t, stretch = self.locate(y)
        return _combine(theta, self.design(t)[1]) * torch.from_numpy(stretch)

    def invert(self, theta: np.ndarray, target: np.ndarray) -> np.ndarray:
        """Solve h(y) = target, of shape ``(n, m)``. Past a flat end of h the answer is infinite."""
        theta = np.broadcast_to(theta, (len(target), self.size))
        rows = np.broadcast_to(np.arange(len(target))[:, None], target.shape)

        def outer(t: np.ndarray, rows: np.ndarray) -> np.ndarray:
            return np.einsum("ij,ji->i", theta[rows.astype(int)], self.design(t)[0])

        ends = theta[:, :1], theta.sum(axis=1, keepdims=True)
        slopes = self.order * theta[:, 1:2], self.order * theta[:, -1:]
        t = _invert_continued(outer, target, ends, slopes, rows, straight=self.order == 1)
        return self.unlocate(t)

    def unlocate(self, t: np.ndarray) -> np.ndarray:
        """Return the y that lies at t."""
        value = self.lower + t * (self.upper - self.lower)
        if (inner := self.inner) is None:
            with np.errstate(over="ignore"):
                return np.exp(value) if self.log else value
        width = inner.upper - inner.lower
        ends, slopes = inner(np.array([inner.lower, inner.upper]))
        share = _invert_continued(
            lambda s, _: inner(inner.lower + s * width)[0], value, tuple(ends), tuple(slopes * width), t
        )
        return inner.lower + share * width


def _combine(theta: Tensor, functions: np.ndarray) -> Tensor:
    return torch.einsum("nk,knm->nm", theta, torch.from_numpy(functions))


def _invert_continued(
    function: Callable[[np.ndarray, np.ndarray], np.ndarray],
    target: np.ndarray,
    ends: tuple[np.ndarray, ...],
    slopes: tuple[np.ndarray, ...],
    argument: np.ndarray,
    straight: bool = False,
) -> np.ndarray:
    """Invert a function that increases on [0, 1] and is a straight line on either side."""
    with np.errstate(divide="ignore", invalid="ignore"):
        left, right = ((target - end) / np.abs(slope) for end, slope in zip(ends, slopes))
    if straight:
        return left
    t = np.where(target < ends[0], left, np.where(target > ends[1], 1 + right, 0.0))
    inside = (target > ends[0]) & (target <= ends[1])
    if inside.any():
        found = find_root(
            lambda s, extra, goal: function(s.ravel(), extra.ravel()).reshape(s.shape) - goal,
            (-1e-9, 1 + 1e-9),
            args=(argument[inside], target[inside]),
            tolerances={"xatol": 1e-16},
        )
        # The bracket fails only by rounding at a flat end, which is then the answer.
        t[inside] = np.where(found.success, found.x, found.f_bracket[0] < 0)
    return t
