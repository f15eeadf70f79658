"""Dataclasses of options in scikit-learn's tools."""

from dataclasses import dataclass

import numpy as np
import pytest
from numpydoc.docscrape import NumpyDocString
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from dwsc import InputError
from dwsc.base.options import check_options, option
from dwsc.base.parameters import Parameters, document_options


@document_options
@dataclass
class Threshold(Parameters):
    """Splits one column at its mean.

    Parameters
    ----------
    name : str
        What it is called.

    Attributes
    ----------
    mean_ : float
        Where it splits.
    """

    _estimator_type = "classifier"

    name: str = ""
    column: int = option(0, "The column, unless --side-of is given.", between=(0, 2))
    side_of: str | None = option(None, "The side.  [default: above]", choices=("above", "below"))

    def __post_init__(self):
        check_options(self)

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        self.mean_ = X[:, self.column].mean()
        return self

    def predict(self, X):
        return X[:, self.column] > self.mean_


@pytest.fixture
def table():
    X = np.random.default_rng(0).normal(size=(60, 3))
    return X, X[:, 1] > 0


def test_a_clone_has_the_parameters_but_not_the_fit(table):
    copy = clone(Threshold(column=2).fit(*table))
    assert vars(copy) == copy.get_params() == {"name": "", "column": 2, "side_of": None}
    assert is_classifier(copy)


def test_a_grid_search_tunes_it_inside_a_pipeline(table):
    pipeline = make_pipeline(StandardScaler(), Threshold())
    search = GridSearchCV(pipeline, {"threshold__column": [0, 1, 2]}, scoring="accuracy")
    assert search.fit(*table).best_params_ == {"threshold__column": 1}


@pytest.mark.parametrize("wrong", [{"column": 3}, {"colour": 1}])
def test_a_refused_parameter_changes_nothing(wrong):
    model = Threshold()
    with pytest.raises(InputError, match=f"`{next(iter(wrong))}`"):
        model.set_params(name="new", **wrong)
    assert model == Threshold()


def test_options_join_the_parameters_that_were_described_by_hand():
    sections = NumpyDocString(Threshold.__doc__)
    assert [tuple(entry) for entry in sections["Parameters"]] == [
        ("name", "str", ["What it is called."]),
        ("column", "int, default 0", ["The column, unless `side_of` is given. From 0 to 2."]),
        ("side_of", "{'above', 'below'}, optional", ["The side. Default: above."]),
    ]
    assert sections["Attributes"][0].name == "mean_"
