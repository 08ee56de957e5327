"""Functions that make a factor: formulaic's ``C`` and ``hashed``, and R's ``factor``, ``relevel`` and ``strata``."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyontram.data.table import plain_levels
from pyontram.errors import listing
from pyontram.formula import compat


@dataclass(frozen=True)
class Coded:
    """Values to be treated as a factor. ``first`` is the label, or the position from 1, of the level to put first."""

    values: Any
    contrasts: Any = None
    levels: Any = None
    spans_intercept: bool = True
    keeps_levels: bool = False
    first: str | int | None = None


def uncoded(value: Any) -> Any:
    """Return the values of a factor, or any other value as it is."""
    return value.values if isinstance(value, Coded) else value


def _coded(value: Any) -> Coded:
    return value if isinstance(value, Coded) else Coded(value)


def _categorical(values: Any, contrasts: Any = None, *, levels: Any = None, spans_intercept: bool = True) -> Coded:
    coded = _coded(values) if levels is None else Coded(uncoded(values), levels=list(levels))
    keeps_levels = levels is not None and contrasts is not None
    return replace(coded, contrasts=contrasts, spans_intercept=spans_intercept, keeps_levels=keeps_levels)


def _hashed(values: Any, levels: int, contrasts: Any = None, *, spans_intercept: bool = False) -> Coded:
    return Coded(compat.hash_levels(uncoded(values), levels), contrasts, range(levels), spans_intercept, True)


def _factor(x: Any, levels: Any = None, labels: Any = None, *, ordered: bool = False) -> Coded:
    """``ordered`` changes nothing: an outcome's levels always have an order, and a predictor's get treatment coding."""
    if levels is None:
        if labels is not None:
            raise ValueError("labels need levels too, as factor(sex, levels=c(1, 2), labels=c('male', 'female'))")
        return _coded(x)
    if not isinstance(levels, list) or not isinstance(labels, list | None):
        raise TypeError("levels and labels must be lists, as c('a', 'b')")
    if labels is not None and len(labels) != len(levels):
        raise ValueError(f"it has {len(levels)} levels but {len(labels)} labels")
    names = dict(zip(map(r_text, levels), levels if labels is None else labels))
    codes, seen = _factorize(x)
    if unlisted := [level for level in seen if r_text(level) not in names]:
        raise ValueError(f"the value {listing(unlisted)} is not among its levels. Add it, or drop these rows")
    order = list(dict.fromkeys(names.values()))
    moved = np.array([*(order.index(names[r_text(level)]) for level in seen), -1])
    return Coded(pd.Categorical.from_codes(moved[codes], order), levels=order)


def _relevel(x: Any, ref: str | int) -> Coded:
    if isinstance(ref, bool) or not isinstance(ref, str | int):
        raise TypeError("ref must be a level in quotes, as ref='2'")
    if not isinstance(x, Coded | pd.Categorical):
        raise TypeError("relevel() takes a factor. Write relevel(factor(x), ref='2')")
    if _coded(x).first is not None and not isinstance(ref, str):
        raise TypeError("write one relevel(), with the level in quotes")
    return replace(_coded(x), first=ref)


def with_first(levels: list[Any], first: str | int) -> list[Any]:
    """Move one level to the front. As in R, text is its label and a number its position.

    >>> with_first([0, 1, 2], "2"), with_first([0, 1, 2], 2)
    ([2, 0, 1], [1, 0, 2])
    """
    keys = [r_text(level) if isinstance(first, str) else position for position, level in enumerate(levels, 1)]
    if first not in keys:
        raise ValueError(f"ref={first!r} is none of the levels {listing(levels)}. Give the level in quotes")
    reference = levels[keys.index(first)]
    return [reference, *(level for level in levels if level != reference)]


def _strata(*columns: Any) -> Coded:
    """A level for each combination that occurs, labelled as 'male, 3'."""
    if len(columns) == 1:
        return _coded(columns[0])
    codes, labels = np.zeros(len(uncoded(columns[0])), dtype=np.int64), [""]
    for column in columns:
        own, seen = _factorize(column)
        if (own < 0).any():
            raise ValueError("it is undefined in some rows")
        # Quotes keep ('a, b', 'c') apart from ('a', 'b, c').
        texts = [repr(text) if "," in text else text for text in map(r_text, seen)]
        codes, pairs = pd.factorize(codes * len(seen) + own)
        labels = [f"{labels[pair // len(seen)]}, {texts[pair % len(seen)]}" for pair in pairs]
    factor = pd.Categorical.from_codes(codes, [label.removeprefix(", ") for label in labels])
    return Coded(factor.reorder_categories(sorted(factor.categories)))


def _factorize(value: Any) -> tuple[np.ndarray, list[Any]]:
    codes, seen = pd.factorize(uncoded(value))
    return codes, plain_levels(seen.tolist())


def r_text(level: Any) -> str:
    """Return a level as R labels it, so that the level 2.0 is found by '2'."""
    if isinstance(level, bool):
        return str(level).upper()
    return str(level + 0.0).removesuffix(".0") if isinstance(level, float) else str(level)


FACTORS: dict[str, Callable[..., Coded]] = {
    "C": _categorical,
    "hashed": _hashed,
    "factor": _factor,
    "_as_.factor": _coded,
    "relevel": _relevel,
    "strata": _strata,
}
