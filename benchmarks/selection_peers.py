"""Held-out error, features and time beside other libraries' selectors, on one core.

Every method runs in the same five folds, and chooses its parameters inside each. Arguments name the
tables. --only runs some of the methods, as in --only auto l2-l0.
"""

import argparse
import time
import warnings

import numpy as np
import pandas as pd
from common import DATA, show
from selection_speed import ct_features
from skglm import GeneralizedLinearEstimator, datafits, penalties, solvers
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.feature_selection import RFECV
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC

import dwsc
from dwsc.selection import FSV, L2L0SVC, L2L1SVC, AlignmentSelector, AutoSelector, RankingSelector
from dwsc.validation import cross_validate

FILES = {"colon": "colon.csv", "arcene": "arcene.csv.gz", "madelon": "madelon.csv.gz"}


class Searched(GridSearchCV):
    """Shows the winner's weights, so that its features can be counted."""

    @property
    def coef_(self):
        return self.best_estimator_.coef_


class MCP(ClassifierMixin, BaseEstimator):
    """skglm's logistic loss with the minimax concave penalty.

    The penalty's weight is a `share` of the least weight that selects nothing.
    """

    def __init__(self, share=0.1):
        self.share = share

    def fit(self, X, y):
        alpha = self.share * np.abs(X.T @ (y - y.mean())).max() / len(y)
        # The loss bends at most 1/4, so the usual gamma of 3 becomes 12.
        model = GeneralizedLinearEstimator(
            datafits.Logistic(), penalties.MCPenalty(alpha, 12), solvers.AndersonCD()
        )
        self.model_ = model.fit(X, y)
        self.coef_ = model.coef_
        self.classes_ = model.classes_
        return self

    def predict(self, X):
        return (X @ self.coef_.ravel() + self.model_.intercept_ > 0).astype(int)


METHODS = {
    "auto": AutoSelector(),
    "l2-l0": L2L0SVC(),
    "l2-l1": L2L1SVC(),
    "fsv": FSV(),
    "ranking": RankingSelector(kernel="gaussian"),
    "alignment": AlignmentSelector(),
    "l1 LinearSVC": Searched(
        LinearSVC(penalty="l1", random_state=0), {"C": np.logspace(-2.5, 1, 11)}, cv=3
    ),
    "RFE": RFECV(LinearSVC(random_state=0), step=0.02, cv=3),
    "skglm's MCP": Searched(MCP(), {"share": np.geomspace(0.9, 0.05, 11)}, cv=3),
}


def table_of(name):
    if name == "CT":
        return ct_features()["overlapping"]
    table = pd.read_csv(DATA / "tabular" / FILES[name])
    return table.drop(columns="label").to_numpy(float), (table["label"] > 0).to_numpy(int)


def measure(estimator, X, y):
    wide = np.random.default_rng(0).normal(size=(12, 100))
    for warm_up in (wide, wide[:, :4]):
        cross_validate(estimator, warm_up, np.arange(12) % 2, folds=2)
    start = time.process_time()
    result = cross_validate(estimator, X, y, folds=5)
    seconds = time.process_time() - start
    return 100 * result.error.mean().item(), result.n_selected.mean().item(), seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=[*FILES, "CT"])
    parser.add_argument("--only", nargs="+", choices=METHODS, default=list(METHODS))
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    errors = []
    for name in arguments.tables:
        X, y = table_of(name)
        with dwsc.Engine(workers=1):
            rows = [[method, *measure(METHODS[method], X, y)] for method in arguments.only]
        headers = ["", "error %", "features", "CPU seconds"]
        show(f"{name}, {X.shape[0]} x {X.shape[1]}", headers, rows)
        errors.append([row[1] for row in rows])
    means = zip(arguments.only, np.mean(errors, axis=0).tolist(), strict=True)
    show("Mean over the tables", ["", "error %"], [list(pair) for pair in means])
