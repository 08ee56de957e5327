"""β beside a network, through the public interface."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyontram as pt
from tests.conftest import simulate
from validation import confounders, designs

UNTRAINED = {"seed": 0, "progress": False, "epochs": 1}


def said(fit):
    return " ".join(str(fit.summary()).split())


def confounded(rng, u):
    """Return simulated x and y that both follow u, and the limit's fit."""
    u = confounders.standardised(1.0 * u)
    data = pd.DataFrame({"u": u, "x": 0.8 * u + 0.7 * rng.normal(size=len(u))})
    data["y"] = np.digitize(0.5 * data["x"] + 1.2 * u + rng.logistic(size=len(u)), [-1, 0, 1])
    return data, pt.Polr("y ~ x + u", data).fit()


def test_what_an_untrained_network_misses_is_found_allowed_for_and_said(tmp_path):
    design = designs.fixed("ripple", 1_500, 0)
    fit, limit = design.fit(seed=0, epochs=1), design.fit_limit()
    assert abs(fit.params["x1"] - limit.params["x1"]) < fit.bse["x1"] < 1.4 * limit.bse["x1"]
    fit.save(tmp_path / "model")
    assert "left much unlearnt" in said(pt.load(tmp_path / "model"))


def test_one_confounded_column_among_many_is_not_overlooked():
    rng = np.random.default_rng(0)
    b = rng.normal(size=(1_500, 5))
    data, limit = confounded(rng, (b[:, 0] > 0.3) & (b[:, 1] < 0.8))
    idle = pd.DataFrame(rng.normal(size=(1_500, 15))).add_prefix("idle")
    fit = pt.Polr("y ~ cs(b) + .", idle.join(data[["x", "y"]]), inputs={"b": b}).fit(**UNTRAINED)
    assert abs(fit.params["x"] - limit.params["x"]) < fit.bse["x"] < 1.4 * limit.bse["x"]


@pytest.mark.parametrize("detail", confounders.FINE_PARTS)
def test_a_confounder_in_the_fine_detail_of_simulated_pictures(detail):
    rng = np.random.default_rng(0)
    pictures = rng.uniform(70, 150, (800, 1, 1)) + rng.normal(0, 5, (800, confounders.PIXELS, confounders.PIXELS))
    data, limit = confounded(rng, confounders.FINE_PARTS[detail](rng, pictures))
    fit = pt.Polr("y ~ cs(img) + x", data, inputs={"img": pictures.round().astype(np.uint8)}).fit(**UNTRAINED)
    assert abs(fit.params["x"] - limit.params["x"]) < 1.5 * fit.bse["x"] < 3 * limit.bse["x"]
    assert pt.Polr("y ~ x", data).fit().params["x"] > limit.params["x"] + 3 * limit.bse["x"]


def test_a_confounder_spread_over_more_columns_than_rows_widens_the_interval():
    rng = np.random.default_rng(0)
    b = rng.normal(size=(600, 800))
    data, limit = confounded(rng, b @ rng.normal(size=800))
    fit = pt.Polr("y ~ cs(b) + x", data, inputs={"b": b}).fit(**UNTRAINED)
    assert abs(fit.params["x"] - 0.5) < 2 * fit.bse["x"] and fit.bse["x"] > 1.3 * limit.bse["x"]


@pytest.mark.parametrize(("model", "outcome"), [(pt.Polr, "y"), (pt.Lm, "value"), (pt.Survreg, "Surv(time, event)")])
@pytest.mark.parametrize("options", [{}, {"cluster": "id"}, {"weights": "w", "weight_type": "sampling"}])
def test_beside_an_idle_input_a_randomised_column_keeps_its_classical_estimate_and_error(model, outcome, options):
    data = simulate(800).assign(idle=np.random.default_rng(1).normal(size=800))
    fit = model(f"{outcome} ~ cs(idle) + x", data, **options).fit(**UNTRAINED)
    classical, unweighted = (model(f"{outcome} ~ x", data, **given).fit() for given in (options, {}))
    assert fit.params["x"] == pytest.approx(classical.params["x"], abs=0.75 * unweighted.bse["x"])
    assert fit.bse["x"] == pytest.approx(classical.bse["x"], rel=0.1)
    assert "left much unlearnt" not in said(fit)


@pytest.mark.parametrize(("levels", "ensemble", "others"), [(2, 5, ""), (2, 1, ""), (100, 5, ""), (100, 5, ", idle")])
def test_a_factor_in_the_network_is_adjusted_for_as_a_factor(levels, ensemble, others):
    rng = np.random.default_rng(0)
    level = rng.integers(levels, size=1_500)
    data = confounded(rng, np.cos(level))[0].assign(g=level, idle=rng.normal(size=1_500))
    data = data.join(pd.DataFrame(data[["u"]].to_numpy() + rng.normal(size=(1_500, 4))).add_prefix("v"))
    fit = pt.Polr(f"y ~ cs(C(g){others}) + x + v0 + v1 + v2 + v3", data).fit(**UNTRAINED, ensemble=ensemble)
    limit = pt.Polr("y ~ u + x + v0 + v1 + v2 + v3", data).fit()
    assert abs(fit.params["x"] - limit.params["x"]) < (1 if ensemble == 5 else 3) * fit.bse["x"]
    assert fit.bse["x"] < 1.4 * np.sqrt(5 / ensemble) * limit.bse["x"]


def test_a_large_frequency_table_counts_its_subjects():
    rng = np.random.default_rng(0)
    g = rng.integers(12, size=200_000)
    x = 1.0 * (0.3 * np.cos(g) > rng.logistic(size=len(g)))
    y = np.digitize(0.4 * x + 0.3 * np.cos(g) + rng.logistic(size=len(g)), [-0.5, 0.8])
    table = pd.DataFrame({"g": g, "x": x, "y": y}).value_counts().reset_index()
    options = {"weights": "count", "weight_type": "frequency"}
    fit, exact = (
        pt.Polr("y ~ x + cs(g)", table, **options).fit(**UNTRAINED),
        pt.Polr("y ~ x + C(g)", table, **options).fit(),
    )
    assert fit.params["x"] == pytest.approx(exact.params["x"], abs=0.3 * exact.bse["x"])
    assert fit.bse["x"] == pytest.approx(exact.bse["x"], rel=0.05)


def test_a_scan_repeated_at_every_visit_does_not_make_beta_specific_to_the_patient():
    differences = []
    for seed in range(3):
        rng, patient = np.random.default_rng(seed), np.arange(1_500) // 5
        data = pd.DataFrame(rng.normal(size=(300, 3))[patient], columns=["a", "b", "frailty"])
        data = data.assign(id=patient, x=rng.normal(size=1_500))
        latent = data["x"] + data["a"] + 1.5 * data["frailty"] + rng.logistic(size=1_500)
        data["y"] = np.digitize(latent, [-1.5, 0, 1.5])
        fit = pt.Polr("y ~ cs(a, b) + x", data, cluster="id").fit(**UNTRAINED)
        differences.append((fit.params["x"] - pt.Polr("y ~ a + x", data).fit().params["x"]) / fit.bse["x"])
    assert abs(np.mean(differences)) < 0.5


def test_a_confounded_interaction_with_a_calendar_year():
    rng = np.random.default_rng(0)
    b, year = rng.normal(size=(1_500, 3)), rng.normal(size=1_500)
    u = np.cos(3 * b[:, 0]) + (b[:, 1] > 0) - 0.5
    data = pd.DataFrame({"u": u, "year": 2_000 + year, "dose": np.sign(year) * u + 0.6 * rng.normal(size=1_500)})
    data["y"] = np.digitize(1.5 * u + rng.logistic(size=1_500), [-1, 0, 1])
    fit = pt.Polr("y ~ cs(b) + year * dose", data, inputs={"b": b}).fit(**UNTRAINED)
    limit = pt.Polr("y ~ u + year * dose", data).fit()
    assert (
        abs(fit.params["year:dose"] - limit.params["year:dose"]) < fit.bse["year:dose"] < 1.4 * limit.bse["year:dose"]
    )


def test_a_single_member_keeps_a_rare_reference_level():
    data = simulate(600)
    data["f"] = np.where(np.arange(600) < 4, "a", data["s"])
    data.loc[:3, "y"] = [1, 2, 1, 2]
    for seed in range(4):
        fit = pt.Polr("y ~ cs(z) + x + f", data).fit(**UNTRAINED | {"seed": seed}, ensemble=1)
        assert fit.bse.notna().all()


def test_the_origin_of_a_scale_term_does_not_matter():
    data = simulate(500).assign(x=lambda d: d["x"] + d["z"], age=lambda d: d["y"] % 3 / 4 + d["w"])
    fits = (
        pt.Polr("y ~ cs(z) + x | age", frame, scale_shift=True).fit(seed=0, progress=False, epochs=15)
        for frame in (data, data.assign(age=data["age"] + 20))
    )
    near, far = fits
    assert abs(near.params.iloc[1]) > 0.1
    assert far.params["x"] * np.exp(10 * far.params.iloc[1]) == pytest.approx(near.params["x"], rel=1e-3)


def test_the_scale_of_the_weights_does_not_move_a_clustered_fit():
    data = simulate(500).assign(x=lambda d: d["x"] + d["z"])
    ones, tiny = (
        pt.Polr("y ~ cs(z) + x", data, weights=np.full(500, weight), cluster="id").fit(
            seed=0, progress=False, epochs=15
        )
        for weight in (1, 1e-3)
    )
    assert_allclose([tiny.params, tiny.bse], [ones.params, ones.bse], rtol=1e-4)


def test_units_and_origin_of_a_column_do_not_matter():
    data = simulate(500).assign(x=lambda d: d["x"] + d["z"])
    first, second = (
        pt.Polr("y | s ~ cs(z) + x + g", frame).fit(seed=0, progress=False, epochs=15)
        for frame in (data, data.assign(x=data["x"] * 1e6 + 2e7))
    )
    units = np.where(first.params.index == "x", 1e6, 1)
    assert_allclose([second.params * units, second.bse * units], [first.params, first.bse], rtol=1e-3)


def test_a_column_that_the_input_determines_gets_an_interval_that_says_so():
    data = simulate(1000).assign(echo=lambda d: np.sin(3 * d["z"]))
    fit = pt.Polr("y ~ cs(z) + echo + x", data).fit(seed=0, progress=False)
    assert fit.bse["echo"] > 10 > abs(fit.params["echo"]) and fit.bse["x"] < 0.1
    new = simulate(2000, seed=1).assign(echo=lambda d: np.sin(3 * d["z"]))
    assert fit.loglikeobs(new).mean() > pt.Polr("y ~ echo + x", data).fit().loglikeobs(new).mean() - 0.01


def test_a_separated_column_leaves_the_others_their_intervals():
    data = simulate(500)
    data["top"] = (data["y"] == 3) & (data["x"] > 1.4)
    with pytest.warns(pt.PyontramWarning, match="top"):
        fit = pt.Polr("y ~ cs(z) + x + top", data).fit(seed=0, progress=False, epochs=15)
    assert fit.bse.isna().tolist() == [False, True] and abs(fit.params["x"] - 1) < 3 * fit.bse["x"] < 0.5


def test_only_a_single_member_is_said_to_be_uncorrected(data):
    for members in (1, 2):
        fit = pt.Polr("y ~ cs(z) + x", data).fit(seed=0, progress=False, epochs=8, ensemble=members)
        assert ("with one member" in " ".join(str(fit.summary()).split())) == (members == 1)
        assert fit.bse.notna().all()
