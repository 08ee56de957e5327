"""Whether weights count subjects or undo the design of a sample."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pyontram.data.partitions import Partitions
from pyontram.data.table import NUMERIC, Table, are_whole
from pyontram.errors import PyontramError, check_choice, listing
from pyontram.formula.parts import Parsed

WEIGHT_TYPES = ("frequency", "sampling")
LARGE_MEAN = 20
"""The mean from which whole weights may as well be a survey's rounded ones."""
SMALL_COUNT = 10
"""A table of counts has some cells below this, and a survey with large weights has none."""
MANY_ROWS, SMALL_SHARE = 100, 0.05
"""From so many rows a table has at least this share of such cells, whereas a survey may have a few by chance."""


@dataclass(frozen=True)
class Weighting:
    """``kind`` is ``None`` without weights.

    Sampling weights are divided by their mean, ``unit``, as they are read. They then sum to the number of rows, so
    nothing that follows depends on their scale.
    """

    kind: str | None = None
    unit: float = 1.0

    @property
    def sampling(self) -> bool:
        """Whether these are sampling weights."""
        return self.kind == "sampling"

    @classmethod
    def learn(cls, tables: Partitions[Table], parsed: Parsed, weighted: bool, kind: str | None) -> "Weighting":
        """Take the given ``kind``, or else the one that the weights show."""
        if kind is not None:
            check_choice("weight_type", kind, WEIGHT_TYPES)
        if not weighted:
            if kind is not None:
                raise PyontramError("weight_type says what the weights are, but there are none. Pass weights= too.")
            return cls()
        parts = tables.collect(_describe)
        rows = sum(part.rows for part in parts)
        mean = sum(part.total for part in parts) / rows
        if kind is None:
            kind = "frequency" if all(part.whole for part in parts) else "sampling"
            if kind == "frequency" and mean > LARGE_MEAN:
                _require_table_of_counts(tables, parsed, mean, sum(part.small for part in parts) / rows, rows)
        return cls(kind, mean if kind == "sampling" else 1.0)

    def rescale(self, table: Table) -> Table:
        """Return the table with any sampling weights in units of their mean."""
        return (
            table if table.weights is None or not self.sampling else replace(table, weights=table.weights / self.unit)
        )


class _Weights(NamedTuple):
    rows: int
    total: float
    small: int
    whole: bool


def _describe(table: Table) -> _Weights:
    weights = table.weights
    assert weights is not None
    return _Weights(len(weights), float(weights.sum()), int((weights < SMALL_COUNT).sum()), are_whole(weights))


def _require_table_of_counts(
    tables: Partitions[Table], parsed: Parsed, mean: float, small_share: float, rows: int
) -> None:
    """Refuse large whole weights that may be a survey's, whose errors as frequencies would be far too small."""
    parts = tables.collect(_first_values)
    numeric = [
        name
        for name in parsed.predictors
        if name not in parsed.factors and len(set().union(*(part.get(name, ()) for part in parts))) > 2
    ]
    distinct = pd.Index(np.concatenate(tables.collect(_hashes))).is_unique
    if distinct and not numeric and all(tables.collect(_is_coarse)):
        return  # a survey would repeat some combination of so few values
    if numeric and not (small_share and distinct):
        sign = f"beside the numeric predictor {listing(numeric)}"
    elif rows >= MANY_ROWS and small_share < SMALL_SHARE:
        sign = f"in {rows:,} rows with hardly a small one"
    else:
        return
    raise PyontramError(
        f"The weights are whole numbers that average {mean:,.0f}, {sign}, so they may be counts or a survey's rounded "
        'weights. Pass weight_type="frequency" if each row stands for that many observed subjects, or '
        'weight_type="sampling" if each row is one subject.'
    )


def _first_values(table: Table) -> dict[str, list[float]]:
    """Return three values of each numeric column, which tell a measurement from an indicator."""
    return {name: pd.unique(v)[:3].tolist() for name, v in table.columns.items() if table.kinds[name] in NUMERIC}


def _is_coarse(table: Table) -> bool:
    """Return whether every column, the outcome included, has at most one value for two rows."""
    columns = (values for name, values in table.columns.items() if table.kinds[name] != "objects")
    return all(2 * len(pd.unique(values)) <= len(table) for values in columns)


def _hashes(table: Table) -> np.ndarray:
    frame = pd.DataFrame({name: v for name, v in table.columns.items() if table.kinds[name] != "objects"})
    if table.cluster is not None:
        frame.index = pd.Index(table.cluster)
    return pd.util.hash_pandas_object(frame, index=table.cluster is not None).to_numpy()
