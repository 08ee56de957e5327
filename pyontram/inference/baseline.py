"""The parameters of h as users see them."""

from itertools import pairwise

import numpy as np
import pandas as pd

from pyontram.core.parameters import theta_names
from pyontram.fit.chain import moves_of
from pyontram.fit.record import Fitted
from pyontram.fit.uncertainty import standard_errors


def baseline(fitted: Fitted) -> pd.DataFrame:
    """Return the parameters with their standard errors, where those are known."""
    basis, estimate, theta = fitted.basis, fitted.estimate, fitted.layout.theta
    names = theta_names(_names(fitted), fitted.encoder.strata.names)
    errors = np.full(len(names), np.nan)
    if estimate.uncertainty.joint is not None:
        convert = np.kron(np.eye(len(estimate.theta)), basis.reported(np.eye(basis.size)))
        errors = standard_errors(convert @ estimate.uncertainty.joint[theta, theta] @ convert.T)
    elif (chain := estimate.uncertainty.chain) is not None:
        common = np.hstack([chain.shared, chain.loading @ moves_of(estimate.uncertainty.covariance)])
        errors = np.sqrt(chain.own_variance + np.square(common).sum(axis=1))
    return pd.DataFrame({"estimate": basis.reported(estimate.theta.T).T.ravel(), "se": errors}, index=names)


def _names(fitted: Fitted) -> list[str]:
    basis, encoder = fitted.basis, fitted.encoder
    if fitted.ordinal is not None:
        levels = [fitted.ordinal.levels[at] for at in fitted.ordinal.observed]
        return [f"{below}|{above}" for below, above in pairwise(levels)]
    return basis.names(
        fitted.outcome_name, None if encoder.groups is None else encoder.groups.labels(encoder.evaluator)
    )
