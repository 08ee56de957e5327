"""How the response is written: a column, Surv, Count, Between or Truncated."""

import ast

from pyontram.errors import PyontramError
from pyontram.formula import syntax

_SURV_FORMS = (
    'Surv(time, event), Surv(time, event, type="left"), Surv(entry, time, event) or Surv(lo, hi, type="interval2")'
)


def read_response(node: ast.expr, label: str) -> tuple[str, dict[str, str]]:
    """Return the form, and the expression in each role: value, event, lower, upper, entry or exit."""
    name = syntax.called(node)
    if isinstance(node, ast.BinOp):
        raise PyontramError(f"The response {label} must be one column. For arithmetic, write I({label}).")
    if "relevel" in map(syntax.called, ast.walk(node)):
        raise PyontramError(f"The response {label} needs the order of all its levels. Pass levels=[...], lowest first.")
    if not isinstance(node, ast.Call) or name not in ("Surv", "Count", "Between", "Truncated"):
        return "plain", {"value": ast.unparse(node.elts[0] if isinstance(node, ast.Set) else node)}
    keywords = {keyword.arg: keyword.value for keyword in node.keywords}
    arguments = list(node.args)
    if name == "Truncated" and len(arguments) == 1 and keywords and set(keywords) <= {"left", "right"}:
        form, roles = read_response(arguments[0], label)
        ends = {"entry" if side == "left" else "exit": ast.unparse(end) for side, end in keywords.items()}
        if not set(ends) & set(roles):
            return form, roles | ends
    forms: dict[tuple[str | None, int], tuple[str, ...]] = {}
    kind = None
    if name == "Surv":
        given = keywords.pop("type", None)
        kind = None if given is None else ast.unparse(given).strip("'")
        for position, place in enumerate(("time", "time2", "event")):
            if place in keywords:
                arguments.insert(position, keywords.pop(place))
        forms = dict.fromkeys([(None, 2), ("right", 2)], ("right", "value", "event"))
        forms |= dict.fromkeys([(None, 3), ("counting", 3)], ("right", "entry", "value", "event"))
        forms |= {(None, 1): ("right", "value"), ("left", 2): ("left", "value", "event")}
        forms |= {("interval2", 2): ("interval", "lower", "upper")}
    elif name != "Truncated":
        forms = {(None, 1): ("count", "value")} if name == "Count" else {(None, 2): ("between", "lower", "upper")}
    if keywords or (kind, len(arguments)) not in forms:
        usage = {"Surv": _SURV_FORMS, "Count": "Count(y)", "Between": "Between(lowest, highest)"}
        raise PyontramError(f"Cannot read {label}. Write {usage.get(name, 'Truncated(y, left=a, right=b)')}.")
    form, *places = forms[kind, len(arguments)]
    return form, dict(zip(places, map(ast.unparse, arguments)))
