"""The probabilistic index, overlap and ROC curve of a row against a reference row."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from pyontram.distribution import tensor
from pyontram.errors import PyontramError
from pyontram.fitted import Fitted
from pyontram.formula.table import as_frame
from pyontram.inference.wald import combine, normal_table
from pyontram.prediction import NewRows


def shifts(fitted: Fitted, data: Any, reference: Any, alpha: float) -> pd.DataFrame:
    """Return δ with its interval: for each coefficient or, given ``data``, for each row against ``reference``."""
    if fitted.encoder.scale.kept or fitted.family.link_name == "cauchit" or fitted.family.baseline:
        raise PyontramError("This measure needs a model without scale terms, and a link other than cauchit.")
    index, known = fitted.encoder.names, np.zeros(1)
    if data is None:
        weights = np.eye(len(index))
    else:
        fitted.require_classical(
            "A comparison of whole rows", "Call it without data, for one unit of each linear term."
        )
        rows = NewRows.of(fitted, data)
        index, weights = rows.index, rows.expand(rows.shift.toarray()).to_numpy()
        known = known if rows.offset is None else rows.expand(rows.offset).to_numpy()
        if reference is not None:
            base = NewRows.of(
                fitted, as_frame(pd.DataFrame([reference]) if isinstance(reference, Mapping) else reference)
            )
            if len(base.table) != 1 or (rows.strata.toarray() != base.strata.toarray()).any():
                raise PyontramError("reference must be one complete row, in the same stratum as the others.")
            weights, known = (weights - base.shift.toarray(), known - (0 if base.offset is None else base.offset))
    values, errors = combine(fitted, weights)
    table = normal_table(-fitted.family.sign * (values + known), errors, index, alpha, fitted.estimate.error_df)
    return table[["estimate", "lower", "upper"]]


def probabilistic_index(link: str, delta: pd.DataFrame) -> pd.DataFrame:
    if link != "logit":
        return ndtr(delta / np.sqrt(2)) if link == "probit" else expit(delta)
    size = np.abs(delta.to_numpy())
    with np.errstate(all="ignore"):
        excess = (-np.expm1(-size) - size * np.exp(-size)) / np.expm1(-size) ** 2 - 0.5
    return 0.5 + np.sign(delta) * np.where(size < 1e-2, size / 6 - size**3 / 180, excess)


def overlap(link: str, delta: pd.DataFrame) -> pd.DataFrame:
    ends = delta[["lower", "upper"]].abs()
    nearest = ends.min(axis=1).mask(delta["lower"] * delta["upper"] < 0, 0.0)
    size = pd.DataFrame({"estimate": delta["estimate"].abs(), "lower": ends.max(axis=1), "upper": nearest})
    if link in ("logit", "probit"):
        return 2 * (expit(-size / 2) if link == "logit" else ndtr(-size / 2))
    with np.errstate(all="ignore"):
        return (-np.expm1(-size / np.expm1(size)) + np.exp(size / np.expm1(-size))).mask(size == 0, 1.0)


def roc(fitted: Fitted, delta: pd.DataFrame, at: Any) -> pd.DataFrame:
    rates = np.linspace(0, 1, 101) if at is None else pd.to_numeric(np.ravel(at), errors="coerce").astype(float)
    if not ((rates >= 0) & (rates <= 1)).all():
        raise PyontramError("at= must hold false positive rates between 0 and 1.")
    link = fitted.family.link
    values = link.log_sf(link.quantile(tensor(1 - rates))[:, None] - tensor(delta.to_numpy())[:, None]).exp()
    index = pd.MultiIndex.from_product([delta.index.to_flat_index(), rates], names=["row", "false_positive_rate"])
    return pd.DataFrame(values.reshape(-1, 3).numpy(), index, delta.columns)
