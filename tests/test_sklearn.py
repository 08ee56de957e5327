import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import pyontram as pt
from pyontram.sklearn import OrdinalClassifier, TransformationRegressor


@pytest.mark.filterwarnings("ignore::pyontram.errors.PyontramWarning")  # the checks' tiny data are often separated
@parametrize_with_checks([OrdinalClassifier(), TransformationRegressor()])
def test_conventions(estimator, check):
    check(estimator)


def test_predictions_can_be_written_to(data):
    x = data[["x", "z"]]
    assert OrdinalClassifier().fit(x, data["y"]).predict_proba(x).flags.writeable
    assert TransformationRegressor(model="Lm").fit(x, data["value"]).predict(x).flags.writeable


def test_sample_weights_are_frequencies(data):
    found = OrdinalClassifier().fit(data[["x"]], data["y"], 100 * data["w"]).results_
    assert found.nobs == 100 * data["w"].sum()


def test_text_without_levels_is_warned_of(data):
    with pytest.warns(pt.PyontramWarning, match="alphabetical order: 'best', 'fair'"):
        OrdinalClassifier().fit(data[["x"]], np.array(["poor", "fair", "good", "best"])[data["y"]])


def test_regressor_in_a_pipeline_is_least_squares(data):
    models = make_pipeline(StandardScaler(), TransformationRegressor(model="Lm")), LinearRegression()
    assert_allclose(*(cross_val_score(model, data[["x", "z"]], data["value"]) for model in models))


def test_classifier_orders_columns_as_scorers_expect(data):
    levels = ["poor", "fair", "good", "best"]
    y = np.array(levels)[data["y"]]
    grid = {"terms": ["g", "x + g"], "link": ["logit", "probit"]}
    search = GridSearchCV(OrdinalClassifier(levels=levels), grid, scoring="neg_log_loss", error_score="raise").fit(
        data, y
    )
    expected = pt.Polr("y ~ x + g", data.assign(y=y), levels=levels, link=search.best_params_["link"]).fit()
    assert search.best_params_["terms"] == "x + g"
    assert_allclose(search.predict_proba(data), expected.predict(data)[sorted(levels)])
    assert (search.predict(data) == expected.predict(data, "class")).all()
