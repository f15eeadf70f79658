"""The base of the oracles: each problem stated plainly in cvxpy, as a check on its tuned solver.

A problem is compiled once, with the l1 weights as its parameter. Clarabel solves it, and gives no
exact zeros.
"""

from typing import Self, cast

import cvxpy as cp
import numpy as np

from dwsc.base.errors import InputError
from dwsc.selection.common.groups import Groups
from dwsc.selection.common.subproblem import NOT_SEPARABLE, Solution, relative_gap


class Oracle:
    """Minimises  objective + sum_g p_g v_g.

    A subclass writes the objective in terms of `scores`, (n_scores, n), and `coef`, (n_scores, d),
    and passes it to `set_problem`.
    """

    def __init__(self, X: np.ndarray, n_scores: int, groups: Groups, tol: float) -> None:
        self.groups = groups
        self.tol = tol
        self.coef = cp.Variable((n_scores, X.shape[1]))
        self.intercept = cp.Variable((n_scores, 1))
        self.scores = self.coef @ X.T.astype(float) + self.intercept @ np.ones((1, len(X)))
        self.l1_weights = cp.Parameter(groups.size, nonneg=True)

    def set_problem(self, objective: cp.Expression, *constraints: cp.Constraint) -> None:
        """Add the penalty to `objective`. The `constraints` come first in the problem's."""
        magnitudes = cp.Variable((1, self.groups.size))
        weights = self.coef[:, self.groups.columns]
        bounds = magnitudes[:, self.groups.owners]
        penalised = cp.Minimize(objective + magnitudes[0] @ self.l1_weights)
        self.problem = cp.Problem(penalised, [*constraints, weights <= bounds, -bounds <= weights])

    def minimise(self, l1_weights: np.ndarray) -> np.ndarray:
        self.l1_weights.value = l1_weights
        # cvxpy's own `solve` discards the dual objective, which the gap needs.
        data, chain, inverse = self.problem.get_problem_data(
            cp.CLARABEL, canon_backend="SCIPY", solver_opts={}
        )
        tol = min(self.tol / 100, 1e-9)
        options = {"tol_gap_abs": tol, "tol_gap_rel": tol}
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
