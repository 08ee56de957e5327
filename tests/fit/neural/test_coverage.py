"""A small version of the coverage study. Without the correction for leverage, the bias here is about 0.25."""

import numpy as np

from validation import study
from validation.scenarios import Scenario


def test_intervals_hold_under_confounding():
    results = [study.replicate(Scenario(600), [7, number], None, naive=number < 4) for number in range(16)]
    ours, limit = (np.array([result[method]["x1"] for result in results]) for method in ("ours", "limit"))
    assert study.covered(results, "ours", "x1").sum() >= 14
    assert abs((ours - limit)[:, 0].mean()) < 0.08
    assert 1.05 < ours[:, 1].mean() / limit[:, 1].mean() < 1.5
    assert study.covered(results, "naive", "x1").sum() <= 1
