import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from dwsc import load_model, save_model
from dwsc.base.errors import InputError
from dwsc.selection import (
    FSV,
    L1SVC,
    L2L0SVC,
    L2L1SVC,
    RLP,
    AlignmentSelector,
    AutoSelector,
    BasisPursuitClassifier,
    QuadraticFSV,
    RankingSelector,
)
from dwsc.selection.grid import THESIS_C, THESIS_D
from dwsc.svm import EnclosingBall, KernelSVC

CLASSIFIERS = [
    KernelSVC(),
    KernelSVC(1, kernel="chi2"),
    RLP(),
    L1SVC(0.01),
    FSV(),
    QuadraticFSV(0.05),
    L2L1SVC(C=100),
    L2L0SVC(C=100, D=0.1),
    L2L1SVC(C=100, D=0.1, loss="logistic"),
    L2L0SVC(D=0.1, loss="logistic"),
    AlignmentSelector(C=10),
    RankingSelector(),
    AutoSelector(),
    BasisPursuitClassifier(),
    BasisPursuitClassifier(1.0, degree=2),
]
every_classifier = pytest.mark.parametrize("estimator", CLASSIFIERS, ids=repr)


@pytest.mark.filterwarnings("ignore:No features were selected")
@parametrize_with_checks([*CLASSIFIERS, EnclosingBall(C=0.1)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("loss", "peer"),
    [
        ("hinge", SVC(kernel="linear", C=0.5, tol=1e-9)),
        ("logistic", LogisticRegression(C=0.5, tol=1e-9)),
    ],
)
def test_without_sparsity_it_is_scikit_learns_model(blobs, loss, peer):
    X, y = blobs()
    ours = L2L1SVC(C=0.5 * len(X), D=0, loss=loss, tol=1e-12).fit(X, y)
    assert_allclose(ours.decision_function(X), peer.fit(X, y).decision_function(X), atol=1e-4)


def test_data_frames_and_text_labels(blobs):
    X, y = blobs(3, n=150, distance=4)
    table, labels = (
        pd.DataFrame(X, columns=list("abcdefghij")),
        np.array(["liver", "bone", "air"])[y],
    )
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


@every_classifier
def test_a_saved_model_gives_the_same_scores(blobs, estimator, tmp_path):
    X, y = blobs(3, d=4)
    table = pd.DataFrame(X - X.min(), columns=list("abcd"))
    model = clone(estimator).fit(table, np.array(["x", "y", "z"])[y])
    save_model(model, tmp_path / "model.dwsc")
    loaded = load_model(tmp_path / "model.dwsc")
    assert_array_equal(loaded.decision_function(table), model.decision_function(table))
    assert_array_equal(loaded.predict(table), model.predict(table))


@every_classifier
def test_a_parallel_search_over_a_pipeline_gives_the_serial_scores(blobs, estimator):
    pipeline = make_pipeline(MinMaxScaler(clip=True), estimator)
    grid, (X, y) = {"minmaxscaler__feature_range": [(0, 1), (0, 5)]}, blobs(d=4, distance=4)
    serial, parallel = (
        GridSearchCV(pipeline, grid, cv=2, n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2)
    )
    assert_array_equal(
        parallel.cv_results_["mean_test_score"], serial.cv_results_["mean_test_score"]
    )
    assert serial.best_score_ > 0.9


@pytest.mark.parametrize(
    "estimator",
    [
        KernelSVC(),
        RLP(),
        L1SVC(),
        L2L0SVC(),
        L2L1SVC(D=1),
        AlignmentSelector(None),
        RankingSelector(kernel="gaussian"),
    ],
    ids=repr,
)
def test_a_row_holds_the_fits_that_its_parameters_give(blobs, estimator):
    X, y = blobs(n=61, d=5, distance=0.7)
    grid = estimator.grid(X)
    row = {name: values[-1] for name, values in list(grid.items())[:-1]}
    models = estimator.fit_row(X, y + 5, row)
    for name, values in list(grid.items())[-1:]:
        assert [getattr(model, f"{name}_") for model in models] == list(values)
    for model in models[::5]:
        assert not model.grid(X)
        assert row.items() <= model.get_params().items()
        assert_allclose(
            model.decision_function(X), clone(model).fit(X, y + 5).decision_function(X), atol=1e-3
        )
    assert not hasattr(estimator, "classes_")


@pytest.mark.parametrize(
    "estimator", [L1SVC(), FSV(), QuadraticFSV(), L2L1SVC(), L2L0SVC()], ids=repr
)
def test_a_rare_class_is_not_tuned_away(estimator):
    X, y = np.random.default_rng(0).normal(size=(400, 5)), np.arange(400) < 16
    X[y, 0] += 2.5
    model = estimator.fit(StandardScaler().fit_transform(X), y)
    assert model.get_support()[0]


@pytest.mark.parametrize(
    ("estimator", "shape", "n_classes", "message"),
    [
        (L2L0SVC(1, 1), (3000, 2), 13, "Beyond 8 classes.*logistic"),
        (L2L0SVC(1, 1), (10_000, 501), 2, "rows times features.*logistic"),
        (L2L1SVC(1, 1, loss="logistic", groups=[0, 0]), (6, 2), 2, "takes no groups"),
        (FSV(0.1, groups=[0]), (6, 2), 2, "each of the 2 features"),
        (FSV(1.0), (6, 2), 2, "below 1"),
        (FSV(0.1, start="middle"), (6, 2), 2, "`start` is .*; choose from"),
        (RLP(loss="logistic"), (6, 2), 2, "`loss` is .*; choose from"),
        (RLP(), (30_000, 1), 2, "at most 20,000 rows"),
        (QuadraticFSV(), (6, 41), 2, "at most 40 features.*AlignmentSelector"),
        (AlignmentSelector(kernel="linear"), (6, 2), 2, "`kernel` is .*; choose from"),
        (AlignmentSelector(), (30_000, 1), 2, "at most 10,000 rows"),
        (RankingSelector(3), (6, 2), 2, "from 1 to 2"),
        (BasisPursuitClassifier(degree=0), (6, 2), 2, "`degree` must be"),
        (BasisPursuitClassifier(degree=9), (6, 100), 2, "Lower `degree`"),
    ],
)
def test_bad_parameters_and_sizes_are_refused(estimator, shape, n_classes, message):
    with pytest.raises(InputError, match=message):
        estimator.fit(np.ones(shape), np.arange(shape[0]) % n_classes)
