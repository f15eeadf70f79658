"""The solver of the hinge subproblem for far more features than samples.

The active-set method would take a pivot for each of thousands of features, so this one works on the
dual, whose size depends only on the samples.
"""

from copy import copy, deepcopy
from typing import Self

import numpy as np

from dwsc.estimators.scores import class_signs
from dwsc.selection.common.groups import Groups
from dwsc.selection.common.linear import column_means
from dwsc.selection.common.subproblem import Solution, magnitudes, penalty
from dwsc.selection.hinge.active_set import LEAST_TOL, ActiveSetSolver
from dwsc.selection.hinge.dual_newton import initial_state, newton_steps
from dwsc.selection.hinge.intercepts import intercept_and_gap

MAX_PAIRS = 1500  # of a score and a sample
FEATURES_PER_ROW = 8
MAX_STEPS = 300


def is_wide(X: np.ndarray, y: np.ndarray) -> bool:
    """Whether `WideSolver` is the quicker one for these rows and classes."""
    return class_signs(y).size <= MAX_PAIRS and X.shape[1] >= FEATURES_PER_ROW * len(X)


class WideSolver:
    """Newton's method on the dual, for features without groups.

    Where rounding keeps it from reaching `tol`, the active-set method takes over.
    """

    def __init__(self, X: np.ndarray, y: np.ndarray, c: float, tol: float) -> None:
        self.X = X
        self.y = y
        self.c = float(c)
        self.tol = max(tol, LEAST_TOL)
        self.signs = class_signs(y)
        self.mean = column_means(X)
        self.columns = np.ascontiguousarray((X - self.mean).T)
        self.norms = np.sqrt(np.einsum("ji,ji->j", self.columns, self.columns))
        self.state = initial_state(len(self.signs), *X.shape)

    def minimise(self, l1_weights: np.ndarray) -> np.ndarray:
        self.l1_weights = l1_weights
        if self._take_steps(MAX_STEPS):
            return magnitudes(self.state.coef.T)
        return magnitudes(self.solution().coef)

    def solution(self) -> Solution:
        self._take_steps(1)  # for the digits that damping cost the last step
        coef = self.state.coef.T.copy()
        used = coef.any(axis=0)
        scores = coef[:, used] @ self.columns[used]
        cost = penalty(coef, self.l1_weights)
        dual = np.abs(self.state.duals).sum() - np.sum(coef**2) / 2
        intercept, gap = intercept_and_gap(scores, self.signs, self.c, cost, dual)
        if gap <= self.tol:
            return Solution(coef, intercept - coef @ self.mean, gap)
        exact = ActiveSetSolver(self.X, self.y, self.c, self.tol, Groups.singletons(len(self.mean)))
        exact.minimise(self.l1_weights)
        return exact.solution()

    def fork(self) -> Self:
        twin = copy(self)
        twin.state = deepcopy(self.state)
        return twin

    def _take_steps(self, max_steps: int) -> bool:
        return newton_steps(
            self.columns, self.norms, self.signs, self.c, self.l1_weights, self.state, max_steps
        )
