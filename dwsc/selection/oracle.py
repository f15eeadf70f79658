"""The subproblem stated plainly in cvxpy: the reference that the tuned solvers must agree with."""

from typing import Self

import cvxpy as cp
import numpy as np

from dwsc.selection.hinge import central_intercept, class_signs
from dwsc.selection.subproblem import Solution, magnitudes


class CvxpySolver:
    """Clarabel on a problem that is compiled once, with the l1 weights as its parameter."""

    def __init__(self, X: np.ndarray, y: np.ndarray, c: float, tol: float, loss: str) -> None:
        self.X, self.y, self.tol, self.loss = X.astype(float), y, tol, loss
        n_scores = len(class_signs(y)) if loss == "hinge" else y.max()
        self.coef = cp.Variable((n_scores, X.shape[1]))
        self.intercept = cp.Variable((n_scores, 1))
        self.l1_weights = cp.Parameter(X.shape[1], nonneg=True)

        scores = self.coef @ self.X.T + self.intercept @ np.ones((1, len(X)))
        total_loss = _hinge_loss(scores, y) if loss == "hinge" else _logistic_loss(scores, y)
        sparsity = self.l1_weights @ cp.max(cp.abs(self.coef), axis=0)
        self.problem = cp.Problem(cp.Minimize(c * total_loss + cp.sum_squares(self.coef) / 2 + sparsity))

    def minimise(self, l1_weights: np.ndarray) -> np.ndarray:
        self.l1_weights.value = l1_weights
        data, chain, inverse = self.problem.get_problem_data(cp.CLARABEL, canon_backend="SCIPY", solver_opts={})
        # cvxpy's own `solve` discards the dual objective, which the gap needs.
        options = {"tol_gap_abs": self.tol / 100, "tol_gap_rel": self.tol / 100}
        raw = chain.solve_via_data(self.problem, data, solver_opts=options)
        self.problem.unpack_results(raw, chain, inverse)
        self.gap = abs(raw.obj_val - raw.obj_val_dual) / self.problem.value
        return magnitudes(np.array(self.coef.value))

    def solution(self) -> Solution:
        coef, intercept = np.array(self.coef.value), np.array(self.intercept.value)[:, 0]
        if self.loss == "hinge":
            intercept = central_intercept(coef @ self.X.T, class_signs(self.y))
        return Solution(coef, intercept, float(self.gap))

    def fork(self) -> Self:
        return self  # every solve starts cold, so there is no state to protect


def _hinge_loss(scores: cp.Expression, y: np.ndarray) -> cp.Expression:
    return cp.sum(cp.pos(1 - cp.multiply(class_signs(y), scores)))


def _logistic_loss(scores: cp.Expression, y: np.ndarray) -> cp.Expression:
    all_scores = cp.vstack([np.zeros((1, len(y))), scores])
    return cp.sum(cp.log_sum_exp(all_scores, axis=0) - all_scores[y, np.arange(len(y))])
