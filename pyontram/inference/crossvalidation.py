"""Scores on rows that a refit never saw, and whether a term improves them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyontram.data.inputs import repeats
from pyontram.errors import PyontramError, check_count
from pyontram.fit.neural.folds import assign_folds, split_subjects
from pyontram.fit.record import Fitted
from pyontram.formula.training import Source
from pyontram.inference.overlap import refuse_training_rows
from pyontram.inference.refits import Refits
from pyontram.inference.scores import Scored
from pyontram.inference.wald import normal_table, upper_tail
from pyontram.predict.rows import NewRows


def _scored(fitted: Fitted, source: Source) -> Scored:
    return Scored.of(NewRows.of(fitted, source.data, source.inputs, True, source.weights, source.cluster))


def _weighted(source: Source, weights: np.ndarray) -> Source:
    """Return the rows with these weights."""
    return (source if source.weights is None else replace(source, weights=weights)).take(np.flatnonzero(weights))


def held_out(refits: Refits, folds: int, seed: int, formula: str | None = None) -> Scored:
    """Score every training row by a refit to the other folds. Clusters and repeated inputs stay whole."""
    check_count("folds", folds, 2, 10_000)
    source = replace(refits.source, formula=formula or refits.fitted.encoder.parsed.without(None))
    rows, generator, parts = refits.block, np.random.default_rng(seed), []
    weights = rows.frequencies
    groups = repeats.groups(refits.fitted.encoder.parsed.texts, refits.prepared.tables.parts[0], rows.cluster)
    if rows.cluster is None and groups is None and (weights % 1 == 0).all() and (weights > 1).any():
        shares = split_subjects(weights, folds, generator)
    else:
        shares = weights * (assign_folds(rows, folds, generator, groups) == np.arange(folds)[:, None])
    for held in shares[shares.any(axis=1)]:
        if rows.stratum is not None and not np.isin(rows.stratum, rows.stratum[held < weights]).all():
            raise PyontramError(
                "Some strata are too small for a baseline of their own in every fold, or lie within one cluster, so "
                "their held-out rows cannot be predicted. Merge strata or leave them out, or compare models by "
                "drop1() or wald_terms(), which need no baseline."
            )
        training, testing = (_weighted(source, part) for part in (weights - held, held))
        parts.append(_scored(refits.to(training), testing))
    cluster = (
        None if source.cluster is None else np.concatenate([part.cluster for part in parts if part.cluster is not None])
    )
    losses = pd.concat([part.losses for part in parts], join="inner", ignore_index=True)
    return Scored(losses, np.concatenate([part.weights for part in parts]), cluster, refits.fitted.uncertainty.sampling)


def added_value(refits: Refits, term: str, new: Source | None, folds: int, seed: int, alpha: float) -> pd.Series:
    """Return the mean gain in held-out log score that a term brings.

    The gain of a row is log p_with − log p_without. Its standard error is that of a mean over the independent units,
    with the fits taken as given.
    """
    reduced = refits.fitted.encoder.parsed.without(term)
    if new is None:
        with_term, without = (held_out(refits, folds, seed, formula) for formula in (None, reduced))
    else:
        table = refits.fitted.encoder.table(new.data, new.inputs, True, new.weights, new.cluster)
        new = new if table.kept is None else new.take(table.kept)
        refuse_training_rows(refits.fitted.encoder.parsed, refits.prepared.tables.parts[0], table)
        smaller = refits.to(replace(refits.source, formula=reduced))
        with_term, without = _scored(refits.fitted, new), _scored(smaller, new)
    losses: Any = [part.losses["nll"].to_numpy() for part in (with_term, without)]
    if not np.isfinite(losses).all():
        raise PyontramError(
            "A held-out row has probability 0, as when its level is in no other fold. Merge rare levels."
        )
    gain, weights = losses[1] - losses[0], with_term.weights
    mean = np.average(gain, weights=weights)
    if with_term.units is None:
        variance, df = weights @ (gain - mean) ** 2 * weights.sum() / (weights.sum() - 1), np.inf
    else:
        sums = np.bincount(pd.factorize(with_term.units)[0], weights * (gain - mean))
        variance, df = sums @ sums * len(sums) / (len(sums) - 1), len(sums) - 1
    row = normal_table([mean], [np.sqrt(variance) / weights.sum()], [term], alpha, df).iloc[0]
    row["p"] = upper_tail(row["z"], df) if row["se"] > 0 else 1.0
    scores = {"nll_with": np.average(losses[0], weights=weights), "nll_without": np.average(losses[1], weights=weights)}
    return pd.Series(scores | row.rename({"estimate": "gain"}).to_dict(), name=term)
