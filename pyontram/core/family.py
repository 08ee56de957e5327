"""What a preset fixes: the link, the sign of the shift and the meaning of a coefficient."""

from dataclasses import dataclass
from typing import NamedTuple

from pyontram.core.links import LINKS, Link


class Effect(NamedTuple):
    """``exp(power · β)`` is the ratio called ``name``; without a name, β is read as it stands."""

    name: str | None
    power: int
    meaning: str

    @property
    def column(self) -> str:
        return str(self.name).replace(" ", "_").replace("-", "_")


@dataclass(frozen=True)
class Family:
    """P(Y ≤ y) = F(r·h(y) + sign·shift), or F(r·(h(y) + sign·shift)) under ``scale_shift``."""

    name: str
    title: str
    link_name: str
    sign: int
    scale_shift: bool = False

    @property
    def link(self) -> Link:
        return LINKS[self.link_name]

    @property
    def classifier(self) -> bool:
        """Whether this is a classifier for comparison, with one network and no coefficients."""
        return self.name in ("MCC", "QWK")

    @property
    def odds_of(self) -> str:
        return "Y > y" if self.sign < 0 else "Y <= y"

    def effect(self, y: str, ordinal: bool) -> Effect:
        """Say what a coefficient means for the outcome called ``y``."""
        side = "higher" if self.sign < 0 else "lower"
        if self.link_name == "logit":
            event = f"{y} > y" if self.sign < 0 else f"{y} <= y"
            return Effect(
                "odds ratio",
                1,
                f"The odds ratio exp(coef) multiplies the odds of {event}, at every y, per unit of the "
                f"predictor: above 1 means {side} {y}.",
            )
        if self.link_name == "cloglog":
            formula = "exp(coef)" if self.sign > 0 else "exp(-coef)"
            action = f"is the power to which P({y} > y) is raised" if ordinal else "multiplies the hazard"
            return Effect(
                "hazard ratio",
                self.sign,
                f"The hazard ratio {formula} {action}, at every y, per unit of the predictor: above 1 "
                f"means lower {y}{'' if ordinal else ' (earlier events)'}.",
            )
        if self.link_name == "loglog":
            return Effect(
                "reverse-time hazard ratio",
                1,
                f"The reverse-time hazard ratio exp(coef) is the power to which P({y} <= y) is raised, per "
                f"unit of the predictor: above 1 means {side} {y}.",
            )
        target = "mean, in standard deviations," if self.link_name == "probit" else "median"
        return Effect(None, 1, f"coef shifts the latent {target} per unit of the predictor: above 0 means {side} {y}.")
