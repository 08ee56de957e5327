"""The probabilistic index, overlap and ROC curve of a row against a reference row."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like
from scipy.special import expit, logit, ndtr

from pyontram.distribution import Distribution, tensor
from pyontram.errors import PyontramError
from pyontram.fitted import Fitted
from pyontram.formula.table import as_frame
from pyontram.inference.delta import spread
from pyontram.inference.wald import combine, diverging, normal_table
from pyontram.prediction import NewRows

MOST_COUNTS = 100_000
_COLUMNS = ["estimate", "lower", "upper"]


def _rows(data: Any) -> pd.DataFrame:
    """Accept a frame, one row as a dict or a Series, or a list of dicts."""
    if isinstance(data, pd.Series) or (isinstance(data, Mapping) and not any(map(is_list_like, data.values()))):
        return pd.DataFrame([data])
    return pd.DataFrame(data) if isinstance(data, list) else as_frame(data)


def _reference(fitted: Fitted, reference: Any) -> NewRows:
    base = NewRows.of(fitted, _rows(reference))
    if len(base.index) != 1 or len(base.table) != 1:
        raise PyontramError("reference must be one complete row.")
    return base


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
        rows = NewRows.of(fitted, _rows(data))
        index, weights = rows.index, rows.expand(rows.shift.toarray()).to_numpy()
        known = known if rows.offset is None else rows.expand(rows.offset).to_numpy()
        if reference is not None:
            base = _reference(fitted, reference)
            if (rows.strata.toarray() != base.strata.toarray()).any():
                raise PyontramError("reference must be in the same stratum as the other rows.")
            weights, known = (weights - base.shift.toarray(), known - (0 if base.offset is None else base.offset))
    values, errors = combine(fitted, weights)
    values[diverging(fitted, weights, errors)] = np.nan
    table = normal_table(-fitted.family.sign * (values + known), errors, index, alpha, fitted.estimate.error_df)
    return table[_COLUMNS]


def probabilistic_index(fitted: Fitted, data: Any, reference: Any, alpha: float, latent: bool) -> pd.DataFrame:
    """Return P(Y_ref < Y) + P(Y_ref = Y)/2 or, without rows or ties, the latent variable's P(Z_ref < Z)."""
    if latent or data is None or not (fitted.ordinal is not None or fitted.encoder.parsed.form == "count"):
        return _latent_index(fitted.family.link_name, shifts(fitted, data, reference, alpha))
    fitted.require_classical("A comparison of whole rows", "Call it without data, for one unit of each linear term.")
    rows, base = NewRows.of(fitted, _rows(data)), None if reference is None else _reference(fitted, reference)

    def pair(move: np.ndarray | None) -> tuple[Distribution, Distribution]:
        own = rows.distribution(move)
        if base is None:
            return own, replace(own, rate=own.rate**0, location=0 * own.location)
        return own, base.distribution(move)

    cuts = _cuts(*pair(None))

    def logit_of_index(move: np.ndarray | None) -> np.ndarray:
        # Σ_k P(Y = k)·(F_ref(k − 1) + F_ref(k))/2
        own, other = (
            np.pad(part.log_cdf(cuts).exp().numpy(), ((0, 0), (1, 1)), constant_values=(0, 1)) for part in pair(move)
        )
        return logit((np.diff(own) * (other[:, :-1] + other[:, 1:]) / 2).sum(axis=1))

    known = not np.isnan(fitted.estimate.covariance).any()
    errors = np.linalg.norm(spread(fitted, logit_of_index), axis=1) if known else np.full(len(rows.table), np.nan)
    table = normal_table(logit_of_index(None), errors, None, alpha, fitted.estimate.error_df)[_COLUMNS]
    return rows.expand(expit(table.to_numpy()), _COLUMNS)


def _cuts(*distributions: Distribution) -> np.ndarray:
    """Return the values of a discrete outcome up to where none of the distributions has probability left."""
    if not distributions[0].counts:
        return np.arange(distributions[0].basis.size)[None]
    last = max(part.quantile(np.array([[1 - 1e-8]])).max(initial=0) for part in distributions)
    if last > MOST_COUNTS:
        raise PyontramError(f"These counts reach past {MOST_COUNTS:,}, where ties hardly matter. Pass latent=True.")
    return np.arange(last + 1)[None]


def _latent_index(link: str, delta: pd.DataFrame) -> pd.DataFrame:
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
