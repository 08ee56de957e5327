"""What ``fit`` and ``predict`` do."""

import csv
import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

import pyontram as pt
from pyontram.cli.files import read
from pyontram.formula import syntax

_ONLY_FOR = {"link": "polr", "levels": "polr", "dist": "survreg"}


def fit(arguments: Namespace) -> None:
    for name, model in _ONLY_FOR.items():
        if getattr(arguments, name) is not None and arguments.model != model:
            raise pt.PyontramError(f"--{name} is for --model {model}, not {arguments.model}.")
    if arguments.save is not None:
        target = Path(arguments.save).resolve()
        if target == Path(arguments.data).resolve() or target.is_dir() or not target.parent.is_dir():
            raise pt.PyontramError(
                f"--save {arguments.save} is the data file, a folder, or in no folder. Name a new file."
            )
    tokens = [token.strip("`") for token in syntax.tokens(arguments.formula)]
    names = {*tokens, arguments.weights, arguments.cluster} - {None}
    data = read(arguments, {name for name in names if any(c.isalpha() for c in name)}, everything="." in tokens)
    options = {
        name: value for name in (*_ONLY_FOR, "weights", "cluster") if (value := getattr(arguments, name)) is not None
    }
    if "levels" in options:
        left = [token.strip("`") for token in syntax.tokens(arguments.formula.partition("~")[0])]
        outcome = next((data[name] for name in left if name in data), pd.Series(dtype=str))
        options["levels"] = _items(options["levels"], outcome.dropna().head(1).tolist())
    preset = next(name for name in pt.__all__ if name.lower() == arguments.model)
    results = getattr(pt, preset)(arguments.formula, data, **options).fit(
        seed=arguments.seed, progress=sys.stderr.isatty()
    )
    print(getattr(results.summary(), f"as_{arguments.format}")())
    if arguments.save is not None:
        results.save(arguments.save)


def predict(arguments: Namespace) -> None:
    results = pt.load(arguments.file)
    fitted = results.fitted
    schema = fitted.encoder.schema
    text = {
        name
        for name, column in schema.items()
        if column.kind == "objects" or any(isinstance(v, str) for v in column.levels)
    }
    own_outcome = fitted.ordinal is None and arguments.at is None and arguments.type not in (None, "mean", "lp")
    data = read(arguments, {*schema, *(fitted.encoder.parsed.outcomes if own_outcome else ())}, text=text)
    levels = fitted.ordinal.levels if fitted.ordinal and arguments.type != "quantile" else [0.0]
    table = pd.DataFrame(
        results.predict(data, arguments.type, None if arguments.at is None else _items(arguments.at, levels))
    )
    table = table.apply(lambda column: column if column.dtype.kind == "f" else column.astype(object).map(_as_text))
    table.rename(columns=_as_text).to_csv(sys.stdout, index=False, lineterminator="\n")


def _items(text: str, like: list[Any]) -> list[Any]:
    """Split a comma-separated argument into values of the same type as those of ``like``."""
    items = [item.strip() for item in next(csv.reader([text], skipinitialspace=True))]
    if not like or isinstance(like[0], str):
        return items
    if isinstance(like[0], bool):
        return [{"true": True, "false": False}.get(item.lower(), item) for item in items]
    try:
        return pd.to_numeric(pd.Series(items)).tolist()
    except ValueError:
        raise pt.PyontramError(f"{text!r} must list numbers, as the outcome's values are numbers.") from None


def _as_text(value: Any) -> Any:
    """Keep a spreadsheet from taking a label for a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r")) else value
