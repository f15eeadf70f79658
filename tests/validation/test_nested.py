import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dwsc
from dwsc.selection import FSV, L2L0SVC, L2L1SVC
from dwsc.svm import KernelSVC
from dwsc.validation import cross_validate
from dwsc.validation.search import tune


@pytest.fixture(scope="module")
def table():
    """Only the first two of eight columns tell the classes apart. Their scales differ widely."""
    X, y = make_classification(
        130, 8, n_redundant=0, n_clusters_per_class=1, shuffle=False, random_state=1
    )
    return X * 10.0 ** np.arange(-3, 5), np.array(["ill", "well"])[y]


def test_predictions_are_those_of_a_scikit_learn_pipeline_on_the_same_folds(table):
    for estimator in (L2L1SVC(C=20, D=1), LogisticRegression(C=0.05)):
        result = cross_validate(estimator, *table, folds=5)
        pipeline, folds = (
            make_pipeline(StandardScaler(), estimator),
            PredefinedSplit(result.held_out_in.values),
        )
        expected = cross_val_predict(pipeline, *table, cv=folds)
        assert_array_equal(result.predicted, expected)
        assert result.error.mean() == pytest.approx(np.mean(expected != table[1]))
        assert result.recall.sel({"class": "ill"}) == pytest.approx(
            np.mean(expected[table[1] == "ill"] == "ill")
        )


def test_the_engine_chooses_the_point_that_the_estimator_would(table):
    X, y = StandardScaler().fit_transform(table[0]), (table[1] == "well").astype(int)
    alone, tuned = L2L1SVC().fit(X, y), tune(L2L1SVC(), X, y, standardise=False)
    assert tuned.point == {"C": alone.C_, "D": alone.D_}
    assert_allclose(tuned.estimator.coef_, alone.coef_)


def test_the_result_is_labelled_by_fold_parameter_and_feature(table):
    result = cross_validate(L2L1SVC(), *table, folds=3)
    assert dict(result.inner_error.sizes) == {"fold": 3, "C": 11, "D": 11}
    chosen = result.inner_error.sel(C=result.chosen_C, D=result.chosen_D)
    assert_allclose(chosen, result.inner_error.min(["C", "D"]))
    assert_allclose(
        result.inner_frequency.sum("feature"), result.inner_n_selected.mean("fold"), rtol=1e-5
    )
    assert result.inner_n_selected.sel(C=1, D=result.D.max()).max() == 0
    assert result.selection_frequency.max() == 1
    assert result.selection_frequency.idxmax() in ("x0", "x1")


def test_noise_with_many_columns_scores_no_better_than_chance():
    X, y = np.random.default_rng(0).normal(size=(60, 500)), np.arange(60) % 2
    result = cross_validate(FSV(), X, y, folds=5)
    assert result.error.mean() > 0.35


def test_a_rare_class_is_not_tuned_away():
    rng, y = np.random.default_rng(0), np.arange(400) < 24
    X = rng.normal(size=(400, 5)) + np.outer(y, [2.2, 0, 0, 0, 0])
    result = cross_validate(L2L0SVC(), X, y, folds=3)
    assert result.balanced
    assert result.selected.sel(feature="x0").all()
    assert result.recall.sel({"class": True}) > 0.25


def test_groups_are_held_out_together_also_when_parameters_are_chosen():
    rng, patients = np.random.default_rng(0), np.repeat(np.arange(40), 4)
    X, y = rng.normal(size=(40, 10))[patients] + rng.normal(0, 0.01, (160, 10)), patients % 2
    leaky, honest = (
        cross_validate(KernelSVC(), X, y, folds=4, groups=groups)
        for groups in (np.arange(160), patients)
    )
    assert leaky.error.mean() < 0.1
    assert honest.error.mean() > 0.3
    assert honest.inner_error.min() > 0.2
    assert (np.ptp(honest.held_out_in.values.reshape(40, 4), axis=1) == 0).all()


def test_a_class_of_one_row_counts_as_missed(table):
    result = cross_validate(KernelSVC(), table[0], np.array(["alone", *table[1][1:]]), folds=3)
    assert result.recall.sel({"class": "alone"}) == 0
    assert result.error.mean().item() == pytest.approx(
        cross_validate(KernelSVC(), *table, folds=3).error.mean().item(), abs=0.05
    )


class Unfittable(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        raise AssertionError("bad input is refused before any fit")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"folds": 1}, "at least 2"),
        ({"groups": np.zeros(130)}, "2 groups"),
        ({"groups": [1, 2]}, "130 rows"),
        ({"groups": np.arange(130) < 65}, "lies in one fold"),
        ({"tuning": "auc"}, "choose from auto, error, balanced"),
    ],
)
def test_folds_that_cannot_be_made_are_refused(table, settings, message):
    with pytest.raises(dwsc.InputError, match=message):
        cross_validate(Unfittable(), table[0], np.arange(130) < 65, **settings)


def test_a_cluster_gives_the_same_result(table, cluster):
    with dwsc.Engine(scheduler=cluster.address):
        remote = cross_validate(FSV(), *table, folds=3)
    with dwsc.Engine(workers=1):
        assert remote.identical(cross_validate(FSV(), *table, folds=3))


def test_alignment_keeps_the_published_features_of_pima(data):
    table = np.loadtxt(data / "tabular/pima.csv", delimiter=",", skiprows=1)
    result = cross_validate(
        dwsc.selection.AlignmentSelector(), table[:, :-1], table[:, -1], tuning="thesis"
    )
    assert result.n_selected.mean() == pytest.approx(2.0, abs=1)
    assert result.error.mean() == pytest.approx(0.259, abs=0.04)
