import dask.dataframe as dd
import pytest
from numpy.testing import assert_allclose

import pyontram as pt
from pyontram.data import partitions


@pytest.mark.parametrize("small", [True, False])
def test_dask_reads_only_the_used_columns(small, data, monkeypatch):
    reads = []

    def read(part, columns=None):
        reads.append(columns)
        return data[200 * part : 200 * (part + 1)][columns or data.columns]

    monkeypatch.setattr(partitions, "HELD_CELLS", 10_000 if small else 100)
    frame = dd.from_map(read, [0, 1], meta=data[:0], label=f"small-{small}")  # Dask reuses a frame of the same name
    formula = "y ~ scale(x) + strata(s, g)"
    fit = pt.Polr(formula, frame, weights="w").fit()
    assert_allclose(fit.params, pt.Polr(formula, data, weights="w").fit().params)
    assert all(sorted(columns) == ["g", "s", "w", "x", "y"] for columns in reads)
    assert len(reads) == 2 * 2 if small else len(reads) > 2 * 2
    with pytest.raises(pt.PyontramError, match="Did you mean 'value'"):
        pt.Polr(formula, frame, weights="values")
