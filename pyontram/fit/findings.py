"""What is amiss in the data that still allows a fit, in the user's terms."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pyontram.data.partitions import Partitions
from pyontram.data.table import Table
from pyontram.errors import listing, name_rows
from pyontram.fit.classical.fitter import Fitter
from pyontram.formula.encoder import Encoder
from pyontram.formula.groups import Groups
from pyontram.formula.training import Sample, Source

MANY_STRATA = 5
SMALL_STRATUM = 20
"""The mean number of events below which the coefficients come out some 5% or more too large."""


def missing_inputs(encoder: Encoder, source: Source, sample: Sample) -> list[str]:
    """Name the rows without an image or a text, which are more often a mistake than other gaps."""
    return [
        f"{name!r} is missing in {name_rows(source.data.index[source.data[name].isna()])}, which the fit leaves out."
        for name, column in encoder.schema.items()
        if column.kind == "objects" and name in sample.missing and name not in source.inputs
    ]


def events_by_stratum(groups: Groups, encoder: Encoder, tables: Partitions[Table]) -> np.ndarray:
    """Return the weight of the rows that are not right-censored."""
    return np.sum(tables.collect(partial(_events_by_stratum, groups, encoder)), axis=0)


def _events_by_stratum(groups: Groups, encoder: Encoder, table: Table) -> np.ndarray:
    events = np.isfinite(encoder.outcome.read(encoder.evaluator, table).upper)
    weights = events * (1.0 if table.weights is None else table.weights)
    return np.bincount(groups.numbers(encoder.evaluator, table), weights, len(groups))


def eventless_strata(groups: Groups, encoder: Encoder, events: np.ndarray) -> list[str]:
    empty = [label for label, weight in zip(groups.labels(encoder.evaluator), events) if not weight]
    message = 'has no events, so its smooth h has no finite estimate. Merge it with another, or use baseline="steps".'
    return [f"The stratum {listing(empty)} {message}"] if empty else []


def small_strata(encoder: Encoder, events: np.ndarray) -> list[str]:
    """Warn of the bias of the full likelihood with many small strata, which more of them do not lessen."""
    if len(events) < MANY_STRATA or events.mean() >= SMALL_STRATUM:
        return []
    strata = ", ".join(map(encoder.parsed.term_label, encoder.parsed.strata))
    return [
        f"The {len(events):,} strata of {strata} hold {events.mean():.3g} events each on average, too small for a "
        "baseline of their own, so the coefficients are biased away from 0. Merge strata, or drop them and pass "
        'cluster=. Coxph with baseline="steps" has no such bias, given exact or right-censored times and shift terms.'
    ]


def without_collinear(encoder: Encoder, problem: Fitter) -> tuple[Encoder, list[str]]:
    designs: dict[str, Any] = {part: getattr(encoder, part).keeping(kept) for part, kept in problem.kept.items()}
    dropped = [
        ("scl_" if part == "scale" else "") + design.all_names[position]
        for part, design in designs.items()
        for position in sorted(set(range(len(design.all_names))) - set(design.kept))
    ]
    note = (
        f"Dropped {listing(dropped, 30)}: constant, empty or collinear with earlier columns or strata, so without a "
        "coefficient of its own. Remove it from the formula, or merge levels."
    )
    return replace(encoder, **designs), [note] if dropped else []
