"""The only importer of rpy2: sends plain data to R and returns plain numbers."""

from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from pyontram.errors import PyontramError, require


@cache
def _robjects() -> Any:
    try:
        return require("rpy2.robjects", "r")
    except PyontramError:
        raise
    except (OSError, RuntimeError, ValueError) as error:
        raise PyontramError(f"rpy2 cannot start R ({error}). Install R 4.5 or later and set R_HOME.") from error


def _to_r(value: Any) -> Any:
    r = _robjects()
    if isinstance(value, dict):
        return r.ListVector({name: _to_r(item) for name, item in value.items()})
    values = np.atleast_1d(value)
    kind = {"b": r.BoolVector, "U": r.StrVector}.get(values.dtype.kind, r.FloatVector)
    return kind(values.tolist() if kind is not r.FloatVector else values.astype(float).tolist())


def call(source: str, *arguments: Any) -> dict[str, np.ndarray]:
    """Call an R function that returns a named list of vectors. ``source`` must never hold a user's text."""
    r = _robjects()
    quietly = r.r(
        "function(f, ...) tryCatch(suppressWarnings(f(...)), error = function(e) list(error = conditionMessage(e)))"
    )
    result = quietly(r.r(source), *map(_to_r, arguments))
    found = {name: np.array(list(values)) for name, values in zip(result.names, result)}
    if "error" in found:
        raise PyontramError(f"R could not fit this model: {found['error'][0]}")
    return found


@cache
def version(package: str) -> str | None:
    """Return an R package's version, or ``None`` if it is not installed."""
    source = 'function(p) list(v = if (nzchar(system.file(package = p))) packageDescription(p)$Version else "")'
    return str(call(source, package)["v"][0]) or None


def refit(peer: str, columns: dict[str, Any], settings: dict[str, Any]) -> dict[str, np.ndarray]:
    return call(files("pyontram.r").joinpath("refit.R").read_text(encoding="utf-8"), peer, columns, settings)
