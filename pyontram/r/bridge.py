"""The only importer of rpy2: sends plain data to R and returns plain numbers."""

import threading
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from pyontram.errors import PyontramError, require

_ONE_AT_A_TIME = threading.Lock()
"""R has one interpreter, which no two threads may enter together."""
_QUIETLY = "function(f, ...) tryCatch(suppressWarnings(f(...)), error = function(e) list(error = conditionMessage(e)))"


@cache
def _interface() -> Any:
    """Start R. The low-level interface has no conversion rules, which the caller may change and a thread lacks."""
    try:
        interface = require("rpy2.rinterface", "r")
        interface.initr()
    except PyontramError:
        raise
    except (OSError, RuntimeError, ValueError) as error:
        raise PyontramError(f"rpy2 cannot start R ({error}). Install R 4.5 or later and set R_HOME.") from error
    return interface


def _to_r(value: Any) -> Any:
    r = _interface()
    if isinstance(value, dict):
        items = r.ListSexpVector([_to_r(item) for item in value.values()])
        items.names = r.StrSexpVector(list(value))
        return items
    values = np.atleast_1d(value)
    kind = {"b": r.BoolSexpVector, "U": r.StrSexpVector}.get(values.dtype.kind)
    return r.FloatSexpVector(values.astype(float).tolist()) if kind is None else kind(values.tolist())


def call(source: str, *arguments: Any) -> dict[str, np.ndarray]:
    """Call an R function that returns a named list of vectors. ``source`` must never hold a user's text."""
    with _ONE_AT_A_TIME:
        found = _call(source, arguments)
    if "error" in found:
        raise PyontramError(f"R could not fit this model: {found['error'][0]}")
    return found


def _call(source: str, arguments: tuple[Any, ...]) -> dict[str, np.ndarray]:
    """All of R's objects are made and released in here, while the lock is held."""
    r = _interface()
    result = r.evalr(_QUIETLY)(r.evalr(source), *map(_to_r, arguments))
    return {name: np.array(list(values)) for name, values in zip(result.names, result)}


@cache
def version(package: str) -> str | None:
    """Return an R package's version, or ``None`` if it is not installed."""
    source = 'function(p) list(v = if (nzchar(system.file(package = p))) packageDescription(p)$Version else "")'
    return str(call(source, package)["v"][0]) or None


def refit(peer: str, columns: dict[str, Any], settings: dict[str, Any]) -> dict[str, np.ndarray]:
    """Fit the model of ``translate`` with an R package, and return its numbers."""
    return call(files("pyontram.r").joinpath("refit.R").read_text(encoding="utf-8"), peer, columns, settings)
