"""The allow-list: the syntax and the functions that a formula may use."""

import ast
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyontram.errors import nearest
from pyontram.formula import compat, syntax


@dataclass(frozen=True)
class Coded:
    """Values to be treated as a factor."""

    values: Any
    contrasts: Any = None
    levels: Any = None
    spans_intercept: bool = True
    keeps_levels: bool = False


def _categorical(values: Any, contrasts: Any = None, *, levels: Any = None, spans_intercept: bool = True) -> Coded:
    order = None if levels is None else list(levels)
    return Coded(values, contrasts, order, spans_intercept, levels is not None and contrasts is not None)


def _hashed(values: Any, levels: int, contrasts: Any = None, *, spans_intercept: bool = False) -> Coded:
    return Coded(compat.hash_levels(values, levels), contrasts, range(levels), spans_intercept, True)


def _elementwise(function: np.ufunc) -> Callable[..., Any]:
    def apply(*arguments: Any) -> Any:
        # A further argument would be written to, and could be the user's own column.
        if len(arguments) != function.nin:
            raise TypeError(f"{function.__name__} takes {function.nin} argument(s)")
        return function(*(np.asarray(argument, dtype=float) for argument in arguments))

    return apply


_UFUNCS = {
    name: _elementwise(function)
    for name, function in vars(np).items()
    if isinstance(function, np.ufunc) and function.nout == 1 and function.signature is None
}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{f"np.{name}": function for name, function in _UFUNCS.items()},
    **{name: _UFUNCS[name] for name in ("abs", "exp", "exp2", "log", "log10", "log1p", "log2", "sqrt")},
    "np.clip": lambda x, a_min, a_max: np.clip(x, a_min, a_max),
    "np.digitize": lambda x, bins, right=False: np.digitize(x, bins, right),
    "np.isin": lambda x, values: np.isin(np.asarray(x), values),
    "np.round": lambda x, decimals=0: np.round(x, decimals),
    "np.where": lambda condition, x, y: np.where(condition, x, y),
    "exp10": lambda x: 10.0**x,
    "I": lambda x: x,
    "C": _categorical,
    "hashed": _hashed,
    **compat.CONTRASTS,
}
CONSTANTS: dict[str, Any] = {"np.pi": np.pi, "np.e": np.e, "np.inf": np.inf, **compat.CONTRASTS}
OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: _UFUNCS["add"],
    ast.Sub: _UFUNCS["subtract"],
    ast.Mult: _UFUNCS["multiply"],
    ast.Div: _UFUNCS["divide"],
    ast.FloorDiv: _UFUNCS["floor_divide"],
    ast.Mod: _UFUNCS["mod"],
    ast.Pow: _UFUNCS["power"],
    ast.BitAnd: _UFUNCS["logical_and"],
    ast.BitOr: _UFUNCS["logical_or"],
    ast.Invert: _UFUNCS["logical_not"],
    ast.USub: lambda x: -x if isinstance(x, int | float) else _UFUNCS["negative"](x),
    ast.UAdd: _UFUNCS["positive"],
    ast.Eq: lambda a, b: a == b,
    ast.NotEq: lambda a, b: a != b,
    ast.Lt: lambda a, b: a < b,
    ast.LtE: lambda a, b: a <= b,
    ast.Gt: lambda a, b: a > b,
    ast.GtE: lambda a, b: a >= b,
}
_NODES = (
    *(ast.Name, ast.Constant, ast.Attribute, ast.Call, ast.keyword, ast.Load),
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.List, ast.Tuple, ast.Dict, *OPERATORS),
)
_BATCH = "it would depend on which rows are predicted together. Use center() or scale(), or add a column"
_REMEDIES = {
    **dict.fromkeys(("factor", "as.factor", "ordered"), "write C(x) for a factor"),
    **dict.fromkeys(("lag", "mean", "std", "sum", "min", "max", "median"), _BATCH),
    **dict.fromkeys(("ns", "rcs", "s"), 'write cr(x, df=4, constraints="center") for a natural spline'),
    **dict.fromkeys(("cs", "ci", "offset"), "it must be a term of its own, added in the shift part"),
    "text": "it belongs directly inside cs() or ci()",
    "strata": "write 'response | strata ~ terms'",
}


def objection(node: ast.AST, context: Collection[str]) -> str | None:
    """Return why an expression is not allowed, if it is not."""
    for part in ast.walk(node):
        if not isinstance(part, _NODES):
            return f"Python's {type(part).__name__} is not allowed; join conditions with & and |, or add a column"
        if isinstance(part, ast.Compare) and any(
            isinstance(getattr(side, "op", None), ast.BitAnd | ast.BitOr | ast.Invert)
            for side in (part.left, *part.comparators)
        ):
            return "&, | and ~ bind more tightly than a comparison, so put each in brackets, as (a == 1) | (b > 0)"
        name = syntax.called(part)
        if name is None or name in FUNCTIONS or name in compat.STATEFUL or name in context:
            continue
        if remedy := _REMEDIES.get(name) or _REMEDIES.get(name.rpartition(".")[2]):
            return f"{name}() cannot be used here: {remedy}"
        hint = nearest(name, [*FUNCTIONS, *compat.STATEFUL])
        return f"the function {name} is unknown.{hint} Pass a function of your own as context={{name: function}}"
    return None
