"""Tables with gaps and text, and the figures that come with a selection."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import dwsc
from dwsc.svm import KernelSVC
from dwsc.validation import TableClassifier, cross_validate
from dwsc.validation.permutation import shuffled
from dwsc.validation.screened import screen

RNG = np.random.default_rng(0)
ROWS = np.arange(120)
Y = ROWS // 60
NOISE = pd.DataFrame(RNG.normal(size=(120, 3))).add_prefix("f")
DAYS = pd.Timestamp("2021-03-01") + pd.to_timedelta(RNG.integers(0, 9, 120), "D")
NOTES = ["the sample was too small", "seen again after a week", None, None]
NO_FEATURES = {
    "holds dates or times": [
        DAYS,
        *(DAYS.strftime(form) for form in ("%Y-%m-%d", "%d.%m.%Y", "%m/%d/%y", "%d %b %Y")),
    ],
    "holds free text": [[f"called back on day {n}" if n < 9 else NOTES[n % 4] for n in ROWS]],
    "identifies rows or subjects": [[f"S{n}" for n in ROWS], [f"m{n // 4}" for n in ROWS]],
    "has only one value": [["Anvers"] * 120],
    "repeats the label": [
        np.where(Y, "case", "control"),
        np.where(Y, RNG.choice(["I", "II"], 120), None),
        np.where(Y, RNG.normal(size=120), np.nan),
        np.where(ROWS % 7, Y, np.nan),
    ],
    "counts the rows": [np.where(ROWS % 11, ROWS, np.nan)],
    "is empty": [[np.nan] * 120],
}


def patients(n_rows, seed):
    """The blood group and the weight matter, and both have gaps. `pounds` copies the weight."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n_rows, 4)), columns=["weight", "a", "b", "c"])
    table["blood"] = rng.choice(["A", "B", "AB", "O"], n_rows)
    table["site"] = rng.choice(["north", "south", "east"], n_rows)
    logits = 2 * table["weight"] + np.where(table["blood"].isin(["A", "O"]), 2, -2)
    y = np.where(rng.logistic(size=n_rows) < logits, "ill", "well")
    table["pounds"] = 2.2 * table["weight"] + rng.normal(0, 0.3, n_rows)
    return table.mask(rng.random(table.shape) < 0.03), y


@pytest.fixture(scope="module")
def model():
    return TableClassifier(folds=4).fit(*patients(400, 0))


@pytest.mark.parametrize("reason", NO_FEATURES)
def test_what_is_no_feature_is_listed(reason):
    for values in NO_FEATURES[reason]:
        assert screen(NOISE.assign(v=values), Y).left_out == {"v": reason}


@pytest.mark.parametrize(
    ("cells", "categories"),
    [
        (["male", "Male ", "female", None], ["", "Male", "female"]),
        (["0", "1", "2", "3+"], ["0", "1", "2", "3+"]),
        (list("abcdefghijkl"), None),
        (["10-19", "20-29"], ["10-19", "20-29"]),
        (["Adelie Penguin (Pygoscelis adeliae)", "Gentoo penguin (Pygoscelis papua)"], None),
    ],
)
def test_categories_are_found(cells, categories):
    table = screen(NOISE.assign(v=np.resize(np.array(cells, object), 120)), Y)
    assert table.categories["v"].tolist() == (categories or cells)
    assert_array_equal(table.X[:, 3:].sum(axis=1), 1)


def test_numbers_are_dates_only_under_that_name():
    days = RNG.integers(39_000, 39_030, 120)
    table = screen(NOISE.assign(visit_date=days, update=days), Y)
    assert table.left_out == {"visit_date": "holds dates or times"}


def test_text_among_measurements_is_refused():
    with pytest.raises(dwsc.InputError, match="row 1 has '<2' in f0"):
        screen(NOISE.assign(f0=["<2", *NOISE["f0"][1:]]), Y)


def test_gaps_are_filled_inside_the_fold_as_a_pipeline_does_it():
    X, y = patients(150, 1)
    text = ["blood", "site"]
    estimator = LogisticRegression(tol=1e-10, max_iter=1000)
    result = cross_validate(estimator, X, y, folds=3, standardise=False)
    steps = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), text), remainder=SimpleImputer()
    )
    folds = PredefinedSplit(result.held_out_in.values)
    pipeline = make_pipeline(steps, estimator)
    scores = cross_val_predict(pipeline, X, y, cv=folds, method="decision_function")
    assert_array_equal(np.argsort(result.probability[:, 1].values), np.argsort(scores))


def test_rows_without_a_label_are_left_out():
    labels = pd.Series(np.where(ROWS % 10, np.array(["a", "b"])[Y], None))
    result = cross_validate(KernelSVC(1), NOISE, labels, folds=3, groups=ROWS // 2)
    assert result.row.values.tolist() == [row for row in ROWS if row % 10]


def test_a_selected_column_comes_with_its_stability_and_stand_ins(model):
    found = {record["feature"]: record for record in model.describe()["by_feature"]}
    assert found.keys() <= {"blood", "weight", "pounds"}
    assert (found["blood"]["share_of_folds"], found["blood"]["stand_ins"]) == (1, [])
    mass = found.get("weight") or found["pounds"]
    assert {mass["feature"], *mass["stand_ins"]} == {"weight", "pounds"}
    assert mass["share_with_stand_ins"] == 1


def test_probabilities_and_the_interval_hold_on_new_rows(model):
    X, y = patients(5000, 2)
    probabilities = model.predict_proba(X)
    assert_array_equal(model.classes_[probabilities.argmax(axis=1)], model.predict(X))
    bins = pd.DataFrame({"said": probabilities[:, 0], "seen": y == "ill"})
    means = bins.groupby(pd.qcut(bins["said"], 5)).mean()
    assert_allclose(means["said"], means["seen"], atol=0.08)
    low, high = model.describe()["error_interval"]
    assert low < 1 - model.score(X, y) < high < low + 0.12


def test_an_unseen_category_counts_as_a_gap_between_the_known_ones(model, caplog):
    rows = pd.DataFrame({"blood": ["A", "a", "B", "Bombay"], "weight": np.nan, "pounds": None})
    ill = model.predict_proba(rows)[:, 0]
    assert ill[0] == ill[1] > ill[3] > ill[2]
    assert "not seen, which count as missing: Bombay" in caplog.text


@pytest.mark.parametrize("method", ["l2-l1", "fsv", "ranking", "basis-pursuit"])
def test_named_methods_take_categories_and_calibrate_without_folds(method):
    fixed = {"C": 100} if method == "l2-l1" else {}
    model = TableClassifier(method=method, folds=0, **fixed).fit(*patients(200, 0))
    X, y = patients(1000, 1)
    assert "blood" in model.selected_
    assert np.mean((model.predict_proba(X)[:, 0] - (y == "ill")) ** 2) < 0.15


def test_the_permutation_test_tells_signal_from_noise():
    steps = {}
    with dwsc.Engine(progress=lambda step, done, total: steps.update({step: total})):
        signal, noise = (
            cross_validate(KernelSVC(1), X, Y, folds=3, permutations=19)
            for X in (NOISE.add(Y, axis=0), NOISE.sample(frac=1, random_state=1))
        )
    assert signal.p_value == 1 / 20 < noise.p_value
    assert signal.permuted_error.mean() == pytest.approx(0.5, abs=0.05)
    assert steps["Shuffling the labels"] == 19


def test_shuffled_labels_stay_with_their_groups():
    groups = ROWS // 4
    y = np.where(groups < 20, groups % 2, ROWS % 2)
    new = shuffled(y, groups, np.random.default_rng(0)).reshape(30, 4)
    assert_array_equal(new[:20].min(axis=1), new[:20].max(axis=1))
    assert_array_equal(new[20:].sum(axis=1), 2)
    assert 0.2 < np.mean(new.ravel() != y) < 0.8
