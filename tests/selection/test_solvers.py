"""The tuned solvers against cvxpy, and against their own certificates."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dwsc.selection.grid import THESIS_D, fit_row

# Clarabel may stop just short of the very tight gap asked of it; the comparisons judge its answer.
pytestmark = pytest.mark.filterwarnings("ignore:Solution may be inaccurate")
both_losses = pytest.mark.parametrize("loss", ["hinge", "logistic"])
two_and_four_classes = pytest.mark.parametrize("n_classes", [2, 4])


def histograms(X):
    bins = np.exp(X).reshape(len(X), -1, 5)
    return (bins / bins.sum(axis=2, keepdims=True)).reshape(X.shape)


DEGENERACIES = {
    "duplicate columns": lambda X: np.c_[X, X[:, :4], -X[:, :1]],
    "constant columns": lambda X: np.c_[X, np.full(len(X), 0.1), np.zeros(len(X))],
    "only constants": lambda X: np.full_like(X, 0.1),
    "bins that sum to one": histograms,
    "binary": lambda X: (X > 0).astype(int),
    "equal rows in several classes": lambda X: X[np.arange(len(X)) % 7],
    "more features than samples": lambda X: np.c_[X, np.sin(X @ np.arange(700).reshape(10, 70))],
    "far from the origin, unequal scales": lambda X: 100 + X * np.logspace(-1, 1, X.shape[1]),
}


@both_losses
@two_and_four_classes
@pytest.mark.parametrize("penalty", ["l1", "l0"])
def test_tuned_equals_cvxpy(blobs, objective, loss, n_classes, penalty):
    X, y = blobs(n_classes)
    C, Ds = 30, [3, 0.5, 0]
    tuned = fit_row(X, y, C, Ds, penalty=penalty, loss=loss, tol=1e-12)
    plain = fit_row(X, y, C, Ds, penalty=penalty, loss=loss, solver="cvxpy")
    for D, ours, theirs in zip(Ds, tuned, plain, strict=True):
        assert ours.converged
        assert_allclose(ours.coef, theirs.coef, atol=2e-4)
        assert_allclose(ours.intercept, theirs.intercept, atol=2e-4)
        ours_value, their_value = (
            objective(fit, X, y, C, D, penalty, loss) for fit in (ours, theirs)
        )
        assert ours_value == pytest.approx(their_value, rel=1e-7)


@both_losses
@two_and_four_classes
@pytest.mark.parametrize("degeneracy", DEGENERACIES)
def test_degenerate_data_equals_cvxpy(blobs, objective, loss, n_classes, degeneracy):
    X, y = blobs(n_classes, n=41)
    X, C, Ds = DEGENERACIES[degeneracy](X), 100, [10, 0.3, 0]
    tuned = fit_row(X, y, C, Ds, penalty="l1", loss=loss)
    plain = fit_row(X, y, C, Ds, penalty="l1", loss=loss, solver="cvxpy", tol=1e-6)
    for D, ours, theirs in zip(Ds, tuned, plain, strict=True):
        assert ours.converged
        ours_value, their_value = (objective(fit, X, y, C, D, loss=loss) for fit in (ours, theirs))
        assert ours_value == pytest.approx(their_value, rel=1e-6)
        assert not ours.coef[:, np.ptp(X, axis=0) == 0].round(10).any()


@both_losses
@pytest.mark.parametrize("seed", range(25))
def test_random_problems_are_solved_to_a_certificate(blobs, loss, seed):
    generator = np.random.default_rng(seed)
    n_classes, n, d = (generator.choice(sizes) for sizes in ([2, 3, 5], [5, 23, 80], [3, 10, 40]))
    X, y = blobs(n_classes, n, d, seed, distance=generator.choice([0, 1, 5]))
    X = X.round() if seed % 2 else X
    for fit in fit_row(X, y, np.exp(generator.integers(11)), THESIS_D[::2], loss=loss):
        assert fit.converged
        assert 0 <= fit.gap <= 1e-8


@both_losses
@two_and_four_classes
def test_unused_features_are_exactly_zero_for_every_class(blobs, loss, n_classes):
    X, y = blobs(n_classes, n=200, d=30)
    (fit,) = fit_row(X, y, 100, [3], loss=loss)
    (plain,) = fit_row(X, y, 100, [3], loss=loss, solver="cvxpy")
    unused = np.abs(plain.coef).max(axis=0) < 1e-5
    assert unused.sum() >= 20
    assert_array_equal(fit.support, ~unused)
    assert not fit.coef[:, unused].any()


@both_losses
@two_and_four_classes
def test_the_empty_model_predicts_the_largest_class(blobs, loss, n_classes):
    X, y = blobs(n_classes)
    y[:6] = n_classes - 1
    (fit,) = fit_row(X, y, 1, [100], loss=loss)
    assert not fit.coef.any()
    assert_array_equal(fit.class_scores(X).argmax(axis=1), n_classes - 1)


@both_losses
def test_twenty_classes(blobs, loss):
    X, y = blobs(20, n=300, d=20)
    (fit,) = fit_row(X, y, 100, [3], penalty="l1", loss=loss)
    assert fit.converged
    assert fit.coef.shape == (20, 20)
    assert fit.support[:3].all()


@pytest.mark.parametrize("tol", [1e-2, 1e-4])
def test_the_logistic_gap_bounds_the_distance_from_the_optimum(blobs, objective, tol):
    X, y = blobs(3, n=3000, d=20)
    rough, exact = (
        fit_row(X, y, 300, [1], penalty="l1", loss="logistic", tol=t)[0] for t in (tol, 1e-12)
    )
    value, least = (objective(fit, X, y, 300, 1, loss="logistic") for fit in (rough, exact))
    assert 0 <= (value - least) / value <= rough.gap <= tol


def test_float32_samples_give_the_float64_answer_without_being_copied(blobs):
    X, y = blobs(3, n=20_000, d=200)
    narrow = X.astype(np.float32)
    fit_row(narrow[:30], y[:30], 200, [1], loss="logistic")  # compiling takes memory of its own
    tracemalloc.start()
    (fit,) = fit_row(narrow, y, 200, [1], penalty="l1", loss="logistic")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < narrow.nbytes / 2
    assert fit.converged
    assert_allclose(
        fit.coef, fit_row(X, y, 200, [1], penalty="l1", loss="logistic")[0].coef, atol=5e-3
    )


@both_losses
@pytest.mark.parametrize("name", ["ionosphere", "wpbc60"])
def test_real_tables_equal_cvxpy(data_folder, objective, loss, name):
    table = np.loadtxt(
        data_folder / "tabular" / f"{name}.csv", delimiter=",", skiprows=1, dtype=str
    )
    X, y = table[:, :-1].astype(float), np.unique(table[:, -1], return_inverse=True)[1]
    X = (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 1e-12)
    ours, theirs = (
        fit_row(X, y, 400, [2], loss=loss, solver=solver)[0] for solver in ("tuned", "cvxpy")
    )
    assert 0 < ours.support.sum() < X.shape[1]
    assert_array_equal(ours.support, np.abs(theirs.coef[0]) > 1e-5)
    ours_value, their_value = (objective(fit, X, y, 400, 2, "l0", loss) for fit in (ours, theirs))
    assert ours_value == pytest.approx(their_value, rel=1e-6)
