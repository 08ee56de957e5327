"""scikit-learn estimators, for Pipeline, cross_val_score and GridSearchCV."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

import pyontram as pt
from pyontram.data.table import as_frame, plain_levels
from pyontram.errors import check_choice, listing, require, warn

if not TYPE_CHECKING:
    require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

_OUTCOME = "(outcome)"


class _Estimator(BaseEstimator):
    """What both estimators share: from scikit-learn's arrays to a frame and a formula."""

    terms: str
    fit_options: dict[str, Any] | None

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        if hasattr(X, "columns"):
            validate_data(self, X, reset=reset, skip_check_array=True)
            frame = as_frame(X)
        else:
            frame = pd.DataFrame(validate_data(self, X, reset=reset, ensure_min_samples=2 if reset else 1))
        names = getattr(self, "feature_names_in_", [f"x{at}" for at in range(frame.shape[1])])
        return frame.set_axis(names, axis=1)

    def _fit(self, model: str, X: Any, y: Any, sample_weight: Any, options: dict[str, Any]) -> Self:
        check_consistent_length(X, y)
        data = self._frame(X, reset=True).assign(
            **{_OUTCOME: y.array if isinstance(y, pd.Series) else column_or_1d(y, warn=True)}
        )
        if sample_weight is not None:
            # In scikit-learn a weight of 2 is the row twice.
            options = {"weights": np.asarray(sample_weight), "weight_type": "frequency"} | options
        unfitted = getattr(pt, model)(f"`{_OUTCOME}` ~ {self.terms}", data, **options)
        self.results_ = unfitted.fit(**{"progress": False, "seed": 0} | (self.fit_options or {}))
        return self

    def _predict(self, X: Any, kind: str) -> Any:
        check_is_fitted(self)
        return self.results_.predict(self._frame(X, reset=False), kind)


class OrdinalClassifier(ClassifierMixin, _Estimator):
    """``Polr`` as a classifier. The fit itself is ``results_``.

    Args:
        terms: The right side of the formula. The columns of an array are called x0, x1 and so on.
        link: As in ``Polr``.
        levels: As in ``Polr``; without them, text is taken in alphabetical order, with a warning. ``classes_`` is
            always sorted, as scikit-learn's scorers require.
        options: Further options of the model.
        fit_options: Arguments of its ``fit``.
    """

    def __init__(
        self,
        terms: str = ".",
        link: str = "logit",
        levels: Sequence[Any] | None = None,
        options: dict[str, Any] | None = None,
        fit_options: dict[str, Any] | None = None,
    ) -> None:
        self.terms, self.link, self.levels, self.options, self.fit_options = (terms, link, levels, options, fit_options)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit ``Polr``. A ``sample_weight`` counts subjects."""
        options = {"link": self.link, "levels": self.levels} | (self.options or {})
        labels = column_or_1d(y)
        if options["levels"] is None and not getattr(getattr(y, "dtype", None), "ordered", False):
            check_classification_targets(labels)
            options["levels"] = _sorted_levels(labels)
        counted = np.asarray(sample_weight) != 0
        if len(pd.unique(labels[counted] if counted.shape == labels.shape else labels)) == 1:
            raise pt.PyontramError("y has only one class among the rows that count; a classifier needs two or more.")
        self._fit("Polr", X, y, sample_weight, options)
        self.classes_ = np.unique(labels)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on scikit-learn's test problem, whose classes have no order
        return tags

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probabilities of ``classes_``, ``(rows, classes)``."""
        probability = self._predict(X, "proba").reindex(columns=plain_levels(self.classes_), fill_value=0.0)
        return probability.to_numpy(copy=True)

    def predict(self, X: Any) -> np.ndarray:
        """Return the likeliest class."""
        probability = self.predict_proba(X)
        if np.isnan(probability).any():
            raise pt.PyontramError("A row with a missing value has no class. Put an imputer before the classifier.")
        return self.classes_[probability.argmax(axis=1)]


def _sorted_levels(labels: np.ndarray) -> list[Any] | None:
    """Order text as scikit-learn does, since a classifier has to accept it. Numbers order themselves."""
    levels = plain_levels(np.unique(labels))
    if not any(isinstance(level, str) for level in levels):
        return None
    if len(levels) > 2:
        warn(
            f"The classes are text, so they are taken in alphabetical order: {listing(levels)}. If that is not their "
            "order, the model is wrong: pass levels=[...], lowest first."
        )
    return levels


class TransformationRegressor(RegressorMixin, _Estimator):
    """A continuous model as a regressor that predicts the mean. The fit itself is ``results_``.

    Args:
        terms: The right side of the formula. The columns of an array are called x0, x1 and so on.
        model: ``"Colr"``, ``"Coxph"``, ``"BoxCox"``, ``"Lehmann"``, ``"Lm"`` or ``"Survreg"``.
        options: Options of the model.
        fit_options: Arguments of its ``fit``.
    """

    def __init__(
        self,
        terms: str = ".",
        model: str = "Colr",
        options: dict[str, Any] | None = None,
        fit_options: dict[str, Any] | None = None,
    ) -> None:
        self.terms, self.model, self.options, self.fit_options = terms, model, options, fit_options

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. A ``sample_weight`` counts subjects."""
        check_choice("model", self.model, ("Colr", "Coxph", "BoxCox", "Lehmann", "Lm", "Survreg"))
        return self._fit(self.model, X, y, sample_weight, self.options or {})

    def predict(self, X: Any) -> np.ndarray:
        """Return the mean of each row's predictive distribution."""
        return self._predict(X, "mean").to_numpy(copy=True)
