import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import make_circles, make_classification
from sklearn.preprocessing import scale

import dwsc
from dwsc.selection import L2L1SVC, AlignmentSelector, AutoSelector, RankingSelector
from dwsc.selection.logistic.solver import LogisticSolver
from dwsc.selection.race import gaussian, running
from dwsc.selection.race.entries import Entry, Training
from dwsc.selection.race.linear import fit_linear
from dwsc.selection.race.standings import Record, Standings
from dwsc.svm import KernelSVC
from dwsc.svm.kernels import uniform_weights
from dwsc.svm.rough import rough_machines


def ring(n_rows, seed=0):
    X, y = make_circles(n_rows, noise=0.1, factor=0.5, random_state=seed)
    return scale(np.c_[X, np.random.default_rng(seed).normal(size=(n_rows, 12))]), y


def plane(n_rows, seed=0):
    X = np.random.default_rng(seed).normal(size=(n_rows, 100))
    return X, (X[:, :4].sum(axis=1) > 0).astype(int)


@pytest.mark.parametrize(("make", "n_relevant", "linear"), [(ring, 2, False), (plane, 4, True)])
def test_it_finds_the_kind_of_boundary_and_its_columns(make, n_relevant, linear, tmp_path):
    model = AutoSelector().fit(*make(240))
    X, y = make(1000, seed=1)
    assert model.score(X, y) > 0.93
    assert model.get_support(indices=True).tolist() == list(range(n_relevant))
    assert hasattr(model, "coef_") == linear == model.method_.startswith("l2")
    splits = {record["method"]: record["splits_run"] for record in model.standings_}
    assert splits["alignment" if linear else "l2-l1"] <= 2  # of 10
    dwsc.save_model(model, tmp_path / "m.dwsc")
    loaded = dwsc.load_model(tmp_path / "m.dwsc")
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_of_entries_that_tie_the_sparser_wins_and_a_poor_one_is_dropped():
    rng = np.random.default_rng(0)
    y = np.arange(300) % 2
    good = np.c_[np.zeros(300), 3 * y - 1.5 + rng.normal(size=300)]
    records = {
        Entry("ranking", 1, 50): Record([good], [50]),
        Entry("ranking", 1, 5): Record([7 * good + rng.normal(0, 0.05, (300, 2))], [5]),
        Entry("ranking", 1, 1): Record([good + rng.normal(0, 1, (300, 2))], [1]),
    }
    standings = Standings.of(records, np.arange(300), y, np.ones(300))
    assert {entry.level for entry in standings.contenders()} == {50, 5}
    assert standings.entries[standings.winner()].level == 5


def test_many_rows_race_on_samples(monkeypatch):
    monkeypatch.setattr(running, "MACHINE_ROWS", 400)
    monkeypatch.setattr(gaussian, "_RANKED_ROWS", 100)
    model = AutoSelector().fit(*ring(1500))
    assert len(model.model_.support_vectors) <= 400
    assert model.score(*ring(1000, seed=1)) > 0.97


@pytest.mark.parametrize(
    "estimator", [AutoSelector(), RankingSelector(kernel="gaussian"), AlignmentSelector()], ids=repr
)
def test_a_group_is_kept_or_dropped_whole(estimator):
    X = np.random.default_rng(0).normal(size=(200, 12))
    model = estimator.set_params(groups=np.arange(12) // 3).fit(X, X[:, 4] > 0)
    assert model.get_support(indices=True).tolist() == [3, 4, 5]


def test_balancing_finds_more_of_a_rare_class():
    rng, y = np.random.default_rng(0), np.arange(500) < 40
    X = scale(rng.normal(size=(500, 4)) + np.outer(y, [1.5, 0, 0, 0]))
    plain, balanced = (AutoSelector(balanced=flag).fit(X, y) for flag in (False, True))
    assert plain.get_support()[0]
    assert balanced.score(X[y], y[y]) > 0.65 > plain.score(X[y], y[y])


def test_a_linear_entry_is_the_estimator_with_its_parameters():
    X, y = plane(100)
    training = Training(X.astype(np.float32), y, np.arange(100), np.arange(100))
    [(_, fit)] = fit_linear(training, [Entry("l2-l1", 0.03, 0.25)])
    expected = L2L1SVC(**fit.parameters).fit(X, y).decision_function(X)
    assert_allclose(fit.class_scores(X)[:, 1], expected, atol=0.03)


def test_rough_machines_are_near_the_exact_ones():
    X, y = make_classification(200, 6, n_informative=4, n_classes=3, random_state=0)
    machines = rough_machines(X, y, uniform_weights("gaussian", X), [1, 10], np.ones(200))
    for C, machine in zip([1, 10], machines, strict=True):
        expected = KernelSVC(C).fit(X, y).decision_function(X)
        assert_allclose(machine.class_scores(X), expected, atol=0.1)


def test_the_logistic_solver_takes_collinear_categories_in_single_precision():
    rng = np.random.default_rng(0)
    for _ in range(20):
        X = scale(np.eye(2)[rng.integers(2, size=300)]).astype(np.float32)
        solver = LogisticSolver(X, (X[:, 0] + rng.normal(size=300) > 0).astype(int), 1.0, 1e-3)
        solver.minimise(np.ones(2))
        assert solver.solution().gap <= 1e-3
