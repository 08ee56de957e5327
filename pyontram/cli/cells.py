"""Cells of text as numbers, booleans, labels or missing values."""

import re
import unicodedata
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from pyontram.errors import PyontramError, warn

MISSING = ("", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>")
"""Not "None", which is a common level of a factor."""


def _pattern(decimal: str) -> str:
    mark, group = re.escape(decimal), "[" + ".,".replace(decimal, "") + " '’\u00a0\u202f]"
    digits = rf"(?:[1-9]\d{{0,2}}(?:{group}\d{{3}})+|\d+)"
    return rf"[-+−]?(?:(?:{digits}(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+]?\d+)?|[iI]nf)"


def convert(
    frame: pd.DataFrame,
    wanted: Collection[str],
    text: Collection[str],
    decimal: str | None,
    missing: Collection[str],
    separator: str,
) -> pd.DataFrame:
    """Give the ``wanted`` columns their types. The decimal mark is the one under which the numbers make sense."""
    frame = frame.map(lambda cell: unicodedata.normalize("NFC", cell.strip()) if isinstance(cell, str) else cell)
    frame = frame.mask(frame.isin([*MISSING, *missing]))
    fits: dict[str, dict[str, pd.Series]] = {}
    for name in frame.columns[~frame.columns.duplicated(keep=False)].difference(list(text)):
        cells = frame[name].dropna()
        written = cells[[isinstance(cell, str) for cell in cells]].astype(str).drop_duplicates()
        if len(written) and written.str.lower().isin(["true", "false"]).all():
            frame[name] = frame[name].map(lambda cell: str(cell).lower() == "true", na_action="ignore")
            continue
        marks = [mark for mark in decimal or ".," if written.str.fullmatch(_pattern(mark)).all()]
        if marks:
            fits[name] = {mark: _numbers(frame[name], written, mark) for mark in marks}
        elif name in wanted:
            _warn_of_misspelt_labels(name, cells)
    shown = {mark for options in fits.values() if len(options) == 1 for mark in options}
    for name, options in fits.items():
        values = next(iter(options.values()))
        if len(options) == 2 and not values.equals(options[","]):
            differing = frame[name][values.ne(options[","]) & values.notna()]
            # Where commas part the fields, the mark is a point unless some column shows otherwise.
            usual = shown or ({"."} if separator == "," and not differing.str.contains(",").any() else set())
            if len(usual) == 1:
                values = options[next(iter(usual))]
            elif name in wanted:
                raise PyontramError(
                    f"In line {differing.index[0]}, {name} is {differing.iloc[0]!r}, whose mark may be a decimal "
                    "one or separate thousands. Settle it with --decimal . or --decimal ,"
                )
        frame[name] = values
    return frame


def _warn_of_misspelt_labels(name: str, cells: pd.Series) -> None:
    """Point out a rare label that differs from a common one only in case, width or a final stop."""
    common: dict[str, Any] = {}
    counts = cells.value_counts()
    for label, count in counts.items():
        usual = common.setdefault(unicodedata.normalize("NFKC", str(label)).casefold().rstrip("."), label)
        if 5 * count < counts[usual]:
            line = cells.index[cells == label][0]
            warn(f"In line {line}, {name} is {label!r}, which is another level than {usual!r}. Correct any typo.")


def _numbers(column: pd.Series, written: pd.Series, decimal: str) -> pd.Series:
    written_whole = written.str.fullmatch(rf"[^{decimal}]*(?:[{decimal}]0*)?").all()
    plain = written.str.replace("−", "-").str.replace(rf"[^-+\w{decimal}]", "", regex=True).str.replace(decimal, ".")
    plain = plain.str.replace(r"(?<=\d)\.0*$", "", regex=True) if written_whole else plain
    try:
        parsed = dict(zip(written, map(int if plain.str.fullmatch(r"[-+]?\d+").all() else float, plain)))
    except ValueError:  # thousands of digits
        parsed = dict.fromkeys(written, np.inf)
    return pd.Series([parsed.get(cell, cell) for cell in column], column.index, dtype=object)
