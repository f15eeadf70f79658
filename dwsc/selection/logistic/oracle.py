"""The logistic subproblem in cvxpy."""

import cvxpy as cp
import numpy as np

from dwsc.selection.common.groups import Groups
from dwsc.selection.common.oracle import Oracle


class LogisticOracle(Oracle):
    """Takes the arguments of `LogisticSolver`, and groups of features too."""

    def __init__(self, X: np.ndarray, y: np.ndarray, c: float, tol: float, groups: Groups) -> None:
        super().__init__(X, y.max(), groups, tol)
        scores = cp.vstack([np.zeros((1, len(y))), self.scores])
        losses = cp.log_sum_exp(scores, axis=0) - scores[y, np.arange(len(y))]
        self.set_problem(c * cp.sum(losses) + cp.sum_squares(self.coef) / 2)
