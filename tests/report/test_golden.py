"""Summaries and tables of simulated data, letter for letter. ``pytest --update-golden`` rewrites the files."""

import re
from pathlib import Path

import pytest

import pyontram as pt

GOLDEN = Path(__file__).parent / "golden"
SAVED = Path(__file__).parents[1] / "fixtures" / "v1"
FITS = {
    "ordinal": lambda data: pt.Polr("y ~ x + g", data.assign(x=data["x"].mask(data.index < 7))).fit(),
    "strata-and-scale": lambda data: pt.Polr("y | s ~ x + poly(z, 2) | x", data, link="probit", weights="w").fit(),
    "smooth": lambda data: pt.Colr("value ~ x + offset(z)", data, baseline="smooth", support=(1, 6), order=3).fit(),
    "cox-steps": lambda data: pt.Coxph("Surv(time, event) | s ~ x * g", data, cluster="id", baseline="steps").fit(),
    "weibull-jackknife": lambda data: pt.Survreg("Surv(time, event) ~ x", data, cluster="w").fit(),
    "linear-sampled": lambda data: pt.Lm("value ~ x + g", data, weights="z").fit(),
    # A saved fit, since training does not repeat to the last digit on another machine.
    "networks": lambda data: pt.load(SAVED / "cs-additive.pyontram"),
}


@pytest.fixture
def golden(request):
    def compare(name, text):
        text = re.sub(r"\d+ Newton steps", "N Newton steps", text) + "\n"
        if request.config.getoption("--update-golden"):
            (GOLDEN / name).write_text(text, encoding="utf-8")
        assert text == (GOLDEN / name).read_text(encoding="utf-8")

    return compare


@pytest.mark.parametrize("name", FITS)
def test_summary(name, data, golden):
    golden(f"{name}.txt", str(FITS[name](data).summary()))


def test_summary_under_separation(data, golden):
    with pytest.warns(pt.PyontramWarning, match="Separation"):
        fit = pt.Polr("y ~ x + top", data.assign(top=(data["y"] == 3) & (data["x"] > 1))).fit()
    golden("separation.txt", str(fit.summary()))


@pytest.mark.parametrize(("suffix", "markup"), [("html", "as_html"), ("tex", "as_latex"), ("md", "as_markdown")])
def test_markup(suffix, markup, data, golden):
    golden(f"ordinal.{suffix}", getattr(FITS["ordinal"](data).summary(), markup)())


def test_fits_side_by_side(data, golden):
    fits = {name: FITS[name](data) for name in ("ordinal", "cox-steps", "weibull-jackknife")}
    golden("side-by-side.txt", str(pt.table(fits, ratios=True)))
