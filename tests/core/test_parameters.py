import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pyontram.core.parameters import Layout

counts = st.integers(0, 3)
layouts = st.builds(Layout, counts, counts, counts, counts, st.sampled_from([-1, 1]), st.booleans(), st.booleans())


@given(layouts)
def test_the_parts_fill_the_vector_in_order(layout):
    matrix = np.arange(2 * layout.size).reshape(layout.size, 2)
    parts = layout.split(matrix)
    assert_array_equal(parts.joined(), matrix)
    expected = [1 + layout.strata, layout.has_curve, layout.shifts, layout.has_intercept, layout.scales]
    assert [len(part) for part in parts] == expected
    assert_array_equal(layout.positions(layout.h, layout.shift, layout.gamma), np.arange(layout.size))


@given(layouts)
def test_smaller_layouts_agree_with_the_whole(layout):
    vector = np.arange(1.0, layout.size + 1)
    whole, alone = layout.split(vector), layout.only_coefficients().split(vector[layout.coefficients])
    assert_array_equal(np.concatenate(alone[2:]), np.concatenate(whole[2:]))
    assert_array_equal(layout.padded(vector[: layout.without_scale().size]) == 0, layout.mask(layout.gamma))
    assert_array_equal(layout.padded(vector[: layout.only_h().size]) == 0, layout.mask(layout.coefficients))
