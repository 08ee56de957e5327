import numpy as np
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pyontram as pt
from pyontram.sklearn import OrdinalClassifier, TransformationRegressor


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
