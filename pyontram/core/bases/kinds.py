"""The kinds of h. A new continuous kind is a file and a line here; users then ask for it by ``baseline=``."""

from pyontram.core.bases.basis import Basis
from pyontram.core.bases.continuous import ContinuousBasis
from pyontram.core.bases.marginal import Marginal
from pyontram.core.bases.recipe import Recipe
from pyontram.core.bases.smooth import Smooth
from pyontram.core.bases.steps import Steps
from pyontram.core.bases.thresholds import Thresholds

KINDS: dict[str, type[Basis]] = {
    "thresholds": Thresholds,
    "smooth": Smooth,
    "steps": Steps,
}


def baselines() -> list[str]:
    """Return the choices of ``baseline=``. Thresholds are for ordinal outcomes, which have no choice."""
    return ["auto", *(name for name in KINDS if name != Thresholds.kind)]


def continuous_basis(recipe: Recipe, marginal: Marginal, name: str) -> ContinuousBasis:
    """Return the continuous basis that the recipe names, for the response ``name``."""
    kind = KINDS[recipe.baseline]
    assert issubclass(kind, ContinuousBasis)
    return kind.of(recipe, marginal, name)
