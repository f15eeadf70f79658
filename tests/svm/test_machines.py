import subprocess
import sys

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import chi2_kernel, rbf_kernel
from sklearn.svm import SVC

from dwsc.base.errors import InputError
from dwsc.svm import EnclosingBall, KernelSVC
from dwsc.svm.kernels import MAX_ROWS, kernel_matrix, uniform_weights, weight_gradient


def histograms(seed, n=40, d=5, n_classes=2):
    rng, y = np.random.default_rng(seed), np.arange(n) % n_classes
    X = rng.random((n, d)) * (rng.random((n, d)) < 0.8)
    X[np.arange(n), y] += 0.4
    return X, y


@pytest.mark.parametrize(("kernel", "peer"), [("gaussian", rbf_kernel), ("chi2", chi2_kernel)])
def test_kernels_and_their_gradients(kernel, peer):
    X, _ = histograms(0)
    P, Q, weights = X[:15], X[15:], np.full(5, 0.7)
    assert_allclose(kernel_matrix(kernel, P, Q, weights), peer(P, Q, gamma=0.7))
    differences = [
        (
            kernel_matrix(kernel, P, Q, weights + step)
            - kernel_matrix(kernel, P, Q, weights - step)
        ).sum()
        / 2e-6
        for step in 1e-6 * np.eye(5)
    ]
    assert_allclose(
        weight_gradient(kernel, P, Q, kernel_matrix(kernel, P, Q, weights)), differences, rtol=1e-6
    )
    assert -np.log(kernel_matrix(kernel, X, X, uniform_weights(kernel, X))).mean() == pytest.approx(
        4
    )


@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize(
    ("kernel", "C"),
    [("linear", 0.5), ("linear", 100), ("gaussian", 2), ("gaussian", np.inf), ("chi2", np.inf)],
)
def test_scores_agree_with_cvxpy(kernel, C, bias):
    X, y = histograms(1, n_classes=3)
    ours, oracle = (
        KernelSVC(C, kernel=kernel, bias=bias, solver=solver).fit(X, y)
        for solver in ("tuned", "cvxpy")
    )
    assert_allclose(ours.decision_function(X), oracle.decision_function(X), atol=2e-3)
    assert ours.gap_ < 1e-4
    assert ours.intercept_.any() == bias


def test_the_linear_kernel_has_scikit_learns_weights():
    X, y = histograms(2)
    ours, peer = (
        KernelSVC(3, kernel="linear").fit(X, y),
        SVC(C=3, kernel="linear", tol=1e-6).fit(X, y),
    )
    assert_allclose(ours.coef_, peer.coef_, atol=1e-4)
    assert_allclose(ours.margin_, 1 / np.linalg.norm(peer.coef_), rtol=1e-4)


@pytest.mark.parametrize("seed", range(10))
def test_nearly_singular_kernels_are_solved(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(80, 3)).repeat(2, axis=0)
    model = KernelSVC(10.0 ** rng.integers(-2, 5), sigma=rng.uniform(0.5, 20)).fit(
        X, rng.integers(2, size=160)
    )
    assert model.gap_ < 1e-6


@pytest.mark.parametrize("solver", ["tuned", "cvxpy"])
@pytest.mark.parametrize("bias", [False, True])
def test_an_impossible_hard_margin_is_refused(bias, solver):
    with pytest.raises(InputError, match="finite `C`"):
        KernelSVC(np.inf, bias=bias, solver=solver).fit([[0.0], [0.0], [1.0]], [0, 1, 1])


def test_too_many_rows_are_refused():
    with pytest.raises(InputError, match=r"at most 10,000 rows.*L2L1SVC"):
        KernelSVC(1).fit(np.zeros((MAX_ROWS + 1, 1)), np.arange(MAX_ROWS + 1) % 2)


@pytest.mark.parametrize("C", [np.inf, 0.3])
def test_the_ball_is_the_directly_solved_one(C):
    X, _ = histograms(3)
    ball, gram = EnclosingBall(C, sigma=1).fit(X), rbf_kernel(X, gamma=0.5)
    weights = cp.Variable(len(X), nonneg=True)
    bound = min(ball.dual_coef_.max() if np.isfinite(C) else 1, 1)
    problem = cp.Problem(
        cp.Minimize(cp.quad_form(weights, gram)), [cp.sum(weights) == 1, weights <= bound]
    )
    squared_centre = problem.solve(cp.CLARABEL)
    squared_distances = 1 + squared_centre - 2 * gram @ weights.value
    on_surface = (weights.value > 1e-4) & (weights.value < bound - 1e-4)
    assert_allclose(-ball.score_samples(X), squared_distances, atol=1e-5)
    assert_allclose(squared_distances[on_surface], ball.radius_**2, atol=1e-5)
    assert (ball.predict(X) == 1).all() == np.isinf(C)
    assert (ball.predict(X + 3) == -1).all()


def test_the_dual_solver_needs_no_scikit_learn():
    code = "import sys, dwsc.svm.dual; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
