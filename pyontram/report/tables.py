"""The coefficients as a tidy frame, and several fits side by side."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from pyontram.core.bases.steps import Steps
from pyontram.fit.record import Fitted
from pyontram.inference import wald
from pyontram.inference.failure import NOT_CONVERGED
from pyontram.inference.likelihood_ratio import step_rule
from pyontram.report.grid import Grid, number
from pyontram.report.summary import not_per_unit, ratio_digits


def tidy(fitted: Fitted, alpha: float) -> pd.DataFrame:
    table = wald.coefficients(fitted, alpha)
    if fitted.effect.name is not None and wald.has_ratio(fitted).any():
        ratios = wald.ratios(fitted, table[["lower", "upper"]])
        table = table.join(ratios.rename(columns={"lower": "ratio_lower", "upper": "ratio_upper"}))
    if fitted.estimate.separated.any():
        table["warning"] = np.where(fitted.estimate.separated, "separated", "")
    return table.rename_axis("term").reset_index()


def side_by_side(fits: Mapping[str, Fitted], ratios: bool, alpha: float) -> Grid:
    columns, notes = [], []
    for name, fitted in fits.items():
        columns.append(_cells(fitted, ratios, alpha))
        shown = f"{fitted.effect.name} ({100 * (1 - alpha):g}% interval)" if ratios else "coefficient (standard error)"
        higher = (fitted.family.sign < 0) == (not ratios or fitted.effect.power > 0)
        direction = f"above {int(ratios)} means {'higher' if higher else 'lower'} {fitted.outcome_name}"
        note = (
            f"{name}: {fitted.family.title}{', with a step h' * isinstance(fitted.basis, Steps)}; {shown}; {direction}"
        )
        note += (
            "; sampling weights" * fitted.uncertainty.sampling + "; robust standard errors" * fitted.uncertainty.robust
        )
        note += f" from {fitted.uncertainty.origin.clusters:,} clusters" if fitted.uncertainty.origin.clusters else ""
        note += "".join(f"; adjusted for {network.label}" for network in fitted.encoder.parsed.networks)
        note += "; NOT CONVERGED, so these are not its estimates" * (not fitted.estimate.converged)
        note += "; separation, so the maximum does not exist" * bool(fitted.estimate.separated.any())
        tangled = ", ".join(not_per_unit(fitted))
        notes.append(note + (f"; not per unit: {tangled}." if tangled else "."))
    terms = dict.fromkeys(term for column in columns for term in column)
    rows = [[term, *(column.get(term, "") for column in columns)] for term in terms]
    estimates = [fitted.estimate if fitted.uncertainty.has_aic else None for fitted in fits.values()]
    counts = [fitted.sample.used if fitted.uncertainty.sampling else fitted.sample.weight for fitted in fits.values()]
    rows.append(["Observations", *(f"{count:,.10g}" for count in counts)])
    kinds = dict.fromkeys(fitted.likelihood for fitted, e in zip(fits.values(), estimates) if e)
    for kind in kinds:
        # Likelihoods of different kinds never share a row, which would invite a comparison.
        label = f" ({kind})" if len(kinds) > 1 or kind == "partial" else ""
        alike = [e if fitted.likelihood == kind else None for fitted, e in zip(fits.values(), estimates)]
        rows.append([f"Log-likelihood{label}", *(f"{e.loglik:.2f}" if e else "" for e in alike)])
        rows.append([f"AIC{label}", *(f"{2 * (e.df - e.loglik):.2f}" if e else "" for e in alike)])
    stepped = [fitted for fitted in fits.values() if fitted.uncertainty.has_aic and step_rule(fitted)]
    if len({_strata(fitted) for fitted in stepped}) > 1:
        notes.append("Fits with steps in different strata have likelihoods that cannot be compared.")
    if len({step_rule(fitted) for fitted in stepped}) > len({fitted.likelihood for fitted in stepped}):
        notes.append("Fits that group their steps or treat ties differently have likelihoods that cannot be compared.")
    marks = [
        f" ({NOT_CONVERGED})" if not e.converged else " (separation)" * bool(e.separated.any())
        for e in (fitted.estimate for fitted in fits.values())
    ]
    return Grid(["", *(name + mark for name, mark in zip(fits, marks))], rows, notes)


def _strata(fitted: Fitted) -> frozenset[str]:
    parsed = fitted.encoder.parsed
    return frozenset(map(parsed.term_label, parsed.strata))


def _cells(fitted: Fitted, ratios: bool, alpha: float) -> dict[str, str]:
    table = wald.coefficients(fitted, alpha)
    values = wald.ratios(fitted, table[["lower", "upper"]]).iloc[:, :3] if ratios else table[["estimate", "se"]]
    cells = {}
    for name, (value, *error), separated in zip(table.index, values.to_numpy(), fitted.estimate.separated):
        digits = ratio_digits(*error) if ratios else 3
        bracket = "" if np.isnan(error[0]) else f" ({' to '.join(number(part, digits) for part in error)})"
        cells[name] = "separated" if separated else number(value, digits) + bracket
    return cells
