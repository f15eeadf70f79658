"""What is left out of a table, what is kept, and which rows are held out together."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.model_selection import GridSearchCV

import dwsc
from dwsc.svm import KernelSVC
from dwsc.validation import TableClassifier, cross_validate
from dwsc.validation.screened import screen

ROWS = np.arange(120)
Y = ROWS // 60
RNG = np.random.default_rng(0)
NOISE = pd.DataFrame(RNG.normal(size=(120, 6))).add_prefix("f")
LEAKS = {
    "counter": ROWS + 1,
    "countdown": 5000 - 10 * ROWS,
    "filtered index": np.sort(RNG.choice(400, 120, replace=False)),
    "sparse serial numbers": np.sort(RNG.choice(10**7, 120, replace=False)),
    "a block for each class": 1000 * Y + ROWS,
    "clock": 1.7e9 + 60.0 * ROWS + RNG.normal(0, 2, 120),
    "index of joined tables": np.r_[0:90, 0:30],
    "subject number": ROWS // 3,
    "uneven subjects": np.repeat(np.arange(1, 41), [2, 4] * 20),
    "few subjects": ROWS // 20,
    "shuffled, with some rows twice": np.r_[RNG.permutation(100), 0:20],
    "shuffled, with gaps": RNG.choice(600, 120, replace=False),
    "recoded label": np.where(Y, 2.5, -7),
    "severity, 0 for the healthy": Y * (ROWS % 4 + 1),
}
FEATURES = {
    "strong": RNG.normal(size=120) + 12 * Y,
    "sorted": np.sort(RNG.normal(size=120)),
    "sorted evenly": np.sort(RNG.random(120)),
    "sorted ages": np.sort(RNG.integers(20, 80, 120)),
    "sorted incomes": np.sort(RNG.lognormal(10, 0.5, 120).round()),
    "separating score": RNG.integers(0, 10, 120) + 10 * Y,
    "separating stage": RNG.integers(1, 3, 120) + 2 * Y,
    "good test": Y ^ (ROWS % 20 == 0),
    "month": ROWS % 12 + 1,
    "dose": ROWS // 20 * 5,
}


@pytest.mark.parametrize("name", LEAKS)
def test_a_leak_is_left_out_unless_it_is_kept(name):
    table = NOISE.assign(v=LEAKS[name])
    assert list(screen(table, Y).left_out) == ["v"]
    assert not screen(table, Y, keep=["v"]).left_out


@pytest.mark.parametrize("name", FEATURES)
def test_a_measurement_stays(name):
    table = screen(NOISE.assign(v=FEATURES[name]), Y)
    assert (table.left_out, table.groups.by) == ({}, ())


@pytest.mark.parametrize("load", [load_breast_cancer, load_digits, load_iris, load_wine])
def test_real_tables_lose_nothing(load):
    table = screen(*load(return_X_y=True))
    assert not table.left_out
    assert np.bincount(table.groups.numbers).max() <= 2


def test_ranks_are_not_counters():
    assert list(screen(NOISE.rank().assign(v=ROWS), Y).left_out) == ["v"]


def test_a_shuffled_counter_and_one_hot_labels_leave_noise_at_chance():
    y = ROWS // 40
    table = NOISE.assign(n=ROWS, first=y == 0, last=y == 2).sample(frac=1, random_state=0)
    result = cross_validate(KernelSVC(C=1), table, y[table.index], folds=3)
    assert result.error.mean() > 0.5
    assert result.left_out.to_series().to_dict() == {
        "n": "counts the rows",
        "first": "repeats the label",
        "last": "repeats the label",
    }


@pytest.mark.parametrize(
    ("jitter", "ids", "by"),
    [
        (0, None, "identical rows"),
        (0.4, None, "nearly identical rows"),
        (1, RNG.choice(10**6, 40, replace=False), "v"),
        (1, 5000 + 7 * np.arange(40), "v"),
    ],
)
def test_rows_of_a_subject_stay_together_in_inner_folds_too(jitter, ids, by):
    rng, subject = np.random.default_rng(1), ROWS // 3
    table = pd.DataFrame(rng.normal(size=(40, 60))[subject] + rng.normal(0, jitter, (120, 60)))
    if ids is not None:
        table["v"] = ids[subject]
    result = cross_validate(KernelSVC(), table, Y, folds=3)
    assert result.held_out_by == f"3 folds, by {by}"
    assert (np.ptp(result.held_out_in.values.reshape(40, 3), axis=1) == 0).all()
    assert min(result.error.mean(), result.inner_error.mean()) > 0.3


def test_rows_that_agree_by_chance_are_not_copies():
    X = np.random.default_rng(0).integers(0, 2, (200, 4))
    result = cross_validate(KernelSVC(C=10), X, X[:, 0] ^ X[:, 1], folds=3)
    assert (result.held_out_by, result.error.mean()) == ("3 folds", 0)


def test_copies_join_the_groups_that_are_given():
    groups = screen(pd.concat([NOISE[:60]] * 2), ROWS % 2, groups=ROWS // 2).groups
    assert (groups.by, groups.numbers.max()) == (("group", "identical rows"), 29)


def test_a_model_takes_arrays_with_the_columns_that_it_left_out(tmp_path):
    X = np.c_[ROWS, FEATURES["strong"], Y]
    dwsc.save_model(TableClassifier(method="svm", C=1, folds=0).fit(X, Y), tmp_path / "m.dwsc")
    model = dwsc.load_model(tmp_path / "m.dwsc")
    assert (model.selected_, list(model.left_out_)) == (["x1"], ["x0", "x2"])
    assert model.score(X * [0, 1, 0], Y) == 1


def test_a_table_classifier_is_a_scikit_learn_estimator():
    model = TableClassifier(method="svm", folds=0)
    assert is_classifier(model)
    assert clone(model).set_params(C=3).get_params() == model.get_params() | {"C": 3}
    search = GridSearchCV(model, {"C": [0.1, 1]}, cv=2).fit(NOISE.assign(v=FEATURES["strong"]), Y)
    assert search.best_score_ == 1


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({}, FEATURES["sorted incomes"], "measurements and not classes"),
        ({"keep": ["f9"]}, Y, "`keep` names f9"),
        ({"method": "rlp", "tuning": "balanced"}, Y, "`tuning` has no effect"),
    ],
)
def test_mistakes_are_refused(settings, y, message):
    with pytest.raises(dwsc.InputError, match=message):
        TableClassifier(**settings).fit(NOISE, y)
