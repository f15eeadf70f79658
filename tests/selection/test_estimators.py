import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from dwsc.errors import InputError
from dwsc.selection import L2L0SVC, L2L1SVC
from dwsc.selection.grid import THESIS_C, THESIS_D


@pytest.mark.filterwarnings("ignore:No features were selected")
@parametrize_with_checks(
    [
        L2L1SVC(),
        L2L0SVC(C=100, D=0.1),
        L2L1SVC(C=100, D=0.1, loss="logistic"),
        L2L0SVC(C=100, loss="logistic"),
    ]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("loss", "peer"),
    [("hinge", SVC(kernel="linear", C=0.5, tol=1e-9)), ("logistic", LogisticRegression(C=0.5, tol=1e-9))],
)
def test_without_sparsity_it_is_scikit_learns_model(blobs, loss, peer):
    X, y = blobs()
    ours = L2L1SVC(C=0.5 * len(X), D=0, loss=loss, tol=1e-12).fit(X, y)
    assert_allclose(ours.decision_function(X), peer.fit(X, y).decision_function(X), atol=1e-4)


def test_data_frames_and_text_labels(blobs):
    X, y = blobs(3, n=150, distance=4)
    table, labels = pd.DataFrame(X, columns=list("abcdefghij")), np.array(["liver", "bone", "air"])[y]
    model = L2L0SVC(C=100, D=2).fit(table, labels)
    assert model.score(table, labels) > 0.95
    assert set() < set(model.get_feature_names_out()) <= set("abc")
    assert_array_equal(model.transform(table), X[:, model.get_support()])


def test_only_the_logistic_loss_gives_probabilities():
    assert hasattr(L2L0SVC(loss="logistic"), "predict_proba")
    assert not hasattr(L2L0SVC(), "predict_proba")


def test_missing_parameters_are_chosen_and_the_winner_is_refitted_on_everything(blobs):
    X, y = blobs(n=120, d=20, distance=4)
    model = L2L0SVC().fit(X, y)
    assert model.C_ in THESIS_C
    assert model.D_ in THESIS_D
    assert model.get_support()[:3].any()
    assert not model.get_support()[3:].any()
    assert_array_equal(model.coef_, L2L0SVC(model.C_, model.D_).fit(X, y).coef_)
    assert L2L0SVC(C=7).fit(X, y).C_ == 7


def test_a_class_of_one_sample_stays_in_training(blobs):
    X, y = blobs()
    y[0] = 2
    assert L2L1SVC().fit(X, y).coef_.shape == (3, 10)
    with pytest.raises(InputError, match="none can be held out"):
        L2L1SVC().fit(X[:2], y[:2])


def test_stopping_early_warns(blobs):
    with pytest.warns(ConvergenceWarning, match="after 1 steps"):
        L2L0SVC(C=100, D=1, max_steps=1).fit(*blobs())


def test_the_fitted_state_is_plain_data(blobs):
    for value in vars(L2L0SVC(C=10, D=1).fit(*blobs())).values():
        assert np.asarray(value).dtype != object


def test_in_a_pipeline_and_a_grid_search(blobs):
    X, y = blobs(distance=4)
    search = GridSearchCV(make_pipeline(StandardScaler(), L2L0SVC(C=50)), {"l2l0svc__D": [1000, 0.5]}, cv=3)
    assert search.fit(X, y).best_params_ == {"l2l0svc__D": 0.5}
