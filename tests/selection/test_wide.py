"""The solver in sample space, against the active-set method and cvxpy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from dwsc.selection import L2L0SVC
from dwsc.selection.common.groups import Groups
from dwsc.selection.hinge import wide
from dwsc.selection.hinge.active_set import ActiveSetSolver


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize("n_classes", [2, 3, 5])
def test_a_run_of_penalties_gives_the_active_set_weights(blobs, seed, n_classes):
    rng, (X, y) = np.random.default_rng(seed), blobs(n_classes, n=21, d=200, seed=seed)
    kinds = [X, X > 0, X[np.arange(21) % 7], np.hstack([X, X, 0 * X + 0.1])]
    X = kinds[seed % 4] * 10.0 ** rng.integers(-1, 2)
    c, d = 10.0 ** rng.uniform(-2, 3), X.shape[1]
    solvers = (
        wide.WideSolver(X, y, c, 1e-8),
        ActiveSetSolver(X, y, c, 1e-8, Groups.singletons(d)),
    )
    for level in 10.0 ** rng.uniform(-3, 2, 4):
        l1_weights = level * rng.uniform(0.5, 1, d)
        for solver in solvers:
            solver.minimise(l1_weights)
        ours, exact = (solver.solution() for solver in solvers)
        assert ours.gap < 1e-6
        assert_allclose(ours.coef, exact.coef, atol=1e-4)
        assert_allclose(ours.intercept, exact.intercept, atol=1e-3)


@pytest.mark.parametrize("max_steps", [1, wide.MAX_STEPS], ids=["falling back", "alone"])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_fit_is_cvxpys(blobs, monkeypatch, max_steps, n_classes):
    monkeypatch.setattr(wide, "MAX_STEPS", max_steps)
    X, y = blobs(n_classes, n=21, d=200)
    ours, oracle = (L2L0SVC(50, 0.5, solver=name).fit(X + 3, y) for name in ("tuned", "cvxpy"))
    assert_allclose(ours.decision_function(X), oracle.decision_function(X), atol=1e-3)
    assert ours.get_support().sum() == np.sum(np.abs(oracle.coef_).max(axis=0) > 1e-5)
