"""Small versions of the coverage study. A paired difference from the limit shows a bias in very few replicates."""

import pandas as pd
import pytest

from validation import designs, study


@pytest.mark.parametrize("shape", ["saddle", "ripple"])
@pytest.mark.parametrize(("rows", "replicates"), [(2_000, 3), (8_000, 1)])
def test_beta_stays_near_the_limit_on_shapes_that_a_smooth_network_misses(shape, rows, replicates):
    found = (study.compare(designs.fixed(shape, rows, [7, number]), number) for number in range(replicates))
    results = study.measured(pd.concat(found))
    # The sieve's own functions make one difference vary by 0.3 to 0.5. Without it, the ripple's is 7 and 15.
    assert results.groupby("coefficient")["difference"].mean().abs().max() < 1
    assert 1 < results["width"].median() < 1.3


def test_intervals_hold_on_drawn_designs():
    found = (study.compare(designs.draw("columns", 500, [7, number]), number) for number in range(8))
    results = study.measured(pd.concat(found))
    assert results["held"].mean() > 0.8 and abs(results["difference"].mean()) < 0.5 and results["width"].median() < 1.6
