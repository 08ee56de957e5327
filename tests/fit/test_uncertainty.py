"""Each kind of fit says how its covariance arose, and is refused by what rests on more than it has."""

import numpy as np
import pytest

import pyontram as pt
from pyontram.fit.uncertainty import Origin, Uncertainty


@pytest.mark.parametrize(
    ("options", "origin", "df"),
    [
        ({}, Origin(), np.inf),
        ({"weights": "w"}, Origin(), np.inf),
        ({"weights": "z"}, Origin("sandwich", weights="sampling"), 399),
        ({"cluster": "id"}, Origin("sandwich", clusters=200), 199),
        ({"cluster": "site"}, Origin("jackknife", clusters=8), 7),
    ],
)
def test_origin_and_degrees_of_freedom(options, origin, df, data):
    found = pt.Polr("y ~ x", data.assign(site=data["id"] % 8), **options).fit().fitted.uncertainty
    assert (found.origin, found.df) == (origin, df)


@pytest.mark.parametrize(
    ("origin", "reason"),
    [
        (Origin(fitter="networks"), "fit with networks"),
        (Origin("sandwich", weights="sampling"), "sampling weights give none"),
        (Origin("jackknife", clusters=8), "robust covariance"),
    ],
)
def test_the_likelihood_is_refused_with_its_reason(origin, reason):
    with pytest.raises(pt.PyontramError, match=f"^This test .*{reason}"):
        Uncertainty(np.eye(2), origin=origin).require_likelihood("This test")


def test_only_combinations_orthogonal_to_a_flat_direction_have_errors():
    gaps = Uncertainty(np.full((2, 2), np.nan), flat=np.array([[1.0, 1.0]]), finite=2 * np.eye(2))
    np.testing.assert_array_equal(gaps.of_combinations(np.array([[1, -1], [1, 0]])), [2, np.nan])
