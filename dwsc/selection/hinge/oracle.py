"""The hinge subproblem in cvxpy."""

import cvxpy as cp
import numpy as np

from dwsc.estimators.scores import class_signs
from dwsc.selection.common.groups import Groups
from dwsc.selection.common.oracle import Oracle
from dwsc.selection.common.subproblem import Solution
from dwsc.selection.hinge.intercepts import central_intercept


class HingeOracle(Oracle):
    """Takes the arguments of `ActiveSetSolver`."""

    def __init__(self, X: np.ndarray, y: np.ndarray, c: float, tol: float, groups: Groups) -> None:
        self.X = X
        self.signs = class_signs(y)
        super().__init__(X, len(self.signs), groups, tol)
        losses = cp.pos(1 - cp.multiply(self.signs, self.scores))
        self.set_problem(c * cp.sum(losses) + cp.sum_squares(self.coef) / 2)

    def solution(self) -> Solution:
        # The intercept need not be unique, so every solver picks it by the same rule.
        found = super().solution()
        return found._replace(intercept=central_intercept(found.coef @ self.X.T, self.signs))
