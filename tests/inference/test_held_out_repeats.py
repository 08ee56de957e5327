import pytest

import pyontram as pt
from pyontram.inference import crossvalidation
from tests.fit.neural.test_repeats import fresh, repeated

QUICK = {"seed": 0, "progress": False, "epochs": 1, "ensemble": 1}


@pytest.mark.parametrize("options", [{}, {"weights": "w"}])
def test_cross_validation_never_scores_a_picture_that_it_trained_on(options, monkeypatch):
    fit, scored = pt.Polr("y ~ cs(img)", repeated(), **options).fit(**QUICK), []
    take = crossvalidation.Source.take

    def recorded(source, rows):
        scored.append(set(source.data["subject"].iloc[rows]))
        return take(source, rows)

    monkeypatch.setattr(crossvalidation.Source, "take", recorded)
    fit.cross_validate(2, replicates=0)
    shared = [training & held for training, held in zip(scored[::2], scored[1::2])]
    assert shared == [set(), set()]


def test_added_value_knows_training_pictures_by_their_content(pictures):
    fit = pt.Polr("y ~ cs(img) + x", pictures).fit(**QUICK)
    with pytest.raises(pt.PyontramError, match="training rows"):
        fit.added_value("cs(img)", fresh(pictures[:100]))
