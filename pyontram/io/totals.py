"""Rows of totals or means, which spreadsheets put at either end of a table and a fit would take for a subject."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from pyontram.errors import PyontramError
from pyontram.io.sheet import Sheet, canonical

LAST_ROWS = 5
LEAST_ROWS = 8
"""With fewer rows, one may well be the sum of the others by chance."""
ROUNDING = 1e-3
_LABEL = re.compile(
    r"((\S+ ){0,2}(sub|grand)?totals?|sum|summe|gesamt\w*|totale|totaal|somme|mean|average|median|mittelwert|moyenne)"
    r"( ?\(.*\))?:?",
    re.IGNORECASE,
)


def refuse_totals(sheet: Sheet, used: pd.DataFrame, keep: Collection[str]) -> None:
    """Refuse a row that is labelled as a total, or holds the sum of the other rows."""
    if sheet.typed or len(used) < 2:
        return
    ends = np.unique([0, *range(len(used))[-LAST_ROWS:]])
    for row in ends:
        position, label = next((at, text) for at, cell in enumerate(sheet.cells.iloc[row]) if (text := canonical(cell)))
        # A label that other rows have too is a level, as 'total' is for a hip replacement.
        if (
            _LABEL.fullmatch(label)
            and label not in keep
            and (sheet.cells.iloc[:, position].str.strip() == label).sum() < 2
        ):
            raise PyontramError(
                f"Line {used.index[row]} is labelled {label!r}, so it seems to sum up the other rows. Delete it or, "
                f"if it is an observation, pass --keep {label!r}."
            )
    for name, column in used.select_dtypes("number").items():
        values = column.to_numpy(dtype=float, na_value=0.0)
        for row in ends:
            others = values[1:] if row == 0 else values[:row]
            if len(others) < LEAST_ROWS or not np.isfinite(values[row]) or abs(values[row]) <= abs(others[0]):
                continue
            if abs(values[row]) > np.abs(others).max() and np.isclose(values[row], others.sum(), ROUNDING, 0):
                raise PyontramError(
                    f"In line {used.index[row]}, {name} is the sum of the other rows, so that line seems to hold "
                    "totals. Delete it or, if it is an observation, move it among the others."
                )
