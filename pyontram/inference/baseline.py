"""The parameters of h as users see them."""

from itertools import pairwise

import numpy as np
import pandas as pd

from pyontram.core.bases.smooth import Smooth
from pyontram.core.bases.steps import Steps
from pyontram.fit.chain import moves_of
from pyontram.fit.record import Fitted
from pyontram.fit.uncertainty import standard_errors


def baseline(fitted: Fitted) -> pd.DataFrame:
    """Return the parameters with their standard errors, where those are known."""
    basis, estimate, names = fitted.basis, fitted.estimate, _names(fitted)
    names += [f"{name}:{stratum}" for stratum in fitted.encoder.strata.names for name in names]
    errors = np.full(len(names), np.nan)
    if estimate.uncertainty.joint is not None:
        convert = np.kron(np.eye(len(estimate.theta)), basis.reported(np.eye(basis.size)))
        errors = standard_errors(convert @ estimate.uncertainty.joint[: len(names), : len(names)] @ convert.T)
    elif (chain := estimate.uncertainty.chain) is not None:
        common = np.hstack([chain.shared, chain.loading @ moves_of(estimate.uncertainty.covariance)])
        errors = np.sqrt(chain.own_variance + np.square(common).sum(axis=1))
    return pd.DataFrame({"estimate": basis.reported(estimate.theta.T).T.ravel(), "se": errors}, index=names)


def _names(fitted: Fitted) -> list[str]:
    basis, encoder = fitted.basis, fitted.encoder
    if fitted.ordinal is not None:
        levels = [fitted.ordinal.levels[at] for at in fitted.ordinal.observed]
        return [f"{below}|{above}" for below, above in pairwise(levels)]
    if isinstance(basis, Steps):
        strata = [""] if encoder.groups is None else [f" | {name}" for name in encoder.groups.labels(encoder.evaluator)]
        steps = zip(basis.values[basis.has_threshold].tolist(), basis.stratum[basis.has_threshold])
        return [f"h({value:.10g}{strata[stratum]})" for value, stratum in steps]
    if isinstance(basis, Smooth) and basis.linear:
        return ["Intercept", f"log({fitted.outcome_name})" if basis.log else fitted.outcome_name]
    return [f"theta{j}" for j in range(basis.size)]
