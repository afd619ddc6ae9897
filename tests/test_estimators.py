"""The scikit-learn estimators."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.ensemble import AdaBoostRegressor
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import micrograd_fr as mg
from micrograd_fr.estimators import Classifier, Regressor


@pytest.fixture
def penguins(data_directory):
    frame = pd.read_csv(data_directory / "penguins.csv").dropna()
    return frame.select_dtypes("number"), frame["species"]


@pytest.mark.slow
@pytest.mark.parametrize("estimator", [Classifier(epochs=30), Regressor(epochs=30)], ids=repr)
def test_estimator_passes_scikit_learn_checks(estimator):
    results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 45


@pytest.mark.slow
def test_classifier_reaches_97_percent_on_unscaled_penguins(penguins):
    score = cross_val_score(Classifier(), *penguins).mean()
    print("penguins", score)
    assert score >= 0.97


@pytest.mark.slow
def test_fitted_model_standardizes_and_matches_columns_by_name(penguins):
    X, species = penguins
    classifier = Classifier(hidden=4).fit(X, species)
    logits = classifier.model_.predict(X.iloc[:, ::-1])
    assert (classifier.classes_[logits.argmax(axis=1)] == classifier.predict(X)).all()
    assert "Standardise" in mg.draw(classifier.model_).svg


@pytest.mark.slow
def test_regressor_grid_search_fits_unscaled_targets():
    X, y = load_diabetes(return_X_y=True)
    search = GridSearchCV(Regressor(epochs=20), {"hidden": [(), (4,)]}, cv=3).fit(X, y)
    assert search.best_score_ > 0.45
    assert np.allclose(search.best_estimator_.model_.predict(X)[:, 0], search.predict(X))


@pytest.mark.slow
def test_regressor_does_not_overfit_diabetes():
    assert cross_val_score(Regressor(), *load_diabetes(return_X_y=True), cv=3).mean() >= 0.46


@pytest.mark.slow
def test_regressor_does_not_underfit_noiseless_product():
    X = np.random.default_rng(0).uniform(-1, 1, (150, 2))
    y = X.prod(axis=1)
    assert Regressor().fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.95


def test_classifier_learns_table_of_few_distinct_rows():
    X = np.random.default_rng(0).integers(0, 2, (200, 3))
    parity = X.sum(axis=1) % 2
    assert Classifier().fit(X, parity).score(X, parity) == 1


def test_sample_weight_gives_weighted_mean():
    regressor = Regressor(hidden=()).fit([[0], [0], [0]], [0, 4, 1e6], sample_weight=[3, 1, 0])
    assert regressor.predict([[0]]) == pytest.approx([1], abs=0.01)


@pytest.mark.slow
def test_regressor_works_in_adaboost():
    X, y = load_diabetes(return_X_y=True)
    ensemble = AdaBoostRegressor(Regressor(epochs=20), n_estimators=3, random_state=0)
    assert ensemble.fit(X, y).score(X, y) > 0.45


@pytest.mark.parametrize("estimator_class", [Classifier, Regressor])
def test_predict_after_failed_fit_raises_not_fitted_error(estimator_class):
    estimator = estimator_class(epochs=1).fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="activation"):
        estimator.set_params(activation="unknown").fit([[0, 0], [1, 1]], [0, 1])
    with pytest.raises(NotFittedError):
        estimator.predict([[0, 0]])
