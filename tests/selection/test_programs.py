"""The linear programs, and groups of features, against cvxpy and the definitions."""

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from dwsc.selection import FSV, L1SVC, L2L0SVC, L2L1SVC, RLP, QuadraticFSV

GROUPS = np.array([2, 0, 0, 1, 1, 1, 2, 3, 0, 4])
two_and_three_classes = pytest.mark.parametrize("n_classes", [2, 3])


def loss_of(model, X, y, balanced=False):
    scores = model.decision_function(X).reshape(len(X), -1)
    members = y[:, None] == (model.classes_ if scores.shape[1] > 1 else 1)
    hinges = np.maximum(0, 1 - np.where(members, scores, -scores))
    sizes = np.where(members, members.sum(axis=0), (~members).sum(axis=0)) if balanced else len(y)
    return np.sum(hinges / sizes)


def group_sizes(model, groups):
    return np.array([np.abs(model.coef_[:, groups == label]).max() for label in np.unique(groups)])


@two_and_three_classes
@pytest.mark.parametrize("loss", ["uniform", "balanced"])
@pytest.mark.parametrize("groups", [np.arange(10), np.arange(10)[::-1], GROUPS])
@pytest.mark.parametrize("sparsity", [0, 0.03, 0.3, 0.9])
def test_the_l1_objective_is_cvxpys(blobs, n_classes, loss, groups, sparsity):
    X, y = blobs(n_classes, distance=0.7)
    X, y = X * np.logspace(-1, 2, 10) + 7, np.where(np.arange(len(y)) < 15, 0, y)
    X[:, 4], X[:, 5] = 3, X[:, 1]
    ours, oracle = (
        L1SVC(sparsity, loss=loss, groups=groups, solver=name).fit(X, y)
        for name in ("tuned", "cvxpy")
    )
    first, second = (
        (1 - sparsity) * loss_of(model, X, y, loss == "balanced")
        + sparsity * group_sizes(model, groups).sum()
        for model in (ours, oracle)
    )
    assert first == pytest.approx(second, abs=1e-6)
    assert ours.gap_ < 1e-7


@pytest.mark.parametrize("shape", [{"d": 5}, {"d": 200}])
def test_rlp_reaches_the_least_loss(blobs, shape):
    X, y = blobs(distance=0.5, **shape)
    ours, oracle = RLP().fit(X, y), RLP(solver="cvxpy").fit(X, y)
    assert loss_of(ours, X, y) == pytest.approx(loss_of(oracle, X, y), abs=1e-7)


@two_and_three_classes
@pytest.mark.parametrize("start", ["ones", "zeros", "rlp"])
@pytest.mark.filterwarnings("ignore:FSV had not converged")
def test_fsv_descends_to_cvxpys_minimum(blobs, n_classes, start):
    X, y = blobs(n_classes, n=91, distance=0.8)

    def objective(**options):
        model = FSV(0.05, groups=GROUPS, start=start, **options).fit(X, y)
        return 0.95 * loss_of(model, X, y) + 0.05 * np.sum(
            1 - np.exp(-5 * group_sizes(model, GROUPS))
        )

    values = [objective(max_steps=steps) for steps in (1, 2, 3, 4, 500)]
    assert np.all(np.diff(values) < 1e-9)
    assert values[-1] == pytest.approx(objective(solver="cvxpy"), abs=1e-5)


@pytest.mark.filterwarnings("ignore:QuadraticFSV had not converged")
@pytest.mark.parametrize("solver", ["tuned", "cvxpy"])
def test_a_step_of_quadratic_fsv_bounds_every_term_of_a_feature(blobs, solver):
    X, y = blobs(d=4, distance=0.5)
    model = QuadraticFSV(0.02, start="zeros", max_steps=1, solver=solver).fit(X, y)
    w, W, b, v = cp.Variable(4), cp.Variable((4, 4)), cp.Variable(), cp.Variable(4)
    scores = X @ w + cp.sum(cp.multiply(X @ cp.multiply(np.tri(4), W), X), axis=1) + b
    bounds = [cp.abs(w) <= v, cp.abs(W) <= v[:, None], cp.abs(W) <= v[None]]
    least = cp.Problem(
        cp.Minimize(0.98 * cp.mean(cp.pos(1 - cp.multiply(2 * y - 1, scores))) + 0.1 * cp.sum(v)),
        bounds,
    )
    sizes = [
        np.abs(model.coef_[0, [f"x{j}" in name for name in model.term_names_]]).max()
        for j in range(4)
    ]
    assert 0.98 * loss_of(model, X, y) + 0.1 * sum(sizes) == pytest.approx(
        least.solve(cp.CLARABEL), abs=1e-6
    )
    assert sum(sizes) > 0


@two_and_three_classes
@pytest.mark.parametrize("kind", [L2L1SVC, L2L0SVC])
@pytest.mark.parametrize("seed", range(4))
def test_grouped_weights_are_cvxpys(blobs, n_classes, kind, seed):
    X, y = blobs(n_classes, seed=seed)
    ours, oracle = (
        kind(30, 2.0 ** (seed - 1), groups=GROUPS, solver=name).fit(X, y)
        for name in ("tuned", "cvxpy")
    )
    assert_allclose(ours.coef_, oracle.coef_, atol=1e-4)
    assert np.array_equal(group_sizes(ours, GROUPS) == 0, group_sizes(oracle, GROUPS) < 1e-6)
    assert ours.gap_ < 1e-8
