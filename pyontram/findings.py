"""What is amiss in the data that still allows a fit, in the user's terms."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyontram.classical.problem import Problem
from pyontram.errors import listing, name_rows
from pyontram.formula.encoder import Encoder
from pyontram.formula.functions import Coded
from pyontram.formula.table import Table
from pyontram.formula.training import Sample, Source
from pyontram.partitions import Partitions


def missing_inputs(encoder: Encoder, source: Source, sample: Sample) -> list[str]:
    """Name the rows without an image or a text, which are more often a mistake than other gaps."""
    return [
        f"{name!r} is missing in {name_rows(source.data.index[source.data[name].isna()])}, which the fit leaves out."
        for name, column in encoder.schema.items()
        if column.kind == "objects" and name in sample.missing and name not in source.inputs
    ]


def eventless_strata(encoder: Encoder, tables: Partitions[Table]) -> list[str]:
    events: dict[str, bool] = {}
    for part in tables.collect(partial(_events_by_stratum, encoder)):
        events |= {label: found or events.get(label, False) for label, found in part.items()}
    empty = [label for label, found in events.items() if not found]
    message = "has no events, so its h has no finite estimate. Merge it with another stratum."
    return [f"The stratum {listing(empty)} {message}"] if empty else []


def _events_by_stratum(encoder: Encoder, table: Table) -> dict[str, bool]:
    parsed, events = encoder.parsed, np.isfinite(encoder.outcome.read(encoder.evaluator, table).upper)
    found = {}
    for term in parsed.strata:
        values = {parsed.label(factor): encoder.evaluator.typed(factor, table) for factor in term}
        values = {name: value.values if isinstance(value, Coded) else value for name, value in values.items()}
        if all(np.shape(value) == events.shape and _is_grouping(value, name) for name, value in values.items()):
            for key, group in pd.DataFrame(values).groupby(list(values), observed=True).indices.items():
                levels = key if isinstance(key, tuple) else [key]
                found[", ".join(f"{name} = {level}" for name, level in zip(values, levels))] = events[group].any()
    return found


def _is_grouping(values: Any, label: str) -> bool:
    return isinstance(values, pd.Categorical) or label.startswith("C(") or len(pd.unique(values)) <= 2


def without_collinear(encoder: Encoder, problem: Problem) -> tuple[Encoder, list[str]]:
    designs: dict[str, Any] = {part: getattr(encoder, part).keeping(kept) for part, kept in problem.kept.items()}
    dropped = [
        ("scl_" if part == "scale" else "") + design.all_names[position]
        for part, design in designs.items()
        for position in sorted(set(range(len(design.all_names))) - set(design.kept))
    ]
    note = (
        f"Dropped {listing(dropped, 30)}: constant, empty or collinear with earlier columns, so without a "
        "coefficient of its own. Remove it from the formula, or merge levels."
    )
    return replace(encoder, **designs), [note] if dropped else []
