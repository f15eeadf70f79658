import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score

from dwsc.validation.calibration import Calibration
from dwsc.validation.figures import auc_of, error_interval


def drawn(n_classes, n_rows=4000):
    """True probabilities, and classes that were drawn with them."""
    rng = np.random.default_rng(n_classes)
    truth = softmax(1.5 * rng.normal(size=(n_rows, n_classes)), axis=1)
    return truth, (truth.cumsum(axis=1) < rng.random((n_rows, 1))).sum(axis=1)


@pytest.mark.parametrize("n_classes", [2, 5])
@pytest.mark.parametrize("scale", [1e-4, 30])
def test_calibration_recovers_the_true_probabilities(n_classes, scale):
    truth, y = drawn(n_classes)
    scores = scale * np.log(truth)
    if n_classes == 2:
        scores = scores[:, 1] - scores[:, 0]
    found = Calibration.fit(scores, y)(scores)
    assert np.abs(found - truth).mean() < 0.015
    assert_array_equal(found.argmax(axis=1), truth.argmax(axis=1))


def test_scores_that_say_nothing_give_the_share_of_the_class():
    rng = np.random.default_rng(0)
    scores = rng.uniform(-3, 0, 2000)
    found = Calibration.fit(scores, (rng.random(2000) < 0.1).astype(int))(scores)
    assert_allclose(found[:, 1], 0.1, atol=0.03)


def test_a_few_separable_rows_give_no_certainty():
    scores = np.repeat([-1.0, 1], 5)
    assert 0.8 < Calibration.fit(scores, np.repeat([0, 1], 5))(scores).max() < 0.9


def test_the_auc_is_that_of_scikit_learn_and_compares_only_within_folds():
    truth, y = drawn(4, 400)
    assert auc_of(truth, y) == pytest.approx(roc_auc_score(y, truth, multi_class="ovr"))
    folds = np.arange(400) % 4
    assert auc_of(truth + folds[:, None], y, folds) == pytest.approx(auc_of(truth, y), abs=0.01)
    assert auc_of(truth, y, np.arange(400)) == auc_of(truth, y)


@pytest.mark.parametrize("n_wrong", [0, 7, 50])
def test_the_interval_is_wilsons_and_copies_do_not_narrow_it(n_wrong):
    wrong = np.arange(50) < n_wrong
    expected = binomtest(n_wrong, 50).proportion_ci(method="wilson")
    assert_allclose(error_interval(wrong), expected, atol=1e-12)
    copied = error_interval(np.tile(wrong, 4), np.tile(np.arange(50), 4))
    assert_allclose(copied, expected, atol=1e-12)
    assert np.ptp(error_interval(wrong, n_folds=10)) > 1.3 * np.ptp(expected)
