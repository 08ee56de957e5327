"""The summary of a fit: what was fitted to which rows, the table, and how to read it."""

from collections import Counter

import numpy as np
import pandas as pd

from pyontram.core.bases.smooth import Smooth
from pyontram.core.bases.steps import Steps
from pyontram.fit.record import Fitted
from pyontram.inference import wald
from pyontram.inference.baseline import baseline
from pyontram.inference.likelihood_ratio import ratio_test
from pyontram.report import networks
from pyontram.report.document import Facts, Summary
from pyontram.report.grid import Grid, number, p_value

MOST_THRESHOLDS = 24


def summarise(fitted: Fitted, alpha: float) -> Summary:
    parts: list[Grid | str | Facts] = [_model(fitted)]
    if fitted.encoder.names:
        parts += [_coefficients(fitted, alpha), " ".join(_reading(fitted))]
    if wald.why_no_location_scale(fitted) is None:
        parts += _location_scale(fitted, alpha)
    if not fitted.family.classifier and not isinstance(fitted.basis, Steps):
        parts.append(_baseline(fitted))
    parts.append(_classical(fitted) if fitted.ensemble is None else networks.facts(fitted.ensemble))
    if fitted.choice:
        parts.append(_choice(fitted))
    parts += [f"Warning: {note}" for note in fitted.notes]
    return Summary(f"{fitted.family.title} ({fitted.family.name})", parts)


def equation(fitted: Fitted) -> str:
    family, parsed, basis = fitted.family, fitted.encoder.parsed, fitted.basis
    y, at = fitted.outcome_name, "k" if fitted.ordinal else "y"
    if family.classifier:
        return f"P({y} = k) = softmax(network)_k"
    given = [
        ", ".join(parsed.columns([*n.inputs, *n.texts])) if "(.)" not in n.label else "inputs"
        for n in parsed.networks
        if n.intercept
    ]
    given += ["stratum"] * bool(fitted.encoder.strata.kept or fitted.encoder.groups)
    h = "theta_k" + "".join(f"({name})" for name in given) if fitted.ordinal else f"h({' | '.join(['y', *given])})"
    if isinstance(basis, Smooth) and basis.linear and not given and not fitted.encoder.scale.kept:
        h = f"theta_1 + theta_2 * {'log(y)' if basis.log else 'y'}"
    shifts = ["x'beta"] * bool(fitted.encoder.shift.kept) + [n.label for n in parsed.networks if not n.intercept]
    shift = "".join(f" {'+' if family.sign > 0 else '-'} {part}" for part in shifts + ["offset"] * bool(parsed.offsets))
    u = h + shift
    if fitted.encoder.scale.kept:
        u = f"exp(z'gamma/2) * {f'({u})' if family.scale_shift else u}"
    return f"P({y} <= {at}) = {family.link.formula.format(u)}"


def _model(fitted: Fitted) -> Facts:
    sample, encoder, basis = fitted.sample, fitted.encoder, fitted.basis
    weights = "sampling weights" if fitted.uncertainty.sampling else "frequencies"
    rows = f"{sample.used:,} used" + (f", with {weights} that sum to {sample.weight:,.10g}" if sample.weighted else "")
    rows += f"; {sample.incomplete:,} dropped"
    if sample.incomplete:
        rows += f" for missing values ({', '.join(f'{name}: {count:,}' for name, count in sample.missing.items())})"
    rows += f"; {sample.weightless:,} of weight 0" * bool(sample.weightless)
    facts = [("Formula", encoder.parsed.text), ("Model", equation(fitted)), ("Rows", rows)]
    if fitted.ordinal is None or set(sample.kinds) != {"exact"}:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in sample.kinds.items())
        facts.append(("Observed", f"{sample.used:,} counts" if encoder.parsed.form == "count" else kinds))
    if fitted.ordinal is not None:
        levels = [str(level) for level in fitted.ordinal.levels]
        facts.append(
            (
                "Levels",
                " < ".join(levels if len(levels) <= 12 else [*levels[:3], f"... ({len(levels):,} in all)", levels[-1]]),
            )
        )
    elif isinstance(basis, Smooth) and not basis.linear:
        lower, upper = basis.unlocate(np.array([0.0, 1.0]))
        scale = "the smoothed logit of the outcome's distribution" if basis.inner else "log(y)" if basis.log else "y"
        facts.append(("h", f"Bernstein polynomial of order {basis.order} in {scale}, on [{lower:.6g}, {upper:.6g}]"))
    elif isinstance(basis, Steps):
        facts += _steps(fitted, basis)
    references = {
        k: v
        for design in (encoder.strata, encoder.shift, encoder.scale)
        for k, v in design.references(encoder.evaluator).items()
    }
    if references:
        facts.append(("Reference", ", ".join(f"{name} = {level}" for name, level in references.items())))
    return facts


def _steps(fitted: Fitted, steps: Steps) -> Facts:
    finite = steps.values[np.isfinite(steps.values)]
    text = f"{len(finite):,} steps from {finite.min():.6g} to {finite.max():.6g}"
    text += ", each for a group of neighbouring values" * steps.grouped
    if steps.options.ties:
        text += f"; Cox's partial likelihood, with {steps.options.ties.title()}'s rule for ties"
    facts = [("h", f"{text}; fit.baseline has them")]
    if fitted.sample.kinds.get("left-truncated") == fitted.sample.used:
        facts.append(("Given", "that the outcome lies past the first entry; steps put no probability before it"))
    if (groups := fitted.encoder.groups) is not None:
        names = " by ".join(map(fitted.encoder.parsed.label, groups.expressions))
        eventless = np.isinf(steps.values[steps.starts[:-1]]).sum()
        text = f"{len(groups):,} of {names}, each with its own steps"
        facts.append(("Strata", text + f"; {eventless:,} without events" * bool(eventless)))
    return facts


def _choice(fitted: Fitted) -> str:
    kind = "has steps" if isinstance(fitted.basis, Steps) else "is smooth"
    return f'h {kind} because {fitted.choice}. baseline="smooth" gives tram\'s numbers.'


def _table(table: pd.DataFrame, corner: str, alpha: float, ratios: pd.DataFrame | None, name: str, df: float) -> Grid:
    header = [
        corner,
        "coef",
        "std err",
        "z" if np.isinf(df) else "t",
        "p",
        *([name] if ratios is not None else []),
        f"{100 * (1 - alpha):g}% interval",
    ]
    rows = []
    for at, (label, row) in enumerate(table.iterrows()):
        cells = [
            str(label),
            number(row["estimate"]),
            number(row["se"]),
            "" if np.isnan(row["z"]) else f"{row['z']:.2f}",
            p_value(row["p"]),
        ]
        *ratio, lower, upper = (row["lower"], row["upper"]) if ratios is None else ratios.iloc[at, :3]
        digits = 4 if ratios is None else ratio_digits(lower, upper)
        interval = "" if np.isnan(lower) else f"{number(lower, digits)} to {number(upper, digits)}"
        rows.append([*cells, *(number(value, digits) for value in ratio), interval])
    return Grid(header, rows)


def ratio_digits(lower: float, upper: float) -> int:
    """Return enough decimals to tell apart the ends of an interval close to 1."""
    return int(np.clip(1 - np.floor(np.log10(upper - lower)), 3, 12)) if 0.5 < lower < upper < 2 else 3


def _coefficients(fitted: Fitted, alpha: float) -> Grid:
    table, ensemble = wald.coefficients(fitted, alpha), fitted.ensemble
    shown = fitted.effect.name is not None and wald.has_ratio(fitted).any()
    ratios = wald.ratios(fitted, table[["lower", "upper"]]) if shown else None
    grid = _table(table, "", alpha, ratios, fitted.effect.name or "", fitted.uncertainty.df)
    for row, value, separated in zip(grid.rows, table["estimate"], fitted.estimate.separated):
        row[1] = ("+inf" if value > 0 else "-inf") if separated else row[1]
    if ensemble is None:
        return grid
    if fitted.uncertainty.origin.estimator == "none":
        keep = [0, 1, 5][: 2 + shown]
        return Grid([grid.header[at] for at in keep], [[row[at] for at in keep] for row in grid.rows])
    explained = ["" if np.isnan(share) else f"{round(share, 2) + 0.0:.2f}" for share in ensemble.explained]
    return Grid([*grid.header, "R2"], [[*row, share] for row, share in zip(grid.rows, explained)])


def _reading(fitted: Fitted) -> list[str]:
    encoder, estimate, ensemble = fitted.encoder, fitted.estimate, fitted.ensemble
    has_ratio, sentences = wald.has_ratio(fitted), []
    if has_ratio.any():
        sentences.append(fitted.effect.meaning)
    elif encoder.shift.kept:
        sentences.append(
            f"A coef above 0 means {'higher' if fitted.family.sign < 0 else 'lower'} {fitted.outcome_name}."
        )
    if encoder.scale.kept:
        sentences.append("A scl_ coefficient above 0 means less spread.")
        if fitted.effect.name:
            which = "any term" if fitted.family.scale_shift else "them, or for a variable in both parts"
            sentences.append(
                f"No {fitted.effect.name} is shown for {which}, since it would vary from row to row or with y."
            )
    if tangled := not_per_unit(fitted):
        sentences.append(
            f"The rows of {', '.join(tangled)} belong to an interaction, spline or polynomial, so none of them alone "
            "is the effect of one more unit."
        )
    if estimate.uncertainty.robust:
        by = (
            f"cluster-robust, from {estimate.uncertainty.origin.clusters:,} clusters of {fitted.sample.cluster}"
            if estimate.uncertainty.origin.clusters
            else "robust (sandwich)"
        )
        by += ", as the weights are sampling weights" * (
            estimate.uncertainty.sampling and not estimate.uncertainty.origin.clusters
        )
        by += ", by the leave-one-out jackknife" * (estimate.uncertainty.origin.estimator == "jackknife")
        by += f"; tests and intervals use t on {estimate.uncertainty.df:,.0f} degrees of freedom" * bool(
            np.isfinite(estimate.uncertainty.df)
        )
        sentences.append(f"Standard errors are {by}.")
    if ensemble is not None:
        sentences += networks.reading(fitted, ensemble)
    return sentences


def not_per_unit(fitted: Fitted) -> list[str]:
    """Return the terms whose variables also enter another column, so that one cannot move alone."""
    parsed, blocks = fitted.encoder.parsed, fitted.encoder.shift.blocks
    reads = [parsed.columns(coding.expression for coding in block.codings) for block in blocks]
    uses = Counter(name for names in reads for name in names)
    return list(
        dict.fromkeys(
            block.term
            for block, names in zip(blocks, reads)
            if len(block.codings) > 1
            or any(uses[name] > 1 for name in names)
            or (block.codings[0].levels is None and block.width > 1)
        )
    )


def _location_scale(fitted: Fitted, alpha: float) -> list[Grid | str | Facts]:
    table, y, ratios = wald.location_scale(fitted, alpha), fitted.outcome_name, None
    reading = f"Here coef is added to the mean of {y} per unit of the predictor."
    if isinstance(fitted.basis, Smooth) and fitted.basis.log:
        ratios = (
            wald.time_ratios(fitted, alpha).set_axis(range(1, 1 + len(fitted.estimate.beta))).reindex(range(len(table)))
        )
        reading = f"The time ratio exp(coef) multiplies {y} per unit of the predictor: above 1 means later events."
    sigma = 1 / fitted.basis.reported(fitted.estimate.theta[0])[1]
    reading += " The offset is on the scale of h here, and of y in R." * bool(fitted.encoder.parsed.offsets)
    how = "fixed" if fitted.basis.fixed.any() else "maximum likelihood, divisor n"
    reading += f" The scale sigma is {number(sigma)} ({how})."
    corner = f"As in R's {'lm' if fitted.family.name == 'Lm' else 'survreg'}"
    return [_table(table, corner, alpha, ratios, "time ratio", fitted.uncertainty.df), reading]


def _baseline(fitted: Fitted) -> Grid:
    table, notes = baseline(fitted), []
    if len(table) > MOST_THRESHOLDS:
        notes.append(f"These are the first and last of {len(table):,}; fit.baseline has all.")
        table = table.iloc[np.r_[:3, -3:0]]
    if fitted.encoder.strata.kept:
        notes.append("Rows that name a stratum are differences from the reference: above 0 means lower outcomes.")
    if any(network.intercept for network in fitted.encoder.parsed.networks):
        notes.append("Each row has its own; these are the means over the training rows.")
    columns = ["estimate", "se"][: 1 + fitted.uncertainty.covers_h]
    rows = [[str(label), *map(number, row)] for label, row in zip(table.index, table[columns].to_numpy())]
    return Grid(
        ["Threshold" if fitted.ordinal else "Parameter of h", "estimate", "std err"][: 1 + len(columns)], rows, notes
    )


def _classical(fitted: Fitted) -> Facts:
    estimate, count = fitted.estimate, len(fitted.encoder.names)
    name = "Log partial likelihood" if fitted.likelihood == "partial" else "Log-likelihood"
    facts = [
        (name, f"{estimate.loglik:.3f} on {estimate.df:,} parameters"),
        ("AIC", f"{2 * (estimate.df - estimate.loglik):.3f}"),
    ] * (not estimate.uncertainty.sampling)
    if count:
        label, test = (
            "Likelihood-ratio test",
            tuple(ratio_test(estimate.loglik - estimate.null_loglik, count).values()),
        )
        if estimate.uncertainty.robust:
            label, test = (
                "Robust Wald test",
                wald.chi_square(estimate.coefficients, estimate.uncertainty.covariance, estimate.uncertainty.df),
            )
        p = p_value(test[2]).replace("<", "< ") if test[2] < 1e-4 else f"= {p_value(test[2])}"
        p += " (by F)" * bool(np.isfinite(estimate.uncertainty.df))
        found = f"chi2 = {test[0]:.2f} on {count} df, p {p}, against all coefficients 0"
        facts.append((label, "not available" if np.isnan(test[0]) else found))
    state = f"yes, in {estimate.iterations} Newton steps" if estimate.converged else "NO"
    return [*facts, ("Converged", "no finite maximum (separation)" if estimate.separated.any() else state)]
