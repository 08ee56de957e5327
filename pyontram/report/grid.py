"""A table of ready-made strings, and its rendering as text, HTML, LaTeX and Markdown."""

import html
import math
import re
from dataclasses import dataclass, field

from statsmodels.iolib.table import SimpleTable

_LATEX = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}", "`": r"\textasciigrave{}"},
}


def one_line(text: str) -> str:
    """Replace control characters, which could break a table's rows or steer a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", " ", text)


def latex(text: str) -> str:
    return one_line(text).translate(str.maketrans(_LATEX))


def markdown(text: str) -> str:
    return (
        re.sub(r"([\\`*_\[\]|#!])", r"\\\1", html.escape(one_line(text), quote=False))
        .replace("~", "&#126;")
        .replace("$", "&#36;")
    )


def number(value: float, digits: int = 4) -> str:
    """Show at least ``digits − 1`` significant figures, in fixed notation where that is short.

    >>> [number(x) for x in (0.91234, -12.3456, 0.001234, 3.2e-9, 1.5e7, float("nan"))]
    ['0.9123', '-12.3456', '0.00123', '3.200e-09', '1.500e+07', '']
    """
    if not math.isfinite(value):
        return "" if math.isnan(value) else f"{value}"
    if value == 0 or 1e-4 <= abs(value) < 1e5:
        return f"{value:.{max(digits, digits - 2 - math.floor(math.log10(abs(value) or 1)))}f}"
    return f"{value:.{digits - 1}e}"


def p_value(p: float) -> str:
    return "" if math.isnan(p) else "<0.0001" if p < 1e-4 else f"{p:.4f}"


@dataclass(frozen=True)
class Grid:
    """The first column is aligned left and the others right."""

    header: list[str]
    rows: list[list[str]]
    notes: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        style = {"data_aligns": "l" + "r" * (len(self.header) - 1), "colsep": "  ", "empty_cell": ""}
        table = SimpleTable([[one_line(cell) for cell in row] for row in (self.header, *self.rows)], txt_fmt=style)
        _, head, *body, _ = table.as_text().split("\n")
        return "\n".join(
            [head.rstrip(), "-" * len(head), *(line.rstrip() for line in body), *map(one_line, self.notes)]
        )

    __repr__ = __str__

    def as_html(self) -> str:
        def line(row: list[str], tag: str) -> str:
            cells = (
                f'<{tag} style="text-align:{"right" if at else "left"}">{html.escape(c)}</{tag}>'
                for at, c in enumerate(row)
            )
            return f"<tr>{''.join(cells)}</tr>"

        body = "\n".join(line(row, "td") for row in self.rows)
        notes = "".join(f"\n<p>{html.escape(note)}</p>" for note in self.notes)
        return f"<table>\n<thead>{line(self.header, 'th')}</thead>\n<tbody>\n{body}\n</tbody>\n</table>{notes}"

    _repr_html_ = as_html

    def as_latex(self) -> str:
        head, *body = (" & ".join(map(latex, row)) + r" \\" for row in (self.header, *self.rows))
        lines = [
            rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}",
            r"\hline",
            head,
            r"\hline",
            *body,
            r"\hline",
            r"\end{tabular}",
        ]
        return "\n\n".join(["\n".join(lines), *map(latex, self.notes)])

    def as_markdown(self) -> str:
        head, *body = ("| " + " | ".join(map(markdown, row)) + " |" for row in (self.header, *self.rows))
        rule = "|:--|" + "--:|" * (len(self.header) - 1)
        return "\n\n".join(["\n".join([head, rule, *body]), *map(markdown, self.notes)])
