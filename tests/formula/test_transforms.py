import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pyontram as pt
from pyontram.formula import splines, transforms

ROWS = np.arange(1, 151)
SMALL = np.arange(1, 31) ** 1.5

# Recorded from R 4.5.3 and rms 8.1.1: the knots of rcs(x, 5), and the inner knots of ns(x, 4).
KNOTS = {
    "spread": (
        100 * np.sin(ROWS) ** 2,
        [1.024938625, 18.3170397, 49.77879294, 82.69879909, 99.22496063],
        [15.83791481, 49.77879294, 85.11936052],
    ),
    "small": (
        SMALL,
        [11.18033989, 26.89068542, 61.0473751, 103.3670212, 132.5745074],
        [23.72056275, 61.0473751, 108.5253805],
    ),
    "heap at zero": (
        np.maximum(np.sin(ROWS), 0),
        [0.01770192511, 0.1174181589, 0.5413718834, 0.8550281711, 0.9948267914],
        [0.001106370319, 0.008850962553, 0.6928755271],
    ),
    "few values": (ROWS % 7.0, [1, 2, 3, 4, 5], [1, 3, 5]),
    "heaps at both ends": (
        np.clip(np.sin(ROWS), -0.8, 0.8),
        [-0.7904332067, -0.7355692377, -0.00885130929, 0.7135504367, 0.7849803887],
        [-0.7085818075, 0.004425307908, 0.6928755271],
    ),
}


@pytest.mark.parametrize("name", KNOTS)
def test_knots_are_those_of_r(name):
    x, restricted, natural = KNOTS[name]
    assert_allclose(transforms.learn("rcs", x, None, [], {})["knots"], restricted, rtol=1e-8)
    assert_allclose(transforms.learn("ns", x, None, [4], {})["knots"][1:-1], natural, rtol=1e-8)


@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("ns", {"df": 3}, [[0.074033889, -0.2060259504, 0.1319920614], [-0.07868454032, 0.5462735232, -0.3498830296],
                           [-0.71409858924, 0.5129309815, 1.2011676077]]),
        ("ns", {"knots": 50, "Boundary_knots": [10, 100]},
         [[-0.3566565491, 0.2292792101], [0.4666481033, -0.2464166378], [-0.6208503769, 3.5419752423]]),
        ("rcs", {"parms": [10, 30, 90, 150]}, [[-10, 0, 0], [40, 1.37755102, 0.05102040816], [200, 200, 121.2244898]]),
    ],
)  # fmt: skip
def test_columns_are_those_of_r_also_beyond_the_knots(name, options, expected):
    state = transforms.learn(name, SMALL, None, [], options)
    columns = getattr(splines, name)(np.array([-10.0, 40, 200]), _state=state)
    assert_allclose(np.transpose(list(columns.values())), expected, rtol=1e-8)


@pytest.mark.parametrize(
    "terms",
    [
        "scale(x) + standardize(z)",
        "center(x) * z + scale(id, center=FALSE) + scale(time, 1, 2)",
        "poly(x, 3) + poly(z, 2, raw=TRUE)",
        "bs(x, df=6) + bs(z, df=3, degree=1, lower_bound=1.5, extrapolation='clip')",
        "cr(x, df=3, constraints='center') + cc(z, df=3, constraints='center')",
        "splines::ns(x, df=4) + rms::rcs(scale(z), 4)",
        "ns(x, knots=c(-1, 0), Boundary.knots=c(-2, 2)) + rcs(np.maximum(z, 1.5))",
    ],
)
@pytest.mark.parametrize("rows", [40, 400])
def test_frequencies_equal_copies(terms, rows, data, tmp_path):
    data = data[:rows].assign(w=data["w"] * (1 + (data["x"] > 0)) - 1)
    formula, copies = f"value ~ {terms}", data.loc[data.index.repeat(data["w"])]
    fit, expected = pt.Lm(formula, data, weights="w").fit(), pt.Lm(formula, copies).fit()
    assert_allclose([fit.params, fit.bse], [expected.params, expected.bse], rtol=1e-6)
    fit.save(tmp_path / "model")
    assert_allclose(pt.load(tmp_path / "model").predict(copies[:2], "lp"), expected.predict(copies[:2], "lp"), 1e-6)


def test_millions_of_subjects_are_not_copied():
    state = transforms.learn("ns", np.arange(5.0), np.array([1, 1, 1, 1e12, 1]), [2], {})
    assert state["knots"] == [0, 3, 4]


@pytest.mark.parametrize(("factor", "options"), [(0.37, {}), (1, {"weight_type": "sampling"})])
def test_sampling_weights_leave_transforms_alone(factor, options, data):
    data = data.assign(w=factor * data["w"], unit=(data["x"] - data["x"].mean()) / data["x"].std())
    fit, expected = (pt.Polr(f"y ~ {term}", data, weights="w", **options).fit() for term in ("scale(x)", "unit"))
    assert_allclose(fit.params, expected.params)


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("rcs(w)", "3 or more different knots"),
        ("rcs(x, 2)", "from 3 up"),
        ("rcs(x, 5000)", "at most 1,000"),
        ("ns(x, knots=99)", "strictly between"),
        ("ns(x, 3, intercept=TRUE)", "h holds the intercept"),
        ("ns(x, df=0)", "from 1 up"),
        ("ns(x * 0, 3)", "values that vary"),
        ("rcs(g)", "one number per row"),
    ],
)
def test_splines_that_cannot_be_built(term, words, data):
    with pytest.raises(pt.PyontramError, match=re.escape(words)):
        pt.Polr(f"y ~ {term}", data)
