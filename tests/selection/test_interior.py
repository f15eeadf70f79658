"""The interior-point short cut, against pivoting alone and against HiGHS."""

from unittest.mock import Mock

import numpy as np
import pytest
from numpy.testing import assert_allclose

from dwsc.selection import FSV
from dwsc.selection.common.groups import Groups
from dwsc.selection.common.interior_point import solve_interior
from dwsc.selection.hinge import active_set
from dwsc.selection.programs import solver as programs


def noisy_table(seed):
    """Overlapping classes, in plain, binary, repeated, constant or very unequal columns."""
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
def test_a_restart_ends_where_pivoting_alone_does(monkeypatch, seed):
    X, y, rng = noisy_table(seed)
    c, groups = 10.0 ** rng.uniform(-2, 2), Groups.singletons(X.shape[1])
    monkeypatch.setattr(active_set, "PIVOTS_PER_CALL", 2)
    restarting, pivoting = (active_set.ActiveSetSolver(X, y, c, 1e-8, groups) for _ in range(2))
    restarting.work_budget = 0
    pivoting.work_budget = np.inf
    for level in (0, *10.0 ** rng.uniform(-3, 3, 3)):
        l1_weights = level * rng.uniform(0.5, 1, X.shape[1])
        for solver in (restarting, pivoting):
            solver.minimise(l1_weights)
        ours, exact = restarting.solution(), pivoting.solution()
        assert ours.gap < 1e-6
        assert_allclose(ours.coef, exact.coef, atol=1e-4)


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.parametrize("price", [0, 0.002, 0.02])
def test_a_linear_program_has_the_simplex_objective(seed, price):
    X, y, rng = noisy_table(seed)
    signs = 2.0 * y - 1
    costs = 1 / np.bincount(y)[y]
    prices = price * rng.uniform(0.5, 1, X.shape[1])
    simplex = programs.ProgramSolver(X, signs[None], costs[None], Groups.singletons(X.shape[1]))
    simplex.work_budget = np.inf
    simplex.minimise(prices)
    [exact], [intercept], _ = simplex.solution()
    found = solve_interior(X, signs, costs, prices, 0, 1e-11)

    def objective(w, b):
        return costs @ np.maximum(1 - signs * (X @ w + b), 0) + prices @ np.abs(w)

    assert objective(found.coef, found.intercept) == pytest.approx(
        objective(exact, intercept), abs=1e-5
    )
    # The other kinds of table have many minimisers, and these can have a near tie.
    if price and seed % 5 in (0, 4):
        assert np.sum((found.coef != 0) != (exact != 0)) <= 1


def test_fsv_selects_the_same_features_by_either_method(monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(400, 200)), np.arange(400) % 2
    X[:, :20] += y[:, None] / 3
    spy = Mock(wraps=solve_interior)
    monkeypatch.setattr(programs, "solve_interior", spy)
    fits = FSV().fit_row(X, y, {})
    assert spy.called
    monkeypatch.setattr(programs, "SIMPLEX_BUDGET", np.inf)
    for ours, exact in zip(fits, FSV().fit_row(X, y, {}), strict=True):
        assert ours.converged_
        assert_allclose(ours.coef_, exact.coef_, atol=1e-5)
