"""The convex problems stated plainly in cvxpy: the reference that the tuned solvers must agree with.

Each is compiled once, with the l1 weights as its parameter, and solved by Clarabel, which gives no exact zeros.
"""

from typing import Self, cast

import cvxpy as cp
import numpy as np

from dwsc.base.errors import InputError
from dwsc.estimators.scores import class_signs
from dwsc.selection.groups import Groups
from dwsc.selection.intercepts import central_intercept
from dwsc.selection.lp import NOT_SEPARABLE
from dwsc.selection.subproblem import Solution, relative_gap


class Penalised:
    """Minimises  smooth + sum_g p_g v_g.  Subclasses state the first part, in terms of `scores` and `coef`."""

    def __init__(self, X: np.ndarray, n_scores: int, groups: Groups, tol: float) -> None:
        self.groups, self.tol = groups, tol
        self.coef, self.intercept = cp.Variable((n_scores, X.shape[1])), cp.Variable((n_scores, 1))
        self.scores = self.coef @ X.T.astype(float) + self.intercept @ np.ones((1, len(X)))
        self.l1_weights = cp.Parameter(groups.size, nonneg=True)

    def state(self, objective: cp.Expression, *constraints: cp.Constraint) -> None:
        v = cp.Variable((1, self.groups.size))
        weights, bounds = self.coef[:, self.groups.columns], v[:, self.groups.owners]
        penalised = cp.Minimize(objective + v[0] @ self.l1_weights)
        self.problem = cp.Problem(penalised, [*constraints, weights <= bounds, -bounds <= weights])

    def minimise(self, l1_weights: np.ndarray) -> np.ndarray:
        self.l1_weights.value = l1_weights
        data, chain, inverse = self.problem.get_problem_data(
            cp.CLARABEL, canon_backend="SCIPY", solver_opts={}
        )
        # cvxpy's own `solve` discards the dual objective, which the gap needs.
        options = {
            "tol_gap_abs": min(self.tol / 100, 1e-9),
            "tol_gap_rel": min(self.tol / 100, 1e-9),
        }
        raw = chain.solve_via_data(self.problem, data, solver_opts=options)
        self.problem.unpack_results(raw, chain, inverse)
        if self.coef.value is None:
            raise InputError(NOT_SEPARABLE)
        primal = cast(float, self.problem.value)
        self.gap = relative_gap(primal, primal - raw.obj_val + raw.obj_val_dual)
        return self.groups.magnitudes(np.array(self.coef.value))

    def solution(self) -> Solution:
        return Solution(np.array(self.coef.value), np.array(self.intercept.value)[:, 0], self.gap)

    def fork(self) -> Self:
        return self  # every solve starts cold, so there is no state to protect


class CvxpySolver(Penalised):
    """The problem of `dwsc.selection.subproblem`."""

    def __init__(
        self, X: np.ndarray, y: np.ndarray, c: float, tol: float, loss: str, groups: Groups
    ) -> None:
        self.X, self.signs, self.loss = X, class_signs(y), loss
        super().__init__(X, len(self.signs) if loss == "hinge" else y.max(), groups, tol)
        if loss == "hinge":
            losses = cp.pos(1 - cp.multiply(self.signs, self.scores))
        else:
            scores = cp.vstack([np.zeros((1, len(y))), self.scores])
            losses = cp.log_sum_exp(scores, axis=0) - scores[y, np.arange(len(y))]
        self.state(c * cp.sum(losses) + cp.sum_squares(self.coef) / 2)

    def solution(self) -> Solution:
        found = super().solution()
        if self.loss == "hinge":
            return found._replace(intercept=central_intercept(found.coef @ self.X.T, self.signs))
        return found


class CvxpyProgram(Penalised):
    """The problem of `dwsc.selection.lp`."""

    def __init__(self, X: np.ndarray, signs: np.ndarray, costs: np.ndarray, groups: Groups) -> None:
        super().__init__(X, len(signs), groups, tol=1e-6)
        shortfall = 1 - cp.multiply(signs, self.scores)
        if np.isinf(costs).any():
            self.state(cp.Constant(0), shortfall <= 0)
        else:
            self.state(cp.sum(cp.multiply(costs, cp.pos(shortfall))))

    @property
    def duals(self) -> np.ndarray:
        """The multipliers of the hard margins."""
        return self.problem.constraints[0].dual_value


class CvxpyPursuit(Penalised):
    """The problem of `dwsc.selection.path`."""

    def __init__(self, X: np.ndarray, signs: np.ndarray) -> None:
        super().__init__(X, 1, Groups.from_labels(None, X.shape[1]), tol=1e-6)
        self.state(cp.sum_squares(cp.pos(1 - cp.multiply(signs, self.scores[0]))) / 2)
