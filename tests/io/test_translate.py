"""Whatever a record holds comes back from its file, so a field that nobody translates fails here."""

import dataclasses
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import pyontram as pt
from tests.fixtures.record import classical_fits, later_fits, neural_fits, own_networks, rows, write_backbones


def assert_same(found, expected, path):
    if dataclasses.is_dataclass(expected):
        assert type(found) is type(expected), path
        for field in dataclasses.fields(expected):
            if field.name != "nets":  # the user's own modules
                assert_same(getattr(found, field.name), getattr(expected, field.name), f"{path}.{field.name}")
    elif isinstance(expected, dict):
        assert list(found) == list(expected), path
        for key in expected:
            assert_same(found[key], expected[key], f"{path}[{key!r}]")
    elif isinstance(expected, list | tuple):
        assert len(found) == len(expected), path
        for at, pair in enumerate(zip(found, expected)):
            assert_same(*pair, f"{path}[{at}]")
    else:
        assert_array_equal(found, expected, err_msg=path, strict=isinstance(expected, np.ndarray | str))


@pytest.mark.parametrize("fits", [classical_fits, later_fits, neural_fits])
def test_every_field_of_a_record_is_saved(fits, tmp_path):
    backbones = write_backbones(tmp_path) if fits is neural_fits else ()
    with warnings.catch_warnings(action="ignore", category=pt.PyontramWarning):
        for name, fit in fits(rows(200), *backbones):
            fit.save(tmp_path / name)
            assert_same(pt.load(tmp_path / name, nets=own_networks()).fitted, fit.fitted, name)


@pytest.mark.parametrize(
    "levels", [[False, True], [1, 2], [1.0, 2.0], ["1", "2"], ["nan", "Ünï\udc80"], [0.5, np.inf], [2**62, 2**62 + 1]]
)
def test_levels_keep_their_type(levels, data, tmp_path):
    labels = pd.Index(levels, dtype=object if isinstance(levels[0], str) else None)
    data["y"] = pd.Categorical.from_codes(data["y"] // 2, labels, ordered=True)
    pt.Polr("y ~ x", data).fit().save(tmp_path / "model")
    assert list(map(repr, pt.load(tmp_path / "model").fitted.encoder.outcome.levels)) == list(map(repr, levels))


def test_columns_may_be_named_like_the_tags_of_the_json(data, tmp_path):
    data["array"], data["float"] = data["x"].where(data.index > 0), data["g"].where(data.index > 1)
    fit = pt.Polr("y ~ array + float", data).fit()
    fit.save(tmp_path / "model")
    assert_same(pt.load(tmp_path / "model").fitted, fit.fitted, "fit")
