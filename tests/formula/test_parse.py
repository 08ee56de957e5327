import re

import pytest

import pyontram as pt
from pyontram.formula import syntax
from pyontram.formula.encoder import Encoder
from pyontram.formula.parse import parse

COLUMNS = ("y", "x", "g", "s", "id")


@pytest.mark.parametrize(
    "formula", ["Surv(time, event) | s ~ x + I(2 * x) + cluster(id)", "y ~ x + strata(s)", "value ~ x | g"]
)
@pytest.mark.filterwarnings("ignore::pyontram.PyontramWarning")
def test_a_fit_parses_once_and_builds_one_encoder(formula, data, monkeypatch):
    calls = []

    def count(owner, name):
        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *given, **named: calls.append(name) or original(*given, **named))

    parse.cache_clear()
    count(syntax, "split")
    count(Encoder, "__init__")
    pt.Colr(formula, data).fit()
    assert calls == ["split", "__init__"]


def test_the_parser_tells_clusters_and_named_columns():
    parsed, clusters, named = parse("y ~ . + x + cluster(id)", COLUMNS)
    assert (parsed.predictors, clusters, named) == (["x", "g", "s"], ("id",), ("y", "x", "id"))


def test_nesting_by_in_is_taken_only_where_r_reads_it_alike():
    parsed = parse("y ~ g + x %in% g + I(id %in% 1:2)", COLUMNS).parsed
    assert sorted(map(parsed.term_label, parsed.shift)) == ["I(id in c(1, 2))", "g", "g:x"]
    with pytest.raises(pt.PyontramError, match="Write a:b"):
        parse("y ~ x %in% g", COLUMNS)


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("log(z, base=2)", "log2(x)"),
        ("log(z, 10)", "log10(x)"),
        ("I(w %% 2)", "Write % for"),
        ("I(w %/% 2)", "Write // for"),
        ("I((x > 1) && (z > 1))", "Write & for"),
        ("I((x > 1) || (z > 1))", "Write | for"),
    ],
)
def test_r_spellings_get_their_translation(term, words, data):
    with pytest.raises(pt.PyontramError, match=re.escape(words)):
        pt.Polr(f"y ~ {term}", data)
