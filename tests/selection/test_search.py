"""The grid search, inside an estimator and as tasks."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold

from dwsc.estimators.tuning import GridSearch
from dwsc.selection import L2L1SVC
from dwsc.svm import KernelSVC
from dwsc.validation.search import EVERYTHING, Search, tune


def copied_rows(n_groups):
    """Noise in which each group is four copies of a row, so that only a leak can predict it."""
    groups = np.arange(4 * n_groups) // 4
    return np.random.default_rng(0).normal(size=(n_groups, 20))[groups], groups % 2, groups


@pytest.mark.parametrize("n_groups", [10, 50, 200])
@pytest.mark.parametrize("one_half", [False, True])
def test_no_split_divides_a_group(n_groups, one_half):
    _, y, groups = copied_rows(n_groups)
    search = GridSearch({"C": [1, 2]}, y, 0, groups=groups, one_half=one_half)
    assert search.held_out
    for held in search.held_out:
        assert not set(groups[held]) & set(groups[~held])


def test_inner_errors_do_not_profit_from_copies_within_a_group():
    X, y, groups = copied_rows(60)
    folds = groups % 3
    grouped = Search(KernelSVC(), X, y, folds, groups).run([0, EVERYTHING])
    leaking = Search(KernelSVC(), X, y, folds).run([0, EVERYTHING])
    assert grouped.errors.min() > 0.3
    assert leaking.errors.min() < 0.1


@pytest.mark.parametrize("cv", [None, 3, GroupKFold(3)], ids=repr)
def test_another_librarys_search_keeps_groups_together(cv):
    X, y, groups = copied_rows(20)
    peer = GridSearchCV(LogisticRegression(), {"C": [100]}, cv=cv)
    assert tune(peer, X, y, groups=groups).estimator.best_score_ < 0.75


def test_tasks_choose_the_point_that_the_estimator_does(blobs):
    X, y = blobs(n=90, distance=0.7)
    alone = L2L1SVC(random_state=3).fit(X, y)
    tuned = tune(L2L1SVC(), X, y, standardise=False, seed=3)
    assert tuned.point == {"C": alone.C_, "D": alone.D_}
