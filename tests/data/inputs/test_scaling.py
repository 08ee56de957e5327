import numpy as np
from numpy.testing import assert_allclose
from scipy.stats import skew

from pyontram.data.inputs.scaling import Scaling


def columns():
    rng = np.random.default_rng(0)
    return np.column_stack([rng.lognormal(size=2_000), rng.random(2_000) < 0.01, np.full(2_000, 7.0)])


def test_a_skewed_column_keeps_its_order_and_loses_most_of_its_skew():
    values = columns()
    scaled = Scaling.learn(values, reshape=True)(values)[:, 0]
    assert_allclose([scaled.mean(), scaled.std()], [0, 1], atol=1e-12)
    assert np.array_equal(scaled.argsort(), values[:, 0].argsort())
    assert abs(skew(scaled)) < skew(values[:, 0]) / 5


def test_a_rare_indicator_stays_small_and_a_constant_is_zero():
    values = columns()
    scaled = Scaling.learn(values, reshape=True)(values)
    assert_allclose(np.ptp(scaled[:, 1]), 2)
    assert not scaled[:, 2].any()


def test_without_reshaping_it_is_the_z_score():
    values = columns()[:, :1]
    assert_allclose(Scaling.learn(values, reshape=False)(values), (values - values.mean()) / values.std(), atol=1e-12)
