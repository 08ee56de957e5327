"""Small versions of the coverage study. A paired difference from the limit shows a bias in very few replicates."""

import pandas as pd
import pytest

from validation import designs, study


@pytest.mark.parametrize(
    ("shape", "rows", "replicates"),
    [("saddle", 2_000, 3), ("ripple", 2_000, 3), ("saddle", 8_000, 1), ("ripple", 8_000, 1)],
)
def test_beta_stays_near_the_limit_on_shapes_that_a_smooth_network_misses(shape, rows, replicates):
    found = (study.compare(designs.fixed(shape, rows, [7, number]), number) for number in range(replicates))
    results = study.measured(pd.concat(found))
    assert results.groupby("coefficient")["difference"].mean().abs().max() < 0.5
    assert results["width"].between(0.95, 1.35).all()


def test_intervals_hold_on_drawn_designs():
    found = (study.compare(designs.draw("columns", 500, [7, number]), number) for number in range(8))
    results = study.measured(pd.concat(found))
    assert results["held"].mean() > 0.8 and abs(results["difference"].mean()) < 0.5 and results["width"].median() < 1.6


def test_the_recorded_study_passes_and_a_biased_one_would_not():
    results = pd.read_csv(study.RESULTS, dtype={"commit": str})
    assert study.report(results)
    bias = results["direction"] * results["se"]
    assert not study.report(results.assign(**{name: results[name] + bias for name in ("estimate", "lower", "upper")}))
