"""The coefficients as a tidy frame, and several fits side by side."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from pyontram.fit.record import Fitted
from pyontram.inference import wald
from pyontram.inference.failure import NOT_CONVERGED
from pyontram.inference.likelihood_ratio import step_rule
from pyontram.report.grid import Grid, number
from pyontram.report.summary import not_per_unit, ratio_digits


def tidy(fitted: Fitted, alpha: float) -> pd.DataFrame:
    """Return a row per coefficient, with the model's ratio where it has one."""
    table = wald.coefficients(fitted, alpha)
    if wald.shows_ratios(fitted):
        ratios = wald.ratios(fitted, table[["lower", "upper"]])
        table = table.join(ratios.rename(columns={"lower": "ratio_lower", "upper": "ratio_upper"}))
    if fitted.estimate.separated.any():
        table["warning"] = np.where(fitted.estimate.separated, "separated", "")
    return table.rename_axis("term").reset_index()


def side_by_side(fits: Mapping[str, Fitted], ratios: bool, alpha: float) -> Grid:
    """Return a column per fit and a row per coefficient, with a note on how to read each column."""
    columns = [_cells(fitted, ratios, alpha) for fitted in fits.values()]
    terms = dict.fromkeys(term for column in columns for term in column)
    rows = [[term, *(column.get(term, "") for column in columns)] for term in terms]
    counts = [f.sample.used if f.uncertainty.sampling else f.sample.weight for f in fits.values()]
    rows.append(["Observations", *(f"{count:,.10g}" for count in counts)])
    rows += _likelihoods(list(fits.values()))

    notes = [f"{name}: {_note(fitted, ratios, alpha)}." for name, fitted in fits.items()]
    stepped = [fitted for fitted in fits.values() if fitted.uncertainty.has_aic and step_rule(fitted)]
    if len({_strata(fitted) for fitted in stepped}) > 1:
        notes.append("Fits with steps in different strata have likelihoods that cannot be compared.")
    if len({step_rule(fitted) for fitted in stepped}) > len({fitted.likelihood for fitted in stepped}):
        notes.append("Fits that group their steps or treat ties differently have likelihoods that cannot be compared.")
    return Grid(["", *(_heading(name, fitted) for name, fitted in fits.items())], rows, notes)


def _heading(name: str, fitted: Fitted) -> str:
    if not fitted.estimate.converged:
        return f"{name} ({NOT_CONVERGED})"
    return f"{name} (separation)" if fitted.estimate.separated.any() else name


def _likelihoods(fits: list[Fitted]) -> list[list[str]]:
    """Return two rows for each kind of likelihood. Different kinds share none, which would invite a comparison."""
    kinds = [fitted.likelihood if fitted.uncertainty.has_aic else None for fitted in fits]
    distinct, rows = dict.fromkeys(filter(None, kinds)), []
    for kind in distinct:
        label = f" ({kind})" if len(distinct) > 1 or kind == "partial" else ""
        alike = [fitted.estimate if own == kind else None for fitted, own in zip(fits, kinds)]
        rows.append([f"Log-likelihood{label}", *(f"{estimate.loglik:.2f}" if estimate else "" for estimate in alike)])
        rows.append([f"AIC{label}", *(f"{estimate.aic:.2f}" if estimate else "" for estimate in alike)])
    return rows


def _note(fitted: Fitted, ratios: bool, alpha: float) -> str:
    uncertainty, clusters = fitted.uncertainty, fitted.uncertainty.origin.clusters
    parts = [
        fitted.family.title + (", with a step h" if step_rule(fitted) else ""),
        f"{fitted.effect.name} ({100 * (1 - alpha):g}% interval)" if ratios else "coefficient (standard error)",
        f"above {1 if ratios else 0} means {wald.direction(fitted, ratios)} {fitted.outcome_name}",
    ]
    if uncertainty.sampling:
        parts.append("sampling weights")
    if uncertainty.robust:
        parts.append(f"robust standard errors from {clusters:,} clusters" if clusters else "robust standard errors")
    parts += [f"adjusted for {network.label}" for network in fitted.encoder.parsed.networks]
    if not fitted.estimate.converged:
        parts.append("NOT CONVERGED, so these are not its estimates")
    if fitted.estimate.separated.any():
        parts.append("separation, so the maximum does not exist")
    if tangled := not_per_unit(fitted):
        parts.append(f"not per unit: {', '.join(tangled)}")
    return "; ".join(parts)


def _strata(fitted: Fitted) -> frozenset[str]:
    parsed = fitted.encoder.parsed
    return frozenset(map(parsed.term_label, parsed.strata))


def _cells(fitted: Fitted, ratios: bool, alpha: float) -> dict[str, str]:
    """Return each coefficient with its standard error, or its ratio with the interval."""
    table = wald.coefficients(fitted, alpha)
    values = wald.ratios(fitted, table[["lower", "upper"]]).iloc[:, :3] if ratios else table[["estimate", "se"]]
    cells = {}
    for name, (value, *error), separated in zip(table.index, values.to_numpy(), fitted.estimate.separated):
        digits = ratio_digits(*error) if ratios else 3
        bracket = "" if np.isnan(error[0]) else f" ({' to '.join(number(part, digits) for part in error)})"
        cells[name] = "separated" if separated else number(value, digits) + bracket
    return cells
