"""Compare Classifier and Regressor with scikit-learn's scaled MLP and linear model.

Every estimator has its default settings. A score is the mean accuracy or R² over three shuffled
folds; for USPS, it is the accuracy on the test file. Run `python benchmarks/estimators.py`, with
`tables`, `synthetic` or `usps` for one report.
"""

import time
import warnings

import numpy as np
import pandas as pd
from data import get_data_directory, load_usps
from harness import format_duration, print_table, run_script
from sklearn import datasets
from sklearn.compose import TransformedTargetRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import KFold
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from micrograd_fr.estimators import Classifier, Regressor

HEADER = ["Data", "micrograd_fr", "Scaled MLP", "Linear", "Margin", "Fit time", "MLP's fit time"]


def build_classifiers():
    peers = [MLPClassifier(random_state=0), LogisticRegression()]
    return [Classifier(), *(make_pipeline(StandardScaler(), peer) for peer in peers)]


def build_regressors():
    mlp = TransformedTargetRegressor(MLPRegressor(random_state=0), transformer=StandardScaler())
    return [Regressor(), make_pipeline(StandardScaler(), mlp), LinearRegression()]


def compare_estimators(name, build_estimators, X, y, splits=None):
    """Return a table row. The margin is the package's score minus that of the better peer."""
    X, y = np.asarray(X), np.asarray(y)
    splits = splits or list(KFold(3, shuffle=True, random_state=0).split(X))
    scores = np.empty((len(splits), 3))
    durations = np.empty((len(splits), 3))
    for fold, (train_rows, test_rows) in enumerate(splits):
        for index, estimator in enumerate(build_estimators()):
            start = time.process_time()
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                estimator.fit(X[train_rows], y[train_rows])
            durations[fold, index] = time.process_time() - start
            scores[fold, index] = estimator.score(X[test_rows], y[test_rows])
    means = scores.mean(axis=0)
    return [
        name,
        *(f"{mean:.3f}" for mean in means),
        f"{means[0] - means[1:].max():+.3f}",
        *map(format_duration, durations.min(axis=0)[:2]),
    ]


def report_tables():
    directory = get_data_directory()
    banknotes = pd.read_csv(directory / "banknote_authentication.csv", header=None)
    iris = pd.read_csv(directory / "iris.csv", header=None)
    penguins = pd.read_csv(directory / "penguins.csv").dropna()
    lengths = penguins.filter(like="_mm")
    measurements = lengths.join(penguins["body_mass_g"])
    cases = [
        ("iris", build_classifiers, *datasets.load_iris(return_X_y=True)),
        ("wine", build_classifiers, *datasets.load_wine(return_X_y=True)),
        ("breast cancer", build_classifiers, *datasets.load_breast_cancer(return_X_y=True)),
        ("digits", build_classifiers, *datasets.load_digits(return_X_y=True)),
        ("diabetes", build_regressors, *datasets.load_diabetes(return_X_y=True)),
        ("linnerud", build_regressors, *datasets.load_linnerud(return_X_y=True)),
        ("iris.csv", build_classifiers, iris.iloc[:, :4], iris[4]),
        ("banknotes", build_classifiers, banknotes.iloc[:, :4], banknotes[4]),
        ("penguin species", build_classifiers, measurements, penguins["species"]),
        ("penguin sex", build_classifiers, measurements, penguins["sex"]),
        ("penguin mass", build_regressors, lengths, penguins["body_mass_g"]),
    ]
    print_table(HEADER, [compare_estimators(*case) for case in cases])


def report_synthetic():
    rng = np.random.default_rng(0)
    X = rng.uniform(-3, 3, (100, 2))
    bits = rng.integers(0, 2, (600, 2))
    noisy_classes = datasets.make_classification(200, flip_y=0.2, random_state=0)
    noisy_plane = datasets.make_regression(100, 20, noise=100, random_state=0)
    friedman = datasets.make_friedman1(300, noise=1, random_state=0)
    cases = [
        ("sine", build_regressors, X[:, :1], np.sin(2 * X[:, 0]) + rng.normal(0, 0.1, 100)),
        ("product", build_regressors, X, X.prod(axis=1)),
        ("Friedman 1", build_regressors, *friedman),
        ("noisy plane", build_regressors, *noisy_plane),
        ("noisy classes", build_classifiers, *noisy_classes),
        ("quadrants", build_classifiers, X, X.prod(axis=1) > 0),
        ("XOR of two bits", build_classifiers, bits, bits[:, 0] ^ bits[:, 1]),
    ]
    print_table(HEADER, [compare_estimators(*case) for case in cases])


def report_usps():
    X_train, t_train, X_test, t_test = load_usps()
    X, t = np.concatenate([X_train, X_test]), np.concatenate([t_train, t_test])
    splits = [np.split(np.arange(len(X)), [len(X_train)])]
    print_table(HEADER, [compare_estimators("USPS", build_classifiers, X, t, splits)])


if __name__ == "__main__":
    run_script(tables=report_tables, synthetic=report_synthetic, usps=report_usps)
