import os
import signal

import dask.dataframe as dd
import numpy as np
import pytest
from dask.distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import pyontram as pt
from pyontram.fit.classical.objective import Objective
from tests.conftest import simulate


@pytest.fixture
def folder(tmp_path):
    """Four files: one level of g and of y only in the last, gaps in the first, and no complete row in the second."""
    data = simulate(4000)
    data.loc[3900:, "g"], data.loc[3950:3970, "y"] = "d", 4
    data.loc[[*range(30), *range(1000, 2000)], "x"] = np.nan
    for part in range(4):
        data[1000 * part : 1000 * (part + 1)].to_parquet(tmp_path / f"{part}.parquet")
    return tmp_path, data


@pytest.mark.parametrize(
    ("model", "formula", "options"),
    [
        (pt.Polr, "y ~ scale(x) + bs(z, df=4) + C(w) + I(g == 'b')", {"cluster": "id"}),
        (pt.Coxph, "Surv(time, event) | s ~ poly(x, 2) + g | z", {"weights": "w"}),
        (pt.Colr, "value ~ x + g", {"log_first": True}),
    ],
)
def test_partitions_give_the_fit_in_memory(model, formula, options, folder):
    frame, data = dd.read_parquet(folder[0]), folder[1]
    fit, expected = model(formula, frame, **options).fit(), model(formula, data, **options).fit()
    assert_allclose(
        np.r_[fit.params, fit.bse, fit.baseline],
        np.r_[expected.params, expected.bse, expected.baseline],
        rtol=1e-8,
        atol=1e-8,
    )
    assert fit.fitted.sample == expected.fitted.sample
    predicted = fit.predict(frame, "cdf", [1, 2])
    assert predicted.npartitions == 4
    assert_allclose(predicted.compute(), expected.predict(data, "cdf", [1, 2]), atol=1e-8)


def test_fit_survives_a_killed_worker(folder, monkeypatch):
    expected = pt.Polr("y ~ x + z", folder[1]).fit()
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        victims, total, passes = list(client.run(os.getpid).values()), Objective.total, []

        def kill_on_second_pass(*arguments):
            passes.append(1)
            if len(passes) == 2:
                os.kill(victims[0], signal.SIGKILL)
            return total(*arguments)

        monkeypatch.setattr(Objective, "total", kill_on_second_pass)
        fit = pt.Polr("y ~ x + z", dd.read_parquet(folder[0])).fit()
        assert len(passes) > 2 and victims[0] not in client.run(os.getpid).values()
    assert_allclose([fit.params, fit.bse], [expected.params, expected.bse], rtol=1e-8)
