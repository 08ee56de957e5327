import pytest

from pyontram.fit.neural.networks.pace import fine_tuning, on_features, on_pixels


@pytest.mark.parametrize(
    ("rows", "words", "batch", "epochs"),
    [(128, False, 128, 600), (128, True, 128, 300), (10_000, False, 256, 20), (60_000, True, 1024, 10)],
)
def test_features_take_600_steps_and_are_halved_at_most_once(rows, words, batch, epochs):
    assert on_features(rows, words)[1:] == (batch, epochs)


@pytest.mark.parametrize("rows", [20, 3_000, 100_000])
def test_the_costliest_network_sets_the_pace(rows):
    paces = [on_features(rows), on_features(rows, words=True), on_pixels(rows), on_pixels(rows, 4), fine_tuning(rows)]
    assert sorted(reversed(paces)) == paces
