"""R's operators inside a call, rewritten as Python with R's order of precedence.

From tight to loose, R binds: ``^``, a sign, ``:``, ``%in%``, arithmetic, comparisons, ``!``, ``&`` and ``|``.
Python's ``in`` binds more loosely and its ``~`` more tightly, so both get brackets.
"""

import re

from pyontram import limits

_SIGNS = ("+", "-")
_AFTER_NEGATION = ("&", "|", ",")


def rewrite(items: list[str]) -> str:
    """Return what stands within one pair of brackets. Each item is an operator or a whole operand.

    >>> rewrite(["!", "x", "*", "g", "%in%", "1", ":", "3", "&", "b"])
    '~(x * (g in c(1, 2, 3))) & b'
    """
    items = list(items)
    for operator, join in ((":", _range), ("%in%", "({} in {})".format)):
        at = 0
        while at < len(items):
            if items[at] == operator:
                start, end = _operand_start(items, at), _operand_end(items, at)
                if joined := join(" ".join(items[start:at]), " ".join(items[at + 1 : end])):
                    items[start:end], at = [joined], start
            at += 1
    for at in reversed(range(len(items))):
        if items[at] == "!":
            end = next((k for k in range(at, len(items)) if items[k] in _AFTER_NEGATION), len(items))
            items[at:end] = [f"~({' '.join(items[at + 1 : end])})"]
    return " ".join(items)


def _range(first: str, last: str) -> str | None:
    """Write out a range of whole numbers. Any other colon, as in a dict, stays."""
    if not all(re.fullmatch(r"(- )?\d{1,9}", end) for end in (first, last)):
        return None
    start, stop = (int(end.replace(" ", "")) for end in (first, last))
    if abs(stop - start) >= limits.TRANSFORM_ARGUMENT:
        raise SyntaxError(f"the range {start}:{stop} is too long; compare with its ends instead")
    step = 1 if start <= stop else -1
    return f"c({', '.join(map(str, range(start, stop + step, step)))})"


def _is_operand(item: str) -> bool:
    return item[-1].isalnum() or item[-1] in "_.)]}'\""


def _operand_start(items: list[str], end: int) -> int:
    """Return where the operand before position ``end`` starts, with its signs and powers."""
    start = max(end - 1, 0)
    while start:
        if items[start - 1] == "**":
            start = max(start - 2, 0)
        elif items[start - 1] in _SIGNS and (start == 1 or not _is_operand(items[start - 2])):
            start -= 1
        else:
            break
    return start


def _operand_end(items: list[str], operator: int) -> int:
    """Return where the operand after an operator ends, with its signs and powers."""
    end = operator + 1
    while end < len(items) and (items[end] in (*_SIGNS, "**") or not _is_operand(items[end - 1])):
        if items[end] in _SIGNS and _is_operand(items[end - 1]):
            break
        end += 1
    return end
