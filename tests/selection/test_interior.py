"""The interior-point short cut, against pivoting alone and against HiGHS."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from dwsc.selection import FSV, hinge, lp
from dwsc.selection.groups import Groups
from dwsc.selection.interior import solve_interior


def noisy_table(seed):
    """Classes that overlap, in columns that are plain, binary, repeated, constant or of very different sizes."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(150, 60)), np.arange(150) % 3 // 2
    X[:, :5] += y[:, None] / 2
    kinds = (
        X,
        X > 0,
        X[np.arange(150) % 50],
        np.hstack([X, X[:, :9], 0 * X[:, :2]]),
        X * np.logspace(-2, 2, 60),
    )
    return kinds[seed % 5].astype(float), y, rng


@pytest.mark.parametrize("seed", range(25))
def test_cutting_across_ends_where_pivoting_does(monkeypatch, seed):
    X, y, rng = noisy_table(seed)
    c, groups = 10.0 ** rng.uniform(-2, 2), Groups.from_labels(None, X.shape[1])
    monkeypatch.setattr(hinge, "PIVOTS_PER_CALL", 2)
    cutting, walking = (hinge.HingeSolver(X, y, c, 1e-8, groups) for _ in range(2))
    cutting.patience, walking.patience = 0, np.inf
    for level in (0, *10.0 ** rng.uniform(-3, 3, 3)):
        l1_weights = level * rng.uniform(0.5, 1, X.shape[1])
        for solver in (cutting, walking):
            solver.minimise(l1_weights)
        ours, exact = cutting.solution(), walking.solution()
        assert ours.gap < 1e-6
        assert_allclose(ours.coef, exact.coef, atol=1e-4)


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("price", [0, 0.002, 0.02])
def test_a_linear_program_has_the_simplex_objective(seed, price):
    X, y, rng = noisy_table(seed)
    signs, costs, prices = (
        2.0 * y - 1,
        1 / np.bincount(y)[y],
        price * rng.uniform(0.5, 1, X.shape[1]),
    )
    simplex = lp.SimplexSolver(X, signs[None], costs[None], Groups.from_labels(None, X.shape[1]))
    simplex.patience = np.inf
    simplex.minimise(prices)
    found, [[exact], [intercept], _] = (
        solve_interior(X, signs, costs, prices, 0, 1e-11),
        simplex.solution(),
    )

    def objective(w, b):
        return costs @ np.maximum(1 - signs * (X @ w + b), 0) + prices @ np.abs(w)

    assert objective(found.coef, found.intercept) == pytest.approx(
        objective(exact, intercept), abs=1e-5
    )
    if price and seed % 5 in (
        0,
        4,
    ):  # the others have many minimisers, and these can have a near tie
        assert np.sum((found.coef != 0) != (exact != 0)) <= 1


def test_fsv_selects_the_same_features_by_either_method(monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 200)), np.arange(400) % 2
    X[:, :20] += y[:, None] / 3
    calls = []
    monkeypatch.setattr(
        lp, "solve_interior", lambda *given: calls.append(1) or solve_interior(*given)
    )
    fits = FSV().fit_row(X, y, {})
    assert calls
    monkeypatch.setattr(lp, "PATIENCE", np.inf)
    for ours, exact in zip(fits, FSV().fit_row(X, y, {}), strict=True):
        assert ours.converged_
        assert_allclose(ours.coef_, exact.coef_, atol=1e-5)
