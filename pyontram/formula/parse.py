"""Text to parts: response, strata, shift, scale, offsets and networks. Sees names, never values."""

import ast
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

from pyontram.errors import PyontramError, listing, nearest
from pyontram.formula import compat, functions, syntax
from pyontram.formula.left import read_response

Term = tuple[str, ...]
"""The aliased expressions whose product is the term."""
_R_CONSTANTS = {
    "T": " For true, write TRUE.",
    "F": " For false, write FALSE.",
    "Inf": " For infinity, write np.inf.",
    "pi": " For the constant, write np.pi.",
    "NA": " To leave rows out, drop them from the data.",
}


@dataclass(frozen=True)
class Network:
    label: str
    intercept: bool
    inputs: tuple[str, ...]
    texts: tuple[str, ...]


@dataclass(frozen=True)
class Parsed:
    """``left`` is the response, ``form`` how it is written, and ``roles`` the expression in each place."""

    text: str
    names: tuple[str, ...]
    left: str
    form: str
    roles: dict[str, str]
    strata: tuple[Term, ...] = ()
    shift: tuple[Term, ...] = ()
    scale: tuple[Term, ...] = ()
    offsets: tuple[str, ...] = ()
    networks: tuple[Network, ...] = ()

    def label(self, expression: str) -> str:
        return syntax.restore(expression, self.names)

    @property
    def response(self) -> str:
        return self.label(self.left)

    def without(self, label: str | None) -> str:
        """Return the formula without the shift term or network ``label``, and with every '.' written out."""
        terms = {self.term_label(term): _product(term) for term in self.shift}
        for network in self.networks:
            inputs = ", ".join([*network.inputs, *(f"text({text})" for text in network.texts)])
            terms[network.label] = f"{'ci' if network.intercept else 'cs'}({inputs})"
        if label is not None and label not in terms:
            raise PyontramError(f"The model has no term {label!r}. Its terms are {listing(terms, 30)}.")
        shift = [*(text for name, text in terms.items() if name != label), *(f"offset({o})" for o in self.offsets)] or [
            "1"
        ]
        strata, scale = (" | " * bool(part) + " + ".join(map(_product, part)) for part in (self.strata, self.scale))
        return syntax.restore(
            f"{self.left}{strata} ~ {' + '.join(shift)}{scale}",
            [n if n.isidentifier() else f"`{n}`" for n in self.names],
        )

    def term_label(self, term: Term) -> str:
        return ":".join(self.label(factor) for factor in term)

    def column(self, expression: str) -> str | None:
        """Return the column that an expression is, if it is just that."""
        match = syntax.ALIAS.fullmatch(expression)
        return self.names[int(match[1])] if match else None

    def columns(self, expressions: Iterable[str]) -> list[str]:
        """Return the columns that the expressions read."""
        found = (self.column(name) for text in expressions for name in _variables(text))
        return list(dict.fromkeys(name for name in found if name is not None))

    @property
    def linear(self) -> list[str]:
        """The expressions outside the response and the networks."""
        terms = (*self.strata, *self.shift, *self.scale, self.offsets)
        return list(dict.fromkeys(factor for term in terms for factor in term))

    @property
    def inputs(self) -> list[str]:
        return [expression for network in self.networks for expression in (*network.inputs, *network.texts)]

    @property
    def predictors(self) -> list[str]:
        return self.columns([*self.linear, *self.inputs])

    @property
    def factors(self) -> list[str]:
        """The columns that a linear term makes a factor of, as in ``C(x)``."""
        return self.columns(name for expression in self.linear for name in syntax.factor_names(expression))

    @property
    def outcomes(self) -> list[str]:
        return self.columns(self.roles.values())


def _product(term: Term) -> str:
    return ":".join(
        factor if isinstance(syntax.tree(factor), ast.Name | ast.Call) else f"{{{factor}}}" for factor in term
    )


@lru_cache(maxsize=4096)
def _variables(expression: str) -> list[str]:
    return syntax.variables(syntax.tree(expression))


@lru_cache(maxsize=128)
def parse(
    formula: str,
    columns: tuple[str, ...],
    reserved: tuple[str, ...] = (),
    context: tuple[str, ...] = (),
    pooled: bool = False,
) -> Parsed:
    """Parse and check a formula. '.' leaves out ``reserved``; ``pooled`` puts every term in one network.

    >>> parsed = parse("y ~ cs(img) + .", ("y", "img", "age", "w"), reserved=("w",))
    >>> [parsed.term_label(term) for term in parsed.shift], parsed.networks[0].label
    (['age'], 'cs(img)')
    """
    parts, names = syntax.split(formula, set(columns))
    if unknown := sorted(set(names) - set(columns)):
        raise PyontramError(f"The formula names no column of the data in `{unknown[0]}`.{nearest(unknown[0], columns)}")
    mentioned = set(names)
    names += [name for name in columns if name not in mentioned]
    try:
        parsed = _assemble(formula, tuple(names), parts, reserved, context, pooled)
        for expression in [*parsed.roles.values(), *parsed.linear, *parsed.inputs]:
            _check_expression(parsed, expression, context)
    except (SyntaxError, RecursionError, MemoryError) as error:
        reason = syntax.restore(getattr(error, "msg", "it is nested too deeply"), names).rstrip(".")
        spaced = [name for name in columns if not name.isidentifier() and name in formula.replace(f"`{name}`", "")]
        hint = f"Write `{spaced[0]}` in backticks." if spaced else "Put names with spaces in `backticks`."
        raise PyontramError(f"Cannot read the formula {formula!r}: {reason}. {hint}") from None
    _check_identified(parsed)
    needed = mentioned.union(parsed.predictors)
    last = max(position for position, name in enumerate(names) if name in needed) if needed else -1
    return replace(parsed, names=parsed.names[: last + 1])


def _assemble(
    text: str,
    names: tuple[str, ...],
    parts: list[str],
    reserved: tuple[str, ...],
    context: tuple[str, ...],
    pooled: bool,
) -> Parsed:
    form, roles = read_response(syntax.tree(parts[0]), syntax.restore(parts[0], names))
    parsed = Parsed(text, names, ast.unparse(syntax.tree(parts[0])), form, roles)

    def free(*taken: Iterable[str]) -> list[str]:
        used = {*reserved, *parsed.outcomes, *parsed.columns(e for group in taken for e in group)}
        return [f"_v{position}_" for position, name in enumerate(names) if name not in used]

    def expand(part: str, available: list[str]) -> tuple[Term, ...]:
        syntax.check_size(part, len(available))
        return tuple(compat.expand(part, available)) if part else ()

    strata, written = expand(parts[1], []), expand(parts[2], [])
    special = {"cs", "ci", "offset", *({"strata", "cluster"} - set(context))}
    if "strata" in special:
        strata = _with_strata_calls(parsed, strata, written)
    calls = {
        term[0]: node
        for term in written
        if len(term) == 1 and isinstance(node := syntax.tree(term[0]), ast.Call)
        if syntax.called(node) in special
    }
    # A term that is only taken away still has to exist, and stays out of a network's '.'.
    removed = {e for part in parts[1:] if "-" in part for term in expand(syntax.adding(part), []) for e in term} - set(
        calls
    )
    for expression in sorted(removed):
        _check_expression(parsed, expression, context)
    available = free(calls, *strata)
    shift = tuple(term for term in expand(parts[2], available) if len(term) > 1 or term[0] not in calls)
    scale = expand(parts[3], available)
    if "strata" in special and any(factor.startswith("strata(") for term in scale for factor in term):
        raise PyontramError("strata() must be added in the shift part, as 'response ~ terms + strata(centre)'.")
    offsets, networks = [], []
    for expression, node in calls.items():
        label, arguments = parsed.label(expression), [ast.unparse(argument) for argument in node.args]
        if syntax.called(node) == "strata":
            continue
        if syntax.called(node) == "cluster":
            if len(arguments) != 1 or node.keywords or not isinstance(node.args[0], ast.Name):
                raise PyontramError(f"In {label}: cluster() takes one column, as cluster(patient).")
            _check_expression(parsed, arguments[0], ())
            continue
        if syntax.called(node) == "offset":
            if len(arguments) != 1 or node.keywords:
                raise PyontramError(f"In {label}: offset() takes one expression, as offset(log(exposure)).")
            offsets += arguments
            continue
        if node.keywords or any(isinstance(argument, ast.Constant) for argument in node.args):
            raise PyontramError(
                f"In {label}: cs() and ci() are neural networks and take only columns. For a cubic spline, "
                'write cr(x, df=3, constraints="center").'
            )
        if syntax.DOT in arguments:
            arguments = [a for a in arguments if a != syntax.DOT] + free(calls, removed, *strata, *shift)
        networks.append(_network(label, syntax.called(node) == "ci", arguments))
    if pooled:
        if strata or scale or offsets:
            raise PyontramError("MCC and QWK take no strata, scale terms or offsets. List the inputs only.")
        inputs = [e for n in networks for e in (*n.inputs, *(f"text({text})" for text in n.texts))]
        inputs += [factor for term in shift for factor in term]
        return replace(parsed, networks=(_network(parsed.label(parts[2]), True, inputs),))
    return replace(parsed, strata=strata, shift=shift, scale=scale, offsets=tuple(offsets), networks=tuple(networks))


def _with_strata_calls(parsed: Parsed, strata: tuple[Term, ...], shift: tuple[Term, ...]) -> tuple[Term, ...]:
    """Add every ``strata()`` to the strata as one factor: as in R, each combination gets a baseline of its own."""
    alone = [term for term in strata if len(term) == 1 and term[0].startswith("strata(")]
    arguments: list[str] = []
    for expression in (factor for term in (*alone, *shift) for factor in term):
        node = syntax.tree(expression)
        if isinstance(node, ast.Call) and syntax.called(node) == "strata":
            if node.keywords or not node.args:
                raise PyontramError(f"In {parsed.label(expression)}: strata() takes only columns, as strata(a, b).")
            arguments += map(ast.unparse, node.args)
    if not arguments:
        return strata
    return (f"strata({', '.join(dict.fromkeys(arguments))})",), *(term for term in strata if term not in alone)


def clusters(formula: str, columns: Iterable[str]) -> list[str]:
    """Return the columns that the formula names in ``cluster()``."""
    parts, names = syntax.split(formula, set(columns))
    return [names[int(alias)] for alias in re.findall(rf"(?<![\w.])cluster\({syntax.ALIAS.pattern}\)", parts[2])]


def _network(label: str, intercept: bool, arguments: list[str]) -> Network:
    if not arguments:
        raise PyontramError(f"{label} has no inputs. Name at least one column that no other term uses.")
    inputs, texts = [], []
    for argument in dict.fromkeys(arguments):
        node = syntax.tree(argument)
        if isinstance(node, ast.Call) and syntax.called(node) == "text":
            if len(node.args) != 1 or not isinstance(node.args[0], ast.Name):
                raise PyontramError(f"In {label}: text() takes one column, as text(review).")
            texts.append(node.args[0].id)
        else:
            inputs.append(argument)
    return Network(label, intercept, tuple(inputs), tuple(texts))


def _check_expression(parsed: Parsed, expression: str, context: tuple[str, ...]) -> None:
    if parsed.column(expression) is not None:
        return
    label = parsed.label(expression)
    if reason := functions.objection(syntax.tree(expression), context):
        raise PyontramError(f"In the term {label}: {parsed.label(reason)}.")
    for name in _variables(expression):
        if parsed.column(name) is None and name not in functions.CONSTANTS and name not in context:
            hint = _R_CONSTANTS.get(name) or nearest(name, parsed.names) or f" The columns are {listing(parsed.names)}."
            raise PyontramError(f"In the term {label}: the data have no column {parsed.label(name)!r}.{hint}")


def _check_identified(parsed: Parsed) -> None:
    if not parsed.outcomes:
        raise PyontramError(f"The response {parsed.response} names no column of the data.")
    bounds = parsed.columns(parsed.roles[role] for role in ("value", "lower", "upper") if role in parsed.roles)
    if both := [name for name in parsed.predictors if name in bounds]:
        raise PyontramError(f"{listing(both)} is both the response and a predictor. Remove it from the right.")
    strata = parsed.columns(factor for term in parsed.strata for factor in term)
    if both := [name for name in parsed.columns(f for term in parsed.scale for f in term) if name in strata]:
        raise PyontramError(f"{listing(both)} is both a stratum and a scale term. Keep it in one part.")
    for network in parsed.networks:
        inputs = set(parsed.columns([*network.inputs, *network.texts]))
        for term in (*parsed.shift, *parsed.strata):
            if inputs.issuperset(parsed.columns(term)):
                raise PyontramError(
                    f"{parsed.term_label(term)} is both a linear term and an input of {network.label}, so its "
                    "coefficient is not identified. Keep it in one place."
                )
    intercepts = [network.label for network in parsed.networks if network.intercept]
    if len(intercepts) > 1:
        raise PyontramError(f"A model has one h, but {listing(intercepts)} each give one. Write ci(a, b).")
    if intercepts and (parsed.strata or parsed.scale):
        raise PyontramError(
            f"{intercepts[0]} already lets h vary freely. Move the strata and scale variables inside it."
        )
