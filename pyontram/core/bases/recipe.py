"""The options of a continuous basis, checked, and the basis that they give for a sample."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyontram import limits
from pyontram.core.bases.marginal import Marginal
from pyontram.core.bases.smooth import Smooth
from pyontram.errors import PyontramError, check_choice, check_count


@dataclass(frozen=True)
class Recipe:
    """``baseline`` and ``ties`` are as the presets take them; the rest describes the smooth h."""

    order: int = 1
    support: tuple[float, float] | None = None
    prob: tuple[float, float] | None = None
    log_first: bool | None = None
    extrapolate: bool = False
    linear: bool = False
    fixed_slope: float | None = None
    baseline: str = "smooth"
    ties: str | None = None

    @classmethod
    def of(cls, baseline: str, ties: str | None, **smooth: Any) -> "Recipe":
        """Check the options. One that belongs to a single kind of h asks for that kind."""
        check_choice("baseline", baseline, ("auto", "smooth", "steps"))
        given = [name for name, value in smooth.items() if value is not None]
        if ties is not None:
            check_choice("ties", ties, ("efron", "breslow"))
            if given or baseline == "smooth":
                other = f"{given[0]}=" if given else 'baseline="smooth"'
                raise PyontramError(f"ties= belongs to the step h, and {other} to the smooth one. Leave one out.")
        if given and baseline == "steps":
            raise PyontramError(f'{given[0]}= shapes the smooth h, which baseline="steps" does not use. Leave one out.')
        baseline = "smooth" if given else "steps" if ties else baseline
        return replace(cls.bernstein(**{name: smooth[name] for name in given}), baseline=baseline, ties=ties)

    @classmethod
    def bernstein(
        cls, order: int = 6, support: Any = None, prob: Any = None, log_first: Any = None, extrapolate: bool = False
    ) -> "Recipe":
        check_count("order", order, 1, limits.BERNSTEIN_ORDER)
        support, prob = _increasing_pair("support", support), _increasing_pair("prob", prob)
        if prob is not None and not (prob[0] >= 0 and prob[1] <= 1):
            raise PyontramError(f"prob must hold two probabilities, as (0.1, 0.9); got {prob}.")
        log_first = None if log_first is None else bool(log_first)
        return cls(int(order), support, prob, log_first, bool(extrapolate))

    def build(self, marginal: Marginal, name: str) -> Smooth:
        """Return the basis for the response ``name``."""
        default = self.order > 1 and self.support is None and self.prob is None and self.log_first is None
        if len(marginal.times) < 2 and self.fixed_slope is None and (default or not marginal.survival):
            raise PyontramError(
                f"{name} has only one distinct uncensored value, so its distribution cannot be estimated. "
                "Check the column, or use more rows."
            )
        if default:
            inner = marginal.inner_map()
            ends = float(inner.coefficients[0]), float(inner.coefficients[-1])
            return Smooth(self.order, *ends, inner=inner, extrapolate=self.extrapolate)
        lower, upper = self.support or marginal.support(self.prob or (0.1, 0.9))
        if self.linear and lower == upper:
            # Here the support only conditions the arithmetic, so any will do.
            upper = lower + (np.ptp(marginal.range) or abs(lower) or 1.0)
        if lower == upper:
            raise PyontramError(
                f"{name} gives a support with both ends at {lower:g}, as heavy ties or late entries can. Give "
                "support=(a, b) or a wider prob=, or treat tied values as levels with Polr."
            )
        if self.log_first and lower <= 0:
            raise PyontramError(f"Under a logarithm the support must be positive; it starts at {lower:g}.")
        lower, upper = np.log([lower, upper]) if self.log_first else (lower, upper)
        return Smooth(
            self.order,
            float(lower),
            float(upper),
            bool(self.log_first),
            extrapolate=self.extrapolate,
            linear=self.linear,
            fixed_slope=self.fixed_slope,
        )


def _increasing_pair(option: str, value: Any) -> tuple[float, float] | None:
    if value is None:
        return None
    problem = PyontramError(f"{option} must be two finite numbers, the lower first; got {value!r}.")
    try:
        lower, upper = (float(end) for end in value)
    except (TypeError, ValueError):
        raise problem from None
    if not -np.inf < lower < upper < np.inf:
        raise problem
    return lower, upper
