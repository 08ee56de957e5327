"""The mark that a failed fit carries into every table and figure."""

import pandas as pd

from pyontram.errors import listing
from pyontram.fit.record import Fitted

NOT_CONVERGED = "not converged"


def failure(fitted: Fitted) -> str | None:
    """Say in a few words why the fit is not a finite maximum, if it is not."""
    estimate = fitted.estimate
    if not estimate.converged:
        return NOT_CONVERGED
    separated = [name for name, flag in zip(fitted.encoder.names, estimate.separated) if flag]
    return f"separation in {listing(separated, 3)}" if separated else None


def marked(table: pd.DataFrame, fitted: Fitted) -> pd.DataFrame:
    """Add a column ``warning`` to a table from a fit that did not converge. Separation shows in its own rows."""
    return table if fitted.estimate.converged else table.assign(warning=NOT_CONVERGED)
