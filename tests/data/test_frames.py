import numpy as np
import pandas as pd
import polars
import pyarrow
import pytest
from numpy.testing import assert_allclose

import pyontram as pt


@pytest.mark.parametrize(
    ("dtype", "names"),
    [(polars.Categorical, ["g[T.b]", "g[T.c]"]), (polars.Enum(["c", "a", "b"]), ["g[T.a]", "g[T.b]"])],
)
@pytest.mark.parametrize("ascending", [True, False])
def test_polars_orders_the_levels_whatever_the_rows(dtype, names, ascending, data):
    frame = polars.from_pandas(data.sort_values("g", ascending=ascending)).cast({"g": dtype})
    assert pt.Polr("y ~ g", frame).prepared.encoder().names == names


@pytest.mark.parametrize("backend", [lambda table: table, lambda table: table.to_pandas(types_mapper=pd.ArrowDtype)])
def test_arrow_dictionaries_are_factors_in_their_own_order(backend, data):
    orders = {"g": ["c", "a", "b"], "w": [3, 1, 2], "y": [3, 2, 1, 0]}
    data = data.astype({name: pd.CategoricalDtype(levels, name == "y") for name, levels in orders.items()})
    data.loc[:5, "w"] = np.nan
    frame = backend(pyarrow.Table.from_pandas(data))
    fit, expected = pt.Polr("y ~ g + w", frame).fit(), pt.Polr("y ~ g + w", data).fit()
    assert list(fit.params.index) == ["g[T.a]", "g[T.b]", "w[T.1]", "w[T.2]"]
    assert_allclose(fit.params, expected.params)
    assert_allclose(fit.predict(frame), expected.predict(data))


@pytest.mark.filterwarnings("ignore:Dropped")
@pytest.mark.parametrize(
    "term",
    ["hashed(id, 4)", "ns(x, 3)", "rcs(x)", "factor(w, 3:1)", "I(g %in% 'a')", "x + strata(s, w)", "relevel(g, 'b')"],
)
def test_terms_work_on_no_rows(term, data):
    fit = pt.Polr(f"y ~ {term}", data).fit()
    assert fit.predict(data[:0]).shape == (0, 4)
    assert fit.predict(data[:2].assign(id=None, x=None, w=None, g=None)).isna().all(axis=None)
