"""The kind and levels of each training column, and the check of any later table against them."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from pyontram.errors import PyontramError, listing
from pyontram.formula.table import NUMERIC, Table, plain_levels

_NUMBER = re.compile(r"\s*[-+]?(\d[\d.,' ]*|[.,]\d+)([eE][-+]?\d+)?\s*")
_PLACEHOLDERS = {"", ".", "-", "--", "?", "na", "n/a", "n.a.", "#n/a", "nan", "null", "missing"}
_IMAGE_FILE = re.compile(r".*\.(jpe?g|png|gif|bmp|tiff?|webp|p[bgp]m|jp2|avif|dcm)", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Column:
    """``levels`` are those that occur; ``declared`` are all, also of rows left out, in order."""

    kind: str
    levels: list[Any] = field(default_factory=list)
    declared: list[Any] = field(default_factory=list)
    ordered: bool = False


def describe(table: Table, free_text: Collection[str] = (), inputs: Collection[str] = ()) -> dict[str, Column]:
    """Describe one table. ``free_text``, and file names among the networks' ``inputs``, are not factors."""
    described = {}
    for name, values in table.columns.items():
        kind = table.kinds[name]
        if not isinstance(values, pd.Categorical):
            described[name] = Column(kind)
            continue
        declared = values.categories.tolist()
        seen = [declared[code] for code in np.flatnonzero(np.bincount(values.codes + np.int64(1))[1:])]
        if name in free_text or (name in inputs and are_image_files(seen[:100])):
            described[name] = Column("objects")
        else:
            described[name] = Column(kind, seen, declared, bool(values.ordered))
    return described


def are_image_files(values: list[Any]) -> bool:
    return sum(isinstance(value, str) and bool(_IMAGE_FILE.fullmatch(value)) for value in values) > len(values) / 2


def merge(parts: list[dict[str, Column]]) -> dict[str, Column]:
    """Join the descriptions of all partitions."""
    schema = {}
    for name, first in parts[0].items():
        columns = [part[name] for part in parts]
        kinds = {column.kind for column in columns}
        if len(kinds) > 1 and not kinds <= set(NUMERIC):
            raise PyontramError(f"The column {name!r} is {listing(kinds)} in different partitions. Give it one type.")
        seen = {level for column in columns for level in column.levels}
        declared = first.declared
        if any(column.declared != declared for column in columns):
            if first.ordered:
                raise PyontramError(f"The partitions order the levels of {name!r} differently. Give them one dtype.")
            declared = sorted({level for column in columns for level in column.declared})
        levels = [level for level in declared if level in seen] if declared else sorted(seen)
        schema[name] = Column(first.kind if len(kinds) == 1 else "float", levels, declared, first.ordered)
    return schema


def check_not_spoilt(name: str, column: Column) -> None:
    """Refuse text that is really a numeric column, which would otherwise become a factor."""
    if column.kind != "text":
        return
    numbers = [level for level in column.declared if _NUMBER.fullmatch(level)]
    if len(numbers) < 2:
        return
    words = sorted(set(column.declared) - set(numbers))
    measured = len(numbers) > 10 or any(re.search(r"\d[.,]\d", number) for number in numbers)
    placeholders = bool(words) and all(word.strip().lower() in _PLACEHOLDERS for word in words)
    if placeholders or (measured and len(numbers) > len(words)):
        cause = (
            f"numbers mixed with the text {listing(words)}"
            if words
            else f"numbers stored as text ({listing(numbers, 3)})"
        )
        raise PyontramError(
            f"The column {name!r} holds {cause}. Correct the cells and convert it with pandas.to_numeric, "
            "or wrap it in C() if it really is a factor."
        )


def conform(table: Table, schema: Mapping[str, Column]) -> Table:
    """Give a table's columns the training kinds and levels; those not in the schema stay as they are."""
    columns, kinds = dict(table.columns), dict(table.kinds)
    for name in columns.keys() & schema.keys():
        column, values = schema[name], columns[name]
        if column.kind == "objects":
            columns[name] = np.asarray(values, dtype=object)
        elif column.kind not in NUMERIC:
            codes = level_codes(values, column.levels, name)
            columns[name] = pd.Categorical.from_codes(codes, column.levels, column.ordered, validate=False)
        elif kinds[name] not in NUMERIC:
            if kinds[name] != "category" or values.categories.dtype.kind not in "fiub":
                if len(table):
                    raise PyontramError(
                        f"The column {name!r} held numbers in the fit, but here it holds "
                        f"{listing(pd.unique(values[:100]), 3)}. Convert it with pandas.to_numeric."
                    )
                values = []
            columns[name] = np.asarray(values, dtype=float)
        kinds[name] = column.kind
    return replace(table, columns=columns, kinds=kinds)


def level_codes(values: Any, levels: list[Any], name: str, remedy: str | None = None) -> np.ndarray:
    """Return the position of each value among the levels, matched by label; −1 where it is missing."""
    if isinstance(values, pd.Categorical):
        codes, labels = values.codes, values.categories
    else:
        codes, labels = pd.factorize(values)
    position = {level: at for at, level in enumerate(levels)}
    found = np.array([position.get(label, -2) for label in plain_levels(labels.tolist())] + [-1], dtype=np.int32)
    result = found[codes]
    if found.min() == -2 and (result == -2).any():
        unseen = labels[np.unique(codes[result == -2])]
        remedy = remedy or "The fit never saw it: correct or drop these rows."
        raise PyontramError(f"{name} has the value {listing(unseen)}, not among its levels {listing(levels)}. {remedy}")
    return result
