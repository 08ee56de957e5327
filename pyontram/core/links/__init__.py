"""The latent distributions F, by the names that users give as ``link=``. A new one is a file and a line here."""

from pyontram.core.links.cauchy import Cauchy
from pyontram.core.links.link import Link
from pyontram.core.links.logistic import Logistic
from pyontram.core.links.maximum_extreme import MaximumExtreme
from pyontram.core.links.minimum_extreme import MinimumExtreme
from pyontram.core.links.normal import Normal

LINKS: dict[str, Link] = {
    "logit": Logistic(),
    "probit": Normal(),
    "cloglog": MinimumExtreme(),
    "loglog": MaximumExtreme(),
    "cauchit": Cauchy(),
}
